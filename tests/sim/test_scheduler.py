"""When counters are read, and what intervals come of it."""
import pytest

from harness import wait_for
from harness.client import Metrics

FAULTS = "pmud_soft_page_faults"
WITH_PEAKS = "[soft]\nevents = page-faults\npeaks = page-faults\n"


def test_each_section_ticks_at_the_multiples_of_its_interval(machine):
    machine.start("""
        [soft:fast]
        events = page-faults
        interval = 250ms
        [soft:slow]
        events = context-switches
        interval = 400ms""")
    fast = machine.watch("read", event="page-faults", cpu=0)
    slow = machine.watch("read", event="context-switches", cpu=0)
    machine.run(2)
    assert fast.hits == [0.25, 0.5, 0.75, 1, 1.25, 1.5, 1.75, 2]
    assert slow.hits == [0.4, 0.8, 1.2, 1.6, 2]


def test_ten_minutes_of_ticks_lose_no_interval(machine):
    machine.load({"page-faults": 500})
    pmud = machine.start(WITH_PEAKS + "interval = 100ms")
    machine.run(600)
    metrics = pmud.metrics()
    assert metrics.total(f"{FAULTS}_total") == 2 * 500 * 600
    assert metrics.total(f"{FAULTS}_per_second_count") == 6000
    assert metrics.total(f"{FAULTS}_per_second_sum") == 6000 * 1000


def test_sections_that_are_due_together_share_a_read(machine):
    machine.load({"page-faults": 7})
    pmud = machine.start("[soft:a]\nevents = page-faults\n[soft:b]\nevents = page-faults")
    before = machine.calls("value", event="page-faults")
    machine.run(10)
    assert machine.calls("value", event="page-faults") - before == 2 * 10
    assert machine.calls("open", event="page-faults") == 2
    assert [pmud.total(f"pmud_soft_{name}_page_faults_total") for name in "ab"] == [140, 140]


def test_a_rate_is_that_of_the_last_whole_interval(machine):
    load = machine.load({"page-faults": 100}, cpu=0)
    pmud = machine.start("[soft]\nevents = page-faults\nper = system\ninterval = 2s")
    machine.run(1)
    assert pmud.rates(f"{FAULTS}_total") == [None]
    load.change({"page-faults": 300})
    machine.run(1)
    assert pmud.rates(f"{FAULTS}_total") == [200]
    machine.run(1.5)
    assert pmud.rates(f"{FAULTS}_total") == [200]
    machine.run(0.5)
    assert pmud.rates(f"{FAULTS}_total") == [300]


@pytest.mark.parametrize("stall, ticks", [(1.7, [10, 12.2, 13, 14, 15]), (2.2, [10, 12.7, 14, 15])])
def test_a_late_tick_makes_no_peak_and_no_sliver(machine, stall, ticks):
    machine.load({"page-faults": 500})
    pmud = machine.start(WITH_PEAKS + "[cpu]\nevents = cycles\ninterval = 10500ms")
    machine.run(9.5)
    machine.delay("read", stall, times=1, event="cycles")
    reads = machine.watch("read", event="page-faults", cpu=0)
    machine.run(5.5)
    assert reads.hits == ticks
    metrics = pmud.metrics()
    assert metrics.total(f"{FAULTS}_peak_per_second") == pytest.approx(1000, rel=1e-12)
    assert metrics.total(f"{FAULTS}_per_second_count") == 9 + len(ticks)
    assert metrics.total(f"{FAULTS}_total") == 15000


def test_a_slow_read_of_its_own_makes_no_peak(machine):
    machine.load({"page-faults": 500})
    pmud = machine.start(WITH_PEAKS)
    machine.run(4.5)
    machine.delay("read", 0.4, times=1)
    machine.run(5.5)
    assert pmud.total(f"{FAULTS}_peak_per_second") == pytest.approx(1000, rel=1e-12)
    assert pmud.total(f"{FAULTS}_total") == 10000


def test_scrapes_see_the_present_and_change_no_rate(machine):
    load = machine.load({}, cpu=0)
    pmud = machine.start(WITH_PEAKS + "per = system\nderived.n = page-faults")
    for second in range(3):
        for quarter, (rate, total) in enumerate([(4000, 1000), (0, 1000), (400, 1100), (0, 1100)]):
            load.change({"page-faults": rate})
            machine.run(0.25)
            assert pmud.total(f"{FAULTS}_total") == 1100 * second + total
            assert pmud.rates(f"{FAULTS}_total") == [1100 if second or quarter == 3 else None]
    metrics = pmud.metrics()
    assert metrics.total(f"{FAULTS}_peak_per_second") == metrics.total("pmud_soft_n") == 1100
    assert metrics.total(f"{FAULTS}_per_second_count") == 3


def test_a_scrape_reads_again_only_beyond_max_age(machine):
    machine.load({"page-faults": 1000}, cpu=0)
    pmud = machine.start("max_age = 300ms\n[soft]\nevents = page-faults")
    machine.run(1.2)
    assert pmud.total(f"{FAULTS}_total") == 1000
    assert pmud.total("pmud_sample_age_seconds") == 0.2
    machine.run(0.2)
    assert pmud.total(f"{FAULTS}_total") == 1400
    assert pmud.total("pmud_sample_age_seconds") == 0


def test_a_peak_is_shown_for_its_window(machine):
    machine.load({"page-faults": 10}, cpu=0)
    pmud = machine.start(WITH_PEAKS + "peak_window = 2min")
    machine.run(4.5)
    machine.jump(990, event="page-faults", cpu=0)
    machine.run(120)
    assert pmud.total(f"{FAULTS}_peak_per_second") == 1000
    machine.run(3)
    assert pmud.total(f"{FAULTS}_peak_per_second") == 10


def test_while_a_read_hangs_scrapes_get_the_last_snapshot(machine):
    machine.load({"page-faults": 500})
    pmud = machine.start("[soft]\nevents = page-faults")
    machine.run(3)
    assert pmud.total(f"{FAULTS}_total") == 3000

    machine.run(0.5)
    machine.delay("read", 10, times=1)
    with pmud.scraping() as answer:
        wait_for(machine.waiting_calls)
        machine.run(0.25)
        stale = Metrics(answer.result(timeout=30))
    assert stale.total(f"{FAULTS}_total") == 3000
    assert stale.total("pmud_sample_age_seconds") == 0.75

    machine.run(11.25)
    assert pmud.total(f"{FAULTS}_total") == 15000
