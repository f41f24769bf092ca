"""Cgroups and processes that come and go."""
import pytest

FAULTS = "pmud_soft_page_faults_total"
BY_CGROUP = "[soft]\nevents = page-faults\ncgroups = /jobs, /jobs/*\n"
BY_NAME = "[soft]\nevents = page-faults\nprocesses = db\n"


def test_a_cgroup_includes_its_descendants_and_no_others(machine):
    machine.load({"page-faults": 1000})
    machine.cgroup("/jobs/a/inner").load({"page-faults": 10})
    machine.cgroup("/jobs/b").load({"page-faults": 1}, cpu=1)
    machine.cgroup("/jobs/idle")
    pmud = machine.start(BY_CGROUP)
    machine.run(10)
    assert pmud.values(FAULTS, "cgroup") == {
        "/jobs": 210, "/jobs/a": 200, "/jobs/b": 10, "/jobs/idle": 0}


def test_a_cgroup_is_found_within_half_a_second_and_let_go_of(machine):
    pmud = machine.start(BY_CGROUP)
    machine.run(1.2)
    job = machine.cgroup("/jobs/a")
    job.load({"page-faults": 100}, cpu=0)
    machine.run(1.8)
    assert pmud.total(FAULTS, cgroup="/jobs/a") == 150
    job.remove()
    machine.run(0.5)
    assert pmud.values(FAULTS, "cgroup") == {"/jobs": 150}
    assert machine.open_events(target=job) == 0


def test_a_cgroup_that_is_replaced_between_two_scans_carries_on(machine):
    machine.cgroup("/jobs/a").load({"page-faults": 100}, cpu=0)
    pmud = machine.start(BY_CGROUP)
    machine.run(2.2)
    machine.cgroup("/jobs/a").remove()
    machine.cgroup("/jobs/a").load({"page-faults": 1000}, cpu=0)
    machine.run(1.8)
    assert pmud.total(FAULTS, cgroup="/jobs/a") == 220 + 1500


def test_the_time_that_a_cgroup_is_idle_is_not_scaled_up(make_machine):
    machine = make_machine(cpus=1, counters=1)
    job = machine.cgroup("/job")
    pmud = machine.start("[cpu]\nevents = cycles, instructions\ncgroups = /job")
    for _ in range(5):
        load = job.load({"cycles": 1_000_000})
        machine.run(0.2)
        load.stop()
        machine.run(0.8)
    assert pmud.total("pmud_cpu_cycles_total") == 1_000_000


def test_a_process_that_moves_between_cpus_is_counted_on_each(machine):
    load = machine.process("db").load({"cycles": 1000}, cpu=0)
    pmud = machine.start("[cpu]\nevents = cycles\nprocesses = db\nper = cpu")
    machine.run(2.25)
    load.change(cpu=1)
    machine.run(7.75)
    assert pmud.values("pmud_cpu_cycles_total", "cpu") == {"0": 2250, "1": 7750}


def test_a_name_is_the_sum_of_its_processes_through_restarts(machine):
    first, second = machine.process("db"), machine.process("db")
    first.load({"page-faults": 100})
    second.load({"page-faults": 10}, cpu=1)
    machine.process("other").load({"page-faults": 1000})
    pmud = machine.start(BY_NAME)
    machine.run(2.2)
    first.remove()
    second.remove()
    machine.run(300)
    machine.process("db").load({"page-faults": 2})
    machine.run(600.3)
    assert pmud.values(FAULTS, "process") == {"db": 220 + 22 + 1200}


@pytest.mark.parametrize("seconds, totals", [(599, {"db": 200}), (601, {})])
def test_a_name_keeps_its_total_for_ten_minutes(machine, seconds, totals):
    process = machine.process("db")
    process.load({"page-faults": 100})
    pmud = machine.start(BY_NAME)
    machine.run(2)
    process.remove()
    machine.run(seconds)
    assert pmud.values(FAULTS, "process") == totals
    assert machine.open_events(target=process) == 0


def test_a_target_beyond_max_targets_waits_for_a_place(machine):
    old = machine.cgroup("/jobs/z")
    pmud = machine.start(BY_CGROUP + "max_targets = 2")
    machine.cgroup("/jobs/a").load({"page-faults": 100}, cpu=0)
    machine.run(5)
    assert set(pmud.values(FAULTS, "cgroup")) == {"/jobs", "/jobs/z"}
    assert pmud.total("pmud_targets_skipped") == 1
    old.remove()
    machine.run(5)
    assert pmud.values(FAULTS, "cgroup") == {"/jobs": 1000, "/jobs/a": 450}
    assert pmud.total("pmud_targets_skipped") == 0
    assert pmud.log.count("Targets left out") == 1
