"""What the benchmark's parts share."""
import contextlib
import gzip
import http.client
import re
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, PMUD, wait_for
from harness.daemon import Daemon
from harness.workloads import Cgroups

BARE = BUILD / "tests/bench/bare"
# The first two undo the tests' changes. The user is in /etc/passwd, as an installed pmud's is.
DEFAULTS = "max_age = 100ms\nwatch = yes\nuser = nobody\n"


def show(what, *figures):
    print(f"  {what:52}" + "".join(f"{figure:12.4g}" if isinstance(figure, (int, float))
                                   else f"{figure:>12}" for figure in figures), flush=True)


def show_growth(measure, size, title=""):
    small, large = measure(size // 10), measure(size)
    show(title, f"{size // 10}", f"{size}", "ratio")
    for what in small:
        show(f"  {what}", small[what], large[what], large[what] / small[what])


def cpu_ms(pids):
    """From each process's CPU clock, which includes threads that have ended."""
    return sum(time.clock_gettime(~pid << 3 | 2) for pid in pids) * 1000


def cpu_ms_of(pids, action, times=1, pause=0):
    """For each time, with all that the processes do meanwhile."""
    before = cpu_ms(pids)
    for _ in range(times):
        time.sleep(pause)
        action()
    return (cpu_ms(pids) - before) / times


def idle_cpu_ms(pids, seconds):
    return cpu_ms_of(pids, lambda: None, pause=seconds)


def ms_of(action):
    start = time.monotonic()
    action()
    return (time.monotonic() - start) * 1000


def pss_mb(pids, part="Pss"):
    return sum(int(re.search(rf"{part}: +(\d+)", Path(f"/proc/{pid}/smaps_rollup").read_text())[1])
               for pid in pids) * 1024 / 1e6


def fast_section(interval):
    """A section whose ticks can be counted, since its peaks observe each of them."""
    return (f"\n[soft:fast]\ninterval = {interval}\nevents = context-switches\n"
            "peaks = context-switches\n")


def fast_ticks(pmud):
    """How many that section has had, and the time."""
    return pmud.metrics("?collect[]=soft:fast").total(
        "pmud_soft_fast_context_switches_per_second_count"), time.monotonic()


class Scraper:
    """One connection that is kept alive."""

    def __init__(self, port):
        self.connection = http.client.HTTPConnection("127.0.0.1", port, timeout=60)

    def get(self, path="/metrics", packed=False, accept="*/*"):
        self.connection.request("GET", path, headers={
            "Accept": accept, "Accept-Encoding": "gzip" if packed else "identity"})
        response = self.connection.getresponse()
        body = response.read()
        assert response.status == 200
        return gzip.decompress(body) if packed else body


@contextlib.contextmanager
def running(*command, **options):
    with subprocess.Popen([str(word) for word in command], **options) as process:
        try:
            yield process
        finally:
            process.terminate()


@contextlib.contextmanager
def bare_reads(milliseconds, kind, configs, cgroups=()):
    with running(BARE, "read", milliseconds, kind, ",".join(map(str, configs)), *cgroups,
                 stdout=subprocess.PIPE) as bare:
        assert bare.stdout.readline() == b"ready\n"
        yield bare


@contextlib.contextmanager
def pmud_with(body, program=PMUD, **options):
    """It has `pids`, and `ready_ms`."""
    with tempfile.TemporaryDirectory() as directory:
        start = time.monotonic()
        pmud = Daemon(Path(directory, "pmud"), DEFAULTS + body, program=program, **options)
        try:
            wait_for(lambda: "Ready." in pmud.log, timeout=120, pause=0.002)
            pmud.ready_ms = (time.monotonic() - start) * 1000
            pmud.pids = [pmud.pid, wait_for(pmud.web_pid)]
            assert "warning" not in pmud.log, pmud.log
            yield pmud
        finally:
            pmud.stop()


@contextlib.contextmanager
def many_cgroups(n, prefix=""):
    cgroups = Cgroups()
    try:
        for i in range(n):
            cgroups.make(f"{prefix}{i}")
        yield cgroups
    finally:
        cgroups.remove_all()


def quiet_tracepoints(n):
    """By name, their IDs: of system calls that nothing here is using."""
    events = Path("/sys/kernel/tracing/events")
    ids = {f"{path.parent.parent.name}:{path.parent.name}": int(path.read_text())
           for path in sorted(events.glob("syscalls/*/id"))[:2 * n]}
    with tempfile.NamedTemporaryFile("r") as output:
        subprocess.run(["perf", "stat", "-a", "-x,", "-o", output.name, "-e", ",".join(ids),
                        "sleep", "1"], check=True, stderr=subprocess.DEVNULL)
        quiet = [line.split(",")[2] for line in output if line.startswith("0,")]
    assert len(quiet) >= n
    return {name: ids[name] for name in quiet[-n:]}
