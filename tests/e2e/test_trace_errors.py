"""The collector trace: what refuses the file, and what fails one event."""
import pytest

from harness import PROGRAMS
from harness.daemon import run_pmud

TRACED = PROGRAMS / "traced"
POINT = "syscalls:sys_enter_write"

MISTAKES = {
    "count.n = write": "is not SYSTEM:NAME",
    "count.n = syscalls:*": "is a glob",
    "count.n = kprobe:schedule": "only be counted, in [soft]",
    "count.n = syscall:write": "is a whole span",
    f"count.n = {POINT} by": "expected a field at the end",
    f"count.n = {POINT} by fd count": "expected a comma or 'if' before 'count'",
    f"count.n = {POINT} by fd, fd": "the label fd twice",
    f"count.n = {POINT} by a, b, c, d, e": "4 fields at most",
    f"count.n = {POINT} by fd:int": "expected a type",
    f"count.n = {POINT} by fd as le": "the label le is taken",
    f"count.n = {POINT} on fd": "'on' goes only with",
    f"count.n = {POINT} .. {POINT}": "only a latency has two points",
    f"count.n = {POINT} if fd = 1": "expected ==, !=",
    f"count.n = {POINT} if fd == ": "expected a number",
    f"count.n = {POINT} if fd == 1 and fd == 2": "expected && or || before 'and",
    f"count.n = {POINT} if (fd == 1": "expected &&, || or ')' at the end",
    f"count.n = {POINT} if fd == \"1": "a quote is not closed",
    f"count.n = {POINT} if fd == {'x' * 63}": "longer than 62 bytes",
    f"count.n = {POINT} if {'(' * 9}": "more than 8 parentheses",
    f"count.n = {POINT} if {' || '.join(['fd == 1'] * 9)}": "8 comparisons at most",
    f"count.missed = {POINT}": "pmud has a metric pmud_trace_missed_total",
    f"sum.n = {POINT}": "write FIELD of POINT",
    f"latency.n = {POINT}": "a latency is POINT .. POINT",
    "latency.n = a:b..a:c": "put spaces around",
    "latency.n = a:b .. a:b": "must differ",
    "latency.n = a:b ..": "expected a tracepoint",
    "events = runqueue_latency": "did you mean 'runqueue-latency'",
    f"events = {POINT}": f"write count.NAME = {POINT}",
    "max_keys = 0": "from 1 to 65536",
}

FAILURES = {
    f"count.a = {POINT} by size": "has no field size; it has: fd, buf, count",
    "latency.b = syscall:fsync if x == 1": "it has: fd, and ret",
    f"count.c = usdt:{TRACED}:desk:open by arg2": "it has: arg0, arg1",
    "count.d = sched:sched_swich": "did you mean 'sched:sched_switch'",
    "latency.e = syscall:fsnyc": "did you mean 'fsync'",
    "count.f = skb:kfree_skb if reason == NO_SOCKT": "did you mean 'NO_SOCKET'",
    "count.g = syscalls:sys_exit_write if ret == ENOENT": "did you mean '-ENOENT'",
    "count.h = skb:kfree_skb by location": "is an address",
    "sum.i = comm of sched:sched_wakeup": "is not a number",
    "count.j = sched:sched_wakeup if comm > 1": "is not a number",
    f"count.k = {POINT} if count == -1": "is unsigned",
    "latency.l = sched:sched_wakeup .. sched:sched_switch on pid": "sched_switch has no field pid",
    "count.m = sched:sched_switch if next_comm == longer-than-a-command": "15 bytes at most",
    "count.n = uprobe:/no/such/file:main": "does not exist",
}


def check(tmp_path, body):
    (tmp_path / "conf").write_text(body)
    return run_pmud("check", "--config", tmp_path / "conf")


def test_a_mistake_refuses_the_file_with_its_line(tmp_path):
    for line, message in MISTAKES.items():
        result = check(tmp_path, f"[trace]\n\n{line}\n")
        assert result.returncode == 1, line
        assert result.stderr.count(f"{tmp_path}/conf:3: ") == 1 and message in result.stderr, line


@pytest.mark.parametrize("body, message", [
    (f"histogram.a = fd of {POINT}\ncount.a_count = {POINT}", "two metrics would be named"),
    (f"cgroups = /\ncount.n = {POINT} by fd as depth", "the label depth is taken"),
    (f"cgroups = /\nlabel.fd = (.)\ncount.n = {POINT} by fd", "conf:3: label.fd"),
    ("cgroups = /\nlabel.errno = (.)\nevents = syscall-errors", "conf:3: label.errno"),
    ("".join(f"count.n{i} = {POINT}\n" for i in range(65)), "conf:66: a section may have 64"),
])
def test_lines_that_do_not_go_together_are_refused(tmp_path, body, message):
    result = check(tmp_path, f"[trace]\n{body}")
    assert result.returncode == 1 and message in result.stderr


def test_what_check_prints_is_taken_again(tmp_path):
    first = check(tmp_path, "[trace]\nlatency.n = syscall:write\tby fd if count>1 # why\n"
                            "count.m = task:task_rename if newcomm == \"a #;b\"").stdout
    assert 'newcomm == "a #;b"' in first and "max_keys = 1024" in first
    assert check(tmp_path, first).stdout == first


def test_what_this_machine_lacks_fails_one_event(start):
    pmud = start("\n".join(["[trace]", f"count.good = {POINT}", *FAILURES]))
    events = pmud.events("trace")
    assert events.pop("good")["state"] == "counting"
    for line, message in FAILURES.items():
        event = events[line.split(".")[1][0]]
        assert event["state"] == "failed" and message in event["cause"], line
    assert {s.name for s in pmud.metrics().samples if s.name.startswith("pmud_trace")} == {
        "pmud_trace_good_total", "pmud_trace_missed_total"}


def test_an_optional_section_may_lack_a_tracepoint(start):
    pmud = start("[trace]\noptional = yes\ncount.n = no:such_point")
    assert pmud.section("trace")["state"] == "absent"


def test_another_tasks_time_is_not_charged_to_a_workload(start):
    pmud = start("[trace]\ncgroups = /\nsum.n = runtime of sched:sched_stat_runtime")
    assert "another task" in pmud.events("trace")["n"]["cause"]


def test_without_the_system_call_the_remedy_names_it(start):
    pmud = start("[trace]\n[trace:g]\ncgroups = /\n[soft]",
                 prefix=["env", "REFUSED_CALL=bpf", PROGRAMS / "confine"])
    for section in ("trace", "trace:g"):
        event = pmud.events(section)["runqueue-latency"]
        assert event["reason"] == "permission" and "CAP_BPF" in event["remedy"]
    assert pmud.section("soft")["state"] == "up"


def test_the_ready_made_events_are_listed():
    assert run_pmud("list", "*-latency").stdout.split() == [
        "runqueue-latency", "[trace]", "block-latency", "[trace]"]
