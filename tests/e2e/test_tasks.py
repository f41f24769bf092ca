"""Counting by process and thread."""
import os
import subprocess

import pytest

from harness import PROGRAMS, wait_for
from harness.client import Monotony
from harness.daemon import CPUS

BOTH_WAYS = pytest.mark.usefixtures("attribution")
DESCRIPTORS = pytest.mark.parametrize("attribution", ["descriptors"])
CALLS = "pmud_soft_n_total"
SECTION = "[soft]\nprocesses = pmud-t-*\nevents = cs\nevent.n = syscalls:sys_enter_getitimer\n"


def wait_until_open(pmud, pid):
    if pmud.section("soft")["attribution"] == "bpf":
        return
    wait_for(lambda: (mine := [c for c in pmud.resources("counter") if f"[{pid}]" in c["name"]])
             and all(counter["state"] == "on" for counter in mine))


@BOTH_WAYS
@pytest.mark.parametrize("more", ["", "per = cpu"])
def test_threads_from_before_and_after_are_counted_once(start, worker, more):
    program = worker("pmud-t-a")
    program.do("add-threads", 5)
    pmud = start(SECTION + more)
    program.do("add-threads", 7)
    program.do("each-thread", 1000)
    program.do("brief-threads", 300)
    program.do("other-child", 5000)
    program.do("getitimer", 1)
    assert pmud.metrics().total(CALLS, process="pmud-t-a") == 12301

    # The later threads have inherited the old event, but the new one has to be opened on them.
    pmud.reload(SECTION + more + "\n[soft:b]\nprocesses = pmud-t-a\n"
                "event.n = syscalls:sys_exit_getitimer")
    program.do("each-thread", 10)
    metrics = pmud.metrics()
    assert (metrics.total(CALLS), metrics.total("pmud_soft_b_n_total")) == (12421, 120)
    assert len(metrics.select(CALLS)) == (len(CPUS) if more else 1)


@BOTH_WAYS
def test_a_process_that_is_starting_threads_is_counted_once(start, worker):
    program = worker("pmud-t-a")
    program.do("add-threads", 20)
    program.send("brief-threads", 30000)
    pmud = start(SECTION)
    monotony = Monotony()
    for _ in range(30):
        monotony.check(pmud.metrics())
    program.process.stdout.readline()
    wait_until_open(pmud, program.pid)
    assert pmud.metrics().total(CALLS) <= 30000
    assert pmud.rise(CALLS, lambda: program.do("each-thread", 50)) == 1000


@BOTH_WAYS
def test_a_server_that_never_stops_starting_threads_is_counted(start, worker):
    program = worker("pmud-t-a")
    program.do("add-threads", 200)
    program.do("churn")
    wait_for(lambda: len(os.listdir(f"/proc/{program.pid}/task")) > 400)
    pmud = start(SECTION + "events = page-faults, cpu-clock")
    wait_for(lambda: pmud.metrics().select(CALLS))
    wait_for(lambda: pmud.rise(CALLS, lambda: program.do("each-thread", 5)) == 1000)
    assert "split the group" not in pmud.log


def test_a_process_whose_first_thread_has_ended(start, worker, attribution):
    program = worker("pmud-t-a")
    program.do("end-first-thread")
    wait_for(lambda: ") Z " in open(f"/proc/{program.pid}/stat").read())
    pmud = start("[soft]\nprocesses = pmud-t-a\n"
                 f"event.n = uprobe:{PROGRAMS / 'load'}:live_briefly")
    assert pmud.metrics().total(CALLS) == 0
    assert pmud.counter_descriptors() == (len(CPUS) if attribution == "bpf" else 1)


@DESCRIPTORS
def test_a_name_that_does_not_fit_is_left_out_whole(start, worker, attribution):
    worker("pmud-t-a").do("getitimer")
    worker("pmud-t-a").do("add-threads", 60)
    worker("pmud-t-b").do("getitimer")
    metrics = start(SECTION, prefix=["prlimit", "--nofile=70"]).metrics()
    assert metrics.label_values(CALLS, "process") == {"pmud-t-b"}
    assert metrics.total("pmud_targets_skipped") == 1


def test_a_total_outlives_its_processes(start, worker, attribution):
    pmud = start("interval = 1h\n" + SECTION)
    for turn in range(1, 4):
        programs = [worker("pmud-t-a"), worker("pmud-t-a")]
        for program in programs:
            wait_until_open(pmud, program.pid)
            program.do("getitimer", 100)
            program.end()
        wait_for(lambda: pmud.metrics().total(CALLS) == 200 * turn
                 and (attribution == "bpf" or pmud.counter_descriptors() == 0))
        pmud.reload()
        assert pmud.metrics().total(CALLS) == 200 * turn

    pmud.reload(SECTION.replace("event.n", "event.renamed"))
    assert not pmud.metrics().select(CALLS)
    pmud.reload(SECTION.replace("pmud-t-*", "nothing"))
    assert "pmud-t-a" not in pmud.metrics().text


@pytest.mark.no_tsan("waits until pmud has one thread, and the sanitizer adds its own")
def test_a_reused_pid_is_a_new_process(start, tmp_path):
    """In a PID namespace, where the test may choose the next PID."""
    (tmp_path / "pmud-t-a").symlink_to(PROGRAMS / "load")
    pmud = start(SECTION, prefix=["unshare", "--pid", "--fork", "--mount-proc", "--kill-child"])
    inside = subprocess.check_output(["pgrep", "-P", str(pmud.pid)], text=True).strip()

    def run_as_pid_500():
        return subprocess.Popen(
            ["nsenter", "-t", inside, "-p", "-m", "sh", "-c",
             'echo 499 >/proc/sys/kernel/ns_last_pid; "$0"; :', tmp_path / "pmud-t-a"],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, bufsize=1)

    def call(program):
        program.stdin.write("getitimer 9\n")
        program.stdout.readline()

    wait_for(lambda: len(os.listdir(f"/proc/{inside}/task")) == 1)
    try:
        for _ in range(2):
            with run_as_pid_500() as program:
                wait_for(lambda: pmud.metrics().select(CALLS))
                wait_for(lambda: pmud.rise(CALLS, lambda: call(program)) == 9)
    finally:
        os.kill(int(inside), 15)
        assert pmud.process.wait(60) == 0


@DESCRIPTORS
def test_brief_threads_on_one_cpu_are_not_taken_for_an_exec(start, worker, attribution):
    """That would open the counters anew, and miss what happens meanwhile."""
    program = worker("pmud-t-a", prefix=["taskset", "-c", str(CPUS[0])])
    program.do("getitimer", 0)
    pmud = start(SECTION + "per = cpu")
    wait_until_open(pmud, program.pid)
    before = pmud.event_ids()
    for name in ("pmud-t-b", "pmud-t-c"):  # once one of these shows, pmud has looked again
        program.do("busy-threads", 500)
        wait_until_open(pmud, worker(name).pid)
    assert before and before <= pmud.event_ids()


@DESCRIPTORS
@pytest.mark.parametrize("more", ["", "per = cpu"])
def test_exec_ends_the_count_and_the_same_name_resumes_it(start, worker, tmp_path, attribution,
                                                          more):
    program = worker("pmud-t-a")
    program.do("getitimer", 0)
    pmud = start(SECTION + more)
    program.send("exec", tmp_path / "pmud-t-a")
    program.do("burst", 200)  # over before pmud's first look
    wait_for(lambda: pmud.rise(CALLS, lambda: program.do("getitimer", 1)) == 1, pause=0.2)

    program.do("getitimer", 0)
    before = pmud.metrics().total(CALLS)
    program.process.stdin.write(f"exec {PROGRAMS / 'load'}\n")
    wait_for(lambda: open(f"/proc/{program.pid}/comm").read() == "load\n", pause=0)
    program.do("getitimer", 1000)
    assert pmud.metrics().total(CALLS) == before


def test_each_thread_has_a_series_of_its_own(start, worker):
    program = worker("pmud-t-a")
    program.do("add-threads", 2)
    pmud = start(SECTION + "per = thread")
    program.do("add-threads", 2)
    threads = set(os.listdir(f"/proc/{program.pid}/task"))
    wait_for(lambda: pmud.metrics().label_values(CALLS, "thread") == threads)
    program.do("each-thread", 50)
    assert {s.labels["thread"]: s.value for s in pmud.metrics().select(CALLS)} == {
        thread: 0 if thread == str(program.pid) else 50 for thread in threads}


@BOTH_WAYS
def test_names_with_newlines_and_names_that_are_cut(start, worker):
    for name in ("pmud-t-\n) 1 \"", "pmud-t-\\n) 1 \"", "pmud-a-name-of-some-length"):
        worker(name).do("getitimer", 0)
    pmud = start(SECTION + "processes = pmud-a-name-of-some-length")
    assert {series["labels"]["process"] for series in pmud.series(CALLS)} == {
        "pmud-t-\n) 1 \"", "pmud-t-\\n) 1 \"", "pmud-a-name-of-"}
    assert len(pmud.metrics().select(CALLS)) == 3
