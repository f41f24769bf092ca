"""What pmud hands to perf_event_open, against what perf does on the same sysfs tree."""
import os
import re
import subprocess

import pytest

from harness.daemon import CPUS, config_text, run_pmud

INTEL = {"event": "config:0-7", "umask": "config:8-15", "edge": "config:18", "inv": "config:23",
         "cmask": "config:24-31", "offcore_rsp": "config1:0-63", "ldlat": "config1:0-15"}
AMD = {"event": "config:0-7,32-35", "umask": "config:8-15", "cmask": "config:24-31"}
FLAGS = ["exclude_user", "exclude_kernel", "exclude_host", "exclude_guest"]


def hybrid(sysfs):
    for name, type, cpu, event in (("cpu_core", 4, CPUS[0], 0xcd),
                                   ("cpu_atom", 108, CPUS[-1], 0xd0)):
        sysfs.add_pmu(name, type, INTEL, {"my-loads": f"event={event:#x},umask=0x1,ldlat=3"},
                      cpus=cpu)


def uncore(sysfs):
    for index in range(2):
        sysfs.add_pmu(f"uncore_imc_{index}", 120 + index, {**INTEL, "thresh": "config2:1,6-10,44"},
                      {"reads": "event=0x04,umask=0x0f", "some": "event=0x05,thresh=?"},
                      cpumask=CPUS[-1])


def amd(sysfs):
    sysfs.add_pmu("cpu", 4, AMD, {"my-misses": "event=0x164,umask=0x09"})
    sysfs.add_pmu("amd_df", 130, {"event": "config:0-7,32-35,59-60", "umask": "config:8-15,24-27"},
                  cpumask=CPUS[0])


def attempts_of_perf(sysfs, event):
    output = subprocess.run(["perf", "stat", "-vv", "-a", "-e", event, "true"], capture_output=True,
                            text=True, env={**os.environ, "SYSFS_PATH": sysfs.root}).stderr
    for block, cpu in re.findall(r"perf_event_attr:\n(.*?)^sys_perf_event_open: pid -1  cpu (\d+)",
                                 output, re.S | re.M):
        fields = re.findall(r"(\w+)(?: })? +(0x[0-9a-f]+|\d+)\b", block)
        yield {name: int(value, 0) for name, value in fields}, int(cpu)


def attempts_of_pmud(sysfs, section, event, tmp_path):
    config = tmp_path / "pmud.conf"
    config.write_text(config_text(
        f"interval = 10ms\nsysfs = {sysfs.root}\n[{section}]\nevents = {event}"))
    trace = tmp_path / "trace"
    run_pmud("once", "--config", config,
             prefix=["strace", "-fv", "-Xraw", "-e", "trace=perf_event_open", "-o", trace])
    for attr, cpu in re.findall(r"perf_event_open\({(.*)}, -1, (\d+)", trace.read_text()):
        fields = {}
        for name, value in re.findall(r"(\w+)=([0-9a-fx<|]+)", attr):
            fields[name] = sum(int(base, 0) << int(shift or 0) for base, _, shift in
                               (part.partition("<<") for part in value.split("|")))
        yield fields, int(cpu)


def first_attempts(attempts, flags):
    """Both programs try variations after a refusal, so only each PMU's first try is compared."""
    first, generic = {}, set()
    for fields, cpu in attempts:
        codes = [fields.get(name, 0) for name in ("type", "config", "config1", "config2")]
        is_retry = codes[0] == 0 and cpu in generic
        generic |= {cpu} if codes[0] == 0 else set()
        if codes[:2] != [1, 9] and not is_retry:  # 1, 9 is the dummy
            first.setdefault((codes[0], codes[1] >> 32),
                             (cpu, codes, [flag for flag in flags if fields.get(flag)]))
    return first


@pytest.mark.parametrize("layout, section, event, n_pmus", [
    (hybrid, "cpu", "cycles", 2),
    (hybrid, "cpu", "r1a8", 2),
    (hybrid, "cpu", "cpu_atom/my-loads/", 1),
    (hybrid, "cpu", "cpu_core/event=0x2a,umask=1,offcore_rsp=0x3fbfc00001,cmask=2,inv,edge/u", 1),
    (uncore, "perf", "uncore_imc/reads/", 2),
    (uncore, "perf", "uncore_imc/event=0x1,thresh=0x55/", 2),
    (uncore, "perf", "uncore_imc_1/some,thresh=0x7f/", 1),
    (uncore, "perf", "uncore_imc_0/config=0x123456789,config1=7,config2=0xff/", 1),
    (amd, "cpu", "cpu/event=0x28f,umask=0x07/", 1),
    (amd, "cpu", "cpu/my-misses,cmask=1/k", 1),
    (amd, "cpu", "instructions:G", 1),
    (amd, "cpu", "branch-misses:uH", 1),
    (amd, "cpu", "dTLB-store-misses", 1),
    (amd, "perf", "amd_df/event=0x37c7,umask=0x7fe/", 1),
])
def test_encoding_agrees_with_perf(sysfs, tmp_path, layout, section, event, n_pmus):
    layout(sysfs)
    # Only on core PMUs does pmud leave guests out unasked.
    flags = FLAGS if section == "cpu" else FLAGS[:3]
    if event.endswith("/k"):
        flags = FLAGS[:3]  # perf 6.1 forgets exclude_guest after :k
    expected = first_attempts(attempts_of_perf(sysfs, event), flags)
    assert len(expected) == n_pmus
    assert first_attempts(attempts_of_pmud(sysfs, section, event, tmp_path), flags) == expected


def test_a_vendor_name_is_encoded_by_libpfm4(sysfs, tmp_path, monkeypatch):
    sysfs.add_pmu("cpu", 4, INTEL)
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "skl" if os.uname().machine == "x86_64" else "")
    attempts = attempts_of_pmud(sysfs, "cpu", "MEM_LOAD_RETIRED.L3_MISS:u", tmp_path)
    (_, codes, flags), = first_attempts(attempts, FLAGS).values()
    assert (codes[0], codes[1] & 0xffff) == (4, 0x20d1)
    assert flags == ["exclude_kernel", "exclude_guest"]
