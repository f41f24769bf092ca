"""perf 6.12 as a second opinion on a simulated machine, and machines with all the PMUs that it has
names for. Their formats are from arch/x86/events: intel/uncore_snbep.c, intel/uncore_snb.c,
intel/cstate.c and amd/uncore.c."""
import json
import os
import re
import subprocess

from harness import SOURCE
from harness.daemon import run_pmud

from .catalogue import x86
from .cores import amd, hybrid, intel
from .machine import CONFIG1_FACTOR

BACKPORT = SOURCE / "build/unpacked/backports/usr/bin/perf"
PERF = str(BACKPORT) if BACKPORT.exists() else "perf"
# perf asks the real kernel, which must have none of these PMUs.
UNUSED_TYPES = 2000

BOX = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
       "thresh": "config:24-31"}
IIO = BOX | {"thresh": "config:24-35"}
SKYLAKE_BOXES = {
    **dict.fromkeys(["imc", "irp", "m2m", "m2pcie", "m3upi", "ubox"], BOX),
    "cha": BOX | {"filter_tid": "config1:0-8", "filter_state": "config1:17-26",
                  "filter_rem": "config1:32", "filter_loc": "config1:33", "filter_nm": "config1:36",
                  "filter_all_op": "config1:35", "filter_not_nm": "config1:37",
                  "filter_opc0": "config1:41-50", "filter_opc1": "config1:51-60",
                  "filter_nc": "config1:62", "filter_isoc": "config1:63", "tid_en": "config:19"},
    "iio": IIO | {"ch_mask": "config:36-43", "fc_mask": "config:44-46"},
    "upi": BOX | {"umask": "config:8-15,32-43,45-55"},
    "pcu": BOX | {"occ_invert": "config:30", "occ_edge_det": "config:31"}}
SAPPHIRE_RAPIDS_BOXES = {
    **dict.fromkeys(["imc", "irp", "m2m", "m2pcie", "m3upi", "upi", "pcu", "mdf", "ubox", "cxlcm",
                     "cxldp", "m2hbm", "mchbm"], BOX | {"umask": "config:8-15,32-55"}),
    "cha": BOX | {"umask": "config:8-15,32-63", "tid_en": "config:16", "filter_tid": "config1:0-9"},
    "iio": IIO | {"ch_mask": "config:36-47", "fc_mask": "config:48-50"},
    "iio_free_running": x86.UNCORE}
ALDER_LAKE_BOXES = {
    "arb": x86.UNCORE | {"edge": "config:18", "inv": "config:23", "threshold": "config:24-29"},
    "imc": {"event": "config:0-7", "chmask": "config:8-11", "edge": "config:18"},
    "clock": {"event": "config:0-7"}, "imc_free_running": x86.UNCORE}


def with_boxes(machine, boxes, core_states, package_states):
    """Two of each, so that a name has to reach both."""
    machine.add_pmu("msr", UNUSED_TYPES, "free",
                    events={"tsc": 0, "aperf": 1, "mperf": 2, "smi": 4})
    for name, formats in boxes.items():
        for suffix in [""] if name in ("pcu", "ubox", "clock") else ["_0", "_1"]:
            free = "free_running" in name
            machine.add_uncore_pmu(f"uncore_{name}{suffix}", None, 4, {}, formats=formats,
                                   driver="free_uncore" if free else "uncore")
    machine.add_uncore_pmu("power", None, 0, {"energy-pkg": 2, "energy-ram": 3}, "free_uncore")
    for name, states in (("cstate_core", core_states), ("cstate_pkg", package_states)):
        machine.add_uncore_pmu(name, None, 0, {f"c{n}-residency": n for n in states}, "free_uncore")
    return machine


def zen4(make_machine):
    machine = amd(make_machine, 0x19, 0x11)
    machine.add_uncore_pmu("amd_df", UNUSED_TYPES, 16, {}, formats={
        "event": "config:0-7,32-37", "umask": "config:8-15,24-27"})
    machine.add_uncore_pmu("amd_l3", None, 6, {}, formats=x86.UNCORE | {
        "coreid": "config:42-44", "enallslices": "config:46", "enallcores": "config:47",
        "sliceid": "config:48-50", "threadmask": "config:56-57"})
    for name in ("amd_umc_0", "amd_umc_1"):
        machine.add_uncore_pmu(name, None, 4, {},
                               formats={"event": "config:0-7", "rdwrmask": "config:8-9"})
    return machine


MACHINES = {
    "Skylake-X": lambda make: with_boxes(intel(make, 0x55, counters=4, threads=2), SKYLAKE_BOXES,
                                         (3, 6, 7), (2, 3, 6, 7)),
    "Sapphire Rapids": lambda make: with_boxes(intel(make, 0x8f, slots=x86.MORE_SLOTS, threads=2),
                                               SAPPHIRE_RAPIDS_BOXES, (1, 6), (2, 6)),
    "Alder Lake": lambda make: with_boxes(hybrid(make, 0x97), ALDER_LAKE_BOXES, (1, 6, 7),
                                          (2, 3, 6, 8, 10)),
    "Zen 4": zen4}


def command(machine, *arguments, **options):
    """Runs a subcommand with the machine's files, but on the real kernel."""
    config = machine.root / "command.conf"
    config.write_text(machine.pmud.text(""))
    return run_pmud(*arguments, "--config", config, **options)


def import_names(machine):
    result = command(machine, "import", "--perf", PERF)
    assert result.returncode == 0, result.stderr


def run_perf(machine, *arguments):
    lines = (machine.procfs / "cpuinfo").read_text().splitlines()
    info = dict(line.split("\t: ") for line in lines)
    processor = (f"{info['vendor_id']}-{info['cpu family']}-{int(info['model']):X}-"
                 f"{int(info['stepping']):X}")
    # perf's message about an event that it refuses can hold stray bytes.
    return subprocess.run([PERF, *arguments], capture_output=True, errors="replace", env={
        **os.environ, "SYSFS_PATH": machine.sysfs.root, "PERF_CPUID": processor})


def perf_list(machine):
    return json.loads(run_perf(machine, "list", "-j").stdout)


def event_names(listed):
    """Those of perf's tables. One that has no brief description is listed as PMU/NAME/."""
    return sorted({entry["EventName"].strip("/").split("/")[-1] for entry in listed
                   if "Unit" in entry and "PublicDescription" in entry})


def codes_of_perf(machine, names):
    """What 'perf stat -vv' tries to open for each name, as the simulated kernel tells events apart.
    config2, which none of them uses, marks whose attempt it is."""
    result = run_perf(machine, "stat", "-vv", "-a", "-e",
                      ",".join(f"{name}/config2={i + 1}/" for i, name in enumerate(names)), "true")
    if result.returncode != 0 and len(names) > 1:  # it has given up at one of them
        half = len(names) // 2
        return codes_of_perf(machine, names[:half]) | codes_of_perf(machine, names[half:])

    codes = {name: set() for name in names}
    for block in re.findall(r"perf_event_attr:\n(.*?)^---", result.stderr, re.S | re.M):
        fields = {key: int(value, 0)
                  for key, value in re.findall(r"(\w+)(?: })? +(0x[0-9a-f]+|\d+)\b", block)}
        code = (fields.get("config", 0) + fields.get("config1", 0) * CONFIG1_FACTOR) % 2**64
        if "config2" in fields:
            codes[names[fields["config2"] - 1]].add((fields["type"], code))
    return codes
