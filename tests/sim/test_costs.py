"""A change or a retry costs the work of what changed. Work is counted in calls, not in time."""
from errno import EBUSY

OTHERS = ["page-faults", "context-switches", "cpu-migrations", "minor-faults", "major-faults",
          "alignment-faults", "cpu-clock", "task-clock"]
CGROUPS, CPUS = 100, 16


def test_a_section_refused_at_the_series_limit_is_cheap_to_retry(make_machine):
    machine = make_machine(cpus=256)
    events = ", ".join(f"r{code:x}" for code in range(1, 4001))
    pmud = machine.start(f"[cpu]\nper = cpu\nevents = {events}")
    assert pmud.failures() == {"*": "invalid"}

    before = machine.allocations()
    assert before > 0
    machine.run(2)  # The first retry is at 1 s.
    # Resolving each event again is fine. Anything for each of its 256 series is not.
    assert machine.allocations() - before < 4000 * 64
    assert pmud.failures() == {"*": "invalid"}
    assert machine.open_events() == 0


def fail_for_good(machine, others):
    """Returns the rule, at 110.25 s. The next retry is at 123 s."""
    for i in range(CGROUPS):
        machine.cgroup(f"/job{i}").load({"page-faults": 10})
    refusal = machine.fail("open", EBUSY, event="emulation-faults")
    pmud = machine.start(f"[soft]\ncgroups = /*\nevents = {', '.join(others)}, emulation-faults")
    machine.run(110.25)
    assert pmud.failures() == {"emulation-faults": "busy"}
    return refusal


def test_a_retry_reads_no_other_event(make_machine):
    machine = make_machine(cpus=CPUS)
    refusal = fail_for_good(machine, OTHERS)
    before = machine.calls("value", event="page-faults")
    machine.run(20)
    assert refusal.hits[-1] == 123
    assert machine.calls("value", event="page-faults") - before == 20 * CGROUPS * CPUS
    assert machine.calls("open", event="page-faults") == CGROUPS * CPUS


def test_what_a_retry_allocates_does_not_grow_with_the_other_events(make_machine):
    def allocations(others):
        machine = make_machine(cpus=CPUS)
        refusal = fail_for_good(machine, others)
        machine.run(12)
        before = machine.allocations()
        machine.run(1)
        assert refusal.hits[-1] == 123 and before > 0
        return machine.allocations() - before

    # Six more events have 6 x CGROUPS x CPUS more counters.
    assert allocations(OTHERS) - allocations(OTHERS[:2]) < CGROUPS * CPUS


def test_a_new_cgroup_causes_no_read_of_the_others(machine):
    old = [machine.cgroup(f"/job{i}") for i in range(20)]
    for cgroup in old:
        cgroup.load({"page-faults": 10})
    pmud = machine.start("[soft]\ncgroups = /*\nevents = page-faults, cs\ninterval = 1min")
    machine.run(70.25)
    before = sum(machine.calls("value", target=cgroup) for cgroup in old)
    machine.cgroup("/new").load({"page-faults": 10})
    machine.run(5.25)
    assert sum(machine.calls("value", target=cgroup) for cgroup in old) == before
    assert pmud.total("pmud_soft_page_faults_total", cgroup="/new") == 2 * 10 * 5


def test_targets_that_stay_skipped_cost_little(make_machine):
    machine = make_machine(cpus=256)
    machine.limit_descriptors(1024)
    for i in range(500):
        machine.cgroup(f"/job{i}")
    pmud = machine.start("[soft]\ncgroups = /*\nevents = page-faults\ninterval = 1min")
    machine.run(2)
    assert pmud.total("pmud_targets_skipped") == 498
    before = machine.allocations()
    machine.run(2)  # four scans
    assert machine.allocations() - before < 4 * 500 * 64


def test_a_refused_section_is_cheap_and_harmless_while_others_change(make_machine):
    machine = make_machine(cpus=256)
    jobs = [machine.cgroup(f"/job{i}") for i in range(6)]
    for job in jobs:
        job.load({"page-faults": 100}, cpu=0)
    events = ", ".join(f"r{code:x}" for code in range(1, 4001))
    pmud = machine.start(f"[soft]\ncgroups = /*\nevents = page-faults\n[cpu]\nevents = {events}")
    machine.run(4)
    for job in jobs[:4]:
        job.remove()
    before = machine.allocations()
    machine.run(4)  # a retry is due at 7 s
    assert machine.allocations() - before < 4000 * 64
    machine.cgroup("/job0")
    machine.run(1)
    assert pmud.total("pmud_soft_page_faults_total", cgroup="/job0") == 400


def test_a_counter_moves_between_sections_without_being_reopened(machine):
    job = machine.cgroup("/a")
    machine.cgroup("/b")
    text = "[soft:x]\nevents = cs\ncgroups = %s\n[soft:y]\nevents = cs\ncgroups = %s\n"
    pmud = machine.start(text % ("/a", "/b"))
    machine.run(2)
    before = machine.calls("open", target=job)
    pmud.reload(text % ("/b", "/a"))
    machine.run(2)
    assert machine.calls("open", target=job) == before > 0
