"""What cannot be counted has no series, and a true cause."""
import os
import re
from pathlib import Path

import pytest

from harness import wait_for
from harness.daemon import CPUS

NO_CAPABILITIES = ["setpriv", "--bounding-set=-all", "--inh-caps=-all"]
HAS_CORE_PMU = any(re.match("cpu|armv", path.name)
                   for path in Path("/sys/bus/event_source/devices").iterdir())
WITHOUT_TRACEFS = ["unshare", "--mount", "sh", "-c",
                   'umount -lq /sys/kernel/tracing /sys/kernel/debug; exec "$@"', "-"]


@pytest.mark.skipif(HAS_CORE_PMU, reason="this host has a hardware PMU")
def test_without_a_pmu_the_rest_is_served(start):
    pmud = start("default_collectors = yes\n[cpu:asked]\nevents = cycles")
    metrics = pmud.metrics()
    assert metrics.select("pmud_soft_page_faults_total") and "pmud_cpu_" not in metrics.text

    assert pmud.section("cpu")["state"] == "absent"
    for event in (pmud.events("cpu")["cycles"], pmud.events("cpu:asked")["cycles"]):
        assert event["reason"] == "unsupported"
        assert "no hardware PMU" in event["cause"] and "PMU" in event["remedy"]
    assert metrics.labels("pmud_event_failed") == [
        {"section": "cpu:asked", "event": "cycles", "reason": "unsupported"}]
    assert metrics.total("pmud_collector_up", section="cpu:asked") == 0
    assert pmud.log.count("is not counted") == 1


def test_absent_hardware_is_a_failure_only_if_asked_for(start, sysfs):
    pmud = start(f"sysfs = {sysfs.root}\n[perf]\n[perf:needed]\nenabled = yes\n"
                 "[soft]\nenabled = no")
    assert {s["section"]: s["state"] for s in pmud.api("collectors")["sections"]} == {
        "perf": "absent", "perf:needed": "failed"}
    assert pmud.metrics().label_values("pmud_event_failed", "section") == {"perf:needed"}


def test_without_privileges_the_cause_is_named(start):
    paranoid = int(Path("/proc/sys/kernel/perf_event_paranoid").read_text())
    pmud = start("[soft]", prefix=NO_CAPABILITIES)
    event = pmud.events("soft")["page-faults"]
    if paranoid <= 0:
        assert event["state"] == "counting"
        return
    assert (event["state"], event["reason"], event["errno"]) == ("failed", "permission", "EACCES")
    assert f"perf_event_paranoid is {paranoid}" in event["cause"]
    assert "CAP_PERFMON" in event["remedy"]
    assert pmud.api("counters")["counters"] == []
    assert pmud.metrics().total("pmud_collector_up", section="soft") == 0


def test_tracefs_is_mounted_privately_or_the_remedy_given(start):
    body = "[soft]\nevents = sched:sched_switch"
    pmud = start(body, prefix=WITHOUT_TRACEFS)
    wait_for(lambda: pmud.metrics().total("pmud_soft_sched_sched_switch_total") > 0)
    assert "tracefs" not in Path(f"/proc/{pmud.pid}/mounts").read_text()

    event = start(body, prefix=WITHOUT_TRACEFS + NO_CAPABILITIES).events("soft").popitem()[1]
    assert "not mounted" in event["cause"] and "mount -t tracefs" in event["remedy"]


def test_one_failure_costs_only_its_own_series(start):
    pmud = start("[soft]\nevents = sched:sched_swich, software/config=9999/, cs")
    events = pmud.events("soft")
    assert events["sched:sched_swich"]["reason"] == "not_found"
    assert "did you mean 'sched:sched_switch'" in events["sched:sched_swich"]["cause"]
    assert events["software/config=9999/"]["errno"] == "ENOENT"
    assert [c["event"] for c in pmud.api("counters")["counters"]] == ["cs"]
    assert pmud.section("soft")["state"] == "degraded"


def test_a_failure_is_logged_once_and_retried(start, sysfs):
    sysfs.add_pmu("late", events={"other": "event=3"})
    pmud = start(f"sysfs = {sysfs.root}\n[perf]\nevents = late/faults/, late/never/")
    assert pmud.section("perf")["state"] == "failed"
    sysfs.write("devices/late/events/faults", "event=2")
    wait_for(lambda: pmud.metrics().select("pmud_perf_late_faults_total"))
    assert pmud.metrics().label_values("pmud_event_failed", "event") == {"late/never/"}
    assert pmud.log.count("late/never/ is not counted") == 1


def many_events(sysfs, count):
    sysfs.add_pmu("many", events={f"e{i}": f"event=2,config1={i}" for i in range(count)})
    return f"sysfs = {sysfs.root}\n[perf]\nevents = many/e*/"


def test_the_soft_descriptor_limit_is_raised(start, sysfs):
    pmud = start(many_events(sysfs, 100), prefix=["prlimit", f"--nofile=64:{200 * len(CPUS)}"])
    assert pmud.counter_descriptors() == 100 * len(CPUS)


def test_the_number_that_a_shortfall_names_is_enough(start):
    body = "[soft]\n[soft:more]\nevents = cpu-clock, task-clock, {cs, faults}"
    needed = 32 + (6 + 3 + 2) * len(CPUS)
    short = start(body, prefix=["prlimit", "--nofile=33"])
    wait_for(lambda: {f"needs {needed} " in event["cause"] for section in ("soft", "soft:more")
                      for event in short.events(section).values() if event["cause"]} == {True})
    assert short.metrics().select("pmud_event_failed")
    enough = start(body, prefix=["prlimit", f"--nofile={needed}"])
    assert not enough.metrics().select("pmud_event_failed")


def test_a_group_fails_only_on_the_pmu_that_cannot_count_it(start, sysfs):
    for index, code in enumerate(["event=3", "nonsense=1", "event=9999"]):
        sysfs.add_pmu(f"x_{index}", events={"a": "event=2", "b": code})
    pmud = start(f"sysfs = {sysfs.root}\n[perf]\nevents = {{x/a/, x/b/}}")
    assert pmud.metrics().label_values("pmud_perf_x_a_total", "pmu") == {"x_0"}
    assert "x_2" in pmud.events("perf")["x/b/"]["cause"]


def test_what_would_mislead_is_not_counted(start):
    pmud = start("[soft]\nevents = software/config=0/u, cs/name=a/, faults/name=a_created/\n"
                 "[perf]\nevents = software/config=3/G")
    assert [counter["event"] for counter in pmud.api("counters")["counters"]] == ["a"]
    assert len(pmud.metrics().select("pmud_event_failed", reason="invalid")) == 3


@pytest.mark.no_tsan("slow")
def test_a_section_that_hangs_is_reported_and_holds_up_no_other(start, sysfs):
    sysfs.add_pmu("box", events={"x": "event=2"})
    fifo = sysfs.root / "devices/box/events/x.scale"
    os.mkfifo(fifo)
    pmud = start(f"sysfs = {sysfs.root}\n[perf]\nevents = box/x/\n[soft]")
    assert "has not returned" in pmud.log.split("Ready.")[0]
    metrics = pmud.metrics()
    assert metrics.select("pmud_event_failed", section="perf", reason="io")
    assert metrics.total("pmud_collector_up", section="perf") == 0
    assert metrics.total("pmud_sample_age_seconds", section="perf") > 19
    assert metrics.select("pmud_soft_page_faults_total")

    with fifo.open("w") as writer:
        fifo.unlink()
        writer.write("1")
    wait_for(lambda: pmud.section("perf")["state"] == "up")


def test_a_shortfall_of_descriptors_names_both_numbers(start, sysfs):
    limit = 32 + 40 * len(CPUS)
    pmud = start(many_events(sysfs, 100), prefix=["prlimit", f"--nofile={limit}"])
    failed = [event for event in pmud.events("perf").values() if event["state"] == "failed"]
    assert len(failed) == 60 and len(pmud.api("counters")["counters"]) == 40
    assert failed[0]["reason"] == "descriptors"
    assert re.findall(r"\d+", failed[0]["cause"]) == [str(32 + 100 * len(CPUS)), str(limit)]
