"""What takes minutes, in a guest whose clock skips the time in which it is idle."""
import pytest

from harness.client import Metrics
from harness.debian import ARM64
from harness.guest import Guest
from harness.images import busybox_image


@pytest.fixture(scope="module")
def machine(image_root):
    with Guest(ARM64, busybox_image(ARM64, image_root), "-icount shift=0,sleep=off") as guest:
        yield guest


def test_a_process_total_goes_ten_minutes_after_the_last(guest):
    guest.start_pmud("[soft]\nprocesses = load\nevent.n = syscalls:sys_enter_getitimer")
    before, after = map(Metrics, guest.run("""
        { sleep 2; echo getitimer 77; } | load >/dev/null
        sleep 595; wget -qO- 127.0.0.1:10768/metrics; echo ---
        sleep 10; wget -qO- 127.0.0.1:10768/metrics""").split("---"))
    assert before.total("pmud_soft_n_total", process="load") == 77
    assert not after.select("pmud_soft_n_total")


def test_cgroup_v1_is_used_where_perf_event_is_bound_to_it(guest):
    guest.run("""
        cd /sys/fs/cgroup; mount -t tmpfs none .; cd /sys/fs/cgroup; mkdir perf_event unified
        mount -t cgroup2 none unified; mount -t cgroup -o perf_event none perf_event
        mkdir perf_event/v1 unified/v2""")
    guest.start_pmud("[soft]\ncgroups = /*\nevent.n = syscalls:sys_enter_getitimer")
    guest.run("echo $$ >/sys/fs/cgroup/perf_event/v1/tasks; load getitimer 88")
    assert [(s.labels["cgroup"], s.value) for s in guest.metrics().select("pmud_soft_n_total")] == [
        ("/v1", 88)]
    assert "cgroup v1" in guest.section("soft")["notes"][0]


def test_a_connection_is_kept_for_five_minutes_between_requests(guest):
    guest.start_pmud("")
    answers = guest.run(r"""
        ask() { printf 'GET /-/ready HTTP/1.1\r\nHost: pmud\r\n\r\n'; }
        { ask; sleep 295; ask; sleep 305; ask; sleep 5; } | nc 127.0.0.1 10768""")
    assert answers.count("HTTP/1.1 200") == 2
