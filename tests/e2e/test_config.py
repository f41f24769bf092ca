import pytest

from harness import SOURCE
from harness.daemon import run_pmud


@pytest.fixture
def check(tmp_path):
    def check(text):
        path = tmp_path / "pmud.conf"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return run_pmud("check", "--config", path)

    return check


def test_the_shipped_file_changes_nothing(check):
    shipped = check((SOURCE / "conf/pmud.conf").read_text())
    assert (shipped.returncode, shipped.stdout) == (0, check("").stdout)


def test_the_printed_configuration_means_the_same(check):
    first = check("""
[cpu]
events = {cycles, instructions}:u, cache-misses,
    cpu/event=0xd1,umask=0x20,name=l3_miss/
    per = socket
[soft:x]
event.a = sched:sched_switch
interval = 0.25
cpus = 0-3, 8
""")
    assert first.returncode == 0, first.stderr
    assert "per = socket" in first.stdout and "interval = 250ms" in first.stdout
    assert check(first.stdout).stdout == first.stdout


def test_drop_ins_append_reset_and_override_in_name_order(check, tmp_path):
    drop_ins = tmp_path / "pmud.conf.d"
    drop_ins.mkdir()
    (drop_ins / "20-b.conf").write_text("[soft]\nevents = migrations\ninterval = 3s\n")
    (drop_ins / "10-a.conf").write_text("[soft]\nevents =\nevents = faults\ninterval = 2s\n")
    (drop_ins / "30-c.conf~").write_text("nonsense")
    assert "interval = 3s\nevents = faults, migrations\n" in check("[soft]\nevents = cs").stdout


def test_a_line_of_64_kib_is_counted_in_full(start, sysfs):
    sysfs.add_pmu("box")
    names = [f"a_name_that_is_long_enough_to_fill_the_line_{i}" for i in range(1100)]
    line = "events = " + ", ".join(f"box/event=2,name={name}/" for name in names)
    assert len(line) > 65536
    pmud = start(f"sysfs = {sysfs.root}\n[perf]\n{line}")
    assert {counter["event"] for counter in pmud.api("counters")["counters"]} == set(names)


@pytest.mark.parametrize("text, line, cause", [
    ("[soft]\nevnts = cs", 2, "did you mean 'events'"),
    ("[sfot]", 1, "did you mean 'soft'"),
    ("interval = 1s", 1, "before the first [section]"),
    ("[daemon]\n\ninterval = 1ms", 3, "10ms to 1h"),
    ("[daemon]\nlisten = :1", 2, "belongs in [http]"),
    ("[http]\nlisten = 10768", 2, "HOST:PORT"),
    ("[soft]\nper = sockets", 2, "did you mean 'socket'"),
    ("[soft]\ncpus = 3-1", 2, "range"),
    ("[soft]\nevents = cs,\n  cycles:x", 3, "unknown modifier"),
    ("[soft]\nderived.a = b\nderived.b = a + c\nderived.c = b", 2, "in terms of itself"),
    ("[soft]\nderived.a = cs if has_event(cs) else 0", 2, "only perf's own metrics"),
    ("[soft]\nevents = page-fault", 2, "did you mean 'page-faults'"),
    ("[soft]\nevents = cs\nevents = context-switches", 3, "two metrics"),
    ("[soft:a]\nevent.b = cs\n[soft]\nevent.a_b = faults", 4, "two metrics"),
    ("[cpu]\nevents = {cycles, instructions", 2, "} is missing"),
    ("[cpu]\nevents = cpu/event=1", 2, "closing /"),
    ("[cpu]\nevents = cycles instructions", 2, "comma"),
    ("[soft]\ncgroups = /a\nprocesses = b", 3, "both cgroups and processes"),
    ("[soft]\ncgroups = /a\nper = thread", 3, "needs 'processes'"),
    ("[soft]\ncgroups = /a\n  evnts = cs", 3, "unknown key"),
    ("[soft]\nmax_targets = 1e3", 2, "whole number"),
    ("[soft]\nevents = sched:sched_switch if prev_pid == 0", 2, "needs a name"),
    ("[soft]\nevent.a = cs if x == 0", 2, "only a tracepoint"),
    ("[soft]\nevents = usdt:/bin/sh:probe", 2, "PROVIDER:NAME"),
    ("[soft]\nevents = uprobe:sh:main", 2, "/PATH:SYMBOL"),
    ("[cpu]\nevents = uprobe:sh:main", 2, "/PATH:SYMBOL"),
    ("[soft]\nevents = sched:sched_switch:k", 2, "cannot tell user from kernel"),
])
def test_a_refusal_names_file_line_and_cause(check, tmp_path, text, line, cause):
    result = check(text)
    assert (result.returncode, result.stdout) == (1, "")
    assert f"{tmp_path}/pmud.conf:{line}: " in result.stderr and cause in result.stderr


def test_what_this_machine_lacks_is_no_reason_to_refuse(check):
    assert check("[perf]\nevents = no_pmu/x/\n[soft]\nevents = no:such_thing\n"
                 "[cpu]\nevents = SOME.VENDOR_NAME").returncode == 0
