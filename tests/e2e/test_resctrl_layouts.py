"""resctrl's read-only mode, on plain directory trees."""
import shutil

from harness.daemon import config_text, run_pmud

BYTES, CHILD_BYTES = "pmud_resctrl_memory_bytes_total", "pmud_resctrl_monitor_memory_bytes_total"
INTEL = ["llc_occupancy", "mbm_total_bytes", "mbm_local_bytes"]


def put(sysfs, group, directory, **files):
    for name, value in files.items():
        sysfs.write(f"fs/resctrl/{group}/mon_data/{directory}/{name}", value)


def start_on(start, sysfs, features, more=""):
    sysfs.write("fs/resctrl/info/L3_MON/mon_features", "\n".join(features))
    return start(f"sysfs = {sysfs.root}\n[resctrl]\ninterval = 1h\n{more}")


def by_cache(pmud, name, **labels):
    return {s.labels["cache"]: s.value for s in pmud.metrics().select(name, **labels)}


def test_amd_counters_that_come_and_go(start, sysfs):
    def show(own, child):
        put(sysfs, "mon_groups/a", "mon_L3_08", mbm_total_bytes=child)
        put(sysfs, ".", "mon_L3_08", mbm_total_bytes=own + (child if type(child) is int else 0))
        return by_cache(pmud, BYTES), by_cache(pmud, CHILD_BYTES, monitor_group="a")

    put(sysfs, ".", "mon_L3_08", mbm_total_bytes=1100)
    put(sysfs, "mon_groups/a", "mon_L3_08", mbm_total_bytes=1000)
    pmud = start_on(start, sysfs, [*INTEL, "mbm_total_bytes_config"])
    assert show(110, 1005) == ({"8": 15}, {"8": 5})
    for word in ("Unavailable", "Error", "Unassigned"):
        assert show(110, word) == ({"8": 15}, {})
    event = pmud.events("resctrl")["mbm_total_bytes"]
    assert event["state"] == "failed" and "mbm_L3_assignments" in event["remedy"]

    # The child's return is no traffic of the parent's, nor its own: older kernels jump then.
    assert show(110, 2**44) == ({"8": 15}, {"8": 5})
    assert show(110, 2**44 + 2) == ({"8": 17}, {"8": 7})
    assert not pmud.metrics().select("pmud_event_failed")
    # A count that falls is no restart from 0.
    assert show(110, 3) == ({"8": 17}, {"8": 7})
    assert show(111, 5) == ({"8": 20}, {"8": 9})
    # Read while the child had no value, the parent is low, and would jump afterwards.
    assert show(-2, 5) == ({}, {"8": 9})
    assert show(112, 5) == ({"8": 21}, {"8": 9})
    # A new group may bring an old count along.
    put(sysfs, "mon_groups/b", "mon_L3_08", mbm_total_bytes=7000)
    assert show(7112, 5) == ({"8": 21}, {"8": 9})


def test_a_control_group_s_own_count_may_be_unavailable_unseen(start, sysfs):
    """The kernel then gives the sum of its monitor groups alone."""
    def show(own, child):
        put(sysfs, "mon_groups/a", "mon_L3_00", mbm_total_bytes=child)
        put(sysfs, ".", "mon_L3_00", mbm_total_bytes=own + child)
        return by_cache(pmud, BYTES)["0"]

    put(sysfs, ".", "mon_L3_00", mbm_total_bytes=10**12 + 1000)
    put(sysfs, "mon_groups/a", "mon_L3_00", mbm_total_bytes=1000)
    pmud = start_on(start, sysfs, INTEL)
    assert [show(0, 1100), show(0, 1150), show(10**12, 1200), show(10**12 + 7, 1200)] == [
        0, 50, 50, 57]


def test_a_control_group_with_no_task_of_its_own_counts_from_0(start, sysfs):
    def show(child):
        for group in (".", "mon_groups/a"):
            put(sysfs, group, "mon_L3_00", mbm_total_bytes=child)

    show(0)
    pmud = start_on(start, sysfs, INTEL)
    show(640)
    assert by_cache(pmud, BYTES) == {"0": 640}


def test_sub_numa_directories_are_not_added_twice(start, sysfs):
    put(sysfs, ".", "mon_L3_00", llc_occupancy=30)
    put(sysfs, ".", "mon_L3_00/mon_sub_L3_00", llc_occupancy=10)
    put(sysfs, ".", "mon_L3_00/mon_sub_L3_01", llc_occupancy=20)
    put(sysfs, ".", "mon_PERF_PKG_00", core_energy=1.5)
    pmud = start_on(start, sysfs, INTEL)
    assert by_cache(pmud, "pmud_resctrl_llc_occupancy_bytes") == {"0": 30}


def test_arm_has_no_local_bytes(start, sysfs):
    for group in (".", "gold", 'gold/mon_groups/a"b'):
        put(sysfs, group, "mon_L3_00", llc_occupancy=1, mbm_total_bytes=1)
    pmud = start_on(start, sysfs, INTEL[:2], "[resctrl:asked]\nevents = mbm_local_bytes")
    metrics = pmud.metrics()
    assert metrics.label_values(BYTES, "control_group") == {"/", "gold"}
    assert metrics.labels(CHILD_BYTES) == [
        {"control_group": "gold", "monitor_group": 'a"b', "cache": "0"}]
    assert metrics.labels("pmud_event_failed") == [
        {"section": "resctrl:asked", "event": "mbm_local_bytes", "reason": "unsupported"}]
    assert "local_memory" not in metrics.text

    shutil.rmtree(sysfs.root / "fs/resctrl/gold")
    put(sysfs, ".", "mon_L3_101", mbm_total_bytes=9)
    assert by_cache(pmud, BYTES) == {"0": 0, "101": 0} and "gold" not in pmud.metrics().text


def test_what_is_wrong_everywhere_is_refused(tmp_path):
    for body, message in (("[resctrl:monitor]", "another instance name"),
                          ("[resctrl]\nevents = llc_ocupancy", "did you mean 'llc_occupancy'")):
        (tmp_path / "pmud.conf").write_text(config_text(body))
        assert message in run_pmud("check", "--config", tmp_path / "pmud.conf").stderr
