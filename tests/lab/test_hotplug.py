"""A machine that changes, on Debian's x86-64 kernel."""
import contextlib
import json
import socket
import threading

import pytest

from harness import wait_for
from harness.charging import check_short_lives, mount_cgroups
from harness.client import Monotony
from harness.debian import AMD64
from harness.guest import Guest
from harness.images import busybox_image
from harness.tracing import DROPPING, by, check_dropped_hits, check_known_loads, misses

CONFIG = """
    interval = {interval}
    [soft]
    events = cpu-clock, page-faults, syscalls:sys_enter_getitimer
    [soft:alone]
    events = {{task-clock}}
    [soft:sum]
    events = cpu-clock, page-faults
    per = system
    """
CLOCK = "pmud_soft_cpu_clock_seconds_total"
CALLS = "pmud_soft_syscalls_sys_enter_getitimer_total"
TICKS = "pmud_perf_box_ticks_total"


def wake_when_suspended(path):
    """The guest's own alarm can ring before a slow guest is asleep, which then sleeps for good."""
    with socket.socket(socket.AF_UNIX) as monitor, contextlib.suppress(ConnectionResetError):
        monitor.connect(str(path))
        monitor.sendall(b'{"execute": "qmp_capabilities"}\n')
        for line in monitor.makefile():
            if json.loads(line).get("event") == "SUSPEND":
                monitor.sendall(b'{"execute": "system_wakeup"}\n')


@pytest.fixture(scope="module")
def machine(image_root):
    image = busybox_image(AMD64, image_root, [AMD64.build_module("uncore"),
                                              *map(AMD64.kernel_module, ("brd", "configfs",
                                                                         "null_blk"))])
    monitor = image.parent / "qmp"
    with Guest(AMD64, image, f"-smp 4 -qmp unix:{monitor},server=on,wait=off") as guest:
        threading.Thread(target=wake_when_suspended, args=[monitor], daemon=True).start()
        yield guest


def wait_until_counted(guest, cpu, monotony):
    """Until its clocks run again. Then each call made on it must count, once."""
    def clocks():
        metrics = monotony.check(guest.metrics())
        return [sample.value for name in (CLOCK, "pmud_soft_alone_task_clock_seconds_total")
                for sample in metrics.select(name, cpu=str(cpu))]

    def both_run():
        before, after = clocks(), clocks()
        return len(before) == len(after) == 2 and after[0] > before[0] and after[1] > before[1]

    wait_for(both_run)
    before = guest.metrics().total(CALLS, cpu=str(cpu))
    guest.run(f"taskset -c {cpu} load getitimer 500")
    assert monotony.check(guest.metrics()).total(CALLS, cpu=str(cpu)) == before + 500


def test_a_cpu_goes_off_and_on_20_times_under_load(guest):
    guest.start_pmud(CONFIG.format(interval="100ms"))
    descriptors = guest.counter_descriptors()
    load = guest.run("load write-faults 1000000000 & echo $!")
    monotony = Monotony()
    for turn in range(20):
        guest.set_cpu(2, False)
        if turn % 2:
            wait_for(lambda: not monotony.check(guest.metrics()).select(CLOCK, cpu="2"))
        assert monotony.check(guest.metrics()).select("pmud_soft_sum_page_faults_total")
        guest.set_cpu(2, True)
        wait_until_counted(guest, 2, monotony)
    guest.run(f"kill {load}")
    wait_for(lambda: guest.counter_descriptors() == descriptors)
    assert "warning" not in guest.log


@pytest.mark.parametrize("change", [
    "cd /sys/devices/system/cpu/cpu3; echo 0 >online; echo 1 >online",
    "echo mem >/sys/power/state",
], ids=["off and on", "suspend"])
def test_a_cpu_that_was_off_between_two_samples_resumes(guest, change):
    guest.start_pmud(CONFIG.format(interval="1h"))
    monotony = Monotony()
    before = monotony.check(guest.metrics()).total(CALLS, cpu="3")
    guest.run(f"""
        kill -STOP $(cat /run/pid); taskset -c 3 load getitimer 42; dmesg -c >/dev/null
        {change}
        kill -CONT $(cat /run/pid); dmesg | grep 'CPU 3 is now offline'""")
    wait_until_counted(guest, 3, monotony)
    assert guest.metrics().total(CALLS, cpu="3") == before + 42 + 500


@pytest.fixture
def load_in_cgroup(guest):
    guest.run("""
        mount -t cgroup2 none /sys/fs/cgroup; mkdir /sys/fs/cgroup/a
        [ -e /run/commands ] || mkfifo /run/commands
        sh -c 'echo $$ >/sys/fs/cgroup/a/cgroup.procs; exec load' <>/run/commands >/run/done &
        echo $! >/run/load""")
    yield
    guest.stop_pmud()
    guest.run("""
        kill $(cat /run/load); until rmdir /sys/fs/cgroup/a; do usleep 10000; done
        umount /sys/fs/cgroup""")


@pytest.mark.parametrize("attribution", ["bpf", "descriptors"])
def test_a_cgroup_and_a_process_are_counted_on_a_cpu_that_returns(guest, load_in_cgroup,
                                                                  attribution):
    event = "event.n = syscalls:sys_enter_getitimer"
    guest.start_pmud(f"interval = 1h\nattribution = {attribution}\n"
                     f"[soft:cgroup]\ncgroups = /a\n{event}\n"
                     f"[soft:process]\nprocesses = load\nper = cpu\n{event}")
    if attribution == "descriptors":
        assert "+pids" in guest.events("soft:cgroup")["n"]["remedy"]
        guest.run("echo +pids >/sys/fs/cgroup/cgroup.subtree_control; pmud reload")
    guest.run("""
        kill -STOP $(cat /run/pid); cd /sys/devices/system/cpu/cpu3
        echo 0 >online; echo 1 >online; kill -CONT $(cat /run/pid)""")

    def rises():
        before = guest.metrics()
        guest.run("""
            taskset -p 8 $(cat /run/load); lines=$(wc -l </run/done)
            echo getitimer 300 >/run/commands
            while [ $(wc -l </run/done) = $lines ]; do usleep 10000; done""")
        after = guest.metrics()
        return [after.total(name) - before.total(name)
                for name in ("pmud_soft_cgroup_n_total", "pmud_soft_process_n_total")]

    wait_for(lambda: rises() == [300, 300])


def test_sparse_cpu_numbers_and_a_cpu_that_comes_late(guest):
    guest.set_cpu(1, False)
    guest.start_pmud(CONFIG.format(interval="1s"))
    assert guest.metrics().label_values(CLOCK, "cpu") == {"0", "2", "3"}
    guest.set_cpu(1, True)
    wait_until_counted(guest, 1, Monotony())


def test_brief_cgroups_are_named_on_a_cpu_that_comes_late(guest):
    mount_cgroups(guest)
    guest.run("mkdir /sys/fs/cgroup/late")
    guest.set_cpu(3, False)
    guest.start_pmud("[soft]\ncgroups = /late/*\ncpus = 0\nevents = cpu-clock\nlinger = 1h")
    guest.set_cpu(3, True)
    wait_for(lambda: guest.run("cat /proc/$(cat /run/pid)/maps").count("[perf_event]") == 4)
    guest.run("""
        cd /sys/fs/cgroup/late; taskset -c 3 mkdir a
        taskset -c 0 sh -c 'echo 0 >a/cgroup.procs; load spin 100000'; rmdir a ../late""")
    assert guest.metrics().total(CLOCK, cgroup="/late/a") > 0


def test_a_pmu_that_comes_late_is_counted_once_wherever_it_moves(guest):
    guest.start_pmud("[perf]\nevents = box/ticks/\n[soft]\nevents = cpu-clock\ncpus = 0")
    assert guest.events("perf")["box/ticks/"]["reason"] == "not_found"
    guest.run("insmod /lab/uncore.ko")
    monotony = Monotony()

    def counts_once():
        rates = [series["rate"] for series in guest.series(TICKS)]
        monotony.check(guest.metrics())
        return rates == [pytest.approx(1e6, rel=0.05)]

    wait_for(counts_once)
    assert not guest.metrics().select("pmud_event_failed")

    before = guest.metrics()
    guest.set_cpu(1, False)
    assert guest.run("cat /sys/bus/event_source/devices/box/cpumask") == "0"
    guest.set_cpu(1, True)
    wait_for(lambda: monotony.check(guest.metrics()).total(CLOCK) > before.total(CLOCK) + 4)
    wait_for(counts_once)
    after = guest.metrics()
    assert after.labels(TICKS) == [{"pmu": "box", "socket": "0"}]
    assert after.total(TICKS) - before.total(TICKS) < 1.02e6 * (
        after.total(CLOCK) - before.total(CLOCK))
    assert guest.counter_descriptors() == 2


def test_bpf_counts_short_lives_exactly(guest):
    check_short_lives(guest)


def test_trace_is_exact_on_known_loads(guest):
    check_known_loads(guest)


def test_hits_that_this_kernel_drops_without_a_word_are_counted(guest):
    guest.start_pmud(DROPPING)
    check_dropped_hits(guest, lambda: guest.run("cat /proc/interrupts"),
                       lambda: guest.run("traced rename-oddly 100000"))


def test_a_request_that_waits_in_a_queue_stays_its_readers(guest):
    """The disk takes one request at a time, for 5 ms, so most are issued by a kernel thread."""
    mount_cgroups(guest)
    guest.run("""
        insmod /lab/configfs.ko
        insmod /lab/null_blk.ko irqmode=2 completion_nsec=5000000 hw_queue_depth=1
        cd /sys/block/nullb0/queue; echo mq-deadline >scheduler; echo 2 >nomerges
        mkdir /sys/fs/cgroup/r1 /sys/fs/cgroup/r2 /sys/fs/cgroup/r3""")
    guest.start_pmud("[trace]\ncgroups = /r?\nevents = block-latency")
    guest.run("""
        for n in 1 2 3; do
            sh -c "echo 0 >/sys/fs/cgroup/r$n/cgroup.procs
                   exec dd if=/dev/nullb0 of=/dev/null bs=4k count=${n}0 iflag=direct" &
        done; wait""")
    metrics, name = guest.metrics(), "pmud_trace_block_latency_seconds"
    assert by(metrics, f"{name}_count", "cgroup", "device", "operation") == {
        (f"/r{n}", "nullb0", "read"): 10 * n for n in (1, 2, 3)}
    assert metrics.total(f"{name}_bucket", le="0.00390625") == 0
    assert not misses(metrics)


def test_cgroups_show_their_io_memory_and_throttling(guest):
    mount_cgroups(guest, "+io +memory +cpu")
    guest.run("""
        insmod /lab/brd.ko rd_nr=1; cd /sys/fs/cgroup; mkdir small
        echo 20M >small/memory.max; echo 20000 >small/cpu.max""")
    guest.start_pmud("[cgroup]\ncgroups = /small")
    guest.run("""
        (echo 0 >/sys/fs/cgroup/small/cgroup.procs
         dd if=/dev/zero of=/dev/ram0 bs=64k count=10 oflag=direct
         dd if=/dev/ram0 of=/dev/null bs=64k count=3 iflag=direct
         head -c 1000000 /dev/zero >/run/held
         ! dd if=/dev/zero of=/dev/null bs=40M count=1)""")
    metrics = guest.metrics()
    assert {sample.labels["direction"]: sample.value for sample in metrics.select(
        "pmud_cgroup_io_bytes_total", device="ram0")} == {
            "write": 10 << 16, "read": 3 << 16, "discard": 0}
    assert metrics.total("pmud_cgroup_io_operations_total") == 13
    assert metrics.total("pmud_cgroup_oom_kills_total") == 1
    assert 1e6 <= metrics.total("pmud_cgroup_memory_bytes") <= 20 << 20

    def throttled():
        return int(guest.run("grep throttled_usec /sys/fs/cgroup/small/cpu.stat").split()[1]) / 1e6

    # The kernel adds the last stretch only when it ends.
    wait_for(lambda: guest.metrics().total("pmud_cgroup_throttled_seconds_total")
             == pytest.approx(throttled(), abs=1e-7))
    assert throttled() > 0

    # What a device did before a reload asks for it is not news.
    guest.reload_pmud("[cgroup:late]\ncgroups = /small\nevents = cpu")
    guest.reload_pmud("[cgroup:late]\ncgroups = /small\nevents = cpu, io")
    assert guest.metrics().total("pmud_cgroup_late_io_bytes_total") == 0
