"""From readings to totals: multiplexing, groups, hotplug, and counts and machines of any size."""
import re

import pytest

CYCLES, FAULTS = "pmud_cpu_cycles_total", "pmud_soft_page_faults_total"
RATES = {"cycles": 5_000_000, "instructions": 4_000_000, "branches": 3_000_000,
         "branch-misses": 2_000_000, "cache-misses": 1_000_000}


def total_name(event):
    return f"pmud_cpu_{event.replace('-', '_')}_total"


def coverage(pmud, name):
    return [series["coverage"] for series in pmud.series(name)]


def exactly(pmud, name):
    """The only sample of a metric, without the rounding of a float."""
    digits, = re.findall(rf"^{name}\S* (\d+)$", pmud.fetch("/metrics"), re.MULTILINE)
    return int(digits)


@pytest.mark.parametrize("counters, nmi_watchdog, share", [
    (5, False, 1), (5, True, 0.8), (4, False, 0.8), (2, False, 0.4), (2, True, 0.2)])
def test_multiplexed_counts_are_scaled(make_machine, counters, nmi_watchdog, share):
    machine = make_machine(cpus=1, counters=counters, nmi_watchdog=nmi_watchdog)
    machine.load(RATES)
    pmud = machine.start(f"[cpu]\nevents = {', '.join(RATES)}")
    machine.run(600)
    metrics = pmud.metrics()
    for event, rate in RATES.items():
        assert metrics.total(total_name(event)) == 600 * rate
        assert coverage(pmud, total_name(event)) == [pytest.approx(share)]
        assert metrics.total("pmud_event_running_seconds_total",
                             event=event) == pytest.approx(600 * share, abs=1e-6)


def test_each_interval_is_scaled_by_its_own_coverage(make_machine):
    machine = make_machine(cpus=1, counters=1)
    load = machine.load({"cycles": 1_000_000})
    pmud = machine.start("[cpu]\nevents = cycles\npeaks = cycles")
    machine.run(10)
    machine.open("branches", 0)
    load.change({"cycles": 9_000_000})
    machine.run(10)
    assert pmud.total(CYCLES) == 10 * 1_000_000 + 10 * 9_000_000
    assert coverage(pmud, CYCLES) == [0.5]
    # An estimate is no peak.
    assert pmud.total("pmud_cpu_cycles_peak_per_second") == 1_000_000
    assert pmud.total("pmud_cpu_cycles_per_second_count") == 10


def test_an_event_that_waits_for_a_counter_catches_up(make_machine):
    machine = make_machine(cpus=1, counters=1)
    machine.load({"cycles": 1_000_000})
    pmud = machine.start("[cpu]\nevents = cycles\npeaks = cycles")
    machine.run(3)
    intruder = machine.open("branches", 0, pinned=True)
    machine.run(4)
    assert (pmud.total(CYCLES), coverage(pmud, CYCLES)) == (3_000_000, [0])
    machine.close(intruder)
    machine.run(3)
    assert pmud.total(CYCLES) == 10_000_000
    assert pmud.total("pmud_cpu_cycles_peak_per_second") == 1_000_000
    assert pmud.total("pmud_cpu_cycles_per_second_count") == 3 + 2


def test_the_members_of_a_group_run_together(make_machine):
    machine = make_machine(cpus=1, counters=2)
    machine.load(RATES)
    pmud = machine.start("""
        [cpu]
        events = {cycles, instructions}, {branches, branch-misses}
        derived.ipc = instructions / cycles""")
    machine.run(2)
    before = machine.calls("read")
    machine.run(8)
    assert machine.calls("read") - before == 2 * 8
    for event in ("cycles", "instructions", "branches", "branch-misses"):
        assert pmud.total(total_name(event)) == 10 * RATES[event]
        assert coverage(pmud, total_name(event)) == [0.5]
    assert pmud.total("pmud_cpu_ipc") == 0.8


def test_a_group_that_never_fits_has_a_reason_and_no_series(make_machine):
    machine = make_machine(cpus=1, counters=2, nmi_watchdog=True)
    machine.load(RATES)
    pmud = machine.start("[cpu]\nevents = {cycles, instructions}, branches")
    machine.run(10)
    assert pmud.failures() == {"cycles": "never_ran", "instructions": "never_ran"}
    assert "the NMI watchdog holds one" in pmud.events("cpu")["cycles"]["cause"]
    assert pmud.metrics().select(CYCLES) == []
    assert pmud.total("pmud_cpu_branches_total") == 10 * RATES["branches"]


def test_a_group_larger_than_the_pmu_fails_whole(make_machine):
    machine = make_machine(cpus=1, counters=2)
    machine.load(RATES)
    pmud = machine.start("[cpu]\nevents = {cycles, instructions, branches}, cache-misses")
    machine.run(10)
    assert set(pmud.failures()) == {"cycles", "instructions", "branches"}
    assert machine.open_events() == 1
    assert pmud.total("pmud_cpu_cache_misses_total") == 10 * RATES["cache-misses"]


def test_a_cpu_goes_offline_and_returns(machine):
    machine.load({"cycles": 1000, "instructions": 500, "page-faults": 10, "context-switches": 2})
    pmud = machine.start("[cpu]\nevents = {cycles, instructions}\n[soft]\nevents = page-faults, cs")
    machine.run(2.5)
    machine.set_online(1, False)
    machine.run(7)
    assert pmud.values(CYCLES, "cpu") == {"0": 9500}
    assert pmud.failures() == {} and machine.open_events(cpu=1) == 0

    machine.set_online(1, True)
    machine.run(10.5)
    # Each member of the groups that fell apart was read to its end. The return was seen at 10 s.
    for name, rate in ((CYCLES, 1000), ("pmud_cpu_instructions_total", 500), (FAULTS, 10),
                       ("pmud_soft_context_switches_total", 2)):
        assert pmud.values(name, "cpu") == {"0": rate * 20, "1": rate * (2.5 + 10)}


@pytest.mark.parametrize("targets", ["", "cgroups = /job"])
def test_a_cpu_that_was_offline_between_two_ticks_is_opened_again(machine, targets):
    machine.cgroup("/job").load({"page-faults": 1000})
    pmud = machine.start(f"[soft]\nevents = page-faults\nper = cpu\n{targets}")
    machine.run(2.5)
    machine.set_online(1, False)
    machine.set_online(1, True)
    opens = machine.watch("open", event="page-faults")
    machine.run(7.5)
    reopened, = opens.hits
    assert 3 <= reopened <= 4.05
    assert pmud.values(FAULTS, "cpu") == {"0": 10000, "1": 2500 + round(1000 * (10 - reopened))}
    assert pmud.failures() == {}


def test_an_uncore_event_that_moves_is_counted_once_and_without_a_gap(make_machine):
    machine = make_machine(cpus=4, sockets=2)
    machine.add_uncore_pmu("uncore_imc_0", 20, 4, {"reads": 0x304})
    machine.load({"uncore_imc_0/reads/": 100}, cpu=1)
    machine.load({"uncore_imc_0/reads/": 700}, cpu=3)
    pmud = machine.start("[perf]\nevents = uncore_imc/reads/")
    for online in (False, True):
        machine.run(2.5)
        machine.set_online(2, online)
    machine.run(5)
    assert pmud.values("pmud_perf_uncore_imc_reads_total", "socket") == {"0": 1000, "1": 7000}
    assert machine.calls("open", event="uncore_imc_0/reads/") == 2


@pytest.mark.parametrize("section, event, name", [
    ("cpu", "cycles", CYCLES), ("soft", "page-faults", FAULTS)])
def test_huge_counts_are_exact(make_machine, section, event, name):
    machine = make_machine(cpus=1)
    machine.load({event: 2**60 + 1})
    pmud = machine.start(f"[{section}]\nevents = {event}")
    machine.run(15)
    assert exactly(pmud, name) == 15 * (2**60 + 1)
    assert pmud.rates(name) == [pytest.approx(2**60)]


def test_a_total_does_not_fall_when_its_counter_wraps(make_machine):
    machine = make_machine(cpus=1)
    machine.load({"cycles": 2**60})
    pmud = machine.start("[cpu]\nevents = cycles")
    machine.run(15)
    before = pmud.total(CYCLES)
    machine.run(2)
    assert pmud.total(CYCLES) >= 2**64 - 1 > before


def test_a_later_section_counts_from_0_on_a_counter_that_is_high(make_machine):
    machine = make_machine(cpus=1)
    load = machine.load({"cycles": 2**60})
    pmud = machine.start("[cpu]\nevents = cycles")
    machine.run(15)
    load.change({"cycles": 3})
    pmud.reload("[cpu]\nevents = cycles\n[cpu:late]\nevents = cycles")
    machine.run(5)
    assert exactly(pmud, "pmud_cpu_late_cycles_total") == 15
    assert exactly(pmud, CYCLES) == 15 * 2**60 + 15


def test_256_cpus_for_ten_minutes(make_machine):
    machine = make_machine(cpus=256, sockets=4)
    machine.load(RATES)
    for cpu in range(256):
        machine.load({"page-faults": cpu}, cpu=cpu)
    pmud = machine.start(f"[cpu]\nevents = {', '.join(RATES)}\nper = socket\n[soft]")
    machine.run(2)
    before = machine.calls("read")
    machine.run(598)
    # The software events of one CPU are read together.
    assert machine.calls("read") - before == 598 * 256 * (len(RATES) + 1)
    assert pmud.values(FAULTS, "cpu") == {str(cpu): 600 * cpu for cpu in range(256)}
    for event, rate in RATES.items():
        assert pmud.values(total_name(event), "socket") == dict.fromkeys("0123", 600 * 64 * rate)
