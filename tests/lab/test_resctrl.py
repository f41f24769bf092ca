"""The real resctrl file system under the shipped unit: 16 RMIDs, two sockets. Its counters move
only when a workload tells the module rdt_counters to."""
import pytest

from harness import SOURCE, rdt, wait_for
from harness.client import Monotony
from harness.debian import AMD64
from harness.guest import Guest
from harness.images import SHARE_USR, busybox_image, systemd_image

R, PARAMETERS = "/sys/fs/resctrl", "/sys/module/rdt_counters/parameters"
BYTES, OCCUPANCY = "pmud_resctrl_w_memory_bytes_total", "pmud_resctrl_w_llc_occupancy_bytes"
MANAGED = "[resctrl:w]\ncgroups = /w, /w/**\n"
FORTY = [f"/w/{i}{below}" for i in range(13) for below in ("", "/a", "/a/b")] + ["/w"]
WORKER = f"""\
    #!/bin/busybox sh
    while read -r name value; do echo $value >{PARAMETERS}/$name; echo >/run/w/done; done"""


@pytest.fixture(scope="module")
def machine(image_root, tmp_path_factory):
    with Guest(AMD64, busybox_image(AMD64, tmp_path_factory.mktemp("plain") / "root"), "",
               "nokaslr") as plain:
        symbols = plain.run(rdt.SYMBOLS)
    image = systemd_image(image_root, [AMD64.build_module("rdt_counters")])
    gdb = rdt.start_gdb(image.parent / "gdb", symbols)
    try:
        with Guest(AMD64, image, f"{rdt.MACHINE} {rdt.debugged(image.parent / 'gdb')} {SHARE_USR}",
                   "nokaslr") as guest:
            guest.write("/run/w/job", WORKER)
            guest.run(f"""
                busybox insmod /lab/rdt_counters.ko; mount -t resctrl resctrl {R}
                chmod +x /run/w/job; mkfifo /run/w/done; cp /run/w/job /run/w/other""")
            yield guest
    finally:
        gdb.kill()
        gdb.wait()


@pytest.fixture
def guest(machine):
    yield machine
    print(machine.run(f"""
        systemctl stop pmud; journalctl -u pmud -n 20 -o cat; find {R} -name 'pmud-*' >/run/left
        cd {PARAMETERS}; echo 0 >dirty; echo 0 >flags; echo 1 >flush
        [ ! -e /sys/fs/cgroup/w ] || echo 1 >/sys/fs/cgroup/w/cgroup.kill
        until [ ! -e /sys/fs/cgroup/w ] || find /sys/fs/cgroup/w -type d -delete; do :; done
        rmdir {R}/mon_groups/* {R}/gold 2>/dev/null || :"""))
    assert machine.run("cat /run/left") == ""


def start(guest, body):
    guest.configure(body)
    guest.run("systemctl reset-failed; systemctl start pmud")


def spawn(guest, *cgroups, program="job", cpu=0):
    """Returns the workers' PIDs."""
    return guest.run("".join(f"""
        mkdir -p /sys/fs/cgroup{cgroup}; mkfifo /run/w/new
        taskset -c {cpu} /run/w/{program} <>/run/w/new >/dev/null &
        echo $! | tee /sys/fs/cgroup{cgroup}/cgroup.procs
        until read -r name </proc/$!/comm && [ $name = {program} ]; do :; done
        mv /run/w/new /run/w/$!""" for cgroup in cgroups)).split()


def tell(guest, pids, name, amount):
    guest.run("exec 3<>/run/w/done\n" + "".join(
        f"echo {name} {amount} >/run/w/{pid}; read -r done <&3\n" for pid in pids))


def states(metrics):
    return {s.labels.get("cgroup") or s.labels["process"]: s.labels["state"]
            for s in metrics.select("pmud_resctrl_rmid_state") if s.value}


def values(metrics, name=BYTES, cache="0"):
    return {s.labels["cgroup"]: s.value / 64 for s in metrics.select(name, cache=cache)}


def wait_until_measured(guest, n):
    wait_for(lambda: len(values(guest.metrics())) == n, timeout=60)


def group_of(guest, pid):
    return guest.run(f"cat /proc/{pid}/cpu_resctrl_groups").split()


def test_existing_groups_are_read_without_configuration(guest):
    pid, = spawn(guest, "/w", cpu=2)
    guest.run(f"mkdir {R}/gold {R}/gold/mon_groups/db; echo {pid} >{R}/gold/tasks; "
              f"echo {pid} >{R}/gold/mon_groups/db/tasks")
    start(guest, "default_collectors = yes")
    tell(guest, [pid], "traffic", 1000)
    tell(guest, [pid], "occupancy", 7)
    where = {"control_group": "gold", "cache": "1"}
    metrics = guest.metrics()
    assert [metrics.total(f"pmud_resctrl_{name}", **where) for name in (
        "monitor_memory_bytes_total", "monitor_local_memory_bytes_total", "memory_bytes_total",
        "monitor_llc_occupancy_bytes")] == [64000, 32000, 64000, 448]
    assert metrics.total("pmud_resctrl_memory_bytes_total", control_group="/") == 0

    tell(guest, [pid], "occupancy", 0)
    guest.run(f"rmdir {R}/gold/mon_groups/db")
    metrics = guest.metrics()
    assert metrics.total("pmud_resctrl_memory_bytes_total", **where) == 64000
    assert "monitor_group" not in metrics.text
    guest.run(f"echo {1 << 63} >{PARAMETERS}/flags")
    assert "control_group" not in guest.metrics().text


def test_a_workload_includes_its_descendants_exactly(guest):
    top, child, deep = spawn(guest, "/w", "/w/a", "/w/a/b")
    far, = spawn(guest, "/w/c", program="other", cpu=3)
    guest.run("mkdir /sys/fs/cgroup/w/empty")
    start(guest, MANAGED + "[resctrl:p]\nprocesses = other")
    wait_until_measured(guest, 4)
    wait_for(lambda: guest.metrics().select("pmud_resctrl_p_memory_bytes_total"))
    for pid, amount in ((top, 1), (child, 10), (deep, 100), (far, 1000)):
        tell(guest, [pid], "traffic", amount)
        tell(guest, [pid], "occupancy", amount * 2)

    metrics = guest.metrics()
    assert values(metrics) == {"/w": 111, "/w/a": 110, "/w/a/b": 100, "/w/c": 0}
    assert values(metrics, cache="1") == {"/w": 1000, "/w/a": 0, "/w/a/b": 0, "/w/c": 1000}
    assert metrics.total("pmud_resctrl_p_memory_bytes_total", process="other") == 64000
    assert states(metrics) == {"/w/empty": "unused", **dict.fromkeys(
        ["/w", "/w/a", "/w/a/b", "/w/c", "other"], "active")}
    assert wait_for(lambda: values(guest.metrics(), OCCUPANCY).get("/w/a")) == 220

    tell(guest, [top, child, deep, far], "occupancy", 0)
    guest.run(f"kill {deep}")
    wait_for(lambda: states(guest.metrics())["/w/a/b"] == "unused")
    assert len(guest.run(f"ls {R}/mon_groups").split()) == 4
    assert values(guest.metrics())["/w"] == 111

    guest.run(f"echo {far} >/sys/fs/cgroup/cgroup.procs")
    guest.reload_pmud(MANAGED)
    wait_for(lambda: group_of(guest, far) == ["res:/", "mon:"])
    guest.run(f"kill {far}")


def test_a_workload_is_active_while_the_group_that_it_has_left_drains(guest):
    by_name = "[resctrl:p]\nprocesses = other\n"
    pid, = spawn(guest, "/w", program="other")
    start(guest, by_name)
    first = wait_for(lambda: "pmud-" in (group := group_of(guest, pid)[1]) and group)
    guest.reload_pmud(by_name + MANAGED)
    wait_for(lambda: group_of(guest, pid)[1] != first)
    assert wait_for(lambda: (found := states(guest.metrics()))["/w"] == "active" and found) == {
        "/w": "active", "other": "active"}


def test_a_child_that_is_unavailable_adds_nothing_and_comes_back_without_a_jump(guest):
    top, = spawn(guest, "/w")
    child, = spawn(guest, "/w/a")
    start(guest, MANAGED)
    wait_until_measured(guest, 2)
    guest.run(f"echo {child} >{PARAMETERS}/unavailable_pid")
    try:
        guest.metrics()
        tell(guest, [top], "traffic", 1)
        tell(guest, [child], "traffic", 1000)
        assert values(guest.metrics()) == {"/w": 1}
    finally:
        guest.run(f"echo 0 >{PARAMETERS}/unavailable_pid")
    assert values(guest.metrics()) == {"/w": 1, "/w/a": 0}
    tell(guest, [child], "traffic", 10)
    assert values(guest.metrics()) == {"/w": 11, "/w/a": 10}


def test_ancestors_stay_right_while_children_borrow(guest):
    pids = dict(zip(FORTY, spawn(guest, *FORTY)))
    start(guest, MANAGED + "reserve_rmids = 1")
    wait_until_measured(guest, 14)
    tell(guest, pids.values(), "traffic", 2)
    metrics = guest.metrics()
    active = {name for name, state in states(metrics).items() if state == "active"}
    assert len(active) == 14 and "/w" in active
    assert values(metrics) == {name: 2 * sum(f"{other}/".startswith(f"{name}/") for other in FORTY)
                               for name in active}

    pool, = guest.resources("rmids")
    for workload in pool["workloads"]:
        if workload["cgroup"] not in active:
            assert workload["state"] == "borrowing"
            assert workload["lender"] == max(
                (name for name in active if workload["cgroup"].startswith(f"{name}/")), key=len)

    guest.run(f"kill {pids['/w/0/a/b']}")
    wait_for(lambda: states(guest.metrics())[pool["waiters"][0]] == "active")

    guest.run(f"until mkdir {R}/mon_groups/reserved; do sleep 0.1; done")
    wait_for(lambda: list(states(guest.metrics()).values()).count("active") == 13)
    assert states(guest.metrics())["/w"] == "active"


def test_with_rotation_forty_workloads_each_get_a_turn(guest):
    pids = spawn(guest, *FORTY)
    start(guest, MANAGED + "rotate = 2s")
    monotony, seen, history = Monotony(), set(), []

    def all_have_counted():
        tell(guest, pids, "traffic", 1000)
        metrics = monotony.check(guest.metrics())
        seen.update(states(metrics).values())
        assert len(guest.run(f"ls {R}/mon_groups").split()) <= 13
        history.append((values(metrics), states(metrics)))
        return len([value for value in values(metrics).values() if value > 0]) == 40

    def since_a_wait(leaf):
        """What it has counted and what it was sent, from the end of a turn to that of the next."""
        ends = [i for i in range(1, len(history)) if leaf in history[i][0]
                and history[i - 1][1][leaf] == "active" != history[i][1][leaf]]
        return len(ends) > 1 and (history[ends[-1]][0][leaf] - history[ends[0]][0][leaf],
                                  1000 * (ends[-1] - ends[0]))

    leaves = [name for name in FORTY if name.endswith("/b")]
    wait_for(lambda: all_have_counted() and all(map(since_a_wait, leaves)), timeout=300)
    counted, sent = map(sum, zip(*map(since_a_wait, leaves)))
    assert counted == pytest.approx(sent, rel=0.35)  # unscaled, it would be under a third
    assert seen == {"active", "borrowing", "draining"}
    metrics = guest.metrics()
    assert 0.1 < (metrics.total("pmud_event_running_seconds_total")
                  / metrics.total("pmud_event_enabled_seconds_total")) <= 13 / 40
    assert not metrics.select("pmud_event_failed")


def test_an_rmid_in_limbo_is_waited_for(guest):
    names = [f"/w/{i}" for i in range(15)]
    pids = spawn(guest, *names)
    start(guest, MANAGED + "reserve_rmids = 0")
    wait_until_measured(guest, 15)
    guest.run(f"echo 1 >{PARAMETERS}/dirty; kill {pids[0]}")
    wait_for(lambda: states(guest.metrics())["/w/0"] == "draining")
    since = guest.metrics().total("pmud_event_enabled_seconds_total", cgroup="/w")
    wait_for(lambda: guest.metrics().total("pmud_event_enabled_seconds_total", cgroup="/w")
             > since + 2 * 4)
    metrics = guest.metrics()
    assert (states(metrics)["/w/0"], states(metrics)["/w/14"]) == ("draining", "borrowing")
    assert not metrics.select("pmud_event_failed")

    guest.run(f"echo 0 >{PARAMETERS}/dirty")
    wait_for(lambda: [states(guest.metrics())[name] for name in ("/w/0", "/w/14")]
             == ["unused", "active"])


def test_a_socket_goes_offline_and_returns(guest):
    pid, = spawn(guest, "/w", cpu=2)
    start(guest, MANAGED + "[resctrl]")
    tell(guest, [pid], "traffic", 5)
    monotony = Monotony()
    assert values(monotony.check(guest.metrics()), cache="1") == {"/w": 5}
    for cpu in (2, 3):
        guest.set_cpu(cpu, False)
    assert 'cache="1"' not in monotony.check(guest.metrics()).text
    guest.run(f"""
        kill -STOP $(systemctl show --value -p MainPID pmud); echo 0 >{PARAMETERS}/probing
        for cpu in 2 3; do echo 1 >/sys/devices/system/cpu/cpu$cpu/online; done
        echo 1 >{PARAMETERS}/probing; taskset -p 4 {pid}; cat {R}/mon_data/*/*
        kill -CONT $(systemctl show --value -p MainPID pmud)""")
    before = wait_for(lambda: values(monotony.check(guest.metrics()), cache="1"))["/w"]
    tell(guest, [pid], "traffic", 7)
    assert values(guest.metrics(), cache="1") == {"/w": before + 7}


def test_other_tools_are_left_alone_even_by_kill_9(guest):
    plain, golden, taken = spawn(guest, "/w/plain", "/w/gold", "/w/taken")
    guest.run(f"""
        cd {R}; mkdir gold mon_groups/theirs; echo 'L3:0=f;1=f0' >gold/schemata
        echo {golden} >gold/tasks; echo {taken} >mon_groups/theirs/tasks""")
    theirs = f"cd {R}; ls . gold; grep . schemata gold/schemata gold/tasks mon_groups/theirs/tasks"
    before = guest.run(theirs)

    start(guest, "[resctrl:w]\ncgroups = /w/*")
    wait_until_measured(guest, 2)
    assert group_of(guest, golden)[0] == "res:gold" and "pmud-" in group_of(guest, golden)[1]
    tell(guest, [plain, golden, taken], "traffic", 3)
    assert values(guest.metrics()) == {"/w/plain": 3, "/w/gold": 3}
    assert "/w/taken are in another tool's" in guest.events("resctrl:w")["llc_occupancy"]["cause"]

    guest.attempt("pmud once")
    assert len(guest.run(f"find {R} -name 'pmud-*'").split()) == 3
    guest.configure("default_collectors = yes")
    old = guest.run("systemctl show --value -p MainPID pmud; systemctl kill -s KILL pmud")
    wait_for(lambda: guest.run("systemctl show --value -p MainPID pmud") not in (old, "0"))
    wait_for(lambda: guest.run(f"find {R} -name 'pmud-*'") == "")
    assert guest.run(theirs) == before


def test_the_advisory_lock_is_respected_without_blocking(guest):
    pid, = spawn(guest, "/w")
    holder = guest.run(f"exec 3<{R}; flock 3; sleep 600 >/dev/null & echo $!")
    start(guest, MANAGED)
    wait_for(lambda: guest.events("resctrl:w")["llc_occupancy"]["reason"] == "busy")
    assert guest.run(f"ls {R}/mon_groups") == ""
    guest.run(f"kill {holder}")
    wait_until_measured(guest, 1)


def test_threads_that_cannot_be_moved_cost_only_their_own_workload(guest):
    steady, _ = spawn(guest, "/w/steady", "/w/growing")
    start(guest, "[resctrl:w]\ncgroups = /w/*")
    wait_until_measured(guest, 2)
    holder = guest.run(f"exec 3<{R}; flock 3; sleep 600 >/dev/null & echo $!")
    spawn(guest, "/w/growing")
    wait_until_measured(guest, 1)
    tell(guest, [steady], "traffic", 9)
    assert values(guest.metrics()) == {"/w/steady": 9}
    guest.run(f"kill {holder}")
    wait_until_measured(guest, 2)


def test_doctor_defers_to_the_daemon_and_an_interrupted_trial_leaves_no_group(guest):
    spawn(guest, "/w")
    start(guest, MANAGED)
    assert "what the running pmud" in " ".join(guest.run("pmud doctor").split())
    guest.configure("interval = 1h\n" + MANAGED)
    guest.run(f"""
        systemctl stop pmud; pmud once &
        until ls {R}/mon_groups | grep -q pmud; do :; done; kill $!; wait $! || [ $? = 143 ]""")


def test_the_example_monitors_services(guest):
    start(guest, (SOURCE / "conf/examples/resctrl.conf").read_text())
    assert guest.metrics().select("pmud_resctrl_services_memory_bytes_total",
                                  cgroup="/system.slice/pmud.service")


def test_a_mount_after_the_start_is_found(guest):
    spawn(guest, "/w")
    guest.run(f"umount {R}")
    start(guest, MANAGED + "[resctrl]")
    assert "mount -t resctrl" in guest.section("resctrl")["notes"][0]
    assert "mount -t resctrl" in guest.events("resctrl:w")["llc_occupancy"]["remedy"]
    guest.run(f"mount -t resctrl resctrl {R}")
    wait_until_measured(guest, 1)
    wait_for(lambda: guest.metrics().select("pmud_resctrl_memory_bytes_total"))
