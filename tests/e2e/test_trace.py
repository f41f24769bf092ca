"""The collector trace, for the machine: values, filters, spans, limits and reloads."""
import contextlib
import math
import os
import platform
import signal
import subprocess
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from harness import PROGRAMS, wait_for
from harness.client import Monotony
from harness.daemon import CPUS, descriptors_of, load, run_pmud
from harness.tracing import DROPPING, by, check_dropped_hits, misses
from harness.workloads import Worker

TRACED = PROGRAMS / "traced"
SEEKS = "syscalls:sys_enter_lseek by offset if whence == 7777"
SIZES = "histogram.size_bytes = count of syscalls:sys_enter_pwrite64 if pos == 7777"
TICKETS = f"usdt:{TRACED}:desk:open .. usdt:{TRACED}:desk:close"


def traced(*arguments, **options):
    load(*arguments, program=TRACED, **options)


def test_it_runs_only_where_it_is_named_and_then_times_the_run_queue(start):
    pmud = start("default_collectors = yes")
    assert "pmud_trace" not in pmud.metrics().text
    assert not [name for name in descriptors_of(pmud.pid) if "bpf" in name]
    pmud.reload("[trace]")
    assert list(pmud.events("trace")) == ["runqueue-latency"]
    assert pmud.rise("pmud_trace_runqueue_latency_seconds_count", lambda: traced("nap", 20)) >= 20
    assert [float(s.labels["le"]) for s in pmud.metrics().select(
        "pmud_trace_runqueue_latency_seconds_bucket")] == [*(2.0 ** i for i in range(-20, 7)),
                                                           math.inf]
    pmud.reload("")
    wait_for(lambda: not [name for name in descriptors_of(pmud.pid) if "bpf" in name])


def test_filters_select_exactly(start):
    filters = {
        "offset == 5": [5], "offset != 5 && offset < 7": [0, 1, 2, 3, 4, 6],
        "offset <= 1 || offset >= 18": [0, 1, 18, 19], "offset > 0x11": [18, 19],
        "offset & 16": [16, 17, 18, 19], "!(offset & 0x1e)": [0, 1], "offset > -1": range(20),
        "offset == 1 || offset == 2 && offset == 3": [1], "offset < -9223372036854775808": [],
        "(offset == 1 || offset == 2) && offset != 1": [2], "offset == EBADF": [9],
        "fd:s32 == -77 && offset < 1": [0], "fd == 77": [], "common_pid == 1": [],
        " || ".join(f"offset=={i}" for i in range(7)): range(7)}
    pmud = start("[trace]\n" + "".join(
        f"count.n{i} = {SEEKS} && ({text})\n" for i, text in enumerate(filters)))
    traced("seek", 20)
    metrics = pmud.metrics()
    assert {text: by(metrics, f"pmud_trace_n{i}_total", "offset")
            for i, text in enumerate(filters)} == {
                text: dict.fromkeys(map(str, offsets), 1) for text, offsets in filters.items()}


def test_values_have_names(start, spawn):
    pmud = start("""
        [trace]
        events = packet-drops, syscall-errors
        count.results = syscalls:sys_exit_pwrite64 by ret if ret == -EBADF
        count.calls = raw_syscalls:sys_enter by id if id == lseek
        count.signals = signal:signal_generate by sig, comm as victim if sig == SIGPWR
        count.connects = sock:inet_sock_set_state by daddr, newstate if daddr == 127.77.77.77
        """)
    traced("fail-to-write", 3, "seek", 4, "send-to-nobody", 5)
    sleeper = spawn("sleep", 100)
    sleeper.send_signal(signal.SIGPWR)
    subprocess.run(["bash", "-c", "</dev/tcp/127.77.77.77/9"], capture_output=True)
    metrics = pmud.metrics()
    assert by(metrics, "pmud_trace_results_total", "ret") == {"-EBADF": 3}
    assert metrics.total("pmud_trace_syscall_errors_total", syscall="pwrite64", errno="EBADF") == 3
    assert metrics.label_values("pmud_trace_calls_total", "id") == {"lseek"}
    assert by(metrics, "pmud_trace_signals_total", "sig", "victim") == {("SIGPWR", "sleep"): 1}
    assert by(metrics, "pmud_trace_connects_total", "daddr", "newstate") == {
        ("127.77.77.77", "TCP_SYN_SENT"): 1, ("127.77.77.77", "TCP_CLOSE"): 1}
    assert metrics.total("pmud_trace_packet_drops_total", reason="NO_SOCKET") >= 5


def test_text_from_a_field_stays_text(start):
    pmud = start("[trace]\ncount.n = task:task_rename by newcomm if oldcomm == traced")
    traced("rename-oddly", 2)
    odd = 'a"b\\\n}\ufffdff'
    assert by(pmud.metrics(), "pmud_trace_n_total", "newcomm") == {odd: 2}
    assert [s["labels"] for s in pmud.series("pmud_trace_n_total")] == [{"newcomm": odd}]


@pytest.mark.skipif(platform.machine() != "x86_64", reason="only x86-64 programs reach both tables")
def test_a_32_bit_call_has_the_name_from_its_own_table(start):
    if subprocess.run([TRACED, "call-32-bit", "1"]).returncode != 0:
        pytest.skip("this kernel has no 32-bit system calls")
    pmud = start("[trace]\nprocesses = traced\nevents = syscalls, syscall-errors\n"
                 "count.n = raw_syscalls:sys_enter if id == getitimer || id == setuid")
    traced("call-32-bit", 9)
    metrics = pmud.metrics()
    assert metrics.total("pmud_trace_n_total") == 9
    assert metrics.total("pmud_trace_syscalls_total", syscall="getitimer") == 9
    assert metrics.total("pmud_trace_syscall_errors_total", syscall="getitimer") == 9
    assert not metrics.select("pmud_trace_syscalls_total", syscall="setuid")


def test_keys_beyond_the_limit_are_summed_and_reported(start):
    pmud = start(f"[trace]\nmax_keys = 10\ncount.n = {SEEKS}\nsum.s = offset of {SEEKS}")
    traced("seek", 10, "seek", 100000, "seek", 10)
    metrics = pmud.metrics()
    assert by(metrics, "pmud_trace_n_total", "offset") == {
        **{str(i): 3 for i in range(10)}, "other": 99990}
    assert metrics.total("pmud_trace_s_total") == sum(range(100000)) + 90
    assert misses(metrics) == {("n", "max_keys"): 99990, ("s", "max_keys"): 99990}
    assert pmud.log.count("In n, further keys") == 1
    assert any("raise max_keys" in note for note in pmud.section("trace")["notes"])

    pmud.reload(f"[trace]\nmax_keys = 20\ncount.n = {SEEKS}")
    traced("seek", 20)
    assert by(pmud.metrics(), "pmud_trace_n_total", "offset") == {
        **{str(i): 4 if i < 10 else 1 for i in range(20)}, "other": 99990}

    pmud.reload(f"[trace]\nmax_keys = 2\ncount.n = {SEEKS}")
    traced("seek", 5)
    assert by(pmud.metrics(), "pmud_trace_n_total", "offset") == {"0": 5, "1": 5, "other": 99993}


def test_a_negative_value_is_left_out_and_reported(start):
    pmud = start("[trace]\nprocesses = traced\nsum.n = ret of syscalls:sys_exit_pwrite64")
    traced("write-100", 3, "fail-to-write", 2)
    metrics = pmud.metrics()
    assert metrics.total("pmud_trace_n_total") == 300
    assert misses(metrics) == {("n", "negative"): 2}


def test_a_miss_alone_makes_no_series(start):
    pmud = start("[trace]\nprocesses = traced\nsum.n = ret of syscalls:sys_exit_pwrite64 by ret")
    traced("fail-to-write", 2)
    metrics = pmud.metrics()
    assert misses(metrics) == {("n", "negative"): 2} and not metrics.select("pmud_trace_n_total")


def test_what_other_workloads_miss_is_no_loss(start):
    pmud = start("[trace]\nprocesses = other\nsum.n = ret of syscalls:sys_exit_pwrite64\n"
                 f"latency.m = {TICKETS}")
    os.kill(pmud.pid, signal.SIGSTOP)
    try:
        traced("fail-to-write", 2, "open-ticket", 3)
    finally:
        os.kill(pmud.pid, signal.SIGCONT)
    assert not misses(pmud.metrics())


def test_each_value_lands_in_its_own_native_bucket(start):
    """The bucket N ends at 2 ^ (N / 4)."""
    pmud = start("[trace]\nhistogram.n = offset:u64 of syscalls:sys_enter_lseek if whence == 7777")
    values = [2 ** power + step for power in range(1, 63) for step in (-1, 0, 1)]
    values += [math.isqrt(math.isqrt(2 ** n)) + step for n in range(9, 252, 2) for step in (0, 1)]
    for value in [0, *values, 2 ** 63 - 1, -500]:
        with pytest.raises(OSError):
            os.lseek(77777, value, 7777)
    metric, = pmud.families()["pmud_trace_n"].series
    assert metric.zeros == 1
    assert {index: n for index, n in metric.bins.items() if n} == Counter(
        (value ** 4 - 1).bit_length() for value in [*values, 2 ** 63])
    assert misses(pmud.metrics()) == {("n", "negative"): 1}


def test_a_latency_is_what_the_program_has_measured(start, spawn):
    pmud = start("[trace]\nlatency.nap = syscall:clock_nanosleep if which_clock == 7")
    took = float(Worker(spawn, TRACED).do("nap", 200))
    metrics = pmud.metrics()
    assert metrics.total("pmud_trace_nap_seconds_count") == 200
    assert max(0.4, 0.8 * took) < metrics.total("pmud_trace_nap_seconds_sum") < took


def test_spans_are_matched_by_thread_or_by_fields(start):
    pmud = start(f"[trace]\nlatency.thread = {TICKETS}\nlatency.ticket = {TICKETS} on arg0")
    traced("serve-ticket", 5, "pass-ticket", 7)
    metrics = wait_for(lambda: misses(found := pmud.metrics()) == {("thread", "unfinished"): 7}
                       and found)
    assert metrics.total("pmud_trace_thread_seconds_count") == 5
    assert metrics.total("pmud_trace_ticket_seconds_count") == 12


def test_an_end_is_not_taken_for_that_of_an_older_start(start):
    pmud = start(f"[trace]\nlatency.n = {TICKETS} if arg1 == 0")
    traced("open-ticket", 2, "serve-ticket", 1)
    metrics = pmud.metrics()
    assert metrics.total("pmud_trace_n_seconds_count") == 0
    assert misses(metrics) == {("n", "unfinished"): 1}


def test_spans_that_never_end_are_reported_and_leave_room(start):
    pmud = start(f"[trace]\nlatency.n = {TICKETS} on arg0\n"
                 "[trace:exit]\nprocesses = traced\nlatency.n = syscall:exit")
    room = max(8192, 256 * os.cpu_count())
    traced("open-ticket", room + 5000, "serve-ticket", 10, "die-in-call", 3)
    metrics = pmud.metrics()
    assert metrics.total("pmud_trace_n_seconds_count") == 10
    assert 5000 <= misses(metrics, section="trace")["n", "unfinished"] <= 5000 + room / 2
    assert misses(metrics, section="trace:exit") == {("n", "unfinished"): 3}


def test_each_span_of_a_burst_is_counted_or_reported(start):
    pmud = start("[trace]\nlatency.n = syscalls:sys_enter_lseek .. syscalls:sys_enter_ftruncate "
                 "on fd if whence == 7777")
    started = 0
    for burst in (13000, 10000):
        for call in (lambda fd: os.lseek(fd, 0, 7777), lambda fd: os.ftruncate(fd, 0)):
            for fd in range(100000, 100000 + burst):
                with contextlib.suppress(OSError):
                    call(fd)
        started += burst
        wait_for(lambda: (metrics := pmud.metrics()).total("pmud_trace_n_seconds_count")
                 + metrics.total("pmud_trace_missed_total") == started)


def test_buckets_sum_and_count_agree_in_every_scrape(start, spawn):
    pmud, monotony = start(f"[trace]\n{SIZES}"), Monotony()
    for _ in CPUS:
        spawn(TRACED, "write-100", 10 ** 9)
    counts = set()

    def has_seen_enough():
        metrics = monotony.check(pmud.metrics())
        count = metrics.total("pmud_trace_size_bytes_count")
        assert metrics.total("pmud_trace_size_bytes_sum") == 100 * count
        assert set(by(metrics, "pmud_trace_size_bytes_bucket", "le").values()) == {0, count}
        counts.add(count)
        return len(counts) == 300

    wait_for(has_seen_enough, timeout=120, pause=0)


def test_reloads_under_load_lose_nothing(start, spawn):
    kept = f"[trace]\n{SIZES}\ncount.n = syscalls:sys_enter_pwrite64 by count if pos == 7777\n"
    pmud, worker, sent = start(kept), Worker(spawn, TRACED), 0
    with ThreadPoolExecutor() as pool:
        reloads = pool.submit(lambda: [pmud.reload(kept + more) for more in (
            "events = syscalls", "interval = 2s", f"count.m = {SEEKS}", "[soft]", "")])
        while not reloads.done():
            worker.do("write-100", 1000)
            sent += 1000
        reloads.result()
    metrics = pmud.metrics()
    assert metrics.total("pmud_trace_size_bytes_count") == sent > 0
    assert by(metrics, "pmud_trace_n_total", "count") == {"100": sent}


def test_programs_that_are_loaded_anew_take_over_without_a_gap(start, spawn):
    """A hit that is under way at that very moment may be counted by both, or by neither."""
    def config(max_keys, least):
        return (f"[trace]\nmax_keys = {max_keys}\nlatency.nap = syscall:clock_nanosleep by ret "
                f"if which_clock == 7\ncount.n = {SEEKS} && offset >= {least}\n"
                f"[trace:u]\ncount.n = usdt:{TRACED}:desk:open if arg0 > -{max_keys}")

    pmud, worker, sent = start(config(10, 0)), Worker(spawn, TRACED), 0
    worker.do("seek", 2)
    with ThreadPoolExecutor() as pool:
        reloads = pool.submit(lambda: [pmud.reload(config(n, 1)) for n in (2000, 20, 3000)])
        while not reloads.done():
            worker.do("nap", 1)
            worker.do("open-ticket", 1)
            sent += 1
        reloads.result()
    metrics = pmud.metrics()
    assert sent - 3 <= metrics.total("pmud_trace_nap_seconds_count") <= sent + 3
    assert sent - 3 <= metrics.total("pmud_trace_u_n_total") <= sent + 3
    assert by(metrics, "pmud_trace_n_total", "offset") == {"0": 1, "1": 1}
    assert "offset >= 1." in metrics.text
    worker.do("seek", 2)
    assert by(pmud.metrics(), "pmud_trace_n_total", "offset") == {"0": 1, "1": 2}


def test_a_span_that_is_open_when_the_programs_change_is_reported(start, spawn):
    pmud = start(f"[trace]\nlatency.n = {TICKETS} on arg0")
    traced("open-ticket", 4)
    pmud.reload(f"[trace]\nmax_keys = 5000\nlatency.n = {TICKETS} on arg0")
    assert misses(pmud.metrics()) == {("n", "unfinished"): 4}


def test_other_tools_count_as_before(start, tmp_path):
    pmud = start(f"[trace]\ncount.none = {SEEKS} && offset < 0\ncount.all = {SEEKS}\n"
                 "count.forks = sched:sched_process_fork if child_pid == 1\n"
                 "[soft]\nprocesses = traced\nevent.n = syscalls:sys_enter_lseek")
    subprocess.run(["unshare", "--mount", "sh", "-c",
                    'mount -t tracefs tracefs /sys/kernel/tracing; exec "$@"', "-", "perf", "stat",
                    "-x,", "-o", tmp_path / "perf", "-e",
                    "syscalls:sys_enter_lseek,sched:sched_process_fork", TRACED, "seek", "500",
                    "die-in-call", "20"], check=True)
    assert [line.split(",")[0] for line in (tmp_path / "perf").read_text().splitlines()[2:]] == [
        "500", "20"]
    metrics = pmud.metrics()
    assert metrics.total("pmud_trace_all_total") == metrics.total("pmud_soft_n_total") == 500


@pytest.mark.skipif(platform.machine() != "x86_64", reason="the timer's tracepoint is x86's")
def test_hits_that_the_kernel_drops_are_counted(start):
    check_dropped_hits(start(DROPPING), Path("/proc/interrupts").read_text,
                       lambda: traced("rename-oddly", 300000))


def test_counters_have_rates_and_derived_values(start, spawn):
    pmud = start("""
        interval = 50ms
        [trace]
        count.writes = syscalls:sys_enter_pwrite64 if pos == 7777
        sum.bytes = count of syscalls:sys_enter_pwrite64 if pos == 7777
        derived.mean = bytes / writes
        peaks = writes""")
    spawn(TRACED, "write-100", 10 ** 9)
    wait_for(lambda: [s.value for s in pmud.metrics().select("pmud_trace_mean")] == [
        pytest.approx(100, rel=0.05)])
    wait_for(lambda: any(
        s.value for s in pmud.metrics().select("pmud_trace_writes_peak_per_second")))


def test_once_prints_a_histogram_that_promtool_accepts(tmp_path):
    (tmp_path / "conf").write_text(
        "[daemon]\ndefault_collectors = no\ninterval = 50ms\n[trace]\nevents = runqueue-latency, "
        f"syscalls, syscall-errors, packet-drops, block-latency\n{SIZES}")
    text = run_pmud("once", "--config", tmp_path / "conf").stdout
    assert "pmud_trace_runqueue_latency_seconds_bucket{" in text
    result = subprocess.run(["promtool", "check", "metrics"], input=text, text=True,
                            capture_output=True)
    assert (result.returncode, result.stdout + result.stderr) == (0, "")
