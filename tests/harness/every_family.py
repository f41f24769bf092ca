"""A stand-in machine with the hardware of every collector. Its PMUs count the real CPU clock."""
from . import wait_for
from .daemon import CPUS
from .gpu_metrics import gpu_metrics

CLOCK = "event=0"
HARDWARE = ("cycles", "instructions", "cache-references", "cache-misses", "branches",
            "branch-misses")


def add_perf_families(sysfs):
    def clocks(*names, **attributes):
        return {f"{name}{suffix}": text for name in names for suffix, text in (
            ("", CLOCK), *((f".{key}", value) for key, value in attributes.items()))}

    lines = {"scale": "6.103515625e-5", "unit": "MiB"}
    sysfs.add_pmu("cpu", events=clocks(*HARDWARE))
    sysfs.add_pmu("msr", events=clocks("aperf", "mperf"))
    sysfs.add_pmu("uncore_imc_0", cpumask=CPUS[0], events=clocks(
        "cas_count_read", "cas_count_write", "data_reads", "data_writes", **lines))
    sysfs.add_pmu("uncore_imc_free_running_0", cpumask=CPUS[0],
                  events=clocks("data_read", "data_write", **lines))
    # Its terms go where the kernel does not look.
    sysfs.add_pmu("amd_umc_0", cpumask=CPUS[0],
                  formats={"event": "config1:0-7", "rdwrmask": "config1:8-9"})
    sysfs.add_pmu("nest_mcs01_imc", cpumask=CPUS[0], events=clocks(
        "PM_MCS01_128B_RD_DISP_PORT01", "PM_MCS01_128B_WR_DISP_PORT01"))
    sysfs.add_pmu("hv_gpci", formats={"event": "config:0-7", "sibling_part_id": "config1:0-31"},
                  events=clocks(*(
                      f"entitled_capped_uncapped_donated_idle_timebase_by_partition_{field}"
                      for field in ("entitled_cycles", "consumed_capped_cycles", "cycles_donated",
                                    "consumed_uncapped_cycles", "purr_idle_cycles"))))
    sysfs.write("proc/cpuinfo", "timebase : 512000000")
    sysfs.add_pmu("cpum_cf", events={"CPU_CYCLES": CLOCK, "INSTRUCTIONS": "event=1"})
    sysfs.write("proc/service_levels", "CPU-MF: Counter facility: version=3.6 authorization=002f")
    sysfs.write("proc/interrupts", "  CPU0\nCMC:  0  [EXT] CPU-Measurement: Counter")


def add_gpu(sysfs):
    sysfs.add_gpu(0, "0000:1b:00.0", gpu_metrics(
        6, read=[0] * 8, written=[0] * 8, energy=1, ticks=0, ppt=0, gfx_activity=0, replay=0))
    sysfs.add_pmu("amdgpu_df_0", events={f"cake0_{name}": f"event={config}" for name, config in (
        ("pcsout_txmeta", 0), ("ftiinstat_reqalloc", 1), ("ftiinstat_rspalloc", 2),
        ("pcsout_txdata", 3))})


def add_resctrl(sysfs):
    features = ("llc_occupancy", "mbm_total_bytes", "mbm_local_bytes")
    sysfs.write("fs/resctrl/info/L3_MON/mon_features", "\n".join(features))
    sysfs.write("fs/resctrl/info/L3_MON/num_rmids", 16)
    for group in (".", "mon_groups/theirs"):
        sysfs.write(f"fs/resctrl/{group}/tasks", "")
        for feature in features:
            sysfs.write(f"fs/resctrl/{group}/mon_data/mon_L3_00/{feature}", 64)


def configuration(sysfs, cgroup):
    """The defaults, and the sections that the rules know. The CPU's events are named with their
    PMU, since only then are they the stand-in's."""
    def on_pmu(*events):
        return "events = " + ", ".join(f"cpu/{event}/" for event in events)

    return f"""
        default_collectors = yes
        sysfs = {sysfs.root}
        procfs = {sysfs.root}/proc
        [cpu]
        {on_pmu(*HARDWARE[:2])}
        [cpu:caches]
        {on_pmu(*HARDWARE[2:4])}
        [cpu:branches]
        {on_pmu(*HARDWARE[4:])}
        [perf]
        interval = 1s
        [cpumcf]
        events = CPU_CYCLES, INSTRUCTIONS
        [amdgpu]
        events = xgmi-*, cake*, energy, *ticks, pcie-errors
        [soft:broken]
        events = no:such_event
        [soft:timers]
        cgroups = {cgroup}/idle
        events = timer:hrtimer_expire_entry
        [trace]
        [cgroup]
        cgroups = {cgroup}/busy
        [resctrl:idle]
        cgroups = {cgroup}/idle""" + "".join(f"""
        [soft:{instance}]
        cgroups = {cgroup}/busy
        events = cpu-clock
        [cpu:{instance}]
        cgroups = {cgroup}/busy
        {on_pmu(*HARDWARE[:2])}""" for instance in ("services", "pods"))


def start_with_every_family(start, spawn, sysfs, cgroups, more=""):
    add_perf_families(sysfs)
    add_gpu(sysfs)
    add_resctrl(sysfs)
    sysfs.show_real("fs/cgroup", "kernel")
    for name in ("idle", "busy"):
        cgroups.make(name)
    spawn(*cgroups.enter("busy"), "sh", "-c", "while sleep 0.05; do :; done")

    pmud = start(configuration(sysfs, cgroups.name) + more)
    (sysfs.root / "proc/self").symlink_to(str(pmud.pid))
    wait_for(lambda: pmud.metrics().select("pmud_resctrl_rmid_state"))
    return pmud
