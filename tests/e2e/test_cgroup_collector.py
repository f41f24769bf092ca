"""The collector `cgroup`, on this machine's kernel. The lab has the io and memory controllers."""
import re
import signal

import pytest

from harness import PROGRAMS, wait_for
from harness.daemon import CPUS, load, run_pmud

WAITING, CPU = "pmud_cgroup_waiting_seconds_total", "pmud_cgroup_cpu_seconds_total"


def kernel_seconds(path, pattern):
    return int(re.search(pattern, path.read_text())[1]) / 1e6


def test_a_victim_shows_how_long_it_waited(start, cgroups, spawn):
    victim, _, idle = (cgroups.make(name) for name in ("victim", "hog", "idle"))
    pinned = ["taskset", "-c", str(CPUS[0])]
    pmud = start(f"[cgroup]\ncgroups = {cgroups.name}/*")
    for _ in range(3):
        spawn(*cgroups.enter("hog"), *pinned, PROGRAMS / "load", "spin", 10**12)
    load("burst", 1500, prefix=cgroups.enter("victim") + pinned)

    metrics, files = pmud.metrics(), cgroups.path / "victim"
    waited = metrics.total(WAITING, cgroup=victim, resource="cpu")
    assert waited == pytest.approx(kernel_seconds(files / "cpu.pressure", r"some.*total=(\d+)"),
                                   rel=0.05)
    assert waited > metrics.total(CPU, cgroup=victim) > 0 == metrics.total(WAITING, cgroup=idle)
    assert metrics.total(CPU, cgroup=victim) == pytest.approx(
        kernel_seconds(files / "cpu.stat", r"usage_usec (\d+)"), rel=0.01)
    assert pmud.section("cgroup")["state"] == "up"


def test_a_new_cgroup_counts_from_its_birth_and_lingers(start, cgroups):
    cgroups.make("old")
    load("burst", 100, prefix=cgroups.enter("old"))
    pmud = start(f"[cgroup]\ncgroups = {cgroups.name}/*\nevents = cpu\nlinger = 1h")
    assert pmud.metrics().total(CPU) == 0

    used = 0
    for _ in range(2):
        new = cgroups.make("new")
        load("burst", 100, prefix=cgroups.enter("new"))
        used += kernel_seconds(cgroups.path / "new/cpu.stat", r"usage_usec (\d+)")
        wait_for(lambda: sum(sample.value for sample in pmud.metrics().select(CPU, cgroup=new))
                 == pytest.approx(used, rel=0.01))
        cgroups.remove("new")
        wait_for(lambda: pmud.metrics().total("pmud_targets") == 1)
        assert pmud.metrics().total(CPU, cgroup=new) == pytest.approx(used, rel=0.01)
    assert WAITING not in pmud.metrics().text


def test_a_path_s_new_cgroup_is_not_taken_for_the_old_as_well(start, cgroups):
    cgroups.make("a")
    pmud = start(f"[cgroup]\ncgroups = {cgroups.name}/a\nevents = cpu\ninterval = 10ms")
    used = 0
    for turn in range(1, 4):
        pmud.process.send_signal(signal.SIGSTOP)
        cgroups.remove("a")
        cgroups.make("a")
        load("burst", 50 * turn, prefix=cgroups.enter("a"))
        used += kernel_seconds(cgroups.path / "a/cpu.stat", r"usage_usec (\d+)")
        pmud.process.send_signal(signal.SIGCONT)
        wait_for(lambda: pmud.metrics().total(CPU) > 0.99 * used)
        assert pmud.metrics().total(CPU) == pytest.approx(used, rel=0.01)


def test_a_cgroup_that_goes_in_the_middle_of_a_read_lingers_whole(start, cgroups, spawn, tmp_path):
    cgroups.make("a")
    pmud = start(f"[cgroup]\ncgroups = {cgroups.name}/a\nlinger = 1h\ninterval = 100ms")
    load("burst", 50, prefix=cgroups.enter("a"))
    before, trace = pmud.metrics(), tmp_path / "trace"
    # The scan is held up for longer, so that the read is first to find it gone.
    strace = spawn("strace", "-f", "-o", trace, "-P", cgroups.path / "a/cpu.stat", "-P",
                   cgroups.path, "-e", "inject=openat:delay_enter=300ms", "-e",
                   "inject=getdents64:delay_enter=300ms", "-p", pmud.pid)
    wait_for(lambda: trace.exists() and "cpu.stat" in trace.read_text())
    cgroups.remove("a")
    wait_for(lambda: pmud.metrics().total("pmud_targets") == 0)
    strace.terminate()
    strace.wait()
    assert pmud.metrics().total(CPU) == pytest.approx(before.total(CPU), rel=0.01)
    assert len(pmud.metrics().select(WAITING)) == len(before.select(WAITING))


def test_a_missing_controller_fails_only_where_it_is_asked_for(start, cgroups):
    cgroups.make("a")
    pmud = start(f"[cgroup]\ncgroups = {cgroups.name}/a\n"
                 f"[cgroup:b]\ncgroups = {cgroups.name}/a\nevents = memory")
    assert pmud.events("cgroup")["memory"]["state"] == "absent"
    assert "subtree_control" in pmud.events("cgroup:b")["memory"]["remedy"]
    assert pmud.section("cgroup:b")["state"] == "failed"
    assert not re.search(r"pmud_cgroup_(b_)?memory", pmud.metrics().text)


@pytest.mark.parametrize("body, words", [
    ("", "needs 'cgroups'"), ("cgroups = /\nevents = presure", "did you mean 'pressure'")])
def test_mistakes_are_refused(tmp_path, body, words):
    (tmp_path / "c").write_text(f"[cgroup]\n{body}\n")
    result = run_pmud("check", "--config", tmp_path / "c")
    assert result.returncode == 1 and words in result.stderr
