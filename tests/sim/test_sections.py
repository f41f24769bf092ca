"""A section's life: failures and retries, reloads, calls that hang, and pauses."""
from errno import EACCES, EBUSY, EINVAL, EIO

import pytest

from sim.machine import FOREVER

CYCLES, FAULTS = "pmud_cpu_cycles_total", "pmud_soft_page_faults_total"
BOTH = "[cpu]\nevents = cycles\n[soft]\nevents = page-faults\n"


@pytest.fixture(autouse=True)
def load(machine):
    return machine.load({"cycles": 1000, "instructions": 500, "page-faults": 10})


def test_retries_back_off_from_a_second_to_a_minute(machine):
    refusal = machine.fail("open", EBUSY, event="cycles", cpu=0)
    pmud = machine.start("[cpu]\nevents = cycles, instructions")
    machine.run(250)
    assert refusal.hits == [0, 1, 3, 7, 15, 31, 63, 123, 183, 243]
    assert pmud.failures() == {"cycles": "busy"}
    assert pmud.section("cpu")["state"] == "degraded"
    assert pmud.log.count("another program holds the PMU") == 1

    refusal.end()
    machine.run(60)
    assert pmud.failures() == {}
    assert pmud.values(CYCLES, "cpu") == {"0": 1000 * (310 - 303), "1": 1000 * 310}
    assert pmud.total("pmud_cpu_instructions_total") == 2 * 500 * 310
    assert machine.calls("open", event="instructions") == 2


def test_the_back_off_starts_afresh_after_a_recovery(machine):
    machine.fail("open", EBUSY, times=4, event="cycles", cpu=0)
    machine.start("[cpu]\nevents = cycles")
    machine.run(99.5)
    machine.fail("read", EIO, times=1, event="cycles", cpu=0)
    refusal = machine.fail("open", EBUSY, event="cycles", cpu=0)
    machine.run(10)
    assert refusal.hits == [101, 103, 107]


def test_a_reload_retries_at_once(machine):
    refusal = machine.fail("open", EBUSY, event="cycles", cpu=0)
    pmud = machine.start("[cpu]\nevents = cycles")
    machine.run(40)
    pmud.reload()
    machine.run(5)
    assert refusal.hits == [0, 1, 3, 7, 15, 31, 40, 41, 43]


@pytest.mark.parametrize("call, error, reason", [
    ("open", EACCES, "permission"), ("open", EINVAL, "unsupported"), ("ioctl", EIO, "io")])
def test_a_section_that_fails_costs_no_other(machine, call, error, reason):
    machine.fail(call, error, event="cycles")
    pmud = machine.start(BOTH)
    machine.run(5)
    assert pmud.failures() == {"cycles": reason}
    assert pmud.values("pmud_collector_up", "section") == {"cpu": 0, "soft": 1}
    assert pmud.values(CYCLES, "cpu") == {}
    assert pmud.total(FAULTS) == 100
    assert machine.open_events(event="cycles") == 0


def test_a_total_carries_on_after_a_failed_read(machine):
    pmud = machine.start("[cpu]\nevents = cycles\nper = system")
    machine.run(4.5)
    machine.fail("read", EIO, times=1, cpu=1)
    machine.run(1)
    assert pmud.failures() == {"cycles": "io"}
    assert pmud.metrics().select(CYCLES) == []
    machine.run(4.5)
    # CPU 1 was last read at 4 s, and opened again at 6 s.
    assert pmud.total(CYCLES) == 1000 * (10 + 8)


def test_a_reload_leaves_no_gap_in_what_it_keeps(machine):
    pmud = machine.start("[cpu]\nevents = cycles, branches\npeaks = cycles")
    machine.run(2.5)
    pmud.reload("[cpu]\nevents = instructions, cycles\npeaks = cycles")
    machine.run(0.5)
    assert pmud.rates(CYCLES) == [1000, 1000]
    machine.run(7)
    metrics = pmud.metrics()
    assert metrics.total(CYCLES) == 2 * 1000 * 10
    assert metrics.total("pmud_cpu_cycles_per_second_count") == 10
    assert metrics.total("pmud_cpu_instructions_total") == 2 * 500 * 7.5
    assert (machine.calls("open", event="cycles"), machine.calls("close", event="cycles")) == (2, 0)
    assert machine.open_events(event="branches") == 0


def test_a_counter_moves_between_sections_without_being_closed(machine):
    pmud = machine.start("[cpu:old]\nevents = cycles")
    machine.run(2.5)
    pmud.reload("[cpu:new]\nevents = cycles")
    machine.run(1.5)
    assert pmud.total("pmud_cpu_new_cycles_total") == 2 * 1000 * 1.5
    assert (machine.calls("open", event="cycles"), machine.calls("close", event="cycles")) == (2, 0)


def test_a_new_interval_takes_effect_at_its_next_multiple(machine):
    pmud = machine.start("[cpu]\nevents = cycles\ninterval = 1h")
    machine.run(9)
    pmud.reload("[cpu]\nevents = cycles\ninterval = 5s")
    reads = machine.watch("read", cpu=0)
    machine.run(16)
    assert reads.hits == [15, 20, 25]
    assert pmud.rates(CYCLES) == [1000, 1000]


def test_a_hanging_open_delays_readiness_by_20_s_and_no_other_section(machine):
    hang = machine.delay("open", FOREVER, event="cycles")
    pmud = machine.start(BOTH + "peaks = page-faults")
    machine.run(19.9)
    assert "Ready." not in pmud.log and pmud.request("/-/ready").status == 503
    machine.run(0.1)
    assert "Ready." in pmud.log
    machine.run(10)
    assert pmud.failures() == {"*": "io"}
    assert pmud.request("/-/ready").status == 200
    assert pmud.total(FAULTS) == 2 * 10 * 30
    assert pmud.total("pmud_soft_page_faults_per_second_count") == 30

    hang.end()
    machine.run(5)
    assert pmud.failures() == {}
    assert pmud.total(CYCLES) == 2 * 1000 * 5


def test_slow_closes_delay_no_tick(machine):
    pmud = machine.start(BOTH)
    machine.run(0.5)
    machine.delay("close", 3, event="cycles")
    pmud.reload("[soft]\nevents = page-faults")
    reads = machine.watch("read", event="page-faults", cpu=0)
    machine.run(2)
    assert machine.waiting_calls() > 0
    machine.run(5)
    assert reads.hits == [1, 2, 3, 4, 5, 6, 7]
    assert machine.open_events(event="cycles") == machine.waiting_calls() == 0


def test_a_stop_gives_up_on_a_close_that_hangs(machine):
    pmud = machine.start(BOTH)
    machine.delay("close", FOREVER, event="cycles")
    pmud.process.terminate()
    machine.run(5)
    assert "does not return" not in pmud.log
    assert machine.run_until_exit(2) == 0
    assert "does not return" in pmud.log


def test_a_pause_gives_the_hardware_back_and_totals_carry_on(machine):
    pmud = machine.start(BOTH)
    machine.run(2.5)
    with pmud.paused():
        assert machine.open_events(event="cycles") == 0
        machine.run(60)
        metrics = pmud.metrics()
        assert metrics.total("pmud_paused") == 1 and metrics.select(CYCLES) == []
        assert metrics.total(FAULTS) == 2 * 10 * 62.5
    machine.run(7.5)
    metrics = pmud.metrics()
    assert metrics.total(CYCLES) == 2 * 1000 * 10
    assert metrics.total("pmud_event_enabled_seconds_total") == pytest.approx(2 * 70, abs=1e-6)
    assert metrics.total("pmud_event_running_seconds_total") == pytest.approx(2 * 10, abs=1e-6)


def test_an_event_beyond_the_descriptor_limit_fails_alone(machine):
    machine.limit_descriptors(32 + 3)
    pmud = machine.start("[cpu]\nevents = cycles, instructions")
    machine.run(2)
    assert pmud.failures() == {"instructions": "descriptors"}
    assert pmud.total(CYCLES) == 4000
    pmud.reload("[cpu]\nevents = instructions")
    machine.run(2)
    assert pmud.failures() == {}
    assert pmud.total("pmud_cpu_instructions_total") == 2000
