import pytest

from sim.machine import Machine


@pytest.fixture
def make_machine(tmp_path):
    """Makes machines, and afterwards checks that their daemons stop cleanly."""
    machines = []

    def make_machine(**options):
        machines.append(Machine(tmp_path / str(len(machines)), **options))
        return machines[-1]

    yield make_machine
    for status, log in [(machine.shut_down(), machine.pmud.log) for machine in machines]:
        print(log)
        assert status == 0 and "Sanitizer" not in log and "runtime error" not in log


@pytest.fixture
def machine(make_machine):
    """Two CPUs with four counters each."""
    return make_machine()
