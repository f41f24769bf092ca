"""/metrics in Prometheus's protobuf format."""
import gzip
import time

from prometheus_client.parser import text_string_to_metric_families

from harness import SYNTHETIC, protobuf, wait_for
from harness.daemon import load
from harness.every_family import start_with_every_family
from harness.prometheus import Prometheus, job

CALLS = "pmud_soft_n_total"
COUNT_CALLS = "[soft]\nper = system\nevent.n = syscalls:sys_enter_getitimer\n"


def keys_of(labelled):
    return {frozenset(item.labels.items()) for item in labelled}


def test_it_has_every_family_of_the_text_format(cgroups, start, spawn, sysfs):
    pmud = start_with_every_family(start, spawn, sysfs, cgroups)

    def as_one(family):
        """Text has several lines for each series of a histogram, of which one is its count."""
        if family.type != "histogram":
            return family.samples[0].name, frozenset(keys_of(family.samples))
        return family.name, frozenset(keys_of(
            [sample for sample in family.samples if sample.name.endswith("_count")]))

    def agree():
        return ({(*as_one(f), f.type, f.documentation)
                 for f in text_string_to_metric_families(pmud.fetch("/metrics"))}
                == {(f.name, frozenset(keys_of(f.series)), f.type, f.help)
                    for f in pmud.families().values()})

    wait_for(lambda: "pmud_amdgpu_df_responses_total" in pmud.families())
    wait_for(agree)
    families = pmud.families()
    assert families["process_cpu_seconds_total"].unit == "seconds"
    assert families["pmud_build_info"].only().value == 1
    assert 0 <= families["pmud_sample_age_seconds"].only(section="soft").value < 60


def test_it_is_packed_and_filtered_like_text(start):
    pmud = start(COUNT_CALLS + "[synthetic]\nmax_targets = 200", program=SYNTHETIC)
    for query, n_series in (("", 20000), ("?collect[]=soft", 0)):
        response = pmud.request("/metrics" + query, headers={"Accept": protobuf.CONTENT_TYPE,
                                                             "Accept-Encoding": "gzip"})
        families = protobuf.decode(gzip.decompress(response.body))
        assert CALLS in families and "pmud_build_info" in families
        assert n_series == sum(len(family.series) for name, family in families.items()
                               if name.startswith("pmud_synthetic_"))


def test_each_format_has_its_own_cached_body(start):
    pmud = start("max_age = 1s\n" + COUNT_CALLS)
    for _ in range(10):
        assert CALLS in pmud.families() and pmud.metrics().select(CALLS)


def test_labels_are_not_escaped(cgroups, start):
    name = cgroups.make('a"b\\c é' + "x" * 200)
    pmud = start(f"[soft]\ncgroups = {cgroups.name}/*\nevents = page-faults")
    assert pmud.families()["pmud_soft_page_faults_total"].only().labels["cgroup"] == name


def test_peaks_keep_their_classic_buckets_only(start):
    pmud = start("[soft]\nevents = cs\npeaks = cs\ninterval = 50ms")
    name = "pmud_soft_context_switches_per_second"
    series = wait_for(lambda: pmud.families().get(name)).only()
    assert series.schema is None and series.count > 0 and series.start <= time.time()
    assert list(series.buckets) == [4**i for i in range(21)] + [float("inf")]
    assert pmud.series(name) == []


def test_a_start_lasts_as_long_as_its_total(start):
    before = time.time() - 0.001  # a start is cut to the millisecond
    pmud = start(COUNT_CALLS)
    load("getitimer", 1000)
    first = pmud.families()[CALLS].only()
    assert before <= first.start <= time.time() and first.value >= 1000

    before = time.time() - 0.001
    pmud.reload(COUNT_CALLS + "events = page-faults")
    added = wait_for(lambda: pmud.families().get("pmud_soft_page_faults_total")).only()
    assert before <= added.start <= time.time()
    assert all(abs(each.start - round(each.start, 3)) < 1e-6 for each in (first, added))
    assert pmud.families()[CALLS].only().start == first.start

    pmud.reload("[soft]\nper = system\nevents = page-faults")
    wait_for(lambda: CALLS not in pmud.families())
    pmud.reload(COUNT_CALLS)
    again = wait_for(lambda: pmud.families().get(CALLS)).only()
    assert again.start == first.start and again.value >= first.value


def test_a_series_that_a_scrape_finds_with_a_count_starts_before_that_scrape(cgroups, start):
    cgroups.make("old")
    pmud = start(f"interval = 1min\n[cgroup]\ncgroups = {cgroups.name}/*\nevents = cpu")
    name = cgroups.make("new")
    load("getitimer", 1000, prefix=cgroups.enter("new"))

    def scrape():
        asked_at = time.time()
        return [(asked_at, series)
                for series in pmud.families()["pmud_cgroup_cpu_seconds_total"].series
                if series.labels["cgroup"] == name]

    for asked_at, series in wait_for(scrape):
        assert series.start < asked_at


def test_prometheus_sees_a_known_load(start, spawn, tmp_path):
    pmud = start("default_collectors = yes\n" + COUNT_CALLS)
    query = Prometheus(spawn, tmp_path, job("pmud", pmud.port), native=True).query
    wait_for(lambda: query(CALLS), timeout=90, pause=0.2)
    load("getitimer", 54321)
    wait_for(lambda: query(f"{CALLS} - min_over_time({CALLS}[10m])") == [54321], pause=0.2)
    assert query("min_over_time(up[10m])") == [1]
    assert query("scrape_samples_scraped") == [len(pmud.metrics().samples)]
