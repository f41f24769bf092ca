"""What the collector trace must do, on the host and on each of the lab's kernels."""
import time

from . import wait_for
from .charging import mount_cgroups

LOAD = ("write-rising 1000 fail-to-write 7 seek 3 nap 20 serve-ticket 30 recurse 5 "
        "send-to-nobody 11")


def definitions(program):
    return f"""
events = syscalls, syscall-errors, runqueue-latency
sum.written_bytes = ret of syscalls:sys_exit_pwrite64 if ret > 0
histogram.write_size_bytes = count of syscalls:sys_enter_pwrite64 if pos == 7777 && count > 0
count.seeks = syscalls:sys_enter_lseek by fd, offset if whence == 7777
count.drops = skb:kfree_skb if reason == NO_SOCKET
count.execs = sched:sched_process_exec by filename if filename == "{program}"
latency.write = syscall:pwrite64 by ret if pos == 7777 && (ret == -EBADF || count == 5)
latency.nap = syscall:clock_nanosleep if which_clock == 7
latency.ticket = usdt:{program}:desk:open .. usdt:{program}:desk:close on arg0 by arg1
latency.down = uprobe:{program}:count_down by arg0:s32, ret:s32
"""


def by(metrics, name, *keys, **labels):
    """The values of a metric by some of its labels."""
    return {tuple(s.labels[key] for key in keys) if len(keys) > 1 else s.labels[keys[0]]: s.value
            for s in metrics.select(name, **labels)}


def misses(metrics, **labels):
    return {key: value for key, value in by(metrics, "pmud_trace_missed_total", "event", "reason",
                                            **labels).items() if value}


def check_load(metrics, section, program, runs=1, **target):
    """After so many runs of LOAD in the target."""
    prefix = "pmud_" + section.replace(":", "_")

    def total(name, **labels):
        return metrics.total(f"{prefix}_{name}", **target, **labels) / runs

    def each(name, *keys):
        return {key: value / runs
                for key, value in by(metrics, f"{prefix}_{name}", *keys, **target).items()}

    assert total("written_bytes_total") == total("write_size_bytes_sum") == 500500
    assert {float(le): n for le, n in each("write_size_bytes_bucket", "le").items()} == {
        le: min(le, 1000) for le in [*(4.0 ** i for i in range(21)), float("inf")]}
    assert each("seeks_total", "fd", "offset") == {(str(2 ** 32 - 77), i): 1 for i in "012"}
    assert each("execs_total", "filename") == {str(program): 1}
    assert each("write_seconds_count", "ret") == {"-EBADF": 7, "5": 1}
    assert total("nap_seconds_count") == 20 and total("nap_seconds_sum") > 0.04
    assert total("nap_seconds_bucket", le="0.001953125") == 0
    assert each("ticket_seconds_count", "arg1") == {"-1": 10, "0": 10, "1": 10}
    assert each("down_seconds_count", "arg0", "ret") == {
        ("2", "1"): 5, ("1", "0"): 5, ("0", "-1"): 5}
    assert total("syscalls_total", syscall="pwrite64") == 1007
    assert total("syscall_errors_total", syscall="pwrite64", errno="EBADF") == 7
    assert total("runqueue_latency_seconds_count") >= 20

    # Loopback delivers in a software interrupt.
    assert total("drops_total") == 0
    assert metrics.total("pmud_event_unattributed_total", section=section,
                         event="drops") >= 11 * runs
    assert metrics.total("pmud_event_unattributed_total", section=section, event="execs") == 0


def check_known_loads(guest):
    program = "/lab/traced"
    mount_cgroups(guest)
    guest.start_pmud(f"[trace]\ncgroups = /traced, /traced/*\nlinger = 1h{definitions(program)}"
                     f"[trace:p]\nprocesses = traced{definitions(program)}"
                     "[trace:m]\nevents = packet-drops")
    guest.run(f"""
        cd /sys/fs/cgroup; mkdir traced traced/a traced/b
        for name in a b; do sh -c "echo 0 >traced/$name/cgroup.procs; exec {program} {LOAD}"; done
        rmdir traced/a traced/b traced""")
    metrics = guest.metrics()
    assert not metrics.select("pmud_event_failed"), guest.log
    assert not misses(metrics)
    check_load(metrics, "trace", program, cgroup="/traced/a")
    check_load(metrics, "trace", program, 2, cgroup="/traced")
    check_load(metrics, "trace:p", program, 2, process="traced")
    assert metrics.total("pmud_trace_m_packet_drops_total", reason="NO_SOCKET") == 22


DROPPING = """[trace]
count.ticks = irq_vectors:local_timer_entry
count.busy = task:task_rename by oldcomm, newcomm"""


def check_dropped_hits(pmud, interrupts, keep_busy):
    """The kernel drops the timer's hits while the other program runs. Its own count of timer
    interrupts, in `interrupts()`, is read before and after each scrape."""
    def ticks():
        return sum(int(word) for line in interrupts().splitlines() if "LOC:" in line
                   for word in line.split() if word.isdigit())

    def look():
        before, metrics, after = ticks(), pmud.metrics(), ticks()
        return before, after, metrics.total("pmud_trace_ticks_total"), metrics.total(
            "pmud_trace_missed_total", event="ticks", reason="dropped")

    def agrees_over_a_stretch():
        """Of so many drops that they are more than the uncertainty."""
        first = last = look()
        while last[3] - first[3] <= 2 * (first[1] - first[0] + last[1] - last[0]) + 20:
            assert time.monotonic() < deadline, f"too few drops: {first} {last}"
            keep_busy()
            last = look()
        accounted = last[2] + last[3] - first[2] - first[3]
        return last[0] - first[1] - 8 <= accounted <= last[1] - first[0] + 8

    # Some kernels run no BPF program while certain tasks of theirs are on the CPU.
    deadline = time.monotonic() + 180
    wait_for(agrees_over_a_stretch, timeout=180)
