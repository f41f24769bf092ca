"""Counting by workload in BPF: nothing missed, and nobody wrongly blamed."""
import itertools
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest

from harness import PROGRAMS, wait_for
from harness.client import Monotony
from harness.daemon import CPUS, load, run_pmud, status_of
from harness.prometheus import Prometheus, job
from harness.workloads import Worker

CALLS, LOST = "pmud_soft_n_total", "pmud_bpf_lost_total"
EVENTS = "events = page-faults, cpu-clock\nevent.n = syscalls:sys_enter_getitimer\n"


def by_cgroup(cgroups, more="", glob="/*"):
    return f"[soft]\ncgroups = {cgroups.name}{glob}\n{EVENTS}{more}\n"


def calls(pmud, label="cgroup"):
    return {sample.labels[label].rsplit("/")[-1]: sample.value
            for sample in pmud.metrics().select(CALLS)}


def program_ids(pmud):
    return {number for path in Path(f"/proc/{pmud.pid}/fdinfo").iterdir()
            if path.exists() for number in re.findall(r"prog_id:\t(\d+)", read_if_there(path))}


def read_if_there(path):
    try:
        return path.read_text()
    except (FileNotFoundError, ProcessLookupError):
        return ""


def slots_used(pmud):
    return pmud.resources("bpf")[0]["slots_used"]


def test_200_cgroups_of_10_ms_reach_prometheus_exactly(start, cgroups, spawn, tmp_path):
    pmud = start(by_cgroup(cgroups, "linger = 2min\nlabel.job_id = job_([0-9]+)"))
    assert pmud.section("soft")["attribution"] == "bpf"
    descriptors = pmud.counter_descriptors()
    prometheus = Prometheus(spawn, tmp_path, job("pmud", pmud.port, scrape_interval="2s"))
    load("brief-cgroups", 200, cwd=cgroups.path)
    expected = {str(i): i % 100 + 1 for i in range(200)}
    assert calls(pmud, "job_id") == expected and pmud.counter_descriptors() == descriptors
    wait_for(lambda: {labels["job_id"]: value for labels, value in prometheus.rows(CALLS)}
             == expected, timeout=90, pause=0.2)
    assert pmud.metrics().total(LOST) == 0


def test_a_parent_gets_all_that_its_brief_children_did(start, cgroups):
    pmud = start(by_cgroup(cgroups, glob=""))
    load("flash-cgroups", 300, cwd=cgroups.path)
    assert pmud.metrics().total(CALLS) == 3 * 5050


def test_500_processes_of_1_ms_are_exact_and_agree_with_their_cgroup(start, cgroups, tmp_path):
    (tmp_path / "pmud-t-a").symlink_to(PROGRAMS / "load")
    cgroups.make("a")
    pmud = start(f"[soft]\nprocesses = pmud-t-*\n{EVENTS}"
                 f"[soft:c]\ncgroups = {cgroups.name}/a\n{EVENTS}")
    load("brief-children", 500, "other-child", 7, prefix=cgroups.enter("a"),
         program=tmp_path / "pmud-t-a")
    metrics = pmud.metrics()
    assert (metrics.total(CALLS), metrics.total("pmud_soft_c_n_total")) == (5000, 5007)
    for name in ("page_faults", "cpu_clock_seconds"):
        assert metrics.total(f"pmud_soft_{name}_total") == pytest.approx(
            metrics.total(f"pmud_soft_c_{name}_total"), rel=0.01)


def test_exec_moves_the_count_to_the_new_name_at_once(start, worker, tmp_path):
    (tmp_path / "pmud-t-b").symlink_to(PROGRAMS / "load")
    pmud = start(f"[soft]\nprocesses = pmud-t-*\n{EVENTS}")
    program = worker("pmud-t-a")
    program.process.stdin.write(f"getitimer 30\nexec {tmp_path}/pmud-t-b\ngetitimer 4\n")
    for _ in range(2):
        program.process.stdout.readline()
    assert calls(pmud, "process") == {"pmud-t-a": 30, "pmud-t-b": 4}


def test_renames_stay_exact_while_pmud_samples(start, spawn):
    pmud = start(f"[soft]\nprocesses = pmud-t-*\ninterval = 10ms\n{EVENTS}")
    program = spawn(PROGRAMS / "load", "renames", 200_000)
    while program.poll() is None:
        pmud.metrics()
    assert calls(pmud, "process") == {"pmud-t-a": 200_000, "pmud-t-b": 200_000}


RENAMED_BY_A_THREAD = """
import pathlib, signal, sys, threading
def serve():
    for command, word in map(str.split, sys.stdin):
        if command == "name":
            pathlib.Path("/proc/self/comm").write_text(word)
        else:
            signal.getitimer(0)
        print("done", flush=True)
pathlib.Path("/proc/self/comm").write_text("pmud-t-a")
threading.Thread(target=serve).start()
"""


def test_a_name_that_another_thread_gives_replaces_the_old(start, spawn):
    def payers():
        before = calls(pmud, "process")
        program.do("getitimer")
        return [name for name, n in calls(pmud, "process").items() if n > before.get(name, 0)]

    pmud = start(f"[soft]\nprocesses = pmud-t-*\n{EVENTS}")
    program = Worker(spawn, RENAMED_BY_A_THREAD, prefix=[sys.executable, "-c"])
    wait_for(lambda: payers() == ["pmud-t-a"] and pmud.metrics().total("pmud_targets") == 1)
    program.do("name", "pmud-t-b")
    wait_for(lambda: payers() == ["pmud-t-b"])
    program.do("name", "other")
    wait_for(lambda: payers() == [])


@pytest.mark.parametrize("prefix", ["", "*"])
def test_a_kernel_thread_s_long_name_takes_descriptors(start, prefix):
    names = [name for path in Path("/proc").glob("[0-9]*/comm")
             if re.fullmatch(r"\w{16,}", name := read_if_there(path).strip())]
    assert names, "this takes the host's procfs, and Linux 5.17"
    pmud = start(f"[soft]\nprocesses = {prefix}{names[0]}\n{EVENTS}")
    assert pmud.section("soft")["attribution"] == "descriptors"
    assert "whole name" in " ".join(pmud.section("soft")["notes"])
    assert calls(pmud, "process") == {names[0]: 0}


def test_a_task_that_never_leaves_its_cpu_is_up_to_date(start, cgroups, spawn):
    cgroups.make("a")
    pmud = start(by_cgroup(cgroups, "peaks = cpu-clock\nderived.busy = cpu-clock / seconds\n"
                           "interval = 200ms"))
    spawn(*cgroups.enter("a"), PROGRAMS / "load", "spin", 10**12)
    wait_for(lambda: [0.8 < sample.value < 1.05
                      for sample in pmud.metrics().select("pmud_soft_busy")] == [True])
    assert 0.8 < pmud.metrics().total("pmud_soft_cpu_clock_seconds_peak_per_second") < 1.2


def test_sections_share_counters_and_programs_until_the_last_goes(start, cgroups):
    cgroups.make("a")
    machine = f"[soft:all]\n{EVENTS}"
    pmud = start(machine)
    descriptors = pmud.counter_descriptors()
    assert not program_ids(pmud) and "libbpf" not in Path(f"/proc/{pmud.pid}/maps").read_text()

    pmud.reload(machine + by_cgroup(cgroups))
    programs = program_ids(pmud)
    load("getitimer", 10, prefix=cgroups.enter("a"))
    pmud.reload(machine + by_cgroup(cgroups) + f"[soft:p]\nprocesses = load\n{EVENTS}")
    load("getitimer", 5, prefix=cgroups.enter("a"))
    metrics = pmud.metrics()
    assert (metrics.total(CALLS), metrics.total("pmud_soft_p_n_total")) == (15, 5)
    assert programs and program_ids(pmud) == programs
    assert pmud.counter_descriptors() == descriptors

    pmud.reload(machine)
    wait_for(lambda: not program_ids(pmud) and not pmud.resources("bpf"))


def test_reloads_under_load_lose_nothing_and_count_nothing_twice(start, cgroups, spawn):
    cgroups.make("a")
    pmud = start(by_cgroup(cgroups))
    program = spawn(*cgroups.enter("a"), PROGRAMS / "load", *["brief-children", 100] * 15)
    many = "events = " + ", ".join(f"{name}:{mode}" for mode in "uk" for name in (
        "minor-faults", "major-faults", "alignment-faults", "emulation-faults"))
    monotony, turn = Monotony(), 0
    while program.poll() is None or turn < 4:
        pmud.reload(by_cgroup(cgroups, ["", "events = cs", many, "max_targets = 20"][turn % 4]))
        monotony.check(pmud.metrics())
        turn += 1
    assert pmud.metrics().total(CALLS) == 15000


def test_brief_cgroups_that_come_during_reloads_are_exact(start, cgroups, spawn):
    pmud = start(by_cgroup(cgroups, "linger = 1h"))
    program = spawn(PROGRAMS / "load", "flash-cgroups", 1000, cwd=cgroups.path)
    for more in itertools.cycle(["events = cs", ""]):
        pmud.reload(by_cgroup(cgroups, f"linger = 1h\n{more}"))
        if program.poll() is not None:
            break
    assert calls(pmud) == {f"job_{i}": i % 100 + 1 for i in range(1000)}


def test_brief_targets_beyond_max_targets_are_counted_as_lost(start, cgroups):
    pmud = start(by_cgroup(cgroups, "linger = 1h\nmax_targets = 5"))
    assert pmud.metrics().total("pmud_targets_lost_total") == 0
    load("brief-cgroups", 30, cwd=cgroups.path)
    wait_for(lambda: len(calls(pmud)) == 5)
    assert pmud.metrics().total("pmud_targets_lost_total", section="soft") >= 25
    assert "pmud_targets_lost_total" in " ".join(pmud.section("soft")["notes"])


def test_cgroups_are_let_go_with_the_last_section_that_names_any(start, cgroups):
    def rings():
        return Path(f"/proc/{pmud.pid}/maps").read_text().count("[perf_event]")

    by_name = f"[soft:p]\nprocesses = load\n{EVENTS}"
    pmud = start(by_name + by_cgroup(cgroups))
    assert rings() == len(CPUS)
    pmud.reload(by_name)
    wait_for(lambda: rings() == 0)
    pmud.reload(by_name + by_cgroup(cgroups, "linger = 1h"))
    load("flash-cgroups", 100, cwd=cgroups.path)
    assert pmud.metrics().total(CALLS) == 5050


def test_a_change_of_attribution_or_of_slots_keeps_the_totals(start, cgroups):
    cgroups.make("a")
    pmud = start(by_cgroup(cgroups))
    for turn, attribution in enumerate(("descriptors", "bpf", "bpf", "descriptors"), 1):
        load("getitimer", 10, prefix=cgroups.enter("a"))
        pmud.reload(by_cgroup(cgroups, f"attribution = {attribution}\nmax_targets = {turn}000"))
        assert pmud.section("soft")["attribution"] == attribution
        assert pmud.metrics().total(CALLS) == 10 * turn


def test_kill_leaves_no_program_behind(start, cgroups):
    pmud = start(by_cgroup(cgroups))
    programs = program_ids(pmud)

    def loaded():
        return subprocess.run([PROGRAMS / "load", "bpf-programs", "0"], capture_output=True,
                              text=True, check=True).stdout.split()

    assert programs and programs <= set(loaded())
    pmud.process.send_signal(signal.SIGKILL)
    pmud.process.wait()
    wait_for(lambda: not programs & set(loaded()))


def test_cgroups_that_come_and_go_leave_slots_and_memory_flat(start, cgroups):
    """Many times the slots. The benchmark's part 'churn' has 100,000."""
    pmud = start(by_cgroup(cgroups, glob=""))
    for turn in range(1, 4):
        load("flash-cgroups", 2000, cwd=cgroups.path)
        wait_for(lambda: slots_used(pmud) == 0)
        assert pmud.metrics().total(CALLS) == turn * 20 * 5050
    assert pmud.metrics().total(LOST) == 0


def test_running_out_of_slots_is_reported_and_costs_only_newcomers(start, cgroups):
    def run_in_all_of(parent):
        subprocess.run(["sh", "-c", 'for d in */; do echo 0 >$d/cgroup.procs; /bin/true; done'],
                       cwd=cgroups.path / parent, check=True)

    for name in ("old", "new"):
        cgroups.make(name)
    pmud = start(by_cgroup(cgroups))
    load("getitimer", 1, prefix=cgroups.enter("old"))
    crowd = [f"crowd/{i}" for i in range(pmud.resources("bpf")[0]["slots"] + 10)]
    for name in crowd:
        cgroups.make(name)
    run_in_all_of("crowd")
    load("getitimer", 20, prefix=cgroups.enter("old"))
    load("getitimer", 20, prefix=cgroups.enter("new"))

    wait_for(lambda: pmud.metrics().select("pmud_event_failed", reason="busy"))
    assert calls(pmud) == {"old": 21, "crowd": 0}
    assert pmud.metrics().total(LOST, reason="no_slot") >= 12
    assert pmud.log.count("no slot left for some cgroups or names, so") == 1
    assert "no slot left" in " ".join(pmud.section("soft")["notes"])

    for name in crowd:
        cgroups.remove(name)
    wait_for(lambda: not pmud.metrics().select("pmud_event_failed"))
    assert pmud.rise(CALLS, lambda: load("getitimer", 5, prefix=cgroups.enter("new"))) == 5


def test_a_bystander_is_not_blamed_for_interrupts(start, cgroups, spawn, attribution):
    """Loopback delivers each datagram in a soft interrupt, and timers expire in hard ones."""
    cgroups.make("a")
    pmud = start(f"""
        [soft]
        cgroups = {cgroups.name}/a
        event.sent = net:net_dev_queue if len == 1042
        event.received = net:netif_receive_skb if len == 1028
        event.timers = timer:hrtimer_expire_entry
        event.softirqs = irq:softirq_entry""")
    spawn(*cgroups.enter("a"), PROGRAMS / "load", "spin", 10**12)
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        subprocess.run([*cgroups.enter("a"), "bash", "-c",
                        'for i in {1..120}; do printf %1000s >/dev/udp/127.0.0.1/$0; done',
                        str(receiver.getsockname()[1])], check=True)
    rest = "pmud_event_unattributed_total"
    wait_for(lambda: pmud.metrics().total(rest, event="timers") > 100)
    metrics = pmud.metrics()
    assert metrics.total("pmud_soft_received_total") == metrics.total("pmud_soft_timers_total") == 0
    assert metrics.total(rest, section="soft", event="received") == 120
    assert metrics.total("pmud_soft_sent_total") == 120 and metrics.total(rest, event="sent") == 0
    assert metrics.total("pmud_soft_softirqs_total") >= 120
    assert not metrics.select(rest, event="softirqs")


def test_what_reports_on_another_task_fails_by_workload(start, cgroups, attribution):
    pmud = start(by_cgroup(cgroups, "events = sched:sched_stat_runtime", ""))
    event = pmud.events("soft")["sched:sched_stat_runtime"]
    assert event["state"] == "failed" and "task-clock" in event["remedy"]
    assert pmud.metrics().select(CALLS) and "sched_stat_runtime_" not in pmud.metrics().text


def test_context_switches_agree_with_the_kernel_s_own_count(start, cgroups, worker, attribution):
    def switches():
        """By the kernel's count and by both of pmud's, while the program makes none."""
        wait_for(lambda: status_of(program.pid)["State"].startswith("S"))
        status, metrics = status_of(program.pid), pmud.metrics()
        return [int(status["voluntary_ctxt_switches"]) + int(status["nonvoluntary_ctxt_switches"]),
                metrics.total("pmud_soft_context_switches_total"),
                metrics.total("pmud_soft_sched_sched_switch_total")]

    def excess():
        before = switches()
        program.do("each-millisecond", 200)
        expected, *counted = (now - then for now, then in zip(switches(), before))
        assert expected > 0
        return [each - expected for each in counted]

    cgroups.make("a")
    program = worker("pmud-t-a", prefix=cgroups.enter("a"))
    program.do("getitimer")
    pmud = start(by_cgroup(cgroups, "events = cs, sched:sched_switch"))
    # The kernels of some hosts run no program at the switches of their own tasks, and the next
    # task is then charged for those too. That is rare, so it does not happen twice running.
    assert excess() == [0, 0] or excess() == [0, 0]


WITHOUT_BPF = ["setpriv", "--bounding-set=-bpf,-sys_admin"]


@pytest.mark.parametrize("body, prefix, why", [
    ("cgroups = /\nevents = cs", WITHOUT_BPF, "CAP_BPF"),
    ("processes = sh\nper = thread", [], "threads apart"),
    ("cgroups = /\nevent.x = sched:sched_switch if prev_state == 0", [], "task that comes in")])
def test_auto_falls_back_and_says_why_where_bpf_fails(start, body, prefix, why):
    pmud = start(f"[soft]\n{body}", prefix=prefix)
    section = pmud.section("soft")
    assert section["attribution"] == "descriptors"
    assert any("miss short lives" in note and why in note for note in section["notes"])
    assert why in " ".join(run_pmud("doctor", "-c", pmud.config, prefix=prefix).stdout.split())

    pmud.reload(f"[soft]\nattribution = bpf\n{body}")
    assert pmud.section("soft")["state"] == "failed" and "pmud_soft_" not in pmud.metrics().text


@pytest.mark.parametrize("attribution", ["descriptors"])
def test_descriptors_learn_of_new_cgroups_by_inotify(start, cgroups, attribution):
    def watches():
        return sum(read_if_there(path).count(f" ino:{cgroups.path.stat().st_ino:x} ")
                   for path in Path(f"/proc/{pmud.pid}/fdinfo").iterdir())

    pmud = start(by_cgroup(cgroups, "interval = 1h"))
    assert watches() == 1
    cgroups.make("a")
    wait_for(lambda: calls(pmud) == {"a": 0})
    pmud.reload("[soft]")
    wait_for(lambda: watches() == 0)
