"""From arch/s390/kernel: perf_cpum_cf.c, perf_cpum_cf_events.c, perf_pai_crypto.c, perf_pai_ext.c
and topology.c."""
from .model import WORK, Model

BASIC = ["CPU_CYCLES", "INSTRUCTIONS", "L1I_DIR_WRITES", "L1I_PENALTY_CYCLES", "L1D_DIR_WRITES",
         "L1D_PENALTY_CYCLES"]
HITS = ["IV", "CHIP_HIT", "DRAWER_HIT"]
DISTANCES = ["ON_MODULE", "ON_DRAWER", "OFF_DRAWER"]


def cache_writes(cache):
    near = [f"{cache}_{source}{hit}" for source in ("REQ", "ON_CHIP")
            for hit in ("", *(f"_{hit}" for hit in HITS))]
    return [*near, *(f"{cache}_{distance}" for distance in DISTANCES),
            *(f"{cache}_{distance}_MEMORY" for distance in ("ON_CHIP", *DISTANCES))]


# The counters 145 to 183: where each level-1 miss was served from.
SOURCES = [*cache_writes("DCW"),
           *(f"IDCW_{distance}_{hit}" for distance in DISTANCES for hit in HITS),
           *cache_writes("ICW")]
NUMBERS = {**{name: number for number, name in enumerate(BASIC)},
           "PROBLEM_STATE_CPU_CYCLES": 32, "PROBLEM_STATE_INSTRUCTIONS": 33, "AES_FUNCTIONS": 76,
           "L1C_TLB2_MISSES": 143, **{name: 145 + i for i, name in enumerate(SOURCES)},
           "MT_DIAG_CYCLES_ONE_THR_ACTIVE": 448, "MT_DIAG_CYCLES_TWO_THR_ACTIVE": 449}
# Of the 39 sources, which all have one rate here, so many belong to each level.
LEVELS = {"l2": 4, "l3": 8, "l4_local": 14, "l4_remote": 5, "memory": 8}


def z16(make_machine):
    """Two cores of two threads, in two books whose chips have the same number."""
    model = Model(make_machine, {"vendor_id": "IBM/S390", "machine": 3931}, threads=2)
    machine = model.machine
    for cpu in range(4):
        pair = [cpu & 2, cpu | 1]
        machine.sysfs.place_cpu(cpu, socket=1, core=cpu // 2, threads=pair, book_id=cpu // 2,
                                drawer_id=4, core_siblings_list=f"{pair[0]}-{pair[1]}")
    (machine.procfs / "service_levels").write_text(
        "CPU-MF: Counter facility: version=3.7 authorization=002f\n")
    machine.add_pmu("cpum_cf", None, "cpum_cf", events=NUMBERS)
    machine.set_pmu("cpum_cf", authority=0x2f)
    machine.add_pmu("pai_crypto", None, "free", events={"CRYPTO_ALL": 0x1000})
    machine.add_pmu("pai_ext", None, "free", events={"NNPA_ALL": 0x1800})
    model.counts = {"cycles", "instructions", "page-faults", "context-switches"}

    rates = {"CPU_CYCLES": WORK["cycles"], "INSTRUCTIONS": WORK["instructions"],
             "L1I_DIR_WRITES": 9_000_000, "L1D_DIR_WRITES": 30_000_000, "AES_FUNCTIONS": 50,
             "PROBLEM_STATE_INSTRUCTIONS": 10**9, "L1C_TLB2_MISSES": 600_000_000,
             "MT_DIAG_CYCLES_TWO_THR_ACTIVE": 10**9, **dict.fromkeys(SOURCES, 1_000_000)}
    machine.load({f"cpum_cf/{name}/": rate for name, rate in rates.items()}
                 | {"pai_crypto/CRYPTO_ALL/": 70, "pai_ext/NNPA_ALL/": 5})

    model.expect("pmud_cpumcf_cpu_cycles_total", 8e9)
    model.expect("instance:pmud_cpumcf_cpi:ratio5m", 2 / 3)
    model.expect("instance:pmud_cpumcf_l1mp:ratio5m", 1.3)
    model.expect("instance:pmud_cpumcf_finite_cpi:ratio5m", 0.2, "s390")
    model.expect("instance:pmud_pai_operations:rate5m", 280, "s390", kind="crypto")
    model.expect("instance:pmud_pai_operations:rate5m", 20, "s390", kind="nnpa")
    model.expect("instance_stage:pmud_stalled_cycles:ratio5m", 0.3, "topdown", stage="memory")
    model.expect("pmud_cpumcf_finite_cpi", 0.2, "s390", cpu="0")
    for level, n in LEVELS.items():
        model.expect(f"pmud_cpumcf_{level}_ratio", n / 39, "s390", cpu="0")
        model.expect("instance_source:pmud_cpumcf_l1_misses:ratio5m", n / 39, "s390", source=level)
    return model


MACHINES = {"z16": z16}
