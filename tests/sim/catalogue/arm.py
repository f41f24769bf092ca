"""From drivers/perf: arm_pmuv3.c, arm_pmu.c, arm-cmn.c and arm_cspmu/nvidia_cspmu.c."""
from functools import partial

from .model import Model

EVENTS = {"inst_retired": 0x08, "cpu_cycles": 0x11, "stall_frontend": 0x23, "stall_backend": 0x24,
          "l1d_cache_refill": 0x03, "br_mis_pred": 0x10, "l2d_cache_refill": 0x17,
          "br_mis_pred_retired": 0x22, "dtlb_walk": 0x34, "itlb_walk": 0x35}
LAST_LEVEL = {"ll_cache_miss_rd": 0x37}
FROM_V1 = {"op_retired": 0x3a, "op_spec": 0x3b, "stall_slot_backend": 0x3d,
           "stall_slot_frontend": 0x3e, "stall_slot": 0x3f, "cnt_cycles": 0x4004,
           "stall_backend_mem": 0x4005}
FORMATS = {"event": "config:0-15", "long": "config1:0"}


def arm(make_machine, part, **options):
    return Model(make_machine, {"CPU implementer": "0x41", "CPU architecture": 8,
                                "CPU variant": "0x0", "CPU part": f"{part:#x}", "CPU revision": 3,
                                "BogoMIPS": "2000.00"}, **options)


def neoverse(make_machine, part, counters=6, mesh=True, **options):
    model = arm(make_machine, part, **{"sockets": 1, **options})
    events = EVENTS | LAST_LEVEL | ({} if part == 0xd0c else FROM_V1)
    model.machine.add_pmu("armv8_pmuv3_0", None, "arm", counters, events, FORMATS, cpus="0-3")
    model.machine.set_pmu("armv8_pmuv3_0", extended_type=True)
    if part == 0xd0c:
        model.expect_stalls("armv8_pmuv3_0", "event=0x24", "backend")
    else:
        width = 5 if part == 0xd49 else 8
        model.expect_retiring("armv8_pmuv3_0", {
            "event=0x3a": width / 4, "event=0x3b": width / 4, "event=0x3d": 3 * width / 4,
            "event=0x3f": 3 * width / 4})
    if counters == 2:
        model.crowding = {"topdown"}
    if mesh:
        model.machine.add_uncore_pmu(
            "arm_cmn_0", None, 8, {"hnf_mc_reqs": "type=0x5,eventid=0xd"},
            formats={"type": "config:0-15", "eventid": "config:16-26"})
    return model


def grace(make_machine):
    model = neoverse(make_machine, 0xd4f, mesh=False, sockets=2)
    for socket in range(2):
        pmu = f"nvidia_scf_pmu_{socket}"
        model.machine.add_pmu(pmu, None, "uncore", 6, cpumask=2 * socket, events={
            "cmem_rd_data": 0x1a5, "cmem_wr_total_bytes": 0x1db}, formats={"event": "config:0-32"})
        model.load_sockets({f"{pmu}/cmem_rd_data/": 10**8, f"{pmu}/cmem_wr_total_bytes/": 10**9})
    model.expect_memory("perf", read=32e8, write=1e9)
    return model


def big_little(make_machine):
    """In Linux 6.1 a generic event cannot name one of these PMUs."""
    model = arm(make_machine, 0xd05, sockets=1)
    for pmu, cpus, absent in (("armv8_cortex_a55", "0-1", 0b1100),
                              ("armv8_cortex_a76", "2-3", 0b0011)):
        model.machine.add_pmu(pmu, None, "arm", 6, EVENTS, FORMATS, cpus=cpus)
        model.machine.set_pmu(pmu, absent_cpus=absent)
        model.expect("pmud_cpu_cycles_total", 4e9, pmu=pmu)
    for cpu in range(4):
        model.machine.sysfs.place_cpu(cpu, socket=0, core=cpu % 2, cluster_id=cpu // 2)
    return model


MACHINES = {
    "Neoverse N1": partial(neoverse, part=0xd0c),
    "Neoverse V1": partial(neoverse, part=0xd40),
    "Neoverse N2": partial(neoverse, part=0xd49),
    "Neoverse V2": grace,
    "Graviton4 VM": partial(neoverse, part=0xd4f, counters=2, mesh=False),
    "big.LITTLE": big_little}
