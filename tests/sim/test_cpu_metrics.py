"""The built-in metrics that are plain counts: misses, stalled cycles and frequency."""
import pytest

from .catalogue.s390 import z16
from .cores import amd, arm64, coded, hybrid, intel, power

BEFORE_GOLDEN_COVE = {"l1d": ["51:01"], "l2": ["f1:1f"], "llc": ["2e:41"],
                      "dtlb": ["08:0e", "49:0e"], "itlb": ["85:0e"], "branch": ["c5"]}
ZEN = {"l2": ["64:09"], "dtlb": ["45:f0"], "itlb": ["85:07"], "branch": ["c3"]}
ARM = {"l1d": ["03"], "l2": ["17"], "llc": ["37"], "dtlb": ["34"], "itlb": ["35"], "branch": ["22"]}
POWER = {"l1d": ["3e054"], "l2": ["200fe"], "llc": ["300fe"], "dtlb": ["300fc"], "itlb": ["400fc"],
         "branch": ["400f6"]}
MISSES = {
    "Skylake": (lambda make: intel(make, 0x55, counters=4), BEFORE_GOLDEN_COVE),
    "Ice Lake": (lambda make: intel(make, 0x6a), BEFORE_GOLDEN_COVE),
    "Sapphire Rapids": (lambda make: intel(make, 0x8f), BEFORE_GOLDEN_COVE | {
        "l2": ["25:1f"], "dtlb": ["12:0e", "13:0e"], "itlb": ["11:0e"]}),
    "Sierra Forest": (lambda make: intel(make, 0xaf), BEFORE_GOLDEN_COVE | {"l1d": [], "l2": []}),
    "Zen 2": (lambda make: amd(make, 0x17, 0x31), ZEN | {"l1d": ["60:c8"],
                                                         "llc": ["43:08", "43:40"]}),
    "Zen 3": (lambda make: amd(make, 0x19, 0x01), ZEN | {"l1d": ["60:e8"], "llc": ["44:48"]}),
    "Zen 4": (lambda make: amd(make, 0x19, 0xa0), ZEN | {"l1d": ["44:ff"], "llc": ["44:48"],
                                                         "itlb": ["85:0f"]}),
    "Neoverse N1": (lambda make: arm64(make, 0xd0c), ARM),
    "Arm without an event": (lambda make: arm64(make, 0xd4f, lacks=["ll_cache_miss_rd"]),
                             ARM | {"llc": []}),
    "POWER9": (lambda make: power(make, "004e"), POWER),
    "POWER10": (lambda make: power(make, "0080"), POWER),
    "z16": (lambda make: z16(make).machine, dict.fromkeys(POWER, []) | {
        "l1d": ["4"], "dtlb": ["81"], "itlb": ["86"]})}


def gains(machine, pmud, name, label):
    """In a second on one CPU, beyond what the machine does without the test's load."""
    def totals():
        return {sample.labels[label]: sample.value
                for sample in pmud.metrics().select(name, cpu="0")}

    machine.run(2)
    before = totals()
    machine.run(20)
    return {key: (value - before[key]) / 20 for key, value in totals().items()}


def check_breakdown(machine, metric, name, label, codes):
    rates = {code: 1000 * 2**i for i, code in enumerate(sum(codes.values(), []))}
    pmud = machine.start(f"[cpu]\nmetrics = {metric}")
    before = gains(machine, pmud, name, label)
    machine.load(coded(machine, rates))
    after = gains(machine, pmud, name, label)
    assert {key: after[key] - before[key] for key in after} == pytest.approx(
        {key: sum(rates[code] for code in own) for key, own in codes.items() if own}, rel=1e-3)
    assert pmud.failures() == {}
    return pmud


@pytest.mark.parametrize("name", MISSES)
def test_misses_count_this_cores_events_and_explain_the_rest(make_machine, name):
    make, codes = MISSES[name]
    pmud = check_breakdown(make(make_machine), "misses", "pmud_cpu_misses_total", "kind", codes)
    assert pmud.metrics().select("pmud_cpu_instructions_total")
    assert {name for name, event in pmud.events("cpu").items() if event["state"] == "absent"} == {
        f"misses.{kind}" for kind in codes if not codes[kind]}


@pytest.mark.parametrize("make, codes", [
    (lambda make: arm64(make, 0xd0c), {"frontend": ["23"], "backend": ["24"]}),
    (lambda make: arm64(make, 0xd4f, lacks=["stall_slot"]),
     {"frontend": ["23"], "backend": ["24"]}),
    (lambda make: arm64(make, 0xac3, implementer=0xc0), {"backend": ["24"]}),
    (lambda make: power(make, "004e"),
     {"dispatch": ["100f8"], "completion": ["1e054"], "thread": ["1001c"]}),
    (lambda make: power(make, "0082"), {"dispatch": ["100f8"], "issue": ["20004"],
                                        "execution": ["30008"], "completion": ["4c018"]}),
    (lambda make: z16(make).machine, {"memory": ["8f"]})])
def test_a_core_without_slots_has_stalled_cycles(make_machine, make, codes):
    pmud = check_breakdown(make(make_machine), "topdown", "pmud_cpu_stalled_cycles_total", "stage",
                           codes)
    assert pmud.metrics().select("pmud_cpu_cycles_total")
    assert pmud.metrics().select("pmud_cpu_topdown_slots_total") == []


def test_a_driver_that_does_not_know_the_processor_gets_none_of_its_codes(make_machine):
    machine = power(make_machine, "0082", **{"caps/pmu_name": "ISAv3"})
    pmud = machine.start("[cpu]\nmetrics = misses")
    assert pmud.failures() == {"misses": "unsupported"}


@pytest.mark.parametrize("make, clock, hertz", [
    (lambda make: intel(make, 0x8f), "ref-cycles", 2e9),
    (lambda make: hybrid(make, 0x97), "ref-cycles", 2e9),
    (lambda make: amd(make, 0x19, 0x11), "120:01", 2e9),
    (lambda make: arm64(make, 0xd40), "4004", 25e6)])
def test_frequency_is_cycles_over_unhalted_time(make_machine, make, clock, hertz):
    machine = make(make_machine)
    machine.load(coded(machine, {"cycles": 3e9 / 4, clock: hertz / 4}))
    pmud = machine.start("[cpu]\nevents = cycles\nmetrics = frequency, misses, frequency")
    machine.run(10)
    assert pmud.failures() == {}
    assert [pmud.total(f"pmud_cpu_{name}_total") for name in
            ("cycles", "reference_cycles", "unhalted_seconds")] == pytest.approx(
                [5 * 3e9, 5 * hertz, 5], rel=1e-3)


def test_without_a_reference_clock_only_a_workload_has_unhalted_time(make_machine):
    machine = amd(make_machine, 0x19, 0x01)
    machine.cgroup("/job").load({"cycles": 10**9}, cpu=0)
    pmud = machine.start("[cpu]\nmetrics = frequency\n[cpu:jobs]\nmetrics = frequency\n"
                         "cgroups = /job")
    machine.run(10)
    assert pmud.total("pmud_cpu_jobs_unhalted_seconds_total") == 10
    assert pmud.metrics().select("pmud_cpu_unhalted_seconds_total") == []
    assert pmud.events("cpu")["unhalted_seconds"]["state"] == "absent"
