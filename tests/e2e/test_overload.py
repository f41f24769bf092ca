"""The sampler under more than it can take. The benchmark has the times."""
import contextlib
import os
import pty
import re
import resource
import select
import signal
import socket
import subprocess
import tty
from concurrent.futures import ThreadPoolExecutor

import pytest

from harness import PMUD, wait_for
from harness.daemon import CPUS, Daemon, assert_no_sanitizer_report, status_of

EVENTS = ("cpu-clock, task-clock, page-faults, minor-faults, major-faults, context-switches, "
          "cpu-migrations, alignment-faults")
DROPPED = "pmud_log_lines_dropped_total"


class Logging(Daemon):
    """Its log is what the test has chosen to read from a descriptor."""
    log = ""

    def __init__(self, directory, kind, stack):
        self.attribution, self.config = "", directory / "pmud.conf"
        self.log_path = directory / "log"
        self.write("[soft]")
        prefix, environment = [], dict(os.environ)
        if kind == "pipe":
            self.reader, writer = os.pipe()
        elif kind == "terminal":
            self.reader, writer = pty.openpty()
            tty.setraw(writer)
        else:
            self.reader, writer = (end.detach() for end in socket.socketpair())
        if kind == "journal":
            stack.callback(os.close, self.reader)
            (directory / "run/systemd/journal").mkdir(parents=True)
            journal = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
            with contextlib.chdir(directory):  # a socket's path has to be short
                journal.bind("run/systemd/journal/socket")
            self.reader = journal.detach()
            environment["JOURNAL_STREAM"] = "{0.st_dev}:{0.st_ino}".format(os.fstat(writer))
            prefix = ["unshare", "--mount", "sh", "-c", 'mount -n --bind "$0" /run && exec "$@"',
                      directory / "run"]
        self.process = subprocess.Popen([*prefix, PMUD, "--config", self.config], stderr=writer,
                                        env=environment)
        self.writer = writer
        for undo in (lambda: os.close(self.reader), lambda: os.close(writer), self.process.wait,
                     self.process.kill):
            stack.callback(undo)

    def read_log(self):
        while select.select([self.reader], [], [], 0)[0]:
            self.log += os.read(self.reader, 1 << 16).decode(errors="replace")
        return self.log

    def flood(self):
        """Makes it log 1,500 lines of over 200 bytes."""
        self.reload("[soft]\n[soft:none]\nattribution = descriptors\ncgroups = " + ",\n  ".join(
            f"/pmud-none-{i}-{'x' * 150}" for i in range(1500)))


@pytest.mark.parametrize("kind", ["pipe", "socket", "terminal", "journal"])
def test_a_log_that_nobody_reads_costs_only_lines_and_they_are_counted(tmp_path, kind):
    with contextlib.ExitStack() as stack:
        pmud = Logging(tmp_path, kind, stack)
        wait_for(lambda: "Ready." in pmud.read_log())
        assert pmud.metrics().total(DROPPED) == 0
        assert ("SYSLOG_IDENTIFIER=pmud" in pmud.log) == (kind == "journal")

        pmud.flood()
        dropped = pmud.metrics().total(DROPPED)
        assert 0 < dropped and os.get_blocking(pmud.writer)
        # A terminal may take the start of a line. The rest are others, such as "Reloaded".
        assert 1500 <= dropped + pmud.read_log().count("No cgroup matches") <= 1505

        pmud.reload("[soft]")
        wait_for(lambda: "was not read" in pmud.read_log())
        assert re.findall(r"was not read: (\d+)", pmud.log) == [f"{dropped:.0f}"]

        pmud.flood()
        assert pmud.stop() == 0
        assert_no_sanitizer_report(pmud.read_log())


def test_many_sections_get_by_with_few_descriptors(start, cgroups, attribution):
    names = [cgroups.make(str(i)) for i in range(200)]
    pmud = start("".join(f"[soft:s{i}]\nevents = page-faults\ncpus = {CPUS[0]}\ncgroups = {name}\n"
                         for i, name in enumerate(names)),
                 preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024)))
    assert "warning" not in pmud.log and "error" not in pmud.log
    assert pmud.metrics().total("pmud_targets") == 200


def test_many_slow_sections_share_a_few_threads(start, spawn, cgroups, tmp_path):
    pmud = start("[soft]")
    strace = spawn("strace", "-f", "-o", tmp_path / "trace", "-e", "trace=statfs", "-e",
                   "inject=statfs:delay_enter=100ms", "-p", pmud.pid, stderr=subprocess.DEVNULL)
    wait_for(lambda: status_of(pmud.pid)["TracerPid"] != "0")
    threads = []
    with ThreadPoolExecutor(1) as pool:
        reload = pool.submit(pmud.reload, "".join(
            f"[cgroup:s{i}]\nevents = cpu\ncgroups = {cgroups.name}\n" for i in range(200)))
        wait_for(lambda: threads.append(int(status_of(pmud.pid)["Threads"])) or reload.done(),
                 timeout=120, pause=0.005)
        reload.result()
    strace.terminate()
    strace.wait()
    assert 4 < max(threads) <= 40 and pmud.metrics().total("pmud_targets") == 200


def test_a_lack_of_descriptors_is_not_taken_for_a_missing_cgroup_mount(start, cgroups):
    pmud = start(f"[cgroup]\nevents = cpu\ncgroups = {cgroups.name}/*")
    limit = resource.prlimit(pmud.pid, resource.RLIMIT_NOFILE)
    resource.prlimit(pmud.pid, resource.RLIMIT_NOFILE, (3, limit[1]))
    cgroups.make("new")
    wait_for(lambda: "warning" in pmud.log)
    resource.prlimit(pmud.pid, resource.RLIMIT_NOFILE, limit)
    assert "Too many open files" in pmud.log and "mount cgroup2" not in pmud.log
    wait_for(lambda: pmud.metrics().total("pmud_targets") == 1)


def listings(pmud, spawn, trace, action):
    """The directories that the sampler lists during the action."""
    strace = spawn("strace", "-f", "-y", "-e", "trace=getdents64", "-o", trace, "-p", pmud.pid,
                   stderr=subprocess.PIPE)
    assert b"attached" in strace.stderr.readline()
    action()
    strace.terminate()
    strace.wait()
    return set(re.findall(r"getdents64\(\d+<(/sys/fs/cgroup.*?)>", trace.read_text()))


def test_only_the_levels_that_have_a_wildcard_are_listed(start, spawn, cgroups, tmp_path):
    for name in ("a/one", "a/other", "b/x/two", "b/x/other"):
        cgroups.make(name)
    pmud = start(f"[soft]\ncgroups = {cgroups.name}/a/../a, {cgroups.name}/a/one/.")
    assert pmud.metrics().total("pmud_targets") == 0
    pmud.reload(f"[soft]\ncgroups = {cgroups.name}/a/one, {cgroups.name}/a/one/, "
                f"{cgroups.name}/b/*/two")

    def add():
        cgroups.make("b/y/two")
        wait_for(lambda: pmud.metrics().total("pmud_targets") == 3)

    assert listings(pmud, spawn, tmp_path / "trace", add) == {str(cgroups.path / "b")}


def test_cgroups_that_do_not_change_are_not_listed(start, spawn, cgroups, tmp_path, attribution):
    cgroups.make("a")
    pmud = start(f"[soft]\nevents = cpu-clock\ncpus = {CPUS[0]}\n"
                 f"[soft:b]\nevents = cs\ncgroups = {cgroups.name}/*")

    def run_for_three_seconds():
        def clock():
            return pmud.metrics().total("pmud_soft_cpu_clock_seconds_total")

        end = clock() + 3
        wait_for(lambda: clock() > end, pause=0.2)

    # With BPF, a listing that has found something new is followed by one more.
    wait_for(lambda: not listings(pmud, spawn, tmp_path / "trace", run_for_three_seconds))


@pytest.mark.parametrize("path", ["resources", "collectors"])
def test_a_long_document_is_whole_and_does_not_hold_up_the_sampler(start, cgroups, path):
    names = [cgroups.make(str(i)) for i in range(400)]
    pmud = start("attribution = descriptors\n" + "".join(
        f"[soft:s{i}]\nevents = {EVENTS}\ncpus = {CPUS[0]}\ncgroups = {name}\n"
        for i, name in enumerate(names)))
    entries = pmud.api(path)[{"resources": "resources", "collectors": "sections"}[path]]
    if path == "collectors":
        assert [entry["section"] for entry in entries] == [f"soft:s{i}" for i in range(400)]
    else:
        counters = [entry["name"] for entry in entries if cgroups.name in entry["name"]]
        assert len(counters) == len(set(counters)) == 400 * 8

    def is_overtaken():
        long, short = pmud.connect(), pmud.connect()
        with contextlib.closing(long), contextlib.closing(short):
            os.kill(pmud.pid, signal.SIGSTOP)
            for client, asked in ((long, path), (short, "resources?counters=no")):
                client.request("GET", "/api/" + asked)
                pmud.fetch("/-/ready")  # by then, the web process has passed the request on
            os.kill(pmud.pid, signal.SIGCONT)
            first = select.select([long.sock, short.sock], [], [], 60)[0] == [short.sock]
            assert [client.getresponse().status for client in (long, short)] == [200, 200]
            return first

    wait_for(is_overtaken)
