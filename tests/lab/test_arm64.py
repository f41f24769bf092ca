"""The real armv8_pmuv3 driver. With -icount, QEMU takes one cycle for each instruction."""
import json

import pytest

from harness import wait_for
from harness.charging import check_short_lives, mount_cgroups
from harness.client import Monotony
from harness.debian import ARM64
from harness.guest import Guest
from harness.images import busybox_image
from harness.tracing import check_known_loads

TURNS = 500_000_000


@pytest.fixture(scope="module")
def machine(image_root):
    with Guest(ARM64, busybox_image(ARM64, image_root), "-smp 1 -icount shift=0") as guest:
        yield guest


def cycle_counters(count):
    """The driver ignores config2, which makes them separate kernel counters."""
    return "[cpu]\n" + "".join(f"event.c{i} = armv8_pmuv3/event=0x11,config2={i}/u\n"
                               for i in range(count))


def rises(guest, turns):
    before = guest.metrics()
    guest.run(f"load spin {turns}")
    return {name: value - before.counters[name, labels]
            for (name, labels), value in guest.metrics().counters.items()
            if name.startswith("pmud_cpu_")}


def test_the_defaults_agree_with_a_known_loop(guest):
    guest.start_pmud("default_collectors = yes")
    assert rises(guest, TURNS) == {
        "pmud_cpu_cycles_total": pytest.approx(2 * TURNS, rel=0.25),  # idle time has cycles too
        "pmud_cpu_instructions_total": pytest.approx(2 * TURNS, rel=0.02)}
    guest.reload_pmud("[cpu]\nevents = {cycles, instructions}:u")
    assert list(rises(guest, TURNS).values()) == [pytest.approx(2 * TURNS, rel=0.01)] * 2


def test_ten_events_on_seven_counters_are_scaled(guest):
    guest.start_pmud(cycle_counters(1))
    unshared, = rises(guest, TURNS).values()
    guest.reload_pmud("interval = 200ms\n" + cycle_counters(10))
    wait_for(lambda: len(guest.api("counters")["counters"]) == 10)
    assert guest.counter_descriptors() == 10
    assert list(rises(guest, TURNS).values()) == [pytest.approx(unshared, rel=0.05)] * 10

    load = guest.run("load spin 100000000000 & echo $!")
    monotony = Monotony()
    first = last = monotony.check(guest.metrics())
    enabled, running = (f"pmud_event_{kind}_seconds_total" for kind in ("enabled", "running"))
    while last.total(enabled) < first.total(enabled) + 10 * 0.5:
        last = monotony.check(guest.metrics())
    coverages = [series["coverage"] for series in guest.series("pmud_cpu_*")]
    guest.run(f"kill {load}")
    assert coverages == [pytest.approx(0.7, abs=0.1)] * 10
    assert (last.total(running) - first.total(running)) / (
        last.total(enabled) - first.total(enabled)) == pytest.approx(0.7, abs=0.02)


@pytest.mark.parametrize("target", ["processes = load", "processes = load\nper = cpu",
                                    "cgroups = /a"])
@pytest.mark.parametrize("attribution", ["bpf", "descriptors"])
def test_a_workload_gets_its_own_scaled_cycles(guest, target, attribution):
    mount_cgroups(guest)
    guest.run("""
        [ -e /run/in ] || mkfifo /run/in /run/out
        mkdir -p /sys/fs/cgroup/a; ln -sf /lab/load /run/other
        sh -c 'echo $$ >/sys/fs/cgroup/a/cgroup.procs; exec load' <>/run/in 1<>/run/out &
        echo $! >/run/load""")
    guest.start_pmud(f"attribution = {attribution}\n" + cycle_counters(10) + target)
    guest.run(f"""
        echo spin {TURNS // 2} >/run/in; /run/other spin {TURNS // 5}; read done </run/out""")
    totals = [value for (name, _), value in guest.metrics().counters.items()
              if name.startswith("pmud_cpu_")]
    guest.run("kill $(cat /run/load)")
    assert totals == [pytest.approx(TURNS, rel=0.05)] * 10


@pytest.mark.parametrize("more, tolerance", [(0, 0.01), (8, 0.05)])
def test_two_cgroups_that_share_a_cpu_agree_with_their_loops(guest, more, tolerance):
    def run_both():
        guest.run(f"""
            cd /sys/fs/cgroup
            (echo 0 >one/cgroup.procs; exec load spin {TURNS // 2}) &
            (echo 0 >two/cgroup.procs; exec load spin {TURNS // 4}); wait""")

    def totals(cgroup):
        return [sample.value for sample in guest.metrics().samples
                if sample.name.startswith("pmud_cpu_") and sample.labels["cgroup"] == cgroup]

    def expected(instructions):
        return [pytest.approx(instructions, rel=tolerance)] * (2 + more)

    mount_cgroups(guest)
    guest.run("cd /sys/fs/cgroup; mkdir -p one two")
    guest.start_pmud("attribution = bpf\n" + cycle_counters(more)
                     + "events = cycles:u, instructions:u\ncgroups = /one, /two")
    run_both()
    assert (totals("/one"), totals("/two")) == (expected(TURNS), expected(TURNS // 2))
    metrics = guest.metrics()
    assert metrics.total("pmud_event_running_seconds_total", cgroup="/two") / metrics.total(
        "pmud_event_enabled_seconds_total", cgroup="/two") == pytest.approx(
            min(1, 7 / (2 + more)), abs=0.03)

    # A pause frees the counters, though the programs' map has held them too.
    guest.write("/run/greedy.conf", "[daemon]\ndefault_collectors = no\n" + cycle_counters(7))
    section, = json.loads(guest.run(
        "pmud pause -- sh -c 'echo 0 >/sys/fs/cgroup/one/cgroup.procs; load spin 100000000000 &"
        " pmud doctor --json -c /run/greedy.conf; kill $!'"))["sections"]
    assert [metric["coverage"] for metric in section["metrics"]] == [1] * 7
    wait_for(lambda: len(totals("/two")) == 2 + more)
    run_both()
    assert (totals("/one"), totals("/two")) == (expected(2 * TURNS), expected(TURNS))


def test_a_program_that_needs_every_counter_gets_them_in_a_pause(guest):
    """The program is another pmud, whose trial reports its coverage."""
    guest.write("/run/greedy.conf", "[daemon]\ndefault_collectors = no\n" + cycle_counters(7))
    greedy = "sh -c 'load spin 100000000000 & pmud doctor --json -c /run/greedy.conf; kill $!'"

    def coverages(command):
        section, = json.loads(guest.run(command))["sections"]
        return [metric["coverage"] for metric in section["metrics"]], section["notes"]

    guest.start_pmud(cycle_counters(3))
    shared, notes = coverages(greedy)
    assert shared == [pytest.approx(0.7, abs=0.1)] * 7
    assert "more events than free counters" in notes[0]
    assert coverages(f"pmud pause -- {greedy}") == ([1] * 7, [])
    wait_for(lambda: guest.counter_descriptors() == 3)

    holders = [guest.run(f"pmud pause -- sh -c 'touch /run/held{i}; sleep 1000' & echo $!; "
                         f"until [ -e /run/held{i} ]; do usleep 10000; done") for i in range(2)]
    guest.run(f"kill {holders[0]}")
    assert coverages(greedy)[0] == [1] * 7
    guest.run(f"kill -KILL {holders[1]}")
    wait_for(lambda: len(guest.series("pmud_cpu_*")) == 3)


def test_doctor_names_the_nmi_watchdog(guest):
    """This kernel has no such watchdog, so only the sysctl's file is a stand-in."""
    guest.write("/run/proc/sys/kernel/nmi_watchdog", "1")
    group = ",".join(f"armv8_pmuv3/event=0x11,config2={i}/" for i in range(8))
    guest.configure(f"procfs = /run/proc\n[cpu]\nevents = {{{group}}}")
    status, report = guest.attempt("pmud doctor")
    assert status == 1 and "the NMI watchdog holds one" in " ".join(report.split())


def test_portable_names_are_mapped_or_refused(guest):
    guest.start_pmud("[soft]\nevents = timer-interrupts, interrupts, page-fault-write")
    assert "only x86" in guest.events("soft")["page-fault-write"]["cause"]
    wait_for(lambda: guest.metrics().total("pmud_soft_timer_interrupts_total") > 0)
    metrics = guest.metrics()
    assert (metrics.total("pmud_soft_timer_interrupts_total")
            < metrics.total("pmud_soft_interrupts_total"))


def test_what_the_pmu_cannot_do_is_explained(guest):
    def group(name, size):
        return "{" + ",".join(f"armv8_pmuv3/event=0x11,config2={i},name={name}{i}/"
                              for i in range(size)) + "}"

    # The driver leaves a disabled leader out of its sum, so a group of 8 opens, but never fits.
    guest.start_pmud(f"[cpu]\nevents = cache-misses, {group('a', 9)}, {group('b', 8)}")
    events = guest.events("cpu")
    assert events["cache-misses"]["reason"] == "unsupported"
    assert "too many events for the counters" in events["a0"]["cause"]
    wait_for(lambda: guest.events("cpu")["b0"]["reason"] == "never_ran")
    wait_for(lambda: guest.counter_descriptors() == 0)
    assert guest.api("counters")["counters"] == []


def test_verify_finds_the_counts_plausible(guest):
    guest.configure("[cpu]\n[soft]\nevents = page-faults")
    counters = json.loads(guest.run("pmud doctor --verify --json"))["verification"]["counters"]
    assert [counter["verdict"] for counter in counters] == ["plausible"] * 3
    assert counters[1]["counted"] == pytest.approx(4e9, rel=0.02)


def test_the_web_process_serves_under_seccomp(guest):
    guest.check_confined_web_process()


def test_a_compressed_scrape_is_whole(guest):
    guest.check_gzip()


def test_bpf_counts_short_lives_exactly(guest):
    check_short_lives(guest)


def test_trace_is_exact_on_known_loads(guest):
    check_known_loads(guest)


def test_without_a_jit_auto_takes_descriptors(guest):
    mount_cgroups(guest)
    guest.run("echo 0 >/proc/sys/net/core/bpf_jit_enable")
    guest.start_pmud("[soft]\ncgroups = /")
    section = guest.section("soft")
    guest.run("echo 1 >/proc/sys/net/core/bpf_jit_enable; pmud reload")
    assert section["attribution"] == "descriptors" and "bpf_jit_enable" in section["notes"][0]
    assert guest.section("soft")["attribution"] == "bpf"


@pytest.mark.parametrize("attribution", ["bpf", "descriptors"])
def test_metrics_count_what_this_pmu_has_by_cgroup_and_explain_the_rest(guest, attribution):
    """QEMU's Cortex-A57 counts cycles and instructions, but neither stalls nor misses."""
    mount_cgroups(guest)
    guest.run("mkdir -p /sys/fs/cgroup/one")
    guest.start_pmud(f"attribution = {attribution}\n[cpu]\ncgroups = /one\n"
                     "metrics = topdown2, misses, frequency\nevents = {instructions, task-clock}:W")
    guest.run(f"sh -c 'echo 0 >/sys/fs/cgroup/one/cgroup.procs; exec load spin {TURNS // 2}'")
    metrics, events = guest.metrics(), guest.events("cpu")
    assert [metrics.total(f"pmud_cpu_{name}_total", cgroup="/one")
            for name in ("instructions", "cycles", "unhalted_seconds")] == pytest.approx(
                [TURNS, TURNS, TURNS / 1e9], rel=0.05)
    assert "stall" not in guest.run("ls /sys/bus/event_source/devices/armv8_pmuv3/events")
    for name in ("slots", "stalled_cycles", "misses"):
        assert f"pmud_cpu_{name}" not in metrics.text
    assert {(labels["event"], labels["reason"]) for labels in metrics.labels("pmud_event_failed")
            } == {("topdown2", "unsupported"), ("misses", "unsupported")}
    assert events["misses.l1d"]["cause"] == "armv8_pmuv3 has no event l1d_cache_refill"
    assert events["topdown2"]["cause"] == "this Arm core has no events for it"
    assert events["reference_cycles"]["state"] == "absent"


def test_a_weak_group_is_split_where_the_driver_would_take_one_event_too_many(guest):
    """Its check of a group passes over a leader that is off, so it would accept these eight."""
    events = ", ".join(f"armv8_pmuv3/event=0x11,config2={i},name=c{i}/u" for i in range(8))
    guest.start_pmud(f"[cpu]\nevents = {{{events}}}:W")
    wait_for(lambda: len(guest.api("counters")["counters"]) == 8)
    assert list(rises(guest, TURNS).values()) == [pytest.approx(2 * TURNS, rel=0.05)] * 8
    assert "They need 2 turns" in guest.section("cpu")["notes"][0]
