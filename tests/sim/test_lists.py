"""Lists of events as people paste them from perf and cAdvisor."""
import pytest

from .catalogue import CATALOGUE
from .catalogue.model import WORK
from .catalogue.x86 import READS
from .cores import coded, hybrid, intel

RATES = {"cycles": 4000, "instructions": 2000, "branches": 1000, "branch-misses": 400,
         "page-faults": 8, "task-clock": 10**9}


def served(pmud, section="cpu"):
    prefix = f"pmud_{section}_"
    return {sample.name.removeprefix(prefix) for sample in pmud.metrics().samples
            if sample.name.startswith(prefix)}


def test_an_event_in_several_groups_is_served_once_and_each_ratio_takes_its_own(make_machine):
    machine = make_machine(cpus=1, counters=2)
    machine.load(RATES)
    pmud = machine.start("""
        [cpu]
        events = cycles, {cycles, instructions}, {cpu-cycles, branch-misses}
        derived.ipc = instructions / cycles
        derived.missed = branch-misses / cycles
        derived.percent = 100 * missed""")
    machine.run(10.001)
    assert served(pmud) == {"cycles_total", "instructions_total", "branch_misses_total", "ipc",
                            "missed", "percent"}
    assert pmud.total("pmud_cpu_cycles_total") == pytest.approx(40000, rel=1e-3)

    # One group has the counters just now, and sees a burst that the other misses.
    for event, rate in RATES.items():
        machine.jump(1000 * rate, event=event)
    machine.run(0.999)
    assert [pmud.total(f"pmud_cpu_{name}") for name in ("ipc", "missed", "percent")] == (
        pytest.approx([0.5, 0.1, 10], rel=0.02))


@pytest.mark.parametrize("events, failed", [
    ("{cycles, branches}, {cpu/cycles/, instructions}", set()),
    ("{cycles, nonesuch}, {cycles, instructions}", {"nonesuch"}),
    ("cycles, {cycles, nonesuch}", {"nonesuch"})])
def test_a_repeated_event_is_served_however_it_is_spelled_or_grouped(machine, events, failed):
    machine.load(RATES)
    pmud = machine.start(f"[cpu]\nevents = {events}")
    machine.run(10)
    assert (pmud.total("pmud_cpu_cycles_total"), set(pmud.failures())) == (80000, failed)


def test_each_kind_of_core_may_repeat_its_own_events(make_machine):
    machine = hybrid(make_machine, 0x97)
    machine.load(RATES)
    groups = [f"{{{pmu}/cycles/, {pmu}/{other}/}}" for other in ("instructions", "branches")
              for pmu in ("cpu_core", "cpu_atom")]
    pmud = machine.start(f"[cpu]\nevents = {', '.join(groups)}\nderived.x = branches / cycles")
    machine.run(3)
    assert pmud.values("pmud_cpu_x", "pmu") == {"cpu_core": 0.25, "cpu_atom": 0.25}
    refusal = pmud.try_reload(f"[cpu]\nevents = {', '.join(groups)}\nderived.x = cpu_atom@cycles@")
    assert "shares its metric" in refusal.stderr


@pytest.mark.parametrize("keys, value", [
    ("derived.faults = faults / seconds\nderived.x = task-clock / faults", 1 / 8),
    ("derived.faults = page-faults / seconds\nderived.x = task-clock / faults", 1 / 8),
    ("event.duration_time = branches\nderived.x = duration_time / faults", 125),
    ("derived.x = faults / duration_time", 8)])
def test_in_a_derived_value_an_events_name_comes_first(make_machine, keys, value):
    machine = make_machine(cpus=1)
    machine.load({"page-faults": 8, "branches": 1000})
    pmud = machine.start(f"[soft]\ninterval = 2s\nevents = task-clock, faults\n{keys}")
    machine.run(6)
    assert pmud.total("pmud_soft_x") == pytest.approx(value)


@pytest.mark.parametrize("section", ["cpu", "soft", "perf", "cpumcf", "ppc_imc", "amdgpu"])
def test_any_section_takes_any_event(make_machine, section):
    model = CATALOGUE["Sapphire Rapids"](make_machine)
    pmud = model.machine.start(f"""
        [{section}]
        events = task-clock,context-switches,cpu-migrations,page-faults,branches,branch-misses,
            L1-dcache-loads,L1-dcache-load-misses,LLC-loads,LLC-load-misses,duration_time,
            uncore_imc/cas_count_read, uncore_imc/cas_count_write, msr/tsc/, aperf,
            l1d.replacement:u
        derived.bytes_per_branch = uncore_imc_cas_count_read / branches""")
    model.run(10)
    assert pmud.failures() == {}
    assert pmud.total(f"pmud_{section}_page_faults_total") == 40 * WORK["page-faults"]
    assert pmud.total(f"pmud_{section}_msr_aperf_total") == 40 * 2e9
    assert pmud.total(f"pmud_{section}_bytes_per_branch") == pytest.approx(
        4 * 64 * READS / (4 * WORK["branches"]))
    assert {"duration_time_seconds_total", "l1d_replacement_u_total",
            "uncore_imc_cas_count_write_bytes_total"} <= served(pmud, section)


def test_a_derived_value_sums_the_devices_of_unlike_pmus(make_machine):
    machine = make_machine(cpus=2, sockets=2)
    for pmu, rate in (("imc_0", 100), ("imc_1", 300), ("cha_0", 20), ("cha_1", 30), ("cha_2", 50)):
        machine.add_uncore_pmu(f"uncore_{pmu}", None, 4, {"hits": 1})
        machine.load({f"uncore_{pmu}/hits/": rate})
    pmud = machine.start("[perf]\nevents = imc/hits/, cha/hits/\n"
                         "derived.x = imc@hits@ / cha@hits@")
    machine.run(3)
    assert pmud.values("pmud_perf_x", "socket") == {"0": 4, "1": 4}


@pytest.mark.parametrize("counters, failures", [(2, {}), (0, {"cycles", "instructions"})])
def test_the_software_events_of_a_mixed_group_count_all_the_time(make_machine, counters, failures):
    machine = make_machine(cpus=1, counters=counters)
    machine.load(RATES)
    pmud = machine.start("[cpu]\nevents = {task-clock, cycles, page-faults, instructions}")
    if counters:
        machine.open("branches", 0)
    machine.run(10)
    assert set(pmud.failures()) == set(failures)
    assert pmud.total("pmud_cpu_page_faults_total") == 80
    assert [s["coverage"] for s in pmud.series("pmud_cpu_cycles_total")] == [0.5][:counters]


def test_a_weak_group_is_split_until_it_fits(make_machine):
    machine = make_machine(cpus=1, counters=3, nmi_watchdog=True)
    machine.load(RATES)
    pmud = machine.start("[cpu]\nevents = {cycles, instructions, nonesuch, branches}:W")
    machine.run(10)
    assert pmud.failures() == {"nonesuch": "not_found"}
    for event in ("cycles", "instructions", "branches"):
        assert pmud.total(f"pmud_cpu_{event}_total") == pytest.approx(10 * RATES[event], rel=0.01)


@pytest.mark.parametrize("event, name", [
    ("cycles:p", "cycles"), ("cycles:uppp", "cycles_u"), ("cycles:P", "cycles"),
    ("{cycles,branches}:S", "cycles"), ("cycles:W", "cycles"), ("cycles:I", "cycles_i"),
    ("cycles/period=100000/", "cycles"), ("cycles/freq=99/k", "cycles_k"),
    ("cpu/l1d.replacement/P", "l1d_replacement"), ("L1D.REPLACEMENT:pp", "l1d_replacement"),
    ("l1d.replacement/period=1000/", "l1d_replacement"), ("l1d.replacement:b", "l1d_replacement"),
    ("cpu/L1D:REPLACEMENT", "l1d_replacement"),
    ("l1d.replacement/cmask=2/", "l1d_replacement_cmask_2")])
def test_what_only_concerns_sampling_changes_no_count(make_machine, event, name):
    machine = intel(make_machine, 0x8f, cpus=1)
    machine.load(coded(machine, {"cycles": 7, "51:01,cmask=2" if "cmask" in event else "51:01": 7}))
    pmud = machine.start(f"[cpu]\nevents = {event}")
    machine.run(10)
    assert (pmud.total(f"pmud_cpu_{name}_total"), pmud.failures()) == (70, {})


@pytest.mark.parametrize("event, cause", [
    ("branches:D", "keep other programs from the counters"), ("branches:e", "modifier e"),
    ("task-clock:u", "cannot tell user from kernel"), ("cs:I", "idle task"),
    ("user_time", "a command that has ended"), ("nonesuch/nothing", "no PMU 'nonesuch'"),
    ("branches/percore=1/", "a generic event takes no terms"),
    ("xgmi-read", "[amdgpu]"), ("nest_mcs01_imc/PM_X/u", "no modifiers")])
def test_one_event_fails_with_its_reason_and_the_rest_count(machine, event, cause):
    machine.load(RATES)
    pmud = machine.start(f"[cpu]\nevents = {event}, cycles")
    machine.run(2)
    assert list(pmud.failures()) == [event] and cause in pmud.events("cpu")[event]["cause"]
    assert pmud.total("pmud_cpu_cycles_total") == 2 * 2 * RATES["cycles"]


@pytest.mark.parametrize("event, code", [
    ("L1D:REPLACEMENT", "51:01"), ("L1D:REPLACEMENT:u", "51:01"),
    ("cpu/BR_INST_RETIRED.NEAR_CALL/", "c4:02"),
    ("cpu/BR_INST_RETIRED.NEAR_CALL,period=1000/", "c4:02"),
    ("TOPDOWN:BAD_SPEC_SLOTS", "a4:04"), ("spr::CPU_CLK_UNHALTED:THREAD", "3c"),
    ("BR_INST_RETIRED:NEAR_CALL:c=1:e", "c4:02,cmask=1,edge=1"),
    ("TOPDOWN:BAD_SPEC_SLOTS:c=1", None)])
def test_libpfm4s_names_count_the_right_code_or_none(make_machine, monkeypatch, event, code):
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "spr")
    machine = intel(make_machine, 0x8f, cpus=1)
    machine.load(coded(machine, {code or "cycles": 7}))
    pmud = machine.start(f"[cpu]\nevent.x = {event}")
    machine.run(10)
    assert pmud.failures() == ({} if code else {"x": "invalid"})
    assert [s.value for s in pmud.metrics().select("pmud_cpu_x_total")] == ([70] if code else [])


def test_a_vendors_name_counts_on_each_kind_of_core_that_has_it(make_machine, monkeypatch):
    monkeypatch.setenv("LIBPFM_FORCE_PMU", "ix86arch")
    machine = hybrid(make_machine, 0x97)
    for pmu, rate in (("cpu_core", 5), ("cpu_atom", 3)):
        machine.load(coded(machine, {"2e:41": rate, "2e:4f": rate, "51:01": rate}, pmu))
    pmud = machine.start("[cpu]\nevents = LLC_MISSES, cpu_atom/LLC_REFERENCES/, l1d.replacement")
    machine.run(10)
    assert pmud.values("pmud_cpu_llc_misses_total", "pmu") == {"cpu_core": 50, "cpu_atom": 30}
    assert pmud.values("pmud_cpu_llc_references_total", "pmu") == {"cpu_atom": 30}
    assert pmud.values("pmud_cpu_l1d_replacement_total", "pmu") == {"cpu_core": 50}
    assert pmud.section("cpu")["notes"] == [
        "l1d.replacement is not counted on cpu_atom, which has no such name"]


@pytest.mark.parametrize("name, event, metric", [
    ("z16", "cpum_cf/AES_FUNCTIONS/", "aes_functions"), ("z16", "AES_FUNCTIONS", "aes_functions"),
    ("POWER9", "memory-read", "memory_read_bytes"),
    (next(name for name in CATALOGUE if "MI100" in name), "xgmi_link0_data_outbound",
     "xgmi_transmit_bytes")])
def test_a_familys_event_counts_alike_in_another_section(make_machine, name, event, metric):
    model = CATALOGUE[name](make_machine)
    pmud = model.machine.start(f"[soft]\nevents = {event}")
    model.run(10)
    assert pmud.failures() == {} and pmud.total(f"pmud_soft_{metric}_total") > 0
