"""The collector trace, by cgroup and by process."""
import os
import subprocess
from pathlib import Path

import pytest

from harness import PROGRAMS, wait_for
from harness.daemon import CPUS, load
from harness.tracing import LOAD, by, check_load, definitions, misses
from harness.workloads import Worker

TRACED = PROGRAMS / "traced"
CALLS = "count.n = syscalls:sys_enter_getitimer"
WAIT = "pmud_trace_runqueue_latency_seconds"


def test_known_loads_are_exact(start, cgroups):
    pmud = start(f"[trace]\ncgroups = {cgroups.name}, {cgroups.name}/*\nlinger = 1h\n"
                 f"{definitions(TRACED)}[trace:p]\nprocesses = traced{definitions(TRACED)}")
    cgroups.make("a")
    cgroups.make("b/below")
    for name in ("a", "b/below", "b"):
        load(*LOAD.split(), program=TRACED, prefix=cgroups.enter(name))
    cgroups.remove("a")
    metrics = pmud.metrics()
    check_load(metrics, "trace", TRACED, cgroup=f"{cgroups.name}/a")
    check_load(metrics, "trace", TRACED, 2, cgroup=f"{cgroups.name}/b")
    check_load(metrics, "trace", TRACED, 3, cgroup=cgroups.name)
    check_load(metrics, "trace:p", TRACED, 3, process="traced")
    assert {reason for _, reason in misses(metrics)} <= {"dropped"}


def test_short_lives_and_renamed_threads_are_exact(start, cgroups, tmp_path):
    (tmp_path / "pmud-t-brief").symlink_to(PROGRAMS / "load")
    pmud = start(f"[trace]\ncgroups = {cgroups.name}/*\nlinger = 1h\n{CALLS}\n"
                 f"[trace:p]\nprocesses = pmud-t-*\n{CALLS}")
    load("flash-cgroups", 200, cwd=cgroups.path)
    load("brief-children", 100, "add-threads", 3, "each-thread", 7, "other-child", 9,
         program=tmp_path / "pmud-t-brief")
    metrics = pmud.metrics()
    assert by(metrics, "pmud_trace_n_total", "cgroup") == {
        f"{cgroups.name}/job_{i}": i % 100 + 1 for i in range(200)}
    assert by(metrics, "pmud_trace_p_n_total", "process") == {"pmud-t-brief": 1021}
    assert not misses(metrics)


def test_rows_are_used_again_while_cgroups_come_and_go(start, cgroups):
    pmud = start(f"[trace]\ncgroups = {cgroups.name}\n{CALLS} by which")
    for _ in range(15):
        load("flash-cgroups", 200, cwd=cgroups.path)
        assert not misses(pmud.metrics())
        subprocess.run([TRACED, "nap", "110"], check=True)
    assert by(pmud.metrics(), "pmud_trace_n_total", "which") == {"0": 15 * 2 * 5050}


def test_the_keys_of_others_take_no_room(start, cgroups, spawn):
    pmud = start(f"[trace]\ncgroups = {cgroups.make('a')}\nmax_keys = 5\n"
                 "count.n = syscalls:sys_enter_lseek by offset if whence == 7777")
    load("seek", 100000, program=TRACED)
    worker = Worker(spawn, TRACED, cgroups.enter("a"))
    wait_for(lambda: worker.do("seek", 5) and len(pmud.metrics().select("pmud_trace_n_total")) >= 5)
    assert pmud.metrics().label_values("pmud_trace_n_total", "offset") - {"other"} == set("01234")


def test_a_restarted_target_finds_room_for_its_keys_beside_a_noisy_one(start, cgroups, spawn):
    name, _ = cgroups.make("a"), cgroups.make("b")
    pmud = start(f"[trace]\ncgroups = {cgroups.name}/*\nlinger = 1h\n"
                 "count.n = syscalls:sys_enter_lseek by offset if whence == 7777")
    load("seek", 1, program=TRACED, prefix=cgroups.enter("a"))
    assert by(pmud.metrics(), "pmud_trace_n_total", "offset", cgroup=name) == {"0": 1}
    cgroups.remove("a")
    noisy = Worker(spawn, TRACED, cgroups.enter("b"))
    wait_for(lambda: noisy.do("seek", 6000) and noisy.do("nap", 100) and len(
        pmud.metrics().select("pmud_trace_n_total")) == 1025 and noisy.do("seek", 6000))
    cgroups.make("a")

    def counts_again():
        load("seek", 1, program=TRACED, prefix=cgroups.enter("a"))
        return pmud.metrics().total("pmud_trace_n_total", cgroup=name, offset="0") > 1

    wait_for(counts_again)


def test_a_workload_is_counted_once_it_is_selected_or_has_room(start, cgroups, worker):
    def config(glob, room):
        return f"[trace]\ncgroups = {cgroups.name}/{glob}\nmax_targets = {room}\n{CALLS}"

    def counts_exactly(name):
        before = by(pmud.metrics(), "pmud_trace_n_total", "cgroup").get(names[name])
        workers[name].do("getitimer", 10)
        after = by(pmud.metrics(), "pmud_trace_n_total", "cgroup").get(names[name])
        return before is not None and after == before + 10

    names = {name: cgroups.make(name) for name in "abc"}
    workers = {name: worker("pmud-t-w", prefix=cgroups.enter(name)) for name in names}
    pmud = start(config("a", 2))
    assert [counts_exactly(name) for name in "abc"] == [True, False, False]
    pmud.reload(config("*", 2))
    refused, admitted = sorted("bc", key=counts_exactly)
    assert [counts_exactly(name) for name in ("a", admitted, refused)] == [True, True, False]
    workers["a"].end()
    cgroups.remove("a")
    wait_for(lambda: counts_exactly(refused))
    assert pmud.metrics().total("pmud_trace_n_total", cgroup=names[admitted]) == 20


def test_packet_drops_are_the_machines_even_among_targets(start, cgroups):
    pmud = start(f"[trace]\ncgroups = {cgroups.name}\nevents = packet-drops, syscalls")
    load("send-to-nobody", 4, program=TRACED)
    assert pmud.metrics().labels("pmud_trace_packet_drops_total", reason="NO_SOCKET") == [
        {"reason": "NO_SOCKET"}]


def test_the_wait_beside_a_hog_is_the_kernels(start, cgroups, spawn):
    def pinned(name):
        return ["taskset", "-c", CPUS[0], *cgroups.enter(name)]

    def waited():
        return int(Path(f"/proc/{victim.pid}/schedstat").read_text().split()[1]) / 1e9

    name, quiet = cgroups.make("victim"), cgroups.make("quiet")
    cgroups.make("hog")
    victim = Worker(spawn, TRACED, pinned("victim"))
    victim.do("nap", 1)
    pmud = start(f"[trace]\ncgroups = {cgroups.name}/*")
    spawn(*pinned("hog"), TRACED, "spin-1ms", 10 ** 6)
    before = waited()
    wait_for(lambda: victim.do("spin-1ms", 100) and victim.do("nap", 10) and waited() > before + 1)
    metrics = pmud.metrics()
    assert metrics.total(f"{WAIT}_sum", cgroup=name) == pytest.approx(waited() - before, rel=0.05)
    assert metrics.total(f"{WAIT}_count", cgroup=quiet) == 0


def test_the_wait_of_a_task_that_is_still_running_is_in_the_scrape(start, cgroups, spawn):
    name = cgroups.make("a")
    pmud = start(f"[trace]\ncgroups = {name}")
    worker = Worker(spawn, TRACED, cgroups.enter("a"))
    worker.send("spin-1ms", 10 ** 6)

    def is_level():
        """The kernel counts each time that the task has got a CPU."""
        turns = [int(Path(f"/proc/{worker.pid}/schedstat").read_text().split()[2]), None]
        counted = pmud.metrics().total(f"{WAIT}_count")
        turns[1] = int(Path(f"/proc/{worker.pid}/schedstat").read_text().split()[2])
        return turns[0] == turns[1] and (turns[0] - counted,)

    wait_for(lambda: pmud.metrics().total(f"{WAIT}_count") > 0)
    lag, = wait_for(is_level, timeout=120, pause=0)
    worker.process.send_signal(19)
    wait_for(lambda: Path(f"/proc/{worker.pid}/stat").read_text().split()[2] == "T")
    wait_for(lambda: is_level() == (lag,))


@pytest.fixture
def disk(tmp_path):
    """A file of 1 MiB on a block device, and that device's name."""
    path = tmp_path / "data"
    subprocess.run(["dd", "if=/dev/urandom", f"of={path}", "bs=1M", "count=1", "conv=fsync"],
                   check=True, capture_output=True)
    number = path.stat().st_dev
    device = Path(f"/sys/dev/block/{os.major(number)}:{os.minor(number)}").resolve()
    device = device.parent if (device / "partition").exists() else device
    if not (device / "mq").exists():
        pytest.skip("the temporary directory is on no device that takes block requests itself")
    return path, device.name


def test_a_read_is_charged_to_the_reader_and_not_to_whom_it_interrupts(start, cgroups, spawn, disk):
    path, device = disk
    reader, spinner = cgroups.make("reader"), cgroups.make("spinner")
    # They start first, since loading their program may take reads of their own.
    spinners = [Worker(spawn, TRACED, ["taskset", "-c", cpu, *cgroups.enter("spinner")])
                for cpu in CPUS]
    for each in spinners:
        each.do("spin-1ms", 1)
        each.send("spin-1ms", 10 ** 6)
    pmud = start(f"""
        [trace]
        cgroups = {cgroups.name}/*
        events = block-latency
        count.done = block:block_rq_complete
        [trace:m]
        events = block-latency
        latency.disk = block:block_rq_issue .. block:block_rq_complete on dev, sector by dev \
if dev == {device}""")
    command = ["dd", f"if={path}", "of=/dev/null", "bs=4k", "iflag=direct", "status=none"]
    subprocess.run(command, check=True)  # dd itself is in the page cache from here on
    reads = 0

    def read_once_more():
        """Where the kernel runs no program for a completion, the span is reported as unfinished
        only when a later pass uses its request or its sector again."""
        nonlocal reads
        subprocess.run([*cgroups.enter("reader"), *command], check=True)
        reads += 256
        metrics = pmud.metrics()
        unfinished = misses(metrics, section="trace").get(("block-latency", "unfinished"), 0)
        assert unfinished < reads / 2
        return (by(metrics, "pmud_trace_block_latency_seconds_count", "cgroup", "device",
                   "operation") == {(reader, device, "read"): reads - unfinished}
                and metrics.total("pmud_trace_m_block_latency_seconds_count", operation="read")
                + metrics.total("pmud_trace_missed_total", section="trace:m", event="block-latency")
                >= reads + 256
                and metrics.total("pmud_trace_m_disk_seconds_count")
                + metrics.total("pmud_trace_missed_total", section="trace:m", event="disk")
                >= reads + 256)

    assert any(read_once_more() for _ in range(5)), pmud.fetch("/metrics")
    metrics = pmud.metrics()
    assert metrics.total("pmud_trace_done_total", cgroup=spinner) == 0
    assert by(metrics, "pmud_trace_m_disk_seconds_count", "dev").keys() == {device}
