"""pmud import, the event table, and metrics from it."""
import json
import shutil

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness import SOURCE
from harness.client import Monotony

from . import oracle
from .catalogue.x86 import MORE_SLOTS, UNCORE
from .cores import coded, hybrid, intel

SAMPLES = sorted((SOURCE / "tests/compat/event-tables").glob("*.json"))
LOADS, MISSES = "11:01", "2a:01,offcore_rsp=0x3f00000001"


@pytest.fixture
def xeon(make_machine):
    machine = intel(make_machine, 0x8f, slots=MORE_SLOTS, sockets=2)
    for pmu in ("uncore_imc_0", "uncore_imc_1"):
        machine.add_uncore_pmu(pmu, None, 4, {}, formats=UNCORE)
        machine.load(coded(machine, {"5:cf": 1_000_000}, pmu))
    machine.work = machine.load(coded(machine, {LOADS: 4000, MISSES: 1000}))
    machine.table.parent.mkdir()
    shutil.copy(SAMPLES[-1], machine.table)
    return machine


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda path: path.stem)
def test_a_table_of_each_format_keeps_its_meaning(xeon, sample):
    shutil.copy(sample, xeon.table)
    pmud = xeon.start("""
        [cpu]
        events = SAMPLE.LOADS, cpu/sample.misses/, unc_sample.lines
        metrics = Sample, sample_hits, sample_capped, sample_bandwidth, sample_lines_per_box""")
    xeon.run(10)
    assert pmud.failures() == {}
    assert {name: pmud.total(f"pmud_cpu_{name}", **labels) for name, labels in {
        "sample_loads_total": {}, "sample_misses_total": {},
        "uncore_imc_unc_sample_lines_bytes_total": {}, "sample_hits_total": {},
        "sample_hits": {"cpu": "0"}, "sample_miss_ratio": {"cpu": "1"},
        "sample_miss_ratio_numerator_total": {}, "sample_miss_ratio_denominator_total": {},
        "sample_capped": {"cpu": "0"}, "sample_bandwidth": {"socket": "1"},
        "sample_lines_per_box": {}}.items()} == pytest.approx({
            "sample_loads_total": 80000, "sample_misses_total": 20000,
            "uncore_imc_unc_sample_lines_bytes_total": 64 * 40e6, "sample_hits_total": 60000,
            "sample_hits": 3000, "sample_miss_ratio": 0.25,
            "sample_miss_ratio_numerator_total": 20000,
            "sample_miss_ratio_denominator_total": 80000, "sample_capped": 0.2,
            "sample_bandwidth": 128, "sample_lines_per_box": 1e6 / 8000})
    assert pmud.total("pmud_cpu_sample_bandwidth_numerator_total") / pmud.total(
        "pmud_cpu_sample_bandwidth_denominator_total") == pytest.approx(128)
    assert not [sample for sample in pmud.metrics().samples if "capped_" in sample.name]


def test_a_counter_beside_its_gauge_is_valid_in_every_format(xeon):
    pmud = xeon.start("[cpu]\nmetrics = sample_hits\nper = system")
    xeon.run(3)
    answer = pmud.request("/metrics", headers={"Accept": "application/openmetrics-text"})
    names = {"pmud_cpu_sample_hits", "pmud_cpu_sample_hits_total"}
    assert names <= {sample.name for family in text_string_to_metric_families(answer.body.decode())
                     for sample in family.samples}
    assert names <= pmud.families().keys()
    assert names == {counter["name"] for counter in pmud.api("counters")["counters"]}


def test_a_difference_never_falls(xeon):
    pmud, monotony = xeon.start("[cpu]\nmetrics = sample_hits\nper = system"), Monotony()
    for misses in (1000, 9000, 1000):
        xeon.work.change(coded(xeon, {LOADS: 4000, MISSES: misses}))
        xeon.run(2)
        monotony.check(pmud.metrics())
    assert pmud.total("pmud_cpu_sample_hits_total") == 2 * 2 * 2 * 3000


def test_a_metric_is_counted_by_cgroup_unless_it_needs_the_uncore(xeon):
    xeon.cgroup("/job").load(coded(xeon, {LOADS: 10, MISSES: 9}))
    pmud = xeon.start("[cpu]\nmetrics = sample_miss_ratio, sample_bandwidth\ncgroups = /job")
    xeon.run(3)
    assert pmud.values("pmud_cpu_sample_miss_ratio", "cgroup") == {"/job": pytest.approx(0.9)}
    assert list(pmud.failures()) == ["sample_bandwidth"]


@pytest.mark.parametrize("name, cause", [
    ("sample_lacking", "it needs NO.SUCH_EVENT"), ("sample_circle", "in terms of itself"),
    ("sample_hist", "did you mean 'sample_hits'"), ("topdwon", "did you mean 'topdown'")])
def test_a_metric_that_cannot_be_had_fails_alone(xeon, name, cause):
    pmud = xeon.start(f"[cpu]\nmetrics = {name}, sample_hits")
    xeon.run(3)
    assert list(pmud.failures()) == [name] and cause in pmud.events("cpu")[name]["cause"]
    assert xeon.open_events() == 2 * 2 and pmud.total("pmud_cpu_sample_hits_total") > 0


@pytest.mark.parametrize("change, cause", [
    (lambda text: text[:300], "is damaged in line"), (lambda text: "", "is damaged in line"),
    (lambda text: "[]", "is no event table"),
    (lambda text: text.replace('"terms"', '"trems"', 1), "its event number 1"),
    (lambda text: text.replace("6-8F-0", "6-CF-2"), "is for the processor GenuineIntel-6-CF-2"),
    (lambda text: text.replace('"format": 1', '"format": 2'), "from a later pmud")])
def test_a_damaged_or_foreign_table_costs_only_its_names(xeon, change, cause):
    xeon.table.write_text(change(xeon.table.read_text()))
    pmud = xeon.start("[cpu]\nevents = sample.loads, cycles, l1d.replacement\n"
                      "metrics = sample_hits, misses")
    xeon.run(3)
    events = pmud.events("cpu")
    assert set(pmud.failures()) == {"sample.loads", "sample_hits"}
    assert all(cause in events[name]["cause"] for name in pmud.failures())

    shutil.copy(SAMPLES[-1], xeon.table)
    xeon.run(10)
    assert pmud.failures() == {}


def test_without_a_table_the_remedy_is_to_import(xeon):
    xeon.table.unlink()
    pmud = xeon.start("[cpu]\nevents = sample.loads, cpu/sample.misses/\nmetrics = sample_hits")
    assert [event["remedy"].endswith("run 'pmud import'")
            for event in pmud.events("cpu").values()] == [True] * 3


def test_perfs_own_topdown_agrees_with_the_builtin_one(make_machine):
    machine = hybrid(make_machine, 0x97)
    oracle.import_names(machine)
    machine.load(coded(machine, {"0:4": 6e9, "0:80": 2.4e9, "0:81": 0.6e9, "0:82": 1.2e9,
                                 "0:83": 1.8e9, "ad:10": 0.3e9}, "cpu_core"), cpu=0)
    pmud = machine.start("[cpu]\nmetrics = topdown, tma_frontend_bound, tma_retiring")
    machine.run(10)
    assert pmud.values("pmud_cpu_tma_frontend_bound", "pmu") == {"cpu_core": pytest.approx(0.15)}
    assert pmud.total("pmud_cpu_topdown_slots_total", pmu="cpu_core",
                      category="frontend_bound") == pytest.approx(0.15 * 60e9)
    assert pmud.total("pmud_cpu_tma_retiring_numerator_total") == pytest.approx(24e9)


def test_an_import_replaces_the_table_whole_and_anybody_may_read_it(xeon):
    before = xeon.table.stat().st_ino
    result = oracle.command(xeon, "import", "--perf", oracle.PERF, umask=0o077)
    table = json.loads(xeon.table.read_text())
    assert f"{len(table['events'])} events and {len(table['metrics'])} metrics" in result.stdout
    assert (table["format"], table["processor"]) == (1, "GenuineIntel-6-8F-0")
    assert xeon.table.stat().st_ino != before and xeon.table.stat().st_mode & 0o777 == 0o644
    assert list(xeon.table.parent.iterdir()) == [xeon.table]
    assert "unc_m_cas_count.rd " in oracle.command(xeon, "list", "unc_m_cas*").stdout


@pytest.mark.parametrize("script, message", [
    ("{perf} list -j | sed -E 's/offcore_rsp=0x[0-9a-f]+([0-9a-f]{{8}})/offcore_rsp=0x\\1/'",
     "cuts the values of terms to 32 bits"),
    ("{perf} list -j | sed '30s/^/Error: failed to open tracing events directory/'",
     "no JSON list"),
    ("echo \"Error: unknown switch 'j'\" >&2; exit 129", "'list -j' failed"),
    ("{perf} list -j; kill -9 $$", "'list -j' failed"),
    ("echo '[]'", "has no names"), (None, "install perf")])
def test_a_perf_that_cannot_be_trusted_leaves_the_table_alone(xeon, tmp_path, script, message):
    perf = tmp_path / "perf"
    if script:
        perf.write_text("#!/bin/sh\n" + script.format(perf=oracle.PERF) + "\n")
        perf.chmod(0o755)
    result = oracle.command(xeon, "import", "--perf", perf)
    assert result.returncode == 1 and message in result.stderr
    is_perfs_fault = message not in ("has no names", "install perf")
    assert ("perf 6.12 will do" in result.stderr) == is_perfs_fault
    assert xeon.table.read_text() == SAMPLES[-1].read_text()
