"""The collector trace: what a hit costs the workload, beside bpftrace, and what pmud needs."""
import contextlib
import itertools
import re
import signal
import subprocess
import time
from pathlib import Path

from harness import PROGRAMS
from harness.daemon import load

from .measure import BARE, idle_cpu_ms, many_cgroups, pmud_with, pss_mb, show
from .workloads import kernel_mb

ENTER, EXIT = "syscalls:sys_enter_lseek", "syscalls:sys_exit_lseek"
READY_MADE = "runqueue-latency, block-latency, syscalls, syscall-errors, packet-drops"
RUNQUEUE = """
    tracepoint:sched:sched_wakeup, tracepoint:sched:sched_wakeup_new { @t[args->pid] = nsecs }
    tracepoint:sched:sched_switch {
        if (args->prev_state == 0) { @t[args->prev_pid] = nsecs }
        $t = @t[args->next_pid]; if ($t) { @n = hist(nsecs - $t) } delete(@t[args->next_pid]) }"""


@contextlib.contextmanager
def bpftrace(script):
    """It must have had something to print when it is interrupted."""
    with subprocess.Popen(
            ["bpftrace", "-q", "-B", "none",
             "-e", script + ' interval:ms:200 /!@up/ { printf("up\\n"); @up = 1 }'],
            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True) as process:
        try:
            complaints = list(itertools.takewhile("up\n".__ne__, process.stdout))
            time.sleep(0.1)
            if process.poll() is not None:
                raise ChildProcessError(complaints[-1].strip())
            yield process
        finally:
            process.send_signal(signal.SIGINT)
            output = process.communicate()[0]
        assert "@n" in output, output


@contextlib.contextmanager
def tracing(body, metric):
    with pmud_with(body) as pmud:
        yield pmud
        time.sleep(0.2)
        assert sum(s.value for s in pmud.metrics().samples if s.name.endswith(metric)
                   or s.labels.get("reason") == "unfinished") >= 20000


def compare(title, measure, cases):
    """The fastest of five runs, since a shared host's noise only adds. `cases` has what starts
    pmud, and what bpftrace is given."""
    times, errors = {}, set()
    for _ in range(5):
        for name, (start, script) in {"": (contextlib.nullcontext, None), **cases}.items():
            for tool, context in (("pmud", start()), ("bpftrace", script and bpftrace(script))):
                try:
                    with context or contextlib.nullcontext():
                        if context:
                            times.setdefault((name, tool), []).append(measure())
                except ChildProcessError as error:
                    errors.add(str(error))
    for error in errors:
        print(f"  bpftrace does not run: {error}")
    bare = min(times["", "pmud"])
    show(f"{title}; {bare:.0f} without", "pmud", "bpftrace")
    for name in cases:
        show(f"  {name}", *(min(times[name, tool]) - bare if (name, tool) in times else ""
                            for tool in ("pmud", "bpftrace")))


def hits():
    def case(line, script, metric="_total", where=""):
        return lambda: tracing(f"[trace]\n{where}\n{line}", metric), script

    def play(*arguments):
        return float(subprocess.check_output([*tree.enter("0"), BARE, *arguments]))

    with many_cgroups(2) as tree:
        cgroups = f"cgroups = {tree.name}/*"
        compare("ns added to a system call", lambda: play("seek", "500000"), {
            "A plain counter of [soft]": (
                lambda: tracing(f"[soft]\nevent.n = {ENTER}", "soft_n_total"), None),
            "count": case(f"count.n = {ENTER}", f"tracepoint:{ENTER} {{ @n = count() }}"),
            "sum, with a filter": case(
                f"sum.n = offset of {ENTER} if whence == 7",
                f"tracepoint:{ENTER} /args->whence == 7/ {{ @n = sum(args->offset) }}"),
            "count by a field": case(f"count.n = {ENTER} by whence",
                                     f"tracepoint:{ENTER} {{ @n[args->whence] = count() }}"),
            "histogram by cgroup": case(
                f"histogram.n = offset of {ENTER}",
                f"tracepoint:{ENTER} {{ @n[cgroup] = hist(args->offset) }}", "_count", cgroups),
            "latency by cgroup": case(
                "latency.n = syscall:lseek",
                f"tracepoint:{ENTER} {{ @t[tid] = nsecs }} tracepoint:{EXIT} /@t[tid]/ "
                "{ @n[cgroup] = hist(nsecs - @t[tid]); delete(@t[tid]) }", "_count", cgroups),
            "syscalls by cgroup": case(
                "events = syscalls",
                "tracepoint:raw_syscalls:sys_enter { @n[cgroup, args->id] = count() }",
                where=cgroups),
            "syscall-errors by cgroup": case(
                "events = syscall-errors", "tracepoint:raw_syscalls:sys_exit /args->ret < 0/ "
                "{ @n[cgroup, args->id, args->ret] = count() }", where=cgroups)})
        compare("ns added to a switch",
                lambda: play("ping-pong", "100000", tree.path / "0", tree.path / "1") / 2, {
                    "runqueue-latency": case("", RUNQUEUE, "_count"),
                    "runqueue-latency by cgroup": case("", None, "_count", cgroups)})
        function = f"uprobe:{BARE}:probed_function"
        compare("ns added to a function's call", lambda: play("call", "50000"), {
            "count": case(f"count.n = {function}", f"{function} {{ @n = count() }}"),
            "latency": case(f"latency.n = {function}", None, "_count")})
        compare("ns added to a dropped packet", lambda: play("drop", "100000"), {
            "packet-drops": case("events = packet-drops",
                                 "tracepoint:skb:kfree_skb { @n[args->reason] = count() }")})
        compare("ns added to a direct read", lambda: play("read-directly", "20000", BARE), {
            "block-latency by cgroup": case("events = block-latency", None, "_count", cgroups)})


def mapped_mb(pid):
    """The part of its Pss that is BPF's maps."""
    return sum(map(int, re.findall(r"anon_inode:bpf-map\n(?:.*\n)*?Pss: +(\d+)",
                                   Path(f"/proc/{pid}/smaps").read_text()))) * 1024 / 1e6


def footprint():
    """A program runs in each cgroup, makes some 30 kinds of system call, waits and reads."""
    with many_cgroups(100) as tree, pmud_with(
            f"[trace]\ncgroups = {tree.name}/*\nevents = {READY_MADE}") as pmud:
        for i in range(100):
            load("nap", 3, "fail-to-write", 1, "send-to-nobody", 1, program=PROGRAMS / "traced",
                 prefix=tree.enter(str(i)))
            subprocess.run([*tree.enter(str(i)), BARE, "read-directly", "1000", BARE], check=True,
                           capture_output=True)
        metrics = pmud.metrics()
        pmud.families()
        assert len(metrics.label_values("pmud_trace_block_latency_seconds_count", "cgroup")) == 100
        mapped = mapped_mb(pmud.pid)
        show("All five ready-made events on 100 cgroups", "lines", "Pss, MB", "kernel, MB",
             "in both", "in all", "sample, ms")
        show("", len(metrics.samples), pss_mb(pmud.pids), kernel_mb(), mapped,
             pss_mb(pmud.pids) + kernel_mb() - mapped, idle_cpu_ms(pmud.pids, 10) / 10)
