"""Counting by cgroup, in BPF and with descriptors: what it costs pmud, and what the workload."""
import contextlib
import os
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

from harness import wait_for
from harness.bpf import bytes_of_objects
from harness.daemon import CPUS, load

from .measure import (BARE, Scraper, bare_reads, cpu_ms_of, idle_cpu_ms, many_cgroups, pmud_with,
                      pss_mb, running, show, show_growth)

SOFTWARE = 1  # the type
EIGHT = {"cpu-clock": 0, "page-faults": 2, "context-switches": 3, "cpu-migrations": 4,
         "minor-faults": 5, "major-faults": 6, "alignment-faults": 7, "emulation-faults": 8}


def in_cgroups(tree, attribution):
    return (f"[soft]\nattribution = {attribution}\ncgroups = {tree.name}/*\n"
            f"events = {','.join(EIGHT)}")


def counter_descriptors(pid):
    return sum("perf_event" in os.readlink(path) for path in Path(f"/proc/{pid}/fd").iterdir())


@contextlib.contextmanager
def perf_stat(tree):
    names = [f"{tree.name[1:]}/{path.name}" for path in tree.path.iterdir() if path.is_dir()]
    with tempfile.NamedTemporaryFile("r") as output, running(
            "perf", "stat", "-a", "-I1000", "-x,", "-o", output.name, "-e", ",".join(EIGHT),
            "--for-each-cgroup", ",".join(names), stderr=subprocess.DEVNULL) as perf:
        wait_for(lambda: names[0] in output.read(), timeout=300)
        yield perf


def kernel_mb():
    return sum(bytes_of_objects()) / 1e6


@contextlib.contextmanager
def present_cpus(n):
    """pmud sizes its rows by this file. The mount is in the benchmark's own namespace."""
    path = "/sys/devices/system/cpu/present"
    with tempfile.NamedTemporaryFile("w") as file:
        print(f"0-{n - 1}", file=file, flush=True)
        subprocess.run(["mount", "--bind", file.name, path], check=True)
        try:
            yield
        finally:
            subprocess.run(["umount", path], check=True)


def sample_costs(pids, tree):
    """When the cgroups are busy, a process runs in each of them in turn."""
    time.sleep(2)
    idle = idle_cpu_ms(pids, 10) / 10
    with running("sh", "-c", "while :; do for d in */; do echo 0 >$d/cgroup.procs; done; done",
                 cwd=tree.path):
        time.sleep(2)
        return {"Counter descriptors": counter_descriptors(pids[0]),
                "CPU per sample of idle cgroups, ms": idle,
                "CPU per sample of busy cgroups, ms": idle_cpu_ms(pids, 10) / 10}


def cgroups():
    def of_pmud(n, attribution):
        with many_cgroups(n) as tree, pmud_with(in_cgroups(tree, attribution)) as pmud:
            assert Scraper(pmud.port).get().count(b"\npmud_soft_") == n * len(EIGHT)
            figures = {"Ready, ms": pmud.ready_ms, **sample_costs(pmud.pids, tree),
                       "Pss, MB": pss_mb(pmud.pids)}
            assert all(series["value"] > 0
                       for series in pmud.series("pmud_soft_cpu_clock_seconds_total"))
            if attribution == "bpf":
                figures["Kernel memory, MB"] = kernel_mb()
            else:
                assert figures["Counter descriptors"] >= n * len(EIGHT) * len(CPUS)
            return figures

    def of_bare_reads(n):
        with many_cgroups(n) as tree, bare_reads(1000, SOFTWARE, EIGHT.values(), [
                tree.path / str(i) for i in range(n)]) as bare:
            return sample_costs([bare.pid], tree)

    def of_perf(n):
        with many_cgroups(n) as tree, perf_stat(tree) as perf:
            return sample_costs([perf.pid], tree)

    show_growth(lambda n: of_pmud(n, "bpf"), 1000, "BPF")
    with present_cpus(256):
        show_growth(lambda n: of_pmud(n, "bpf"), 1000, "BPF, with rows for 256 CPUs")
    show_growth(lambda n: of_pmud(n, "descriptors"), 1000, "Descriptors")
    show_growth(of_bare_reads, 1000, "Their bare reads")
    show_growth(of_perf, 1000, "perf stat --for-each-cgroup")


def switches():
    """A mean over seconds drowns in a shared host's noise, so the kernel's hooks are taken from
    the fastest stretch, and the sampling from its CPU time."""
    def play(*sides):
        return float(subprocess.check_output([BARE, "ping-pong", "100000",
                                              *(tree.path / side for side in sides)]))

    with many_cgroups(1000) as tree:
        cases = {
            "No pmud": contextlib.nullcontext,
            "The defaults": lambda: pmud_with("default_collectors = yes"),
            "The defaults without context-switches": lambda: pmud_with(
                "[soft]\nevents = cpu-migrations, page-faults, minor-faults, major-faults"),
            "1,000 cgroups with 8 events: BPF": lambda: pmud_with(in_cgroups(tree, "bpf")),
            "Descriptors": lambda: pmud_with(in_cgroups(tree, "descriptors")),
            "perf stat --for-each-cgroup": lambda: perf_stat(tree)}
        between, within, shares = ({name: [] for name in cases} for _ in range(3))
        for _ in range(7):
            for name, start in cases.items():
                with start() as counting:
                    time.sleep(0.3)
                    began = time.monotonic()
                    used = cpu_ms_of([counting.pid] if counting else [], lambda: (
                        between[name].append(play("0", "1")), within[name].append(play("0", "0"))))
                    shares[name].append(used / 10 / (time.monotonic() - began))
                time.sleep(1.2)  # the kernel takes its hooks out a second after the last close
    show("ns for a turn, which is two switches", "two cgroups", "added", "one cgroup", "added",
         "own % CPU")
    for name in cases:
        show(name, *(figure for times in (between, within) for figure in (
            min(times[name]), min(times[name]) - min(times["No pmud"]))),
            statistics.median(shares[name]))


def churn():
    """Each cgroup is made, runs one process, and is removed."""
    with many_cgroups(0) as tree, pmud_with(
            f"[soft]\nattribution = bpf\ncgroups = {tree.name}, {tree.name}/*\n"
            "event.n = syscalls:sys_enter_getitimer") as pmud:
        show("Cgroups so far", "calls made", "counted", "slots used", "Pss, MB", "kernel, MB")
        for turn in range(1, 6):
            load("flash-cgroups", 20000, cwd=tree.path)
            time.sleep(7)  # the paths of removed cgroups are kept for five seconds
            counted = pmud.metrics().total("pmud_soft_n_total", cgroup=tree.name)
            show(str(turn * 20000), str(turn * 200 * 5050), f"{counted:.0f}",
                 pmud.resources("bpf")[0]["slots_used"], pss_mb(pmud.pids), kernel_mb())
