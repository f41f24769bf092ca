"""What must survive a failed read, a scrape at a bad time, and the limits on series."""
import re
from collections import defaultdict
from errno import ECHILD

from harness import wait_for

SOFTWARE = ["cpu-clock", "task-clock", "page-faults", "context-switches", "cpu-migrations",
            "minor-faults", "major-faults", "alignment-faults"]
EIGHT = ", ".join(SOFTWARE)
RATES = dict.fromkeys(SOFTWARE[2:], 100)  # The clocks count by themselves.
FAULTS = "pmud_soft_page_faults"


def test_an_interval_without_a_reading_has_no_rate_peak_or_derived_value(machine):
    clock = "pmud_soft_task_clock_seconds"

    def after_a_tick():
        machine.run(0.1)
        metrics = pmud.metrics()
        return {"total": metrics.total(f"{clock}_total"), "rate": pmud.rates(f"{clock}_total"),
                "derived": [sample.value for sample in metrics.select("pmud_soft_busy")],
                "peak": metrics.total(f"{clock}_peak_per_second"),
                "intervals": metrics.total(f"{clock}_per_second_count")}

    machine.process("db").load({})
    pmud = machine.start("""
        [soft]
        processes = db
        events = task-clock
        peaks = task-clock
        derived.busy = task-clock / seconds
        interval = 100ms""")
    machine.run(1)
    seen = [after_a_tick()]
    failure = machine.fail("read", ECHILD, event="task-clock")
    seen.append(after_a_tick())
    failure.end()
    seen += [after_a_tick(), after_a_tick()]
    assert seen == [
        {"total": 1.1, "rate": [1], "derived": [1], "peak": 1, "intervals": 11},
        {"total": 1.1, "rate": [None], "derived": [], "peak": 1, "intervals": 11},
        {"total": 1.3, "rate": [None], "derived": [], "peak": 1, "intervals": 11},
        {"total": 1.4, "rate": [1], "derived": [1], "peak": 1, "intervals": 12}]


def test_a_scrape_in_flight_costs_a_file_source_no_tick(make_machine):
    def intervals(with_scrapes):
        machine, file = make_machine(), "fs/resctrl/mon_data/mon_L3_00/mbm_total_bytes"
        machine.sysfs.write("fs/resctrl/info/L3_MON/mon_features", "mbm_total_bytes")
        machine.sysfs.write(file, 1000)
        pmud = machine.start("[resctrl]\nevents = mbm_total_bytes\npeaks = memory_bytes")
        machine.run(2.5)
        slowness = machine.delay("file", 0.1, path=machine.sysfs.root / file)
        for _ in range(5):
            machine.run(0.45)
            if with_scrapes:
                with pmud.scraping() as answer:
                    wait_for(machine.waiting_calls)
                    machine.run(1.55)
                    assert "pmud_resctrl_memory_bytes_total" in answer.result(timeout=30)
            else:
                machine.run(1.55)
        slowness.end()
        machine.run(1)
        return pmud.total("pmud_resctrl_memory_bytes_per_second_count")

    assert [intervals(with_scrapes=False), intervals(with_scrapes=True)] == [13, 13]


def by_cgroup(text, suffix):
    """Each such metric's samples. A full parser would take minutes over a million lines."""
    metrics = defaultdict(dict)
    for name, cgroup, value in re.findall(
            rf'^(pmud_soft_\w+){suffix}{{cgroup="([^"]+)"[^}}]*}} (\S+)$', text, re.MULTILINE):
        metrics[name][cgroup] = float(value)
    return metrics


def test_newcomers_beyond_the_series_limit_are_left_out_whole(make_machine):
    def scrape(section):
        """Returns each histogram's count by cgroup, and how many cgroups are skipped."""
        text = pmud.fetch(f"/metrics?collect[]={section}")
        totals, peaks, counts = (by_cgroup(text, suffix)
                                 for suffix in ("_total", "_peak_per_second", "_per_second_count"))
        assert (len(totals), len(peaks), len(counts)) == (8, 8, 8), f"{section} lacks metrics"
        counted = {frozenset(cgroups) for metrics in (totals, peaks, counts)
                   for cgroups in metrics.values()}
        assert len(counted) == 1, f"{section} has a part of a cgroup"
        skipped, = re.findall(rf'^pmud_targets_skipped{{section="{section}"}} (\d+)$', text,
                              re.MULTILINE)
        return counts, int(skipped)

    machine, sections = make_machine(cpus=1), [f"soft:{letter}" for letter in "abcde"]
    old = [machine.cgroup(f"/old{i}").path for i in range(950)]
    pmud = machine.start("".join(f"[{section}]\ncgroups = /*\nevents = {EIGHT}\npeaks = {EIGHT}\n"
                                 for section in sections))
    machine.run(2)
    for i in range(20):
        machine.cgroup(f"/new{i}")
    machine.run(4)

    admitted = 0
    for section in sections:
        counts, skipped = scrape(section)
        for by_path in counts.values():
            # Every interval since the start is there, so the count has never fallen.
            assert [by_path.get(path) for path in old] == [6] * 950
            assert len(by_path) + skipped == 970
        assert pmud.log.count(f"[{section}] Targets left out") == (skipped > 0)
        admitted += 20 - skipped
    # In each section a cgroup takes 8 x 26 lines: a total, a peak, 22 buckets, a sum and a count.
    assert admitted == 1_000_000 // (8 * 26) - 5 * 950


def visit(machine, paths, rates, seconds=2):
    """The cgroups come, are busy for whole intervals once pmud has found them, and go."""
    cgroups = [machine.cgroup(path) for path in paths]
    machine.run(1)
    for cgroup in cgroups:
        cgroup.load(rates)
    machine.run(seconds)
    for cgroup in cgroups:
        cgroup.remove()
    machine.run(1)


def come_back(machine, path, rates):
    """The cgroup is busy for one interval, and stays. Returns the lines of its page faults."""
    cgroup = machine.cgroup(path)
    machine.run(1)
    load = cgroup.load(rates)
    machine.run(1)
    load.stop()
    metrics = machine.pmud.metrics()
    buckets = {sample.labels["le"]: sample.value
               for sample in metrics.select(f"{FAULTS}_per_second_bucket", cgroup=path)}
    assert len(buckets) == 22 and list(buckets.values()) == sorted(buckets.values())
    assert buckets["+Inf"] == metrics.total(f"{FAULTS}_per_second_count", cgroup=path)
    return {"total": metrics.total(f"{FAULTS}_total", cgroup=path),
            "sum": metrics.total(f"{FAULTS}_per_second_sum", cgroup=path),
            "busy intervals": buckets["+Inf"] - buckets["1.0"]}


def after(intervals, rate):
    return {"total": intervals * rate, "sum": intervals * rate, "busy intervals": intervals}


def evicted(pmud):
    samples = pmud.metrics().select("pmud_series_evicted_total")
    assert [sample.labels for sample in samples] in ([], [{}])
    return sum(sample.value for sample in samples)


def start_with_peaks(machine):
    return machine.start("[soft]\ncgroups = /*\nevents = page-faults\npeaks = page-faults")


def crowd_passes(machine):
    """1,200 cgroups come and go in 9 s."""
    for wave in range(3):
        visit(machine, [f"/crowd{wave}-{i}" for i in range(400)], {"page-faults": 1}, seconds=1)


def test_a_cgroup_that_returns_after_a_crowd_carries_on(make_machine):
    machine = make_machine(cpus=1)
    pmud = start_with_peaks(machine)
    visit(machine, ["/job"], {"page-faults": 100})
    crowd_passes(machine)
    machine.run(2)
    assert come_back(machine, "/job", {"page-faults": 100}) == after(3, 100)
    assert evicted(pmud) == 0


def test_totals_are_kept_for_ten_minutes_and_no_longer(make_machine):
    machine = make_machine(cpus=1)
    start_with_peaks(machine)
    visit(machine, ["/early", "/late"], {"page-faults": 100})
    crowd_passes(machine)
    machine.run(588)  # They have now been gone for 598 s.
    assert come_back(machine, "/early", {"page-faults": 100}) == after(3, 100)
    machine.run(2)
    assert come_back(machine, "/late", {"page-faults": 100}) == after(1, 100)


def test_100000_series_are_kept_and_beyond_them_the_oldest_go(make_machine):
    """A cgroup leaves 1,000: 8 totals on each of 124 CPUs, and 8 histograms. The totals of its
    emulation faults are 0, and take no room."""
    machine, rate = make_machine(cpus=124), 124 * 100
    pmud = machine.start(
        f"[soft]\ncgroups = /*\nper = cpu\nevents = {EIGHT}, emulation-faults\npeaks = {EIGHT}")
    quiet = len(pmud.log.splitlines())
    for path in ("/first", "/second", "/third", "/fourth"):
        visit(machine, [path], RATES)
    for wave in range(8):
        visit(machine, [f"/crowd{wave}-{i}" for i in range(12)], RATES, seconds=1)
    assert (evicted(pmud), pmud.log.splitlines()[quiet:]) == (0, [])
    assert come_back(machine, "/first", RATES) == after(3, rate)
    machine.cgroup("/first").remove()  # It is now the newest of 100,000 again.

    for n, path in enumerate(["/extra", "/another"], start=1):
        visit(machine, [path], RATES)
        assert evicted(pmud) == n * 1000
        assert len(pmud.log.splitlines()[quiet:]) == 1
    assert come_back(machine, "/fourth", RATES) == after(3, rate)
    assert come_back(machine, "/first", RATES) == after(4, rate)
    assert come_back(machine, "/third", RATES) == after(1, rate)
    assert come_back(machine, "/second", RATES) == after(1, rate)


def test_a_sum_over_threads_that_dips_makes_no_peak(machine):
    db = machine.process("db")
    db.load({"page-faults": 1000})
    pmud = machine.start("[soft]\nevents = page-faults\nprocesses = db\npeaks = page-faults")
    machine.run(5.9)
    machine.jump(2**64 - 1500, event="page-faults", target=db)
    machine.run(0.2)
    assert pmud.rates("pmud_soft_page_faults_total") == [None]
    machine.jump(1500, event="page-faults", target=db)
    machine.run(2.9)
    assert pmud.total("pmud_soft_page_faults_peak_per_second") == 1000
    assert pmud.total("pmud_soft_page_faults_total") == 9000


def test_a_name_that_returns_and_is_left_out_has_no_series(machine):
    machine.limit_descriptors(64)
    first = machine.process("db")
    first.load({"page-faults": 100})
    pmud = machine.start("[soft]\nevents = page-faults\nprocesses = db")
    machine.run(3)
    first.remove()
    machine.run(2)
    assert pmud.total("pmud_soft_page_faults_total") == 300
    for _ in range(60):
        machine.process("db").load({"page-faults": 100})
    machine.run(5)
    assert pmud.total("pmud_targets_skipped") == 1
    assert not pmud.metrics().select("pmud_soft_page_faults_total")
