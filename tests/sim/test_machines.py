"""Where real drivers differ from the plain case."""
import errno
import json

import pytest

from .catalogue import CATALOGUE
from .catalogue.gpus import BEATS
from .catalogue.model import MEMORY, WORK
from .catalogue.power import TIMEBASE
from .catalogue.x86 import READS, TOPDOWN, in_mebibytes
from .machine import RAW

DAY = 86400
ENTITLED = "pmud_perf_partition_entitled_seconds_total"


@pytest.fixture
def machine_of(make_machine):
    return lambda name: CATALOGUE[name](make_machine).machine


def test_energy_goes_on_past_64_bits(machine_of):
    machine = machine_of("Skylake-SP")
    machine.load({"power/energy-pkg/": 175 * 2**32})
    pmud = machine.start("[perf]\nevents = power/energy-pkg/\nper = system\ninterval = 1h")
    name = "pmud_perf_power_energy_pkg_joules_total"
    for _ in range(3):
        machine.jump(2**61, event="power/energy-pkg/")
        machine.run(3600)
        machine.jump(2**61, event="power/energy-pkg/")
        machine.run(3600)
    machine.run(3600)
    assert pmud.total(name) == pytest.approx(12 * 2**29 + 7 * 3600 * 700, rel=1e-12)
    assert pmud.rates(name) == [pytest.approx(700)]


def test_one_failed_hypervisor_call_costs_nothing(machine_of):
    machine = machine_of("POWER10, PowerVM")
    pmud = machine.start("[perf]")
    machine.run(15)
    machine.set_pmu("hv_gpci", outage=DAY * TIMEBASE)
    machine.run(10)
    machine.set_pmu("hv_gpci", outage=0)
    machine.run(10)
    assert pmud.total(ENTITLED) == 70 and "warning" not in pmud.log


def test_a_count_that_stays_below_zero_is_reported_and_opened_again(machine_of):
    machine = machine_of("POWER10, PowerVM")
    pmud = machine.start("[perf]")
    machine.run(15)
    machine.set_pmu("hv_gpci", outage=DAY * TIMEBASE)
    machine.run(20)
    assert "partition-entitled" in pmud.failures() and "fell or leapt" in pmud.log
    machine.set_pmu("hv_gpci", outage=0)
    machine.run(65)
    before = pmud.total(ENTITLED)
    machine.run(100)
    assert 20 < before < 200 and pmud.total(ENTITLED) == before + 200 and pmud.failures() == {}


@pytest.mark.parametrize("events", ["cycles, instructions", "{cycles, instructions}"])
@pytest.mark.parametrize("step", [2**62, -2**40])
def test_a_leap_is_no_count(machine, events, step):
    machine.load({"cycles": 1000, "instructions": 500})
    pmud = machine.start(f"[cpu]\nevents = {events}")
    machine.run(10.5)
    machine.jump(step, event="cycles", cpu=0)
    machine.run(89.5)
    assert pmud.values("pmud_cpu_cycles_total", "cpu") == {"0": 97_000, "1": 100_000}
    assert pmud.total("pmud_cpu_instructions_total", cpu="0") == (
        49_500 if "{" in events else 50_000)


def test_hypervisor_calls_are_few_unless_an_interval_is_written(machine_of):
    machine = machine_of("POWER9, PowerVM")
    pmud = machine.start("interval = 100ms\n[perf]")
    before = machine.calls("read")
    machine.run(100)
    assert machine.calls("read") - before == 2 * 10
    assert pmud.section("perf")["interval_seconds"] == 10
    pmud.reload("[perf]\ninterval = 2s")
    assert pmud.section("perf")["interval_seconds"] == 2


def test_memory_bytes_share_the_counters_of_the_older_metrics(machine_of):
    machine = machine_of("Sapphire Rapids")
    pmud = machine.start("[perf]\n[perf:sum]\nmetrics = memory\nper = system")
    machine.run(10)
    assert machine.open_events(event="uncore_imc_0/cas_count_read/") == 2
    assert pmud.values("pmud_perf_sum_memory_bytes_total", "direction")["read"] == pmud.total(
        MEMORY, direction="read") == pmud.total("pmud_perf_uncore_imc_cas_count_read_bytes_total")
    assert list(pmud.events("perf:sum")) == ["memory"]


def test_memory_bytes_are_whole_or_missing(machine_of):
    machine = machine_of("Sapphire Rapids")
    machine.sysfs.write("devices/uncore_imc_1/events/cas_count_read.scale", "none")
    pmud = machine.start("[perf]\nmetrics = memory")
    machine.run(2)
    assert pmud.failures() == {"memory": "io"} and not pmud.metrics().select(MEMORY)


@pytest.mark.parametrize("name", ["Granite Rapids", "Granite Rapids, before 6.12.78"])
@pytest.mark.parametrize("event", ["uncore_imc/cas_count_read/", "cas_count_read",
                                   "{uncore_imc/cas_count_read/, uncore_imc/cas_count_write/}"])
def test_both_schedulers_of_a_xeon_6_are_summed(machine_of, name, event):
    machine = machine_of(name)
    pmud = machine.start(f"[perf]\nevents = {event}")
    machine.run(10)
    assert pmud.total("pmud_perf_uncore_imc_cas_count_read_bytes_total", pmu="uncore_imc_1",
                      socket="0") == 10 * 2 * 64 * READS


def test_a_scheduler_that_is_named_by_its_code_is_counted_alone(machine_of):
    machine = machine_of("Granite Rapids, before 6.12.78")
    machine.start("[perf]\nevents = uncore_imc_0/cas_count_read,event=0x06/")
    assert machine.open_events(event=machine.event("uncore_imc_0", "event=7,umask=0xcf")) == 0


def places(pmud, name="pmud_cpu_cycles_total"):
    return [",".join(f"{key}={value}" for key, value in labels.items() if key != "pmu")
            for labels in pmud.metrics().labels(name)]


@pytest.mark.parametrize("layout, expected", [
    (lambda cpu: {"core": cpu, "die": cpu // 2}, "socket=0,core=3"),
    (lambda cpu: {"core": cpu % 2, "die": cpu // 2, "cluster_id": cpu}, "socket=0,die=1,core=1"),
    (lambda cpu: {"core": cpu % 2, "cluster_id": cpu // 2}, "socket=0,cluster=1,core=1"),
    (lambda cpu: {"core": 0}, "socket=0,core=3")], ids=["unique", "dies", "clusters", "no level"])
def test_cores_with_the_same_number_are_told_apart(make_machine, layout, expected):
    machine = make_machine(cpus=4)
    for cpu in range(4):
        machine.sysfs.place_cpu(cpu, socket=0, **layout(cpu))
    found = places(machine.start("[cpu]\nper = core"))
    assert len(found) == 4 and found[-1] == expected


def test_sockets_with_the_same_number_are_told_apart_by_book(machine_of):
    pmud = machine_of("z16").start("[cpu]\nper = socket\n[cpu:cores]\nper = core")
    assert places(pmud) == ["book=0,socket=1", "book=1,socket=1"]
    assert places(pmud, "pmud_cpu_cores_cycles_total") == ["socket=1,core=0", "socket=1,core=1"]


def test_events_that_need_pebs_fail_and_their_namesakes_count(machine_of):
    pmud = machine_of("Alder Lake").start("""
        [cpu]
        events = mem-loads, mem-stores
        event.latency = cpu_core/event=0xcd,umask=1,ldlat=128/
        event.divisions = cpu_atom/event=0xcd,umask=1,cmask=1/""")
    assert set(pmud.failures()) == {"latency", "cpu_core/mem-loads/", "cpu_core/mem-stores/",
                                    "cpu_atom/mem-loads/", "cpu_atom/mem-stores/"}
    assert "PEBS" in pmud.events("cpu")["latency"]["cause"]
    assert pmud.events("cpu")["divisions"]["state"] == "counting"
    assert machine_of("Skylake-SP").start("[cpu]\nevents = mem-stores").failures() == {}


def test_a_frequency_of_xe_is_a_gauge_whoever_reads_it(machine):
    machine.add_pmu("xe_0000_03_00.0", None, "xe", cpumask=0, events={
        "gt-actual-frequency": "event=0x04,gt=?", "gt-actual-frequency.unit": "MHz"},
        formats={"event": "config:0-11", "gt": "config:60-63"})
    event = machine.event("xe_0000_03_00.0", "event=4")
    clock = machine.load({event: 1200})
    pmud = machine.start("[perf]\nevent.clock = xe_0000_03_00.0/gt-actual-frequency,gt=0/")
    for megahertz in (1200, 1200, 300, 0, 2400):
        clock.change({event: megahertz})
        machine.run(2.5)
        assert pmud.total("pmud_perf_clock_hertz") == megahertz * 1e6


def test_a_gpu_counts_again_after_a_reset(machine_of):
    machine = machine_of("MI50")
    pmud = machine.start("[amdgpu]")
    machine.run(10.5)
    opens = machine.calls("open")
    machine.set_pmu("amdgpu_0", resets=1)
    machine.run(89.5)
    assert pmud.total("pmud_amdgpu_xgmi_transmit_bytes_total", link="0") == pytest.approx(
        32 * BEATS * 99, rel=0.01)
    assert machine.calls("open") - opens == 2 and pmud.failures() == {}


def test_a_core_s_diagnostic_counters_are_read_once(machine_of):
    machine = machine_of("z16")
    pmud = machine.start("[cpumcf]\nsets = basic, mt_diagnostic\nper = system")
    machine.run(10)
    assert pmud.total("pmud_cpumcf_mt_diag_cycles_two_thr_active_total") == 2 * 10 * 10**9
    assert pmud.total("pmud_cpumcf_cpu_cycles_total") == 4 * 10 * WORK["cycles"]


def test_a_stale_copy_of_the_authorisation_is_named(machine_of):
    machine = machine_of("z16")
    machine.set_pmu("cpum_cf", authority=0x02)
    event, = machine.start("[cpumcf]\nevents = AES_FUNCTIONS").events("cpumcf").values()
    assert "stale" in event["cause"]


def test_raw_memory_events_of_powervm_are_explained(machine_of):
    pmud = machine_of("POWER9, PowerVM").start(
        "[perf]\nevents = hv_24x7/PM_MCS01_128B_RD_DISP_PORT01,chip=?/")
    assert "'metrics = memory' gives bytes" in pmud.section("perf")["notes"][0]


def test_a_partition_without_permission_counts_its_virtual_processors(machine_of):
    machine = machine_of("POWER10, PowerVM without permission")
    machine.load({machine.event("hv_24x7", f"domain=3,offset=0x20,vcpu={vcpu},lpar=0xffff"):
                  100 + vcpu for vcpu in range(2)})
    pmud = machine.start("[perf]\nevent.own = hv_24x7/CPM_INST,domain=3,vcpu=?,lpar=0xffff/\n"
                         "metrics = memory\noptional = yes")
    machine.run(10)
    assert pmud.values("pmud_perf_own_total", "vcpu") == {"0": 1000, "1": 1010}
    assert pmud.failures() == {"memory": "permission"}


@pytest.mark.parametrize("name", ["Sapphire Rapids", "Alder Lake"])
@pytest.mark.parametrize("events", [
    "{0}, cycles, {1}, {2}, {3}", "{0}, {1}, slots, {2}, {3}", "{{{0}, {1}, {2}, slots, {3}}}",
    "{{cycles, {0}, {1}, {2}, {3}}}", "topdown-*, {0}"])
def test_topdown_events_get_slots_to_lead_them(machine_of, name, events):
    machine = machine_of(name)
    pmus = [pmu for pmu in machine.types if pmu.startswith("cpu")]
    machine.load({f"{pmu}/topdown-{kind}/": 1000 * (i + 1)
                  for pmu in pmus for i, kind in enumerate(TOPDOWN)})
    pmud = machine.start("[cpu]\nevents = " + events.format(*(f"topdown-{k}" for k in TOPDOWN)))
    machine.run(10)
    assert pmud.failures() == {}
    for i, kind in enumerate(TOPDOWN):
        metric = f"pmud_cpu_topdown_{kind.replace('-', '_')}_total"
        assert pmud.values(metric, "cpu") == dict.fromkeys("0123", 10_000 * (i + 1))
        assert {series["coverage"] for series in pmud.series(metric)} == {1}
    assert machine.open_events(event=f"{pmus[0]}/slots/", cpu=0) == 1
    assert bool(pmud.metrics().select("pmud_cpu_slots_total")) == ("slots" in events)


@pytest.mark.parametrize("events, again", [("slots", "slots"), ("topdown-*", "topdown-retiring"),
                                           ("slots, topdown-*", "slots")])
def test_slots_and_its_metrics_may_be_named_twice(machine_of, events, again):
    machine = machine_of("Sapphire Rapids")
    machine.load({f"cpu/{again}/": 1000})
    pmud = machine.start(f"[cpu]\nevents = {events}\nevent.again = {again}")
    machine.run(10)
    assert pmud.failures() == {}
    for name in ("again", again.replace("-", "_")):
        assert pmud.total(f"pmud_cpu_{name}_total") == pytest.approx(40_000, rel=0.001)


def test_a_group_that_stops_fitting_is_closed_too(machine_of):
    machine = machine_of("Zen 4")
    pmud = machine.start("[cpu]\nevents = {cycles, instructions, branches, branch-misses, "
                         "cache-references, cache-misses}")
    machine.run(5)
    machine.start_watchdog()
    theirs = machine.open("branches", 0)
    machine.run(600)
    _, enabled, running, _ = machine.read(theirs)
    assert running / enabled > 0.97 and set(pmud.failures().values()) == {"never_ran"}
    assert pmud.log.count("cache-misses is not counted") == 1


@pytest.mark.parametrize("interval", ["1s", "1h"])
def test_a_group_that_never_fits_is_closed_between_its_tries(machine_of, interval):
    machine = machine_of("Zen 4, NMI watchdog")
    theirs = machine.open("branches", 0)
    opens = machine.watch("open", event="cache-misses", cpu=0)
    pmud = machine.start(f"[cpu]\ninterval = {interval}\nevents = {{cycles, instructions, "
                         "branches, branch-misses, cache-references, cache-misses}")
    machine.run(600)
    _, enabled, running, _ = machine.read(theirs)
    assert running / enabled > 0.97 and 10 <= len(opens.hits) <= 16
    assert set(pmud.failures().values()) == {"never_ran"}
    assert pmud.log.count("cache-misses is not counted") == 1

    for watchdog in machine.watchdogs.values():
        machine.close(watchdog)
    machine.close(theirs)
    machine.run(70)
    assert pmud.failures() == {}
    assert pmud.total("pmud_cpu_cycles_total", cpu="0") <= 70 * WORK["cycles"]


def test_a_pmu_s_index_may_be_a_short_address(machine):
    pmus = ["smmuv3_pmcg_50a2", "smmuv3_pmcg_c10", "smmuv3_pmcg_20002"]
    for pmu in pmus:
        machine.add_pmu(pmu, None, "uncore", 4, {"transaction": 1}, cpumask=0)
    pmud = machine.start("[perf]\nevents = smmuv3_pmcg/transaction/\n"
                         "[perf:glob]\nevents = smmuv3_pmcg_*/transaction/")
    for name in ("pmud_perf_smmuv3_pmcg_transaction_total",
                 "pmud_perf_glob_smmuv3_pmcg_transaction_total"):
        assert pmud.metrics().label_values(name, "pmu") == set(pmus)
    # The name that release 0.1.0 gave.
    assert pmud.metrics().select("pmud_perf_glob_smmuv3_pmcg_50a2_transaction_total")
    assert machine.open_events() == 3


def test_amd_s_uncore_module_is_named(machine_of):
    machine = machine_of("Zen 4")
    for index in range(4):
        machine.sysfs.remove_pmu(f"amd_umc_{index}")
    events = machine.start("[perf]").events("perf")
    for event in ("memory", "amd_umc_cas_count_read"):
        assert events[event]["state"] == "absent"
        assert "modprobe amd-uncore" in events[event]["remedy"] and "6.7" in events[event]["remedy"]


@pytest.mark.parametrize("name, metric", [("POWER9", "cpm_cs_inst_user"),
                                          ("POWER10", "cpm_non_idle_inst")])
def test_each_generation_s_thread_events_are_found(machine_of, name, metric):
    machine = machine_of(name)
    machine.process("job").load({f"thread_imc/{metric.upper()}/": 10})
    pmud = machine.start("[ppc_imc]\nprocesses = job")
    machine.run(10)
    assert pmud.total(f"pmud_ppc_imc_{metric}_total") == 100 * (512 if name == "POWER9" else 1)


def test_optional_excuses_what_the_machine_lacks_and_nothing_else(make_machine):
    machine = make_machine()
    machine.fail("open", errno.ENOENT, event="branches")
    machine.fail("open", errno.EBUSY, event="cycles")
    body = ("[cpu]\noptional = {0}\nevents = cycles, {{branches, branch-misses}}, instructions\n"
            "[perf]\noptional = {0}\nevents = power/energy-pkg/\nmetrics = memory\n"
            "[amdgpu]\noptional = {0}\nevents = energy\n[resctrl]\noptional = {0}\n"
            "events = llc_occupancy")
    pmud = machine.start(body.format("yes"))
    assert pmud.failures() == {"cycles": "busy"}
    assert {pmud.section(name)["state"] for name in ("perf", "amdgpu", "resctrl")} == {"absent"}
    pmud.reload(body.format("no"))
    assert set(pmud.failures()) == {"cycles", "branches", "branch-misses", "power/energy-pkg/",
                                    "memory", "energy", "llc_occupancy"}


@pytest.mark.parametrize("instructions, branches, verdicts", [
    (4e9, 4e7, ["plausible", "plausible"]), (0, 0, ["zero", "zero"]),
    (1e9, 1e7, ["too_low", "too_low"]), (4e9, 0, ["plausible", "zero"])])
def test_verify_catches_a_machine_that_lies(make_machine, instructions, branches, verdicts):
    """A load takes no simulated time, so the reads are slow instead: between the two that surround
    the loop, about a second passes."""
    machine = make_machine(cpus=1, counters=0, command=["doctor", "--verify", "--json"])
    machine.add_pmu("cpu", RAW, "core", 4)
    machine.load({"instructions": int(instructions), "branches": int(branches)})
    machine.delay("read", 0.9)
    status, output = machine.run_command("[cpu]\nevents = {instructions, branches}")
    counters = json.loads(output)["verification"]["counters"]
    assert [counter["verdict"] for counter in counters] == verdicts
    assert status == (set(verdicts) != {"plausible"})


def test_verify_looks_at_each_direction_of_memory_traffic(make_machine):
    machine = make_machine(cpus=1, command=["doctor", "--verify", "--json"])
    machine.add_uncore_pmu("uncore_imc_0", None, 4, in_mebibytes({
        "cas_count_read": "event=1", "cas_count_write": "event=2"}))
    machine.load({"uncore_imc_0/cas_count_read/": 10**8, "uncore_imc_0/cas_count_write/": 10**3})
    status, output = machine.run_command("[perf]\nmetrics = memory")
    assert {counter["direction"]: counter["verdict"] for counter in json.loads(output)[
        "verification"]["counters"]} == {"read": "plausible", "write": "too_low"} and status == 1
