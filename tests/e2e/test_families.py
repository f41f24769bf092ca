"""The GPU, POWER and s390 collectors, as far as files and configurations go."""
import os
import struct

import pytest

from harness import wait_for
from harness.daemon import CPUS, config_text, load, run_pmud
from harness.gpu_metrics import gpu_metrics
from harness.sysfs import PAGE_FAULTS

READ, WRITTEN = (f"pmud_amdgpu_xgmi_{way}_bytes_total" for way in ("read", "write"))
UNFILLED = 2**64 - 1
LAYOUTS = {4: (288, 104, 168), 5: (360, 176, 240), 6: (1664, 128, 192), 7: (2208, 136, 200),
           8: (3872, 136, 200)}


def table(revision, read, written):
    links = [struct.pack("8Q", *values, *[UNFILLED] * (8 - len(values)))
             for values in (read, written)]
    if revision == 9:
        def tag(count, attribute, kind):
            return struct.pack("Q", count | attribute << 10 | kind << 20 | 5 << 24)
        body = (tag(3, 1, 2) + b"\1" * 6 + tag(8, 30, 6) + links[1] + tag(1, 2, 0) + b"\2"
                + tag(8, 29, 6) + links[0])
        return struct.pack("HBBi", 8 + len(body), 1, 9, 4) + body
    size, *offsets = LAYOUTS.get(revision, (400, 104, 168))
    data = bytearray(struct.pack("HBB", size, 1, revision) + b"\7" * (size - 4))
    for offset, values in zip(offsets, links):
        data[offset:offset + 64] = values
    return bytes(data)


def links(pmud, name):
    return {s.labels["link"]: s.value for s in pmud.metrics().select(name)}


@pytest.mark.parametrize("revision", [*LAYOUTS, 9])
def test_gpu_metrics_give_bytes_for_each_filled_link(start, sysfs, revision):
    gpu = sysfs.add_gpu(3, "0000:1b:00.0", table(revision, [10, UNFILLED, 2**40], [5]))
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]")
    sysfs.write(f"{gpu}/gpu_metrics", table(revision, [13, UNFILLED, 2**41], [6]))
    assert (links(pmud, READ), links(pmud, WRITTEN)) == ({"0": 3072, "2": 2**50}, {"0": 1024})

    # The firmware has started again.
    sysfs.write(f"{gpu}/gpu_metrics", table(revision, [2, UNFILLED, 0], [6]))
    assert links(pmud, READ) == {"0": 5120, "2": 2**50}
    assert pmud.metrics().labels("pmud_amdgpu_info") == [{"pci": "0000:1b:00.0", "card": "card3"}]


@pytest.mark.parametrize("revision", [6, 7, 8, 9])
def test_each_field_of_a_table_has_its_series(start, sysfs, revision):
    series = {"ticks": ("ticks", 1), "prochot": ("prochot", 1), "ppt": ("power", 1),
              "socket_thm": ("socket_temperature", 1), "vr_thm": ("regulator_temperature", 1),
              "hbm_thm": ("memory_temperature", 1), "gfx_activity": ("gfx", 100),
              "mem_activity": ("memory", 100), "recovery": ("recovery", 1),
              "replay": ("replay", 1), "rollover": ("replay_rollover", 1),
              "nak_sent": ("nak_sent", 1), "nak_rcvd": ("nak_received", 1),
              "energy": ("energy_joules", 2**16)}

    def write(start, energy):
        values = {field: (start + i * size) % 2**32
                  for i, (field, (_, size)) in enumerate(series.items(), 1)}
        sysfs.write(f"{gpu}/gpu_metrics", gpu_metrics(revision, **values | {"energy": energy}))
        return {s.labels.get("cause") or s.labels.get("block") or s.labels.get("kind")
                or s.name[12:-6]: s.value
                for s in pmud.metrics().samples if s.name.startswith("pmud_amdgpu_")
                and s.name.endswith("_total")}

    first = dict.fromkeys(series, 2**32 - 1000) | {"energy": 2**40}
    gpu = sysfs.add_gpu(0, "0000:1b:00.0", gpu_metrics(revision, **first))
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]\ninterval = 1h")
    wrapped = {name: i + 1000 / size for i, (name, size) in enumerate(series.values(), 1)}
    assert write(0, 2**40 + 2**16) == wrapped | {"energy_joules": 1}

    # After a reset the energy has fallen, so a smaller count has not wrapped.
    write(2**31 - 10**6, 2**41)
    high = write(2**32 - 10**6, 2**42)
    assert write(0, 2**16) == pytest.approx(
        {name: high[name] + i for i, (name, _) in enumerate(series.values(), 1)}
        | {"energy_joules": high["energy_joules"] + 1}, abs=1e-6)


@pytest.mark.parametrize("model, field, unit, fixed, metric", [
    (0x738c, "energy", 2**16, {}, "energy_joules"),
    (0x740c, "gfx_activity", 100, {"energy": 0}, "busy_ticks")], ids=["MI100", "MI200"])
def test_a_reset_is_no_wrap_where_the_energy_cannot_tell(start, sysfs, model, field, unit, fixed,
                                                         metric):
    def table_with(value, timestamp):
        return gpu_metrics(3, **{field: value}, **fixed,
                           **({"timestamp": timestamp} if fixed else {}))

    gpu = sysfs.add_gpu(0, "0000:1b:00.0", table_with(2_300_000_000, 10**12), model)
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]")
    sysfs.write(f"{gpu}/gpu_metrics", table_with(unit, 5))
    assert pmud.metrics().total(f"pmud_amdgpu_{metric}_total") == 1


def test_an_mi100_has_no_energy_if_its_count_could_wrap_unseen(start, sysfs):
    sysfs.add_gpu(0, "0000:1b:00.0", gpu_metrics(3, energy=5), model=0x738c)
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]\nevents = energy\ninterval = 5min")
    assert "interval = 1min" in pmud.events("amdgpu")["energy"]["remedy"]
    assert not pmud.metrics().select("pmud_amdgpu_energy_joules_total")


@pytest.mark.parametrize("data, reason", [
    (table(3, [1], [1]), "unsupported"), (table(10, [1], [1]), "unsupported"),
    (gpu_metrics(5), "unsupported"), (table(5, [1], [1])[:300], "io"),
    (table(9, [1], [1])[:-1], "io"), (b"", "io")], ids=range(6))
def test_a_table_that_is_not_understood_gives_no_series(start, sysfs, data, reason):
    sysfs.add_gpu(0, "0000:1b:00.0", data)
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]\n[amdgpu:asked]\nevents = xgmi-read")
    assert {counter["unit"] for counter in pmud.api("counters")["counters"]} == {None}
    assert pmud.metrics().labels("pmud_event_failed", section="amdgpu:asked") == [
        {"section": "amdgpu:asked", "event": "xgmi-read", "reason": reason}]
    assert pmud.events("amdgpu")["xgmi-read"]["state"] == ("failed" if reason == "io" else "absent")


def test_a_sleeping_gpu_is_not_read(start, sysfs):
    gpu = sysfs.add_gpu(0, "0000:1b:00.0", table(5, [1], [1]))
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]\ninterval = 1h")
    sysfs.write(f"{gpu}/power/runtime_status", "suspended")
    sysfs.write(f"{gpu}/gpu_metrics", b"a read of this would be a failure")
    assert not links(pmud, READ) and pmud.metrics().select("pmud_amdgpu_info")
    wait_for(lambda: pmud.events("amdgpu")["xgmi-read"]["state"] == "idle")
    sysfs.write(f"{gpu}/gpu_metrics", table(5, [1], [1]))
    sysfs.write(f"{gpu}/power/runtime_status", "active")
    assert links(pmud, READ) == {"0": 0}


def test_a_table_without_links_is_read_once(start, sysfs):
    file = sysfs.root / sysfs.add_gpu(0, "0000:1b:00.0", table(3, [], [])) / "gpu_metrics"
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]\nevents = xgmi*")
    times = file.stat()
    file.write_bytes(table(5, [1], [1]))
    os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))
    wait_for(lambda: pmud.metrics().select("pmud_event_failed", event="xgmi-read"))
    assert not links(pmud, READ)
    sysfs.write(file.relative_to(sysfs.root), table(5, [1], [1]))
    assert links(pmud, READ) == {"0": 0}


def test_a_sum_with_a_part_that_does_not_open_is_a_failure(start, sysfs):
    for unit, event in (("01", PAGE_FAULTS), ("23", 999)):
        sysfs.add_pmu(f"nest_mcs{unit}_imc", cpumask=CPUS[0],
                      events={f"PM_MCS{unit}_128B_RD_DISP_PORT01": f"event={event}"})
    metrics = start(f"sysfs = {sysfs.root}\n[ppc_imc]").metrics()
    assert not metrics.select("pmud_ppc_imc_memory_read_bytes_total")
    assert metrics.select("pmud_event_failed", event="memory-read")


def test_a_gpu_that_comes_late_is_found(start, sysfs):
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]")
    assert pmud.section("amdgpu")["state"] == "absent"
    sysfs.add_gpu(0, "0000:1b:00.0", table(5, [1], [1]))
    wait_for(lambda: links(pmud, READ))
    assert pmud.section("amdgpu")["state"] == "up"


def test_a_gpu_that_hangs_stalls_only_its_own_section(start, sysfs):
    gpu = sysfs.add_gpu(0, "0000:1b:00.0", table(5, [1], [1]))
    pmud = start(f"sysfs = {sysfs.root}\n[amdgpu]\n[soft]\nevents = page-faults")
    os.mkfifo(sysfs.root / "fifo")
    os.link(sysfs.root / "fifo", sysfs.root / "link")
    (sysfs.root / "link").rename(sysfs.root / gpu / "gpu_metrics")
    wait_for(lambda: pmud.metrics().total("pmud_sample_age_seconds", section="amdgpu") > 2)
    assert pmud.rise("pmud_soft_page_faults_total", lambda: load("write-faults", 1000)) >= 1000
    assert pmud.metrics().total("pmud_sample_age_seconds", section="soft") < 1

    sysfs.write(f"{gpu}/gpu_metrics", table(5, [2], [1]))
    (sysfs.root / "fifo").write_bytes(table(5, [2], [1]))
    wait_for(lambda: links(pmud, READ) == {"0": 1024})


def test_the_families_are_silent_without_their_hardware(start, sysfs):
    families = ("amdgpu", "ppc_imc", "cpumcf")
    pmud = start(f"sysfs = {sysfs.root}\n" + "".join(
        f"[{name}]\n[{name}:needed]\nenabled = yes\n" for name in families))
    for name in families:
        assert pmud.section(name)["state"] == "absent" and f"[{name}]" not in pmud.log
        assert pmud.metrics().select("pmud_event_failed", section=f"{name}:needed")


@pytest.mark.parametrize("body, message", [
    ("[amdgpu]\nevents = {cake0_pcsout_txmeta, cake1_pcsout_txmeta}", "cannot be grouped"),
    ("[amdgpu]\nevents = amdgpu_0/xgmi_link0_data_outbound/u", "cannot tell user"),
    ("[amdgpu]\nrotate = no", "cannot be off"),
    ("[perf]\nmetrics = memroy", "did you mean 'memory'"),
    ("[perf]\nevents = thread_imc/CPM_INST/", "needs 'processes'"),
    ("[ppc_imc]\nprocesses = a\ndomains = core, thread", "one mode at a time"),
    ("[ppc_imc]\nevents = CPM_INST\n[ppc_imc:b]\nprocesses = a", "one mode at a time"),
    ("[ppc_imc]\ndomains = thread", "needs 'processes'"),
    ("[ppc_imc]\ndomains = nets", "did you mean 'nest'"),
    ("[ppc_imc]\nevents = core_imc/CPM_INST/u", "no modifiers"),
    ("[ppc_imc]\nevents = trace_imc/trace_cycles/", "only samples"),
    ("[cpumcf]\nsets = basic, cryto", "did you mean 'crypto'"),
    ("[cpumcf]\nevents = 6", "reserved"),
    ("[cpumcf]\nevents = cpum_cf/event=300/", "in no set"),
    ("[cpumcf]\nevents = L1I_DIR_WRITES:u", "only cycles and instructions"),
    ("[cpumcf]\nevents = CPU_CYCLES:k", "subtract"),
    ("[cpumcf]\nevents = cpum_sf/SF_CYCLES_BASIC/", "the others sample")])
def test_what_no_machine_can_count_refuses_the_file(tmp_path, body, message):
    config = tmp_path / "pmud.conf"
    config.write_text(config_text(body))
    result = run_pmud("check", "--config", config)
    assert result.returncode == 1
    assert f"{config}:{len(config_text(body).splitlines())}: " in result.stderr
    assert message in result.stderr


def test_power10_memory_events_have_their_own_sizes(start, sysfs):
    events = {f"PM_MCS_{kind}_DATA_BLOCKS_MC0_CHAN01{suffix}": text
              for kind in ("128B_RD", "64B_WR")
              for suffix, text in (("", f"event={PAGE_FAULTS}"), (".scale", 4096))}
    sysfs.add_pmu("nest_mcs01_imc", events=events, cpumask=CPUS[0])
    pmud = start(f"sysfs = {sysfs.root}\n[ppc_imc]")
    load("write-faults", 1000, prefix=["taskset", "-c", str(CPUS[0])])
    metrics = pmud.metrics()
    read, written = (metrics.total(f"pmud_ppc_imc_memory_{way}_bytes_total", chip="0")
                     for way in ("read", "write"))
    assert read == 2 * written and written % (64 * 4096) == 0
    assert 1000 <= written / (64 * 4096) < 64000


def test_powervm_events_are_opened_once_for_each_chip_or_core(start, sysfs):
    sysfs.add_pmu(
        "hv_24x7", formats={"offset": "config:0-7", "domain": "config1:0-3", "lpar": "config2:0-15",
                            "chip": "config1:16-31", "core": "config1:16-31"},
        events={"PM_PB_CYC": "domain=1,offset=2,chip=?,lpar=0x0",
                "CPM_INST": "domain=?,offset=2,core=?,lpar=0x0"},
        **{"interface/sockets": 2, "interface/chipspersocket": 2, "interface/coresperchip": 10})
    sysfs.add_pmu("pai_crypto", events={"CRYPTO_ALL": "event=2"})
    pmud = start(f"""
        sysfs = {sysfs.root}
        [perf]
        events = hv_24x7/PM_PB_CYC,chip=?/, hv_24x7/CPM_INST,domain=2,core=?/,
            pai_crypto/CRYPTO_ALL/""")
    metrics = pmud.metrics()
    assert metrics.labels("pmud_perf_hv_24x7_pm_pb_cyc_total") == [
        {"pmu": "hv_24x7", "chip": str(chip)} for chip in range(4)]
    assert len(metrics.label_values("pmud_perf_hv_24x7_cpm_inst_domain_2_total", "core")) == 40
    assert len(metrics.select("pmud_perf_pai_crypto_crypto_all_total")) == len(CPUS)
    assert pmud.counter_descriptors() == 44 + len(CPUS)
