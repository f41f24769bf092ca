"""Top-down slots on each kind of core."""
import errno

import pytest

from harness.client import Monotony

from .catalogue.x86 import MORE_SLOTS, SLOTS
from .cores import amd, arm64, coded, hybrid, intel

LEVEL_1, LEVEL_2 = "pmud_cpu_topdown_slots_total", "pmud_cpu_topdown2_slots_total"
G = 10**9


def slots(pmud, name=LEVEL_1, **labels):
    totals = {}
    for sample in pmud.metrics().select(name, **labels):
        category = sample.labels["category"]
        totals[category] = totals.get(category, 0) + sample.value
    return totals


def percentages(pmud, **labels):
    first = slots(pmud, **labels)
    return {category: 100 * n / sum(first.values())
            for category, n in (first | slots(pmud, LEVEL_2, **labels)).items()}


def at_cycles(cycles, groups):
    """perf multiplexed these, and each group has cycles of its own."""
    return {"cycles": cycles, **{code: count * cycles / own for own, counts in groups
                                 for code, count in counts.items()}}


def in_proportion(published):
    return {name: 100 * share / sum(published.values()) for name, share in published.items()}


# Published runs of 'perf stat': the machine, the counts, and the percentages that perf printed.
RECORDINGS = {
    # linux-perf-users, Message-ID alpine.LRH.2.20.2405211842450.4040@Diego
    "Golden Cove": (
        lambda make: intel(make, 0x8f, slots=MORE_SLOTS),
        {"0:4": 10657272, "0:80": 2089661, "0:81": 1379176, "0:82": 4053942, "0:83": 3218078,
         "0:84": 334345, "0:85": 1295589, "0:86": 2632973, "0:87": 1964281, "ad:10": 21248},
        {"retiring": 19.5, "bad_speculation": 13.0, "frontend_bound": 37.5, "backend_bound": 30.0,
         "heavy_operations": 3.1, "light_operations": 16.3, "branch_mispredicts": 12.1,
         "machine_clears": 1.0, "fetch_latency": 24.3, "fetch_bandwidth": 13.2,
         "memory_bound": 18.3, "core_bound": 11.7}),
    # linux-perf-users, Message-ID aQw6Jje7bSpywGqq@google.com
    "Ice Lake": (
        lambda make: intel(make, 0x6a, slots=SLOTS),
        {"0:4": 7977430, "0:80": 1188793, "0:81": 688248, "0:82": 3159687, "0:83": 2940699,
         "0d:01,cmask=1,edge=1": 9749, "0d:10": 6188},
        {"retiring": 14.9, "bad_speculation": 8.1, "frontend_bound": 39.5, "backend_bound": 37.5}),
    # github.com/ferdonline/multidim-indices, an earlier revision of README.md; one task, SMT on
    "Skylake": (
        lambda make: intel(make, 0x55, counters=4, threads=2),
        {"cycles": 31282403841, "3c:02": 218940885, "3c:01": 224410793, "9c:01": 3221252522,
         "0d:01,any=1": 159418755, "c2:02": 43694353015, "0e:01": 45936574074},
        {"retiring": 35.4, "bad_speculation": 2.1, "frontend_bound": 2.6, "backend_bound": 60.0}),
    # github.com/nazar-pc/abundance, the blog post 2026-04-16-how-to-not-make-interpreter-faster
    "Zen 4": (
        lambda make: amd(make, 0x19, 0x11, threads=2),
        at_cycles(4895089444, [
            (4895089444, {"aa:07": 20284275971, "c1": 18657737631, "c3": 21958894, "96": 51318}),
            (4894584247, {"1a0:1e": 3602363546, "d6:a2": 681847357, "d6:02": 1068036530}),
            (4894729709, {"1a0:01": 5460578458, "1a0:01,cmask=6": 563718873}),
            (4894939755, {"1a0:60": 79739703})]),
        {"retiring": 63.5, "bad_speculation": 5.5, "frontend_bound": 18.6, "backend_bound": 12.3,
         "smt_contention": 0.3, "branch_mispredicts": 5.5, "memory_bound": 7.8, "core_bound": 4.4,
         "fetch_latency": 11.5, "fetch_bandwidth": 7.1}),
    # linux-kernel, Message-ID 1673601740-122788-1-git-send-email-renyu.zj@linux.alibaba.com. It has
    # no mispredictions. Its percentages add up to 100.6, and slots cannot.
    "Neoverse N2": (
        lambda make: arm64(make, 0xd49, revision=0),
        at_cycles(3408960257, [
            (3408960257, {"3f": 19576079610, "3b": 877673452, "3a": 876324270}),
            (3406548064, {"3e": 7961814801}), (3415528440, {"3d": 11746647747})]),
        in_proportion({"retiring": 5.1, "bad_speculation": 0.0, "frontend_bound": 26.7,
                       "backend_bound": 68.8}))}


@pytest.mark.parametrize("targets", ["", "cgroups = /job"])
@pytest.mark.parametrize("watchdog", [False, True])
@pytest.mark.parametrize("name", RECORDINGS)
def test_a_recording_gives_perfs_percentages(make_machine, name, watchdog, targets):
    make, counts, published = RECORDINGS[name]
    machine = make(make_machine)
    if watchdog:
        machine.start_watchdog()
    machine.cgroup("/job").load(coded(machine, counts), cpu=0)
    pmud = machine.start(f"[cpu]\nmetrics = topdown{2 if len(published) > 5 else ''}\n{targets}")
    machine.run(20)
    assert pmud.failures() == {}
    found = percentages(pmud)
    assert {key: found[key] for key in published} == pytest.approx(published, abs=0.1)


# Scripted so that each has 40% retiring, 10% bad speculation, 20% front end and 30% back end.
SHARES = {"retiring": 40, "bad_speculation": 10, "frontend_bound": 20, "backend_bound": 30}
SMALL_CORE = {"cycles": G, "71:72": 0.3 * G, "73:04": 0.3 * G}
GRACEMONT = SMALL_CORE | {"c2": 2 * G, "71": G, "74": 1.5 * G}
CRESTMONT = SMALL_CORE | {"72": 2.4 * G, "73": 0.6 * G, "71": 1.2 * G, "74": 1.8 * G}
SKYMONT = {"cycles": G, "c2:02": 3.2 * G, "73": 0.8 * G, "9c:01": 1.6 * G, "a4:02": 2.4 * G}
P_CORE = {"0:4": 6 * G, "0:80": 2.4 * G, "0:81": 0.6 * G, "0:82": 1.2 * G, "0:83": 1.8 * G}
ZEN_5 = {"cycles": G, "c1": 3.2 * G, "aa:07": 4 * G, "1a0:01": 1.6 * G, "1a0:1e": 2.4 * G}
NEOVERSE_V2 = {"cycles": G, "10": 0.01 * G, "3f": 4.32 * G, "3a": 40 * G // 46, "3b": G,
               "3e": 1.68 * G, "3d": 2.64 * G}
SCRIPTED = {
    "Skylake without SMT": (
        lambda make: intel(make, 0x55, counters=4), 4,
        {"cycles": G, "c2:02": 1.6 * G, "0e:01": 1.8 * G, "0d:01": 0.05 * G, "9c:01": 0.8 * G,
         "9c:01,cmask=4": 0.15 * G, "c5": 3e6, "c3:01,cmask=1,edge=1": 1e6, "c2:04": 0.1 * G,
         "instructions": 1.5 * G, "a3:14,cmask=20": 0.1 * G, "a6:40": 0.1 * G,
         "a3:04,cmask=4": 0.3 * G, "a6:02": 0.1 * G, "a6:04": 0.25 * G},
        {"fetch_latency": 15, "branch_mispredicts": 7.5, "heavy_operations": 5,
         "memory_bound": 10}),
    "Ice Lake without slots": (
        lambda make: intel(make, 0x6a), 5,
        {"a4:01": 5 * G, "c2:02": 2 * G, "9c:01": 1.1 * G, "0d:10": 0.1 * G, "a4:02": 1.45 * G,
         "0d:01,cmask=1,edge=1": 0.01 * G, "9c:01,cmask=5": 0.12 * G, "0e:01": 2.5 * G,
         "79:30": 0.25 * G, "56:01": 0.3 * G, "56:01,cmask=1": 0.2 * G, "79:04": 2 * G},
        {"fetch_latency": 10, "heavy_operations": 6}),
    "Sapphire Rapids with two counters": (
        lambda make: intel(make, 0x8f, counters=2), 6,
        {"a4:01": 6 * G, "c2:02": 2.4 * G, "9c:01": 1.26 * G, "ad:10": 0.06 * G, "a4:02": 1.8 * G,
         "9c:01,cmask=6": 0.11 * G, "a4:08": 0.48 * G, "a4:10": 1.2 * G, "c2:01": 0.3 * G},
        {"fetch_latency": 10, "branch_mispredicts": 8, "memory_bound": 20, "heavy_operations": 5}),
    "Granite Rapids": (lambda make: intel(make, 0xad, slots=MORE_SLOTS), 6, P_CORE, {}),
    "Sierra Forest": (lambda make: intel(make, 0xaf), 6, CRESTMONT,
                      {"fetch_latency": 5, "machine_clears": 5}),
    "Zen 5": (lambda make: amd(make, 0x1a, 0x02), 8,
              ZEN_5 | {"1c2": 0.4 * G, "1a0:01,cmask=8": 0.1 * G, "c3": 3e6, "9f:01": 1e6},
              {"heavy_operations": 5, "fetch_latency": 10, "branch_mispredicts": 7.5}),
    "Zen 5 with one counter": (lambda make: amd(make, 0x1a, 0x02, counters=1), 8, ZEN_5, {}),
    "Neoverse V1": (lambda make: arm64(make, 0xd40), 8,
                    NEOVERSE_V2 | {"3e": 1.92 * G, "3d": 2.4 * G, "24": 0.3 * G, "4005": 0.1 * G},
                    {"memory_bound": 10}),
    "Neoverse N2 from r0p3 on": (
        lambda make: arm64(make, 0xd49), 5,
        NEOVERSE_V2 | {"3f": 2.7 * G, "3e": 1.05 * G, "3d": 1.65 * G}, {}),
    "Neoverse V2 with two counters": (
        lambda make: arm64(make, 0xd4f, counters=2), 8, NEOVERSE_V2, {}),
    "AmpereOne": (
        lambda make: arm64(make, 0xac3, implementer=0xc0, **{"caps/slots": "0x00000004"}), 4,
        {"cycles": G, "3a": 1.6 * G, "3b": 2 * G, "3d": 1.2 * G}, {})}


@pytest.mark.parametrize("name", SCRIPTED)
def test_a_scripted_load_gives_its_shares(make_machine, name):
    make, width, counts, parts = SCRIPTED[name]
    machine = make(make_machine)
    machine.load(coded(machine, counts))
    pmud = machine.start("[cpu]\nmetrics = topdown2")
    machine.run(10)
    assert pmud.failures() == {}
    found, expected = percentages(pmud), SHARES | parts
    assert {key: found[key] for key in expected} == pytest.approx(expected, abs=0.01)
    assert sum(slots(pmud).values()) == pytest.approx(2 * 10 * width * G, rel=1e-6)
    for parent in pmud.metrics().label_values(LEVEL_2, "parent"):
        assert sum(slots(pmud, LEVEL_2, parent=parent).values()) == slots(pmud)[parent]


@pytest.mark.parametrize("model, e_core", [(0x97, GRACEMONT), (0xaa, CRESTMONT), (0xbd, SKYMONT)])
def test_each_kind_of_core_has_its_own_formulas(make_machine, model, e_core):
    machine = hybrid(make_machine, model)
    machine.load(coded(machine, P_CORE, "cpu_core"), cpu=0)
    machine.load(coded(machine, e_core, "cpu_atom"), cpu=1)
    pmud = machine.start("[cpu]\nmetrics = topdown2")
    machine.run(10)
    for pmu in ("cpu_core", "cpu_atom"):
        found = percentages(pmud, pmu=pmu)
        assert {key: found[key] for key in SHARES} == pytest.approx(SHARES, abs=0.01)
    assert pmud.failures() == {}
    assert pmud.events("cpu")["topdown2.backend_bound on cpu_atom"]["state"] == "absent"


@pytest.mark.parametrize("options, watchdog, turns", [
    ({}, False, 1), ({}, True, 2), ({"flags": "hypervisor"}, False, 2)])
def test_groups_leave_room_for_a_watchdog_and_say_what_that_costs(make_machine, options, watchdog,
                                                                  turns):
    machine = amd(make_machine, 0x1a, 0x02, threads=2, **options)
    if watchdog:
        machine.start_watchdog()
    machine.load(coded(machine, ZEN_5))
    pmud = machine.start("[cpu]\nmetrics = topdown")
    machine.run(10)
    assert percentages(pmud) == pytest.approx(SHARES | {"smt_contention": 0})
    assert [series["coverage"] for series in pmud.series(LEVEL_1)] == [1 / turns] * 10
    notes = " ".join(pmud.section("cpu")["notes"])
    assert ("need 2 turns" in notes, "NMI watchdog" in notes) == (turns == 2, watchdog)


def test_totals_neither_fall_nor_exceed_the_slots_when_the_counts_contradict(make_machine):
    machine = intel(make_machine, 0x55, counters=4, cpus=1)
    load = machine.load({})
    pmud, monotony = machine.start("[cpu]\nmetrics = topdown"), Monotony()
    for counts in ({"c2:02": 3 * G, "0e:01": G}, {"c2:02": 3 * G, "0e:01": 5 * G, "9c:01": 4 * G},
                   {"c2:02": G, "0e:01": G}):
        load.change(coded(machine, {"cycles": G, **counts}))
        machine.run(2)
        monotony.check(pmud.metrics())
    assert sum(slots(pmud).values()) == 6 * 4 * G


def test_scrapes_reloads_and_a_cgroups_end_lose_no_slot(make_machine):
    machine = amd(make_machine, 0x1a, 0x02)
    job = machine.cgroup("/job")
    job.load(coded(machine, ZEN_5), cpu=0)
    body = "[cpu]\nmetrics = topdown\ncgroups = /job\nlinger = 1min\n"
    pmud = machine.start(body)
    machine.run(2.5)
    assert sum(slots(pmud).values()) == 2 * 8 * G
    pmud.reload(body + "events = page-faults")
    machine.run(2.25)
    job.remove()
    machine.run(5)
    assert sum(slots(pmud).values()) == 4.75 * 8 * G


def test_a_pause_hides_the_slots_and_adds_none(make_machine):
    machine = amd(make_machine, 0x1a, 0x02, cpus=1)
    machine.load(coded(machine, ZEN_5))
    pmud = machine.start("[cpu]\nmetrics = topdown")
    machine.run(3)
    with pmud.paused():
        machine.run(5)
        assert slots(pmud) == {}
    machine.run(4)
    assert 5 * 8 * G <= sum(slots(pmud).values()) <= 7 * 8 * G
    assert percentages(pmud) == pytest.approx(SHARES | {"smt_contention": 0})


@pytest.mark.parametrize("model, counters, threads", [(0x55, 4, 1), (0x55, 4, 2), (0x6a, 8, 1)])
@pytest.mark.parametrize("more", [{}, {"a4:01": 5 * G}])
def test_events_that_a_hypervisor_filters_are_not_taken_for_stalls(make_machine, model, counters,
                                                                   threads, more):
    machine = intel(make_machine, model, counters, threads=threads)
    machine.load(coded(machine, {"cycles": G, "instructions": G, "c5": 1e6, "3c:01": 1e7} | more))
    pmud = machine.start("[cpu]\nmetrics = topdown2")
    machine.run(5)
    assert (slots(pmud), pmud.failures()) == ({}, {"topdown2": "unsupported"})
    machine.load(coded(machine, {"c2:02": G, "a4:01": 5 * G}))
    machine.run(5)
    assert slots(pmud)["retiring"] > 0 and pmud.failures() == {}


def run_in_bursts(make_machine, seconds, times):
    machine = intel(make_machine, 0x55, counters=4)
    job = machine.cgroup("/job")
    pmud = machine.start("[cpu]\nmetrics = topdown2\ncgroups = /job")
    machine.run(2.1)
    for _ in range(times):
        load = job.load(coded(machine, SCRIPTED["Skylake without SMT"][2]), cpu=0)
        machine.run(seconds)
        load.stop()
        machine.run(1.001 - seconds)
    return slots(pmud)


def test_a_light_workloads_slots_keep_coming(make_machine):
    assert sum(run_in_bursts(make_machine, 0.008, 40).values()) == pytest.approx(
        40 * 0.008 * 4 * G, rel=0.2)


def test_a_workload_too_brief_for_all_turns_has_no_slots_rather_than_0(make_machine):
    assert run_in_bursts(make_machine, 0.003, 1) == {}


def test_a_kind_of_core_that_is_not_used_is_no_failure(make_machine):
    machine = hybrid(make_machine, 0x97)
    machine.load(coded(machine, P_CORE, "cpu_core"))
    pmud = machine.start("[cpu]\nmetrics = topdown2\ncpus = 0")
    machine.run(3)
    assert (percentages(pmud)["retiring"], pmud.failures()) == (pytest.approx(40), {})


def test_a_refused_event_of_level_2_costs_only_its_parts(make_machine):
    machine = amd(make_machine, 0x1a, 0x02)
    machine.load(coded(machine, ZEN_5))
    machine.fail("open", errno.EINVAL, event=machine.event("cpu", "event=0x1c2"))
    pmud = machine.start("[cpu]\nmetrics = topdown2")
    machine.run(3)
    assert (percentages(pmud)["retiring"], pmud.failures()) == (pytest.approx(40), {})
    assert "ex_ret_ucode_ops" in pmud.events("cpu")["topdown2.retiring"]["cause"]
    assert len(pmud.metrics().label_values(LEVEL_2, "parent")) == 3


@pytest.mark.parametrize("model, counters, metrics, has_note", [
    (0x8f, 8, "topdown", False), (0x8f, 8, "misses", False), (0x8f, 8, "topdown, misses", True),
    (0x55, 0, "frequency", False)])
def test_the_note_on_turns_is_of_the_whole_section(make_machine, model, counters, metrics,
                                                   has_note):
    machine = intel(make_machine, model, counters)
    machine.fail("open", errno.EBUSY, times=3)
    pmud = machine.start(f"[cpu]\nmetrics = {metrics}")
    machine.run(20)
    assert any("turns" in note for note in pmud.section("cpu")["notes"]) == has_note
    assert (min(series["coverage"] for series in pmud.series("pmud_cpu_*")) < 1) == has_note


def test_a_skylake_guest_counts_no_event_of_both_threads(make_machine):
    machine = intel(make_machine, 0x55, counters=4, threads=2, flags="hypervisor")
    machine.start("[cpu]\nmetrics = topdown")
    assert [machine.open_events(event=machine.event("cpu", f"event=0x0d,umask=1,any={both}"))
            for both in (0, 1)] == [2, 0]


@pytest.mark.parametrize("make, cause", [
    (lambda make: intel(make, 0x4f), "no table for cpu of the processor GenuineIntel-6-4F-0"),
    (lambda make: intel(make, 0x97, flags="hypervisor"), "no table"),
    (lambda make: amd(make, 0x1a, 0x50), "no table"),
    (lambda make: amd(make, 0x19, 0x01), "Zen 3 has no events for it"),
    (lambda make: make(counters=0), "no PMU")])
def test_a_core_without_a_table_has_a_reason_and_opens_nothing(make_machine, make, cause):
    machine = make(make_machine)
    pmud = machine.start("[cpu]\nmetrics = topdown")
    machine.run(3)
    assert pmud.failures() == {"topdown": "unsupported"}
    assert cause in pmud.events("cpu")["topdown"]["cause"]
    assert machine.open_events() == 0
