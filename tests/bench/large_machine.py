"""topdown for 500 cgroups on 256 CPUs, on two kinds of stand-in for such a machine."""
import contextlib
import ctypes
import mmap
import os
import re
import struct
import subprocess
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from harness import BUILD, PMUD
from harness.bpf import bpftool
from harness.sysfs import Sysfs
from sim import cores
from sim.catalogue import x86
from sim.machine import RAW, Machine

from .measure import fast_section, fast_ticks, idle_cpu_ms, many_cgroups, pmud_with, running, show

CPUS, CGROUPS = 256, 500
ZEN_5 = {"cycles": 1e9, "c1": 3.2e9, "aa:07": 4e9, "1a0:01": 1.6e9, "1a0:1e": 2.4e9}
SLOTS = "pmud_cpu_topdown_slots_total"
SYS_BPF = {"x86_64": 321, "aarch64": 280, "ppc64le": 361, "s390x": 351}
BPF_MAP_GET_FD_BY_ID, ARRAY_OF_MAPS = 14, 12


def own_cpu_ms(pid, action):
    """For each of the samples that the action returns: what the process spends in pmud's own code,
    and that together with its libraries, which a stand-in uses too."""
    with tempfile.TemporaryDirectory() as directory:
        data = Path(directory, "data")
        with running("perf", "record", "-e", "cpu-clock", "-c", 100000, "-p", pid, "-o", data,
                     stderr=subprocess.DEVNULL):
            samples = action()
        objects = subprocess.check_output(["perf", "script", "-i", data, "-F", "ip,dso"], text=True)
    own, libraries = objects.count(f"({PMUD.resolve()})"), objects.count("(/usr/lib")
    assert own > 0
    return own / 10 / samples, (own + libraries) / 10 / samples


def n_counted(pmud):
    return len({sample.labels["cgroup"] for sample in pmud.metrics().select(SLOTS)
                if sample.value > 0})


def map_rows(pid):
    """The memory in which that pmud's programs count: the arrays within its array of maps."""
    for path in Path(f"/proc/{pid}/fdinfo").iterdir():
        outer = re.search(rf"(?s)map_type:\s+{ARRAY_OF_MAPS}\n.*map_id:\s+(\d+)", path.read_text())
        for entry in bpftool("map", "dump", "id", outer[1]) if outer else []:
            if isinstance(entry.get("value"), list):
                number = bytes(int(byte, 16) for byte in entry["value"])
                inner = bpftool("map", "show", "id", int.from_bytes(number, sys.byteorder))
                fd = ctypes.CDLL(None).syscall(SYS_BPF[os.uname().machine], BPF_MAP_GET_FD_BY_ID,
                                               number + bytes(8), 12)
                yield mmap.mmap(fd, inner["max_entries"] * inner["bytes_value"])
                os.close(fd)


@contextlib.contextmanager
def every_row_counting(pid):
    """Writes what the programs would if each cgroup ran on each CPU between any two samples."""
    def write():
        while not stop.wait(0.4):
            for block in blocks:
                block[:] = counts

    blocks, stop = list(map_rows(pid)), threading.Event()
    # The third word is the row's time, which has to exceed the times that its events have missed.
    row = struct.pack("8Q", 10 ** 6, 10 ** 6, 10 ** 7, *[10 ** 6] * 5)
    counts = row * (len(blocks[0]) // len(row))
    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            yield
        finally:
            stop.set()
        writer.result()


def describe_zen_5(root):
    sysfs = Sysfs(root / "sys")
    for cpu in range(CPUS):
        sysfs.place_cpu(cpu, socket=0, core=cpu)
    sysfs.set_online(range(CPUS))
    sysfs.write("devices/system/cpu/present", f"0-{CPUS - 1}")
    sysfs.add_pmu("cpu", RAW, x86.AMD)
    sysfs.show_real("fs/cgroup", "kernel")
    (root / "proc").mkdir()
    (root / "proc/cpuinfo").write_text("vendor_id: AuthenticAMD\ncpu family: 26\nmodel: 2\n")
    return f"sysfs = {sysfs.root}\nprocfs = {root}/proc\n"


def in_bpf():
    """On the real kernel, with many_cpus.c."""
    with tempfile.TemporaryDirectory() as directory, many_cgroups(CGROUPS) as tree, pmud_with(
            describe_zen_5(Path(directory)) +
            f"[cpu]\nattribution = bpf\nmetrics = topdown\ncgroups = {tree.name}/*\n"
            + fast_section("100ms") + "cpus = 0",
            env={**os.environ, "LD_PRELOAD": str(BUILD / "tests/bench/many_cpus.so")}) as pmud:
        subprocess.run(["sh", "-c", "for d in */; do echo 0 >$d/cgroup.procs; sleep 0; done"],
                       cwd=tree.path, check=True)
        with every_row_counting(pmud.pid):
            time.sleep(3)
            assert n_counted(pmud) == CGROUPS
            first, began = fast_ticks(pmud)
            whole = idle_cpu_ms(pmud.pids, 20)
            last, ended = fast_ticks(pmud)
            show("In BPF: CPU per second, with the kernel's share, ms", whole / 20)
            show("  Ticks of 100 ms that were taken, and due", last - first, (ended - began) * 10)
            show("  Own CPU per sample, and with libraries, ms",
                 *own_cpu_ms(pmud.pid, lambda: time.sleep(20) or 20))


def with_descriptors():
    """On the simulated kernel, which has no BPF. Each CPU runs one cgroup."""
    def sample_for_a_while():
        time.sleep(1)  # for perf to attach; the simulated clock stands still
        for _ in range(10):  # one command for all would outlast the simulator's time-out
            machine.run(1)
        return 10

    with tempfile.TemporaryDirectory() as directory:
        machine = cores.amd(lambda **options: Machine(Path(directory, "machine"), **options),
                            0x1a, 0x02, cpus=CPUS)
        try:
            machine.limit_descriptors(1 << 20)
            jobs = [machine.cgroup(f"/job{i}") for i in range(CGROUPS)]
            for cpu in range(CPUS):
                jobs[cpu].load(cores.coded(machine, ZEN_5), cpu=cpu)
            pmud = machine.start("[cpu]\nmetrics = topdown\ncgroups = /*")
            machine.run(3.5)
            assert n_counted(pmud) == CPUS and pmud.total("pmud_targets") == CGROUPS
            show("With descriptors: their number", machine.open_events())
            show("  Own CPU per sample, and with libraries, ms",
                 *own_cpu_ms(pmud.pid, sample_for_a_while))
        finally:
            machine.shut_down()


def large_machine():
    in_bpf()
    with_descriptors()
