"""The simulated kernel itself, as another program sees it. pmud is never started here."""
from errno import E2BIG, EINVAL, ENODEV, ENOENT, ESRCH

import pytest

from sim.machine import SECOND

MSEC = SECOND // 1000


def running(machine, descriptors):
    """In milliseconds."""
    return [machine.read(descriptor)[2] // MSEC for descriptor in descriptors]


def open_group(machine, *events, cpu=0):
    leader = machine.open(events[0], cpu)
    return [leader, *(machine.open(event, cpu, leader=leader) for event in events[1:])]


def test_a_group_is_read_whole_through_any_member(machine):
    machine.load({"cycles": 30, "instructions": 20, "page-faults": 1})
    group = open_group(machine, "cycles", "instructions", "page-faults")
    machine.run(2)
    assert machine.read(group[0]) == [3, 2 * SECOND, 2 * SECOND, 60, 40, 2]
    assert machine.read(group[2]) == [3, 2 * SECOND + 1, 2 * SECOND + 1, 60, 40, 2]

    machine.close(group[0])
    machine.run(1)
    assert machine.read(group[1]) == [1, 3 * SECOND, 3 * SECOND, 60]


def test_one_group_goes_to_the_back_every_4_ms(make_machine):
    machine = make_machine(counters=2)
    events = [machine.open("cycles", 0) for _ in range(3)]
    turns = []
    for _ in range(3):
        machine.run(0.004)
        turns.append(running(machine, events))
    assert turns == [[4, 4, 0], [4, 8, 4], [8, 8, 8]]


@pytest.mark.parametrize("steps", [1, 7, 500])
def test_rotation_does_not_depend_on_when_it_is_looked_at(make_machine, steps):
    machine = make_machine(counters=2)
    events = [machine.open("cycles", 0) for _ in range(3)]
    for _ in range(steps):
        machine.run(3.5 / steps)
        ran = running(machine, events)
    assert ran == [2332, 2336, 2332]  # 291 rounds of three turns, and two more turns


def test_a_group_that_does_not_fit_shuts_out_those_behind_it(make_machine):
    machine = make_machine(counters=2, nmi_watchdog=True)
    pair, _ = open_group(machine, "cycles", "instructions")
    single = machine.open("branches", 0)
    machine.run(8)
    assert running(machine, [pair, single]) == [0, 4000]


def test_a_pinned_event_comes_first_or_reads_as_empty(make_machine):
    machine = make_machine(counters=1)
    flexible = machine.open("cycles", 0)
    machine.run(1)
    pinned, surplus = (machine.open("cycles", 0, pinned=True) for _ in range(2))
    machine.run(2)
    assert running(machine, [flexible, pinned]) == [1000, 2000]
    assert machine.read(surplus) == []


def test_the_events_of_a_cpu_come_before_those_of_a_task(make_machine):
    machine = make_machine(counters=1)
    task = machine.process("job")
    load = task.load({"cycles": 10}, cpu=0)
    anywhere, tied = machine.open("cycles", -1, task.pid), machine.open("task-clock", 1, task.pid)
    machine.open("cycles", 0)
    machine.run(1)
    load.change(cpu=1)
    machine.run(2)
    load.stop()
    machine.run(4)
    assert machine.read(anywhere) == [1, 3 * SECOND, 2 * SECOND, 20]
    assert machine.read(tied) == [1, 3 * SECOND, 2 * SECOND, 2 * SECOND]


def test_opens_that_are_refused(machine):
    machine.add_uncore_pmu("imc", 20, 4, {"reads": 1})
    task, ended = machine.process("job"), machine.process("ended")
    ended.remove()
    leader, member = open_group(machine, "cycles", "cycles")
    assert machine.open("cycles", 2) == -EINVAL
    assert machine.open("cycles", -1) == -EINVAL
    assert machine.open("cycles", -1, ended.pid) == -ESRCH
    assert machine.open("imc/reads/", 0, task.pid) == -EINVAL
    assert machine.open("cycles", 1, leader=leader) == -EINVAL
    assert machine.open("cycles", 0, leader=member) == -EINVAL
    assert machine.open("cycles", 0, leader=leader, pinned=True) == -EINVAL
    assert machine.open("imc/reads/", 0, leader=leader) == -EINVAL
    assert [fd for fd in open_group(machine, *["cycles"] * 5) if fd < 0] == [-EINVAL]
    assert [fd for fd in open_group(machine, *["dummy"] * 2046) if fd < 0] == [-E2BIG]


def test_a_machine_without_a_pmu(make_machine):
    assert make_machine(counters=0).open("cycles", 0) == -ENOENT


def test_an_offline_cpu_freezes_its_events_for_good(machine):
    machine.load({"cycles": 30, "instructions": 20})
    group = open_group(machine, "cycles", "instructions", cpu=1)
    machine.run(1)
    machine.set_online(1, False)
    assert machine.open("cycles", 1) == -ENODEV
    machine.set_online(1, True)
    machine.run(1)
    assert [machine.read(fd) for fd in group] == [[1, SECOND, SECOND, 30], [1, SECOND, SECOND, 20]]


def test_uncore_events_move_until_their_socket_is_offline(make_machine):
    machine = make_machine(cpus=4, sockets=2)
    machine.add_uncore_pmu("imc", 20, 4, {"reads": 1})
    machine.load({"imc/reads/": 10}, cpu=3)
    event = machine.open("imc/reads/", 2)
    cpumasks = []
    for cpu in (2, 3):
        machine.run(1)
        machine.set_online(cpu, False)
        cpumasks.append((machine.sysfs.root / "devices/imc/cpumask").read_text())
    machine.run(1)
    assert cpumasks == ["0,3\n", "0\n"]
    assert machine.read(event) == [1, 2 * SECOND, 2 * SECOND, 20]


def test_a_value_wraps_at_64_bits(machine):
    machine.load({"cycles": 2**63 + 1})
    event = machine.open("cycles", 0)
    machine.run(3)
    assert machine.read(event)[3] == 2**63 + 3
