"""From arch/x86/events: intel/core.c, intel/uncore_snbep.c, intel/uncore_snb.c, amd/core.c,
amd/uncore.c, msr.c and rapl.c."""
from functools import partial

from ..machine import RAW
from .model import Model

INTEL = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
         "cmask": "config:24-31", "offcore_rsp": "config1:0-63", "ldlat": "config1:0-15",
         "frontend": "config1:0-23"}
AMD = {"event": "config:0-7,32-35", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
       "cmask": "config:24-31"}
UNCORE = {"event": "config:0-7", "umask": "config:8-15"}
TOPDOWN = ("retiring", "bad-spec", "fe-bound", "be-bound")
LEVEL_2 = ("heavy-ops", "br-mispredict", "fetch-lat", "mem-bound")


def slots_and(names):
    return {"slots": "event=0x00,umask=0x4", **{
        f"topdown-{name}": f"event=0x00,umask={0x80 + i:#x}" for i, name in enumerate(names)}}


SLOTS, MORE_SLOTS = slots_and(TOPDOWN), slots_and(TOPDOWN + LEVEL_2)
ATOM = {"topdown-retiring": "event=0xc2,umask=0x0", "topdown-bad-spec": "event=0x73,umask=0x0",
        "topdown-fe-bound": "event=0x71,umask=0x0", "topdown-be-bound": "event=0x74,umask=0x0",
        "mem-loads": "event=0xd0,umask=0x5,ldlat=3", "mem-stores": "event=0xd0,umask=0x6"}
READS, WRITES = 10_000_000, 4_000_000  # of 64 bytes, in a second on each channel


def x86(make_machine, vendor, family, number, flags="fpu", **options):
    model = Model(make_machine, {"vendor_id": vendor, "cpu family": family, "model": number,
                                 "model name": "simulated", "flags": flags, "bogomips": "4000.00"},
                  **options)
    if "hypervisor" not in flags:
        model.machine.add_pmu("msr", None, "free", events={"tsc": 0, "aperf": 1, "mperf": 2})
        model.machine.load({"msr/aperf/": 2_000_000_000, "msr/mperf/": 1_800_000_000})
        model.expect("pmud_perf_msr_aperf_total", 2e9 * model.cpus)
        model.machine.add_uncore_pmu("power", None, 0, {
            "energy-pkg": 2, "energy-pkg.unit": "Joules",
            "energy-pkg.scale": "2.3283064365386962890625e-10"}, "free_uncore")
    return model


def add_intel_core(model, name, counters, slots, stores="event=0xd0,umask=0x82", **files):
    model.machine.add_pmu(name, RAW, "intel", counters, {
        "mem-loads": "event=0xcd,umask=0x1,ldlat=3", "mem-stores": stores,
        **(slots or {})}, INTEL | ({"any": "config:21"} if counters == 4 else {}), **files)
    model.machine.set_pmu(name, slots=bool(slots))
    model.expect_retiring(name, {
        "event=0xc2,umask=2": 1, "event=0x0e,umask=1": 1, "event=0xa4,umask=1": 4,
        "event=0xa4,umask=2": 3, "event=0,umask=4": 4, "event=0,umask=0x80": 1,
        "event=0,umask=0x83": 3})


def in_mebibytes(events):
    return {name + suffix: text for name, terms in events.items()
            for suffix, text in (("", terms), (".scale", "6.103515625e-5"), (".unit", "MiB"))}


def xeon(make_machine, number, counters, codes, read, write, names=("",), watchdog=True):
    """`codes` has the event code of each scheduler, and `names` the suffixes that sysfs has."""
    model = x86(make_machine, "GenuineIntel", 6, number)
    add_intel_core(model, "cpu", counters,
                   MORE_SLOTS if number >= 0x8f else counters == 8 and SLOTS,
                   **({"stores": "event=0xcd,umask=0x2"} if number >= 0x8f else {}))
    if watchdog:
        model.machine.start_watchdog()
    for pmu in ("uncore_imc_0", "uncore_imc_1"):
        model.machine.add_uncore_pmu(pmu, None, 4, in_mebibytes({
            f"cas_count_{direction}{name}": f"event={code:#04x},umask={umask:#04x}"
            for code, name in zip(codes, names)
            for direction, umask in (("read", read), ("write", write))}), formats=UNCORE)
        model.load_sockets({model.machine.event(pmu, f"event={code},umask={umask}"): rate
                            for code in codes for umask, rate in ((read, READS), (write, WRITES))})
    if len(codes) == 2:
        model.machine.add_uncore_pmu("uncore_b2cmi_0", None, 4, {}, formats=UNCORE)

    size = 2 * len(codes) * 64
    model.expect_memory("perf" if names[0] else "uncore_imc",
                        read=READS * size, write=WRITES * size)
    model.expect(f"pmud_perf_uncore_imc_cas_count_read{names[0]}_bytes_total",
                 2 * READS * size / len(names))
    model.expect("pmud_perf_memory_read_bytes_total", 2 * READS * size, "memory-bandwidth")
    model.expect("pmud_perf_memory_write_bytes_total", 2 * WRITES * size, "memory-bandwidth")
    return model


def alder_lake(make_machine):
    model = x86(make_machine, "GenuineIntel", 6, 0x97, sockets=1)
    machine = model.machine
    add_intel_core(model, "cpu_core", 8, MORE_SLOTS, "event=0xcd,umask=0x2", cpus="0-1")
    machine.add_pmu("cpu_atom", None, "intel", 6, ATOM, INTEL, cpus="2-3")
    machine.set_pmu("cpu_core", absent_cpus=0b1100, extended_type=True)
    machine.set_pmu("cpu_atom", absent_cpus=0b0011, extended_type=True)
    model.load_codes("cpu_atom", {"event=0xc2": 1.25, "event=0x74": 3.75})
    for pmu in ("uncore_imc_free_running_0", "uncore_imc_free_running_1"):
        machine.add_uncore_pmu(pmu, None, 0, in_mebibytes({
            "data_total": "event=0xff,umask=0x10", "data_read": "event=0xff,umask=0x20",
            "data_write": "event=0xff,umask=0x30"}), "free_uncore", formats=UNCORE)
        model.load_sockets({f"{pmu}/data_read/": READS, f"{pmu}/data_write/": WRITES})
    machine.add_uncore_pmu("uncore_imc_0", None, 5, {}, formats=UNCORE)
    model.expect_memory("uncore_imc", read=2 * 64 * READS, write=2 * 64 * WRITES)
    model.expect("pmud_cpu_cycles_total", 4e9, pmu="cpu_atom")
    return model


def intel_vm(make_machine):
    """The uncore driver does not load under a hypervisor."""
    model = x86(make_machine, "GenuineIntel", 6, 0x8f, "fpu hypervisor", sockets=1)
    add_intel_core(model, "cpu", 8, slots=False)
    return model


def vm_without_pmu(make_machine):
    model = x86(make_machine, "GenuineIntel", 6, 0x55, "fpu hypervisor", sockets=1)
    model.counts = {"page-faults", "context-switches"}
    return model


def epyc(make_machine, family, number, watchdog):
    model = x86(make_machine, "AuthenticAMD", family, number)
    machine = model.machine
    machine.add_pmu("cpu", RAW, "core", 6, formats=AMD)
    if watchdog:
        machine.start_watchdog()

    if (family, number) in ((0x17, 0x31), (0x19, 0x01)):
        machine.add_uncore_pmu("amd_df", None, 4, {}, formats={
            "event": "config:0-7,32-35,59-60", "umask": "config:8-15"})
        model.load_sockets({machine.event("amd_df", f"event={7 + 0x40 * channel},umask=0x38"):
                            READS * (channel + 1) for channel in range(8)})
        model.expect_memory("perf", both=36 * 64 * READS)
        return model

    width = 6 if family == 0x19 else 8
    model.expect_retiring("cpu", {"event=0xc1": width / 4, "event=0xaa,umask=7": width / 4,
                                  "event=0x1a0,umask=0x1e": 3 * width / 4})
    machine.add_uncore_pmu("amd_df", None, 16, {}, formats={
        "event": "config:0-7,32-37", "umask": "config:8-15,24-27"})
    for index in range(4):  # each belongs to one socket
        pmu = f"amd_umc_{index}"
        machine.add_pmu(pmu, None, "uncore", 4, cpumask=index // 2 * 2,
                        formats={"event": "config:0-7", "rdwrmask": "config:8-9"})
        model.load_sockets({machine.event(pmu, "event=0x0a,rdwrmask=1"): READS,
                            machine.event(pmu, "event=0x0a,rdwrmask=2"): WRITES})
    model.expect_memory("amd_umc", read=2 * 64 * READS, write=2 * 64 * WRITES)
    model.expect("pmud_perf_amd_umc_cas_count_read_total", 4 * READS)
    return model


granite_rapids = partial(xeon, number=0xad, counters=8, codes=[5, 6], read=0xcf, write=0xf0)
MACHINES = {
    "Skylake-SP": partial(xeon, number=0x55, counters=4, codes=[4], read=0x03, write=0x0c),
    "Ice Lake-SP": partial(xeon, number=0x6a, counters=8, codes=[4], read=0x0f, write=0x30),
    "Sapphire Rapids": partial(xeon, number=0x8f, counters=8, codes=[5], read=0xcf, write=0xf0),
    "Granite Rapids, before 6.12.78": granite_rapids,
    "Granite Rapids": partial(granite_rapids, names=("_sch0", "_sch1")),
    "Alder Lake": alder_lake,
    "Intel VM with a PMU": intel_vm,
    "VM without a PMU": vm_without_pmu,
    **{f"Zen {generation}{suffix}": partial(epyc, family=family, number=number, watchdog=watchdog)
       for generation, family, number in ((2, 0x17, 0x31), (3, 0x19, 0x01), (4, 0x19, 0x11),
                                          (5, 0x1a, 0x02))
       for suffix, watchdog in (("", False), (", NMI watchdog", True))}}
