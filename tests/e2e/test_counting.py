"""Known loads on this machine's kernel."""
import re
import subprocess
import time
from pathlib import Path

import pytest

from harness import wait_for
from harness.daemon import CPUS, load

CALL = "sched_get_priority_max"
TRACEPOINT = f"syscalls:sys_enter_{CALL}"
CALLS = f"pmud_soft_syscalls_sys_enter_{CALL}_total"


def test_page_faults_raise_their_total(start):
    pmud = start("default_collectors = yes")

    def rise_is_the_load():
        rise = pmud.rise("pmud_soft_page_faults_total", lambda: load("write-faults", 50000))
        assert rise >= 50000
        return rise < 51000  # other programs can only add, so try until they are quiet

    wait_for(rise_is_the_load)


def test_a_tracepoint_counts_each_call_on_its_cpu(start):
    pmud = start(f"[soft]\nevents = page-faults, {TRACEPOINT}, cpu-clock")
    for cpu in CPUS[:4]:
        before = pmud.metrics()
        load(CALL, 12345 + cpu, prefix=["taskset", "-c", str(cpu)])
        after = pmud.metrics()
        assert after.total(CALLS) - before.total(CALLS) == 12345 + cpu
        assert after.total(CALLS, cpu=str(cpu)) - before.total(CALLS, cpu=str(cpu)) == 12345 + cpu


def test_a_tracepoint_glob_gives_a_metric_for_each_match(start):
    pmud = start("[soft]\nevents = syscalls:sys_enter_sched_get_priority_m*")
    load("sched_get_priority_max", 7, "sched_get_priority_min", 9)
    metrics = pmud.metrics()
    assert metrics.total(CALLS) == 7
    assert metrics.total(CALLS.replace("max", "min")) == 9


@pytest.mark.skipif(not Path("/sys/bus/event_source/devices/msr").exists(),
                    reason="needs the msr PMU of x86 hardware")
def test_tsc_agrees_with_perf_stat(start):
    pmud = start("interval = 2s\n[perf]\nevents = msr/tsc/")
    output = subprocess.run(["perf", "stat", "-x,", "-C", str(CPUS[0]), "-e", "msr/tsc/",
                             "sleep", "2"], capture_output=True, text=True, check=True).stderr
    count, _, _, nanoseconds = output.splitlines()[-1].split(",")[:4]

    series = wait_for(lambda: [s for s in pmud.series("pmud_perf_msr_tsc_total") if s["rate"]])
    assert [s["labels"] for s in series] == [{"pmu": "msr", "cpu": str(cpu)} for cpu in CPUS]
    assert series[0]["rate"] == pytest.approx(int(count) / int(nanoseconds) * 1e9, rel=0.01)


def test_user_and_kernel_faults_are_told_apart(start):
    pmud = start("[soft]\nevents = page-faults:u, page-faults:k")
    before = pmud.metrics()
    load("write-faults", 50000)
    after = pmud.metrics()
    user, kernel = (after.total(name) - before.total(name) for name in
                    ("pmud_soft_page_faults_u_total", "pmud_soft_page_faults_k_total"))
    assert user >= 50000 > 10 * kernel


def test_names_follow_aliases_units_and_given_names(start):
    pmud = start("""
        [soft:a]
        events = cs, cpu-clock, software/config=2,name=My-Faults/
        event.moves = migrations
        """)
    counters = {c["name"]: c for c in pmud.api("counters")["counters"]}
    assert counters.keys() == {
        "pmud_soft_a_context_switches_total", "pmud_soft_a_cpu_clock_seconds_total",
        "pmud_soft_a_my_faults_total", "pmud_soft_a_moves_total"}
    assert counters["pmud_soft_a_cpu_clock_seconds_total"]["unit"] == "seconds"
    assert re.search("# HELP pmud_soft_a_moves_total .*migrations", pmud.metrics().text)


def test_a_request_reads_only_when_the_sample_is_too_old(start):
    pmud = start("interval = 1h\nmax_age = 1h\n[soft]\nevents = cpu-clock")
    name = "pmud_soft_cpu_clock_seconds_total"
    assert pmud.rise(name, lambda: load("write-faults", 1000)) == 0

    pmud = start("interval = 1h\nmax_age = 50ms\n[soft]\nevents = cpu-clock")
    assert pmud.rise(name, lambda: time.sleep(0.1)) >= 0.1 * len(CPUS)
    assert [(s["rate"], s["coverage"]) for s in pmud.series(name)] == [(None, None)] * len(CPUS)


def test_each_section_has_its_own_timer(start):
    pmud = start("[soft:fast]\nevents = cpu-clock\ninterval = 200ms\n"
                 "[soft:slow]\nevents = cs\ninterval = 1h")
    assert pmud.section("soft:fast")["interval_seconds"] == 0.2
    series = wait_for(lambda: [s for s in pmud.series("*fast*") if s["rate"] is not None])
    assert [(s["rate"], s["coverage"]) for s in series] == [
        (pytest.approx(1, rel=0.02), 1)] * len(CPUS)
    assert [s["rate"] for s in pmud.series("*slow*")] == [None] * len(CPUS)


def test_software_events_cost_one_read_for_each_cpu(start, spawn, tmp_path):
    pmud = start(f"interval = 1h\n[soft]\nevents = cs, faults, migrations, cpu-clock, {TRACEPOINT}")
    trace = tmp_path / "trace"
    strace = spawn("strace", "-y", "-e", "trace=read", "-o", trace, "-p", pmud.pid,
                   stderr=subprocess.PIPE, text=True)
    assert "attached" in strace.stderr.readline()
    pmud.metrics()
    strace.terminate()
    strace.wait()
    assert trace.read_text().count("[perf_event]") == len(CPUS)
