"""The collector trace on a real server."""
import shutil
import subprocess
from pathlib import Path

import pytest

from harness import SOURCE, wait_for
from harness.daemon import CPUS

# The server refuses to run as root. In here it is another user, with root's access to files.
NOT_ROOT = ["unshare", "--user", "--map-user=1000"]
SCRIPT = "SELECT count(*) FROM generate_series(1, 50000);"


class Postgres:
    def __init__(self, directory, spawn, prefix):
        self.program = next(SOURCE.glob("build/unpacked/usr/lib/postgresql/*/bin/postgres"),
                            None) or Path(shutil.which("postgres"))
        self.directory = directory
        subprocess.run([*NOT_ROOT, self.program.with_name("initdb"), "--no-sync", "--no-locale",
                        "-U", "tester", "-D", directory / "data"], check=True, capture_output=True)
        self.process = spawn(
            *prefix, *NOT_ROOT, self.program, "-D", directory / "data", "-k", directory, "-h", "",
            "-c", "jit=off", "-c", "autovacuum=off", "-c", "log_duration=on",
            "-c", "log_line_prefix=", stderr=(directory / "log").open("w"))
        wait_for(lambda: "ready to accept connections" in self.log, timeout=60)
        (directory / "script").write_text(SCRIPT)

    @property
    def log(self):
        return (self.directory / "log").read_text()

    def pgbench(self, options):
        return [self.program.with_name("pgbench"), "-h", self.directory, "-U", "tester", "-n",
                "-f", self.directory / "script", *options.split(), "postgres"]

    def durations(self):
        """As the server has logged them, in seconds."""
        return [float(line.split()[2]) / 1000 for line in self.log.splitlines()
                if line.startswith("LOG:  duration:")]


@pytest.fixture
def postgres(cgroups, spawn, tmp_path):
    cgroups.make("db")
    server = Postgres(tmp_path, spawn, ["taskset", "-c", CPUS[0], *cgroups.enter("db")])
    yield server
    server.process.send_signal(3)
    server.process.wait()


def test_queries_are_counted_exactly_and_timed_as_the_server_does(postgres, start, cgroups):
    probe = f"usdt:{postgres.program}:postgresql:query__"
    latency = f"latency.query = {probe}start .. {probe}done"
    pmud = start(f"[trace:db]\ncgroups = {cgroups.name}/db\n{latency}\n"
                 f"[trace:p]\nprocesses = postgres\n{latency}")
    subprocess.run(postgres.pgbench("-c 4 -t 50"), check=True)
    assert len(postgres.durations()) == 200
    for section in ("db", "p"):
        name = f"pmud_trace_{section}_query_seconds"
        wait_for(lambda: pmud.metrics().total(f"{name}_count") == 200)
        assert pmud.metrics().total(f"{name}_sum") == pytest.approx(sum(postgres.durations()),
                                                                    rel=0.1)


def test_its_wait_beside_a_hog_is_the_kernels(postgres, start, cgroups, spawn):
    def waited():
        return sum(int(Path(f"/proc/{pid}/schedstat").read_text().split()[1])
                   for pid in (cgroups.path / "db/cgroup.procs").read_text().split()) / 1e9

    def figures():
        return waited(), pmud.metrics().total("pmud_trace_runqueue_latency_seconds_sum")

    pmud = start(f"[trace]\ncgroups = {cgroups.name}/db")
    spawn("taskset", "-c", CPUS[0], "sh", "-c", "while :; do :; done")
    spawn(*postgres.pgbench("-c 2 -T 120"))
    wait_for(lambda: len(postgres.durations()) > 10)
    before = figures()
    wait_for(lambda: waited() > before[0] + 4, timeout=90)
    kernel, counted = (now - then for now, then in zip(figures(), before))
    assert counted == pytest.approx(kernel, rel=0.05)
