import http.client
import signal
import socket
import subprocess
import threading
import time
from contextlib import contextmanager

import pytest

from harness import SANITIZED, wait_for
from harness.client import Metrics, Monotony
from harness.daemon import CPUS, descriptors_of, load, status_of

CLOCK = "pmud_soft_cpu_clock_seconds_total"
SUCCESS = "pmud_config_last_reload_successful"
BASE = "[soft]\nevents = cpu-clock\n"
WATCHED = "watch = yes\n" + BASE


@contextmanager
def constant_scraping(pmud, keep_alive=True):
    """Fails if a scrape does, if a total falls, or if the clock's series is ever missing."""
    stop, outcome = threading.Event(), []

    def scrape(connection):
        monotony = Monotony()
        try:
            while not stop.is_set() or not outcome:
                connection.request("GET", "/metrics")
                metrics = monotony.check(Metrics(connection.getresponse().read().decode()))
                assert len(metrics.select(CLOCK)) == len(CPUS)
                outcome.append(None)
                if not keep_alive:
                    connection.close()
        except Exception as error:
            outcome.append(error)
        connection.close()

    thread = threading.Thread(target=scrape, args=[pmud.connect()])
    thread.start()
    try:
        wait_for(lambda: outcome)
        yield
    finally:
        stop.set()
        thread.join()
    assert outcome[-1] is None


def sections(pmud):
    return {section["section"] for section in pmud.api("collectors")["sections"]}


@pytest.mark.no_tsan("slow")
def test_a_thousand_reloads_under_constant_scraping(start):
    bodies = [BASE + "events = faults, cs\n[soft:a]\nevents = migrations\nper = system",
              BASE + "events = cs, {minor-faults, major-faults}\ninterval = 50ms\n[soft:b]"]
    pmud = start(bodies[0])

    def cycle(count):
        with constant_scraping(pmud):
            for turn in range(1, count + 1):
                pmud.reload(bodies[turn % 2])

    def footprint():
        pmud.metrics()
        # ASan holds on to what is freed, and looks for leaks itself.
        return [(len(descriptors_of(pid)),
                 0 if SANITIZED else int(status_of(pid)["RssAnon"].split()[0]))
                for pid in (pmud.pid, pmud.web_pid())]

    counters = pmud.counter_descriptors()
    cycle(50)
    wait_for(lambda: pmud.counter_descriptors() == counters)
    before = footprint()
    cycle(1000)
    wait_for(lambda: pmud.counter_descriptors() == counters)
    wait_for(lambda: all(fds <= old_fds and kib <= old_kib + 200 for (fds, kib), (old_fds, old_kib)
                         in zip(footprint(), before)))


def test_tracepoints_count_exactly_as_neighbours_come_and_go(start):
    calls = ["getitimer", "sched_get_priority_max", "sched_get_priority_min",
             "sched_rr_get_interval"]

    def body(names):
        return "[soft]\n" + "".join(f"event.{n} = syscalls:sys_enter_{n}\n" for n in names)

    pmud = start(body(calls[:3]))
    expected = dict.fromkeys(calls, 0)
    for counted in (calls[:3], calls, calls[1:], [calls[0], calls[2]]):
        pmud.reload(body(counted))
        load(*(word for call in calls for word in (call, 1000)))
        for call in counted:
            expected[call] += 1000
        totals = {c["event"]: sum(s["value"] for s in c["series"])
                  for c in pmud.api("counters")["counters"]}
        assert totals == {call: expected[call] for call in counted}


def test_an_unchanged_counter_is_never_reopened(start, spawn, tmp_path):
    pmud = start("[soft:a]\nevents = faults, cs")
    trace = tmp_path / "trace"
    strace = spawn("strace", "-f", "-e", "trace=perf_event_open", "-o", trace, "-p", pmud.pid,
                   stderr=-1, text=True)
    assert "attached" in strace.stderr.readline()
    pmud.reload("[soft:a]\nevents = cs\ninterval = 2s\n[soft:moved]\nevents = faults, migrations")
    strace.terminate()
    strace.wait()
    opens = [line for line in trace.read_text().splitlines() if "perf_event_open(" in line]
    assert len(opens) == len(CPUS) and all("CPU_MIGRATIONS" in line for line in opens)


def test_a_refused_file_changes_nothing(start):
    pmud = start(BASE)
    pmud.config.write_text("[soft:new]\nevents = cs\nbogus = 1\n" + pmud.text(BASE))
    result = pmud.try_reload()
    assert result.returncode == 1 and f"{pmud.config}:3: unknown key" in result.stderr
    assert pmud.log.count(f"{pmud.config}:3: unknown key") == 1
    assert sections(pmud) == {"soft"} and pmud.metrics().total(SUCCESS) == 0

    pmud.write(BASE + "[soft:new]")
    pmud.process.send_signal(signal.SIGHUP)
    wait_for(lambda: sections(pmud) == {"soft", "soft:new"})
    assert pmud.metrics().total(SUCCESS) == 1


def test_reload_says_when_no_daemon_runs(start):
    pmud = start(BASE)
    pmud.stop()
    result = pmud.try_reload()
    assert result.returncode == 1 and "no pmud is running" in result.stderr


def test_listen_changes_without_a_failed_scrape(start):
    pmud = start(BASE)
    port = pmud.port
    with constant_scraping(pmud, keep_alive=False):
        pmud.reload(BASE + f"[http]\nlisten =\nlisten = 127.0.0.1:{port}, 127.0.0.2:{port}")
        pmud.reload(BASE + f"[http]\nlisten =\nlisten = 127.0.0.1:{port}")
        wait_for(lambda: socket.socket().connect_ex(("127.0.0.2", port)) != 0)

        with socket.create_server(("127.0.0.1", 0)) as other:
            taken = f"127.0.0.1:{other.getsockname()[1]}"
            result = pmud.try_reload(BASE + f"[http]\nlisten =\nlisten = {taken}")
        assert result.returncode == 1 and f"cannot listen on {taken}" in result.stderr

    pmud.reload(BASE + f"[http]\nlisten =\nlisten = 127.0.0.3:{port}")
    moved = http.client.HTTPConnection("127.0.0.3", port)
    moved.request("GET", "/-/ready")
    assert moved.getresponse().status == 200


def test_the_web_process_changes_its_user(start):
    pmud = start("user = nobody\n" + BASE)
    with constant_scraping(pmud, keep_alive=False):
        pmud.reload("user = daemon\n" + BASE)
        wait_for(lambda: (pid := pmud.web_pid())
                 and status_of(pid)["Uid"].split()[0] not in ("0", "65534"))


def test_edits_of_every_kind_are_noticed(start):
    pmud = start(WATCHED)
    directory = pmud.config.parent

    def expect(*names):
        wait_for(lambda: sections(pmud) == {"soft", *names})

    def swap_config_map(version):
        (directory / version).mkdir()
        (directory / version / "pmud.conf").write_text(pmud.text(WATCHED + f"[soft:{version}]"))
        (directory / "..new").symlink_to(version)
        (directory / "..new").rename(directory / "..data")

    pmud.write(WATCHED + "[soft:in_place]")
    expect("soft:in_place")
    (directory / "new").write_text(pmud.text(WATCHED + "[soft:renamed]"))
    (directory / "new").rename(pmud.config)
    expect("soft:renamed")

    swap_config_map("v1")
    (directory / "new").symlink_to("..data/pmud.conf")
    (directory / "new").rename(pmud.config)
    expect("soft:v1")
    swap_config_map("v2")
    expect("soft:v2")

    drop_in = directory / "pmud.conf.d/x.conf"
    drop_in.parent.mkdir()
    drop_in.write_text("[soft:x]")
    expect("soft:v2", "soft:x")
    drop_in.unlink()
    expect("soft:v2")
    assert "Not reloaded" not in pmud.log


def test_an_edit_waits_for_its_writer(start):
    pmud = start(WATCHED)
    with pmud.config.open("w") as file:
        file.write(pmud.text(WATCHED + "[soft:half]\n"))
        file.flush()
        time.sleep(1.5)  # three times the quiet time, in which nothing may happen
        assert sections(pmud) == {"soft"}
        file.write("[soft:whole]\n")
    wait_for(lambda: sections(pmud) == {"soft", "soft:half", "soft:whole"})
    assert pmud.log.count("Reloaded") == 1


def test_a_change_of_times_is_not_taken_for_a_writer(start):
    pmud = start(WATCHED)
    drop_in = pmud.config.with_suffix(".conf.d") / "a.conf"
    drop_in.parent.mkdir()
    drop_in.write_text("[soft:a]")
    wait_for(lambda: "soft:a" in sections(pmud))
    drop_in.write_text("[soft:b]")
    subprocess.run(["touch", "-mh", drop_in, drop_in.parent], check=True)
    wait_for(lambda: "soft:b" in sections(pmud))


def test_the_default_file_is_not_dropped_unasked(start, tmp_path):
    """In a mount namespace, whose /etc has nothing but the file."""
    etc = tmp_path / "etc"
    (etc / "pmud").mkdir(parents=True)
    (etc / "pmud/pmud.conf").symlink_to(tmp_path / "pmud0/pmud.conf")
    pmud = start(WATCHED, prefix=["unshare", "--mount", "sh", "-c",
                                  'mount --bind "$0" /etc && exec "$1"', etc])
    (etc / "pmud/pmud.conf").unlink()
    wait_for(lambda: "/etc/pmud/pmud.conf has vanished" in pmud.log)
    assert sections(pmud) == {"soft"}


def test_series_stay_while_a_group_changes_or_a_name_moves(start):
    pmud = start("[soft]\nevents = {cpu-clock, syscalls:sys_enter_acct}\nevent.a_x = faults")
    with constant_scraping(pmud):
        pmud.reload("[soft]\nevents = {cpu-clock, syscalls:sys_enter_acct, cs}\n"
                    "[soft:a]\nevent.x = faults")
    assert pmud.metrics().select("pmud_soft_a_x_total") and "warning" not in pmud.log


@pytest.mark.parametrize("accident, cause", [
    (lambda path: path.write_text(""), "is empty"),
    (lambda path: path.unlink(), "No such file"),
])
def test_an_accident_is_not_taken_for_an_edit(start, accident, cause):
    pmud = start(WATCHED)
    accident(pmud.config)
    wait_for(lambda: pmud.metrics().total(SUCCESS) == 0)
    assert cause in pmud.log and sections(pmud) == {"soft"}
    pmud.write(WATCHED)
    wait_for(lambda: pmud.metrics().total(SUCCESS) == 1)


def test_a_pmu_that_vanishes_loses_its_series_and_carries_on_when_it_returns(start, sysfs):
    name = "pmud_perf_box_x_total"
    sysfs.add_pmu("box", events={"x": "event=0"})
    pmud = start(f"sysfs = {sysfs.root}\n[perf]\nevents = box/x/")
    before = wait_for(lambda: (total := pmud.metrics().total(name)) > 2e9 and total)
    sysfs.remove_pmu("box")
    wait_for(lambda: not pmud.metrics().select(name) and pmud.counter_descriptors() == 0)
    sysfs.add_pmu("box", events={"x": "event=0"})
    assert sum(s.value for s in wait_for(lambda: pmud.metrics().select(name))) >= before
