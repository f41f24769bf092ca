"""The stand-in module gpus, on four CPUs. Rates are taken against the guest's own clock."""
import pytest

from harness import SOURCE, wait_for
from harness.client import Monotony
from harness.debian import AMD64
from harness.guest import Guest
from harness.images import busybox_image

PARAMETERS = "/sys/module/gpus/parameters"
VEGA, ARCTURUS = "0000:43:00.0", "0000:c3:00.0"
SENT = "pmud_amdgpu_xgmi_transmit_bytes_total"
CLOCK = "[soft]\nevents = cpu-clock\ncpus = 0\n"
LINKS = {(pci, str(link)): (first + link) * 14 * 32e6
         for pci, first, n in ((VEGA, 1, 2), (ARCTURUS, 6, 6)) for link in range(n)}


@pytest.fixture(scope="module")
def machine(image_root):
    image = busybox_image(AMD64, image_root, [AMD64.build_module("gpus")])
    with Guest(AMD64, image, "-smp 4") as guest:
        guest.run("insmod /lab/gpus.ko")
        yield guest


def tune(guest, **values):
    for name, value in values.items():
        guest.run(f"echo {value} >{PARAMETERS}/{name}")


@pytest.fixture(autouse=True)
def healthy(guest):
    tune(guest, held=0, dead_instance=0, tells_free=1)


def seconds(metrics):
    return metrics.total("pmud_soft_cpu_clock_seconds_total")


def watch(guest, duration, n_series, name=SENT):
    """Scrapes for so long, and returns the first and the last scrape. No series may be missing."""
    wait_for(lambda: len(guest.metrics().select(name)) == n_series)
    monotony = Monotony()
    first = last = monotony.check(guest.metrics())
    while seconds(last) < seconds(first) + duration:
        last = monotony.check(guest.metrics())
        assert len(last.select(name)) == n_series
    return first, last


def rates(first, last, name=SENT):
    return {(s.labels["pci"], s.labels["link"]):
            (s.value - first.total(name, **s.labels)) / (seconds(last) - seconds(first))
            for s in last.select(name)}


def coverage(first, last, pci):
    running, enabled = (last.total(name, pci=pci) - first.total(name, pci=pci) for name in (
        "pmud_event_running_seconds_total", "pmud_event_enabled_seconds_total"))
    return running / enabled


def pool(guest, pci):
    return next(r for r in guest.resources("slots") if r["name"] == f"amdgpu:{pci}")


def test_six_links_on_four_counters_need_no_configuration(guest):
    guest.start_pmud("default_collectors = yes\n" + CLOCK)
    first, last = watch(guest, 15, 8)
    assert rates(first, last) == pytest.approx(LINKS, rel=0.05)
    # How much the changeovers take off depends on the host's speed; the next test has few of them.
    assert 0 < coverage(first, last, ARCTURUS) < 4 / 6 + 0.01
    assert coverage(first, last, VEGA) > coverage(first, last, ARCTURUS)
    assert last.labels("pmud_amdgpu_info") == [{"pci": VEGA, "card": "card1"},
                                               {"pci": ARCTURUS, "card": "card2"}]
    slots = pool(guest, ARCTURUS)
    assert (slots["capacity"], len(slots["users"]), len(slots["waiters"])) == (4, 4, 2)
    assert "warning" not in guest.log


def test_six_links_have_two_thirds_of_the_time(guest):
    guest.start_pmud("[amdgpu]\nrotate = 2s\n" + CLOCK)
    first, last = watch(guest, 12, 8)
    assert coverage(first, last, ARCTURUS) == pytest.approx(4 / 6, abs=0.06)
    assert coverage(first, last, VEGA) > 0.9


def test_both_pmus_and_all_sections_share_the_slots(guest):
    guest.start_pmud("[amdgpu]\nevents = amdgpu_df/*/, amdgpu_1/*/\nrotate = 100ms\n"
                     "[amdgpu:again]\nevents = amdgpu_1/xgmi_link1_data_outbound/\nrotate = 1h\n"
                     + CLOCK)
    wait_for(lambda: len(guest.series("pmud_amdgpu_[dx]*")) == 8)
    first, last = watch(guest, 8, 2, "pmud_amdgpu_df_responses_total")
    slots = pool(guest, VEGA)
    assert (len(slots["users"]), len(slots["waiters"])) == (4, 4)
    for name, each in (("xgmi_transmit_bytes", 14 * 32e6), ("df_nops", 28e6),
                       ("df_requests", 44e6), ("df_responses", 88e6)):
        assert rates(first, last, f"pmud_amdgpu_{name}_total") == pytest.approx(
            {(VEGA, "0"): each, (VEGA, "1"): 2 * each}, rel=0.05)
    assert last.total("pmud_amdgpu_again_xgmi_transmit_bytes_total") == pytest.approx(
        last.total(SENT, link="1"), rel=0.05)


@pytest.mark.parametrize("tells_free", [1, 0])
def test_counters_that_other_programs_hold_are_left_to_them(guest, tells_free):
    tune(guest, held=4, tells_free=tells_free)
    guest.start_pmud("[amdgpu]\nrotate = 100ms\n" + CLOCK)
    wait_for(lambda: len(guest.metrics().select("pmud_event_failed", reason="busy")) == 6)
    assert not guest.metrics().select(SENT)

    tune(guest, held=1)
    first, last = watch(guest, 8, 8)
    assert rates(first, last) == pytest.approx(LINKS, rel=0.05)
    assert coverage(first, last, ARCTURUS) < 3 / 6
    assert not last.select("pmud_event_failed")


def test_a_pause_frees_the_slots(guest):
    guest.start_pmud((SOURCE / "conf/examples/amdgpu.conf").read_text() + CLOCK)
    watch(guest, 1, 2, "pmud_amdgpu_df_nops_total")
    assert guest.run("pmud pause -- cat /sys/class/drm/card1/device/df_cntr_avail "
                     "/sys/class/drm/card2/device/df_cntr_avail").split() == ["4", "4"]
    assert all(rates(*watch(guest, 2, 8)).values())


def test_the_reading_cpu_goes_offline(guest):
    guest.start_pmud("[amdgpu]\nevents = amdgpu_1/*/\n" + CLOCK)
    opens = guest.run(f"cat {PARAMETERS}/opens")
    before = guest.metrics()
    guest.set_cpu(3, False)
    wait_for(lambda: guest.run(f"cat {PARAMETERS}/opens") != opens)
    guest.set_cpu(3, True)
    first, last = watch(guest, 3, 2)
    assert rates(first, last) == pytest.approx({k: v for k, v in LINKS.items() if VEGA in k},
                                               rel=0.05)
    assert int(guest.run(f"cat {PARAMETERS}/opens")) == int(opens) + 2
    assert seconds(before) < seconds(first)


def test_a_counter_is_reopened_before_48_bits_run_out(guest):
    guest.start_pmud("[amdgpu]\nevents = amdgpu_1/xgmi_link0_data_outbound/\n" + CLOCK)
    watch(guest, 0.2, 1)
    for turn in range(1, 4):
        opens = guest.run(f"cat {PARAMETERS}/opens")
        tune(guest, head_start=turn * 2**47)
        wait_for(lambda: guest.metrics() and guest.run(f"cat {PARAMETERS}/opens") != opens)
        watch(guest, 0.2, 1)
    assert guest.metrics().total(SENT) == pytest.approx(3 * 2**47 * 32, rel=0.001)


def test_events_that_would_read_0_are_reported(guest):
    tune(guest, dead_instance=0x47)
    guest.start_pmud("[amdgpu]\nevents = amdgpu_1/*/\n"
                     "event.untyped = amdgpu_1/event=0x7,instance=0x46,umask=0x2/")
    assert "type=0x2" in guest.events("amdgpu")["untyped"]["remedy"]
    wait_for(lambda: guest.metrics().select("pmud_event_failed", reason="never_ran"))
    assert guest.metrics().labels(SENT) == [{"pci": VEGA, "link": "0"}]
    tune(guest, dead_instance=0)
    guest.run("pmud pause -- true")
    wait_for(lambda: len(guest.metrics().select(SENT)) == 2)
