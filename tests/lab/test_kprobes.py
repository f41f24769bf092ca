"""The clones of a kernel function, on Debian's kernel."""
import pytest

from harness.debian import AMD64
from harness.guest import Guest
from harness.images import busybox_image


@pytest.fixture(scope="module")
def machine(tmp_path_factory):
    image = busybox_image(AMD64, tmp_path_factory.mktemp("image") / "root")
    with Guest(AMD64, image, "-smp 1") as guest:
        yield guest


def test_a_function_that_is_only_a_clone_counts(machine):
    symbols = machine.run("grep ' finish_task_switch' /proc/kallsyms").split()
    assert "finish_task_switch" not in symbols and "finish_task_switch.isra.0" in symbols
    machine.start_pmud("[soft]\nevent.name = kprobe:finish_task_switch\n"
                       "event.clone = kprobe:finish_task_switch.isra.0")

    def totals():
        metrics = machine.metrics()
        return [metrics.total(f"pmud_soft_{name}_total") for name in ("name", "clone")]

    before = totals()
    machine.run("for i in $(seq 20); do usleep 1000; done")
    name, clone = (now - then for now, then in zip(totals(), before))
    machine.stop_pmud()
    assert name == clone >= 20


def test_namesakes_are_probed_by_address(machine):
    assert int(machine.run("grep -c ' m_show$' /proc/kallsyms")) > 1
    machine.start_pmud("[soft]\nevent.n = kprobe:m_show")
    before = machine.metrics().total("pmud_soft_n_total")
    lines = machine.run("cat /proc/mounts").splitlines()
    rise = machine.metrics().total("pmud_soft_n_total") - before
    machine.stop_pmud()
    assert rise == len(lines)
