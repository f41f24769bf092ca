from harness import wait_for
from harness.daemon import CPUS, load


def test_two_sections_share_one_descriptor_for_each_cpu(start):
    pmud = start("[soft:a]\nevents = page-faults\n[soft:b]\nevents = faults\nper = system")
    assert pmud.counter_descriptors() == len(CPUS)
    counters = pmud.resources("counter")
    assert [sorted(counter["users"]) for counter in counters] == [["soft:a", "soft:b"]] * len(CPUS)

    before = pmud.metrics()
    load("write-faults", 5000)
    after = pmud.metrics()
    a, b = (after.total(name) - before.total(name) for name in
            ("pmud_soft_a_page_faults_total", "pmud_soft_b_page_faults_total"))
    assert a == b >= 5000


def test_an_explicit_group_has_counters_of_its_own(start):
    pmud = start("[soft:a]\nevents = {faults, cs}\n[soft:b]\nevents = faults")
    assert pmud.counter_descriptors() == 3 * len(CPUS)
    assert pmud.rise("pmud_soft_a_page_faults_total", lambda: load("write-faults", 5000)) >= 5000


def test_a_group_that_fails_halfway_holds_nothing(start):
    pmud = start("[soft]\nevents = {faults, cs, software/config=9999/, migrations}, minor-faults")
    wait_for(lambda: pmud.counter_descriptors() == len(CPUS))
    assert [c["name"].startswith("minor-faults") for c in pmud.resources("counter")
            if c["state"] == "on"] == [True] * len(CPUS)
    events = pmud.events("soft")
    assert events.pop("minor-faults")["state"] == "counting"
    assert [(event["state"], event["errno"]) for event in events.values()] == [
        ("failed", "ENOENT")] * 4
    assert "software/config=9999/" in events["cs"]["cause"]
    assert [c["event"] for c in pmud.api("counters")["counters"]] == ["minor-faults"]


def test_a_second_section_on_the_same_counters_needs_no_descriptors(cgroups, start):
    names = {cgroups.make(f"c{i}") for i in range(165)}
    # Two events and their group's leader for each cgroup and CPU, and room for a few more.
    limit = 32 + 3 * (len(names) + 5) * len(CPUS)
    pmud = start("".join(f"[soft:{instance}]\ncgroups = {cgroups.name}/*\nevents = faults, cs\n"
                         for instance in "ab"), prefix=["prlimit", f"--nofile={limit}"],
                 attribution="descriptors")

    def is_decided(metrics, instance):
        return (len(metrics.select(f"pmud_soft_{instance}_page_faults_total"))
                + metrics.total("pmud_targets_skipped", section=f"soft:{instance}") == len(names))

    metrics = wait_for(lambda: is_decided(scrape := pmud.metrics(), "a")
                       and is_decided(scrape, "b") and scrape)
    assert {s.labels["section"]: s.value for s in metrics.select("pmud_targets_skipped")} == {
        "soft:a": 0, "soft:b": 0}
    for instance in "ab":
        for event in ("page_faults", "context_switches"):
            assert metrics.label_values(f"pmud_soft_{instance}_{event}_total", "cgroup") == names
