"""From arch/powerpc/perf: power9-pmu.c, power10-pmu.c, imc-pmu.c, hv-24x7.c and hv-gpci.c. The
events' names are those of the firmware's catalogues; the offsets of the nest's are made up."""
from functools import partial

from ..machine import RAW
from .model import Model

TIMEBASE = 512_000_000
# For each generation: the names of a chip's reads and of its writes, and the bytes of each.
MEMORY_EVENTS = {
    9: [[f"PM_MCS{unit}_128B_{way}_DISP_PORT{port}" for unit in ("01", "23")
         for port in ("01", "23")] for way in ("RD", "WR")],
    10: [[f"PM_MCS_{way}_DATA_BLOCKS_MC{unit}_CHAN01" for unit in range(4)]
         for way in ("128B_RD", "64B_WR")]}
PVRS = {9: "004e 1200", 10: "0080 0200"}
BYTES = {9: (64, 64), 10: (128, 64)}
PRESCALING = {9: 256, 10: 4096}
COUNTS = (3000, 1000)  # a second, of each event that reads and each that writes
PARTITION = {"entitled_cycles": 2, "consumed_capped_cycles": 1, "consumed_uncapped_cycles": 0.5,
             "cycles_donated": 0.25, "purr_idle_cycles": 0.125}  # in processors


def power(make_machine, generation, platform):
    model = Model(make_machine, {"cpu": f"POWER{generation}", "timebase": TIMEBASE,
                                 "revision": f"2.0 (pvr {PVRS[generation]})", "platform": platform},
                  threads=2)
    model.machine.add_pmu("cpu", RAW, "power", 4)
    model.expect_stalls("cpu", "event=0x100f8", "dispatch")
    return model


def memory_rates(generation, chips):
    return {direction: 4 * count * PRESCALING[generation] * size * chips
            for direction, count, size in zip(("read", "write"), COUNTS, BYTES[generation])}


def scaled(events, scale):
    return {name + suffix: text for name, offset in events.items()
            for suffix, text in (("", offset), (".scale", str(scale)))}


def bare_metal(make_machine, generation):
    model = power(make_machine, generation, "PowerNV")
    machine = model.machine
    for unit in range(2):
        pmu = f"nest_mcs{2 * unit}{2 * unit + 1}_imc"
        counts = {name: count for names, count in zip(MEMORY_EVENTS[generation], COUNTS)
                  for name in names[2 * unit:2 * unit + 2]}
        machine.add_uncore_pmu(pmu, None, 0, scaled(
            {name: 8 * i for i, name in enumerate(counts)}, PRESCALING[generation]), "free_uncore")
        model.load_sockets({f"{pmu}/{name}/": count for name, count in counts.items()})

    scale = 512 if generation == 9 else 1
    events = {"CPM_NON_IDLE_INST": 0x28, "CPM_NON_IDLE_PCYC": 0x30}
    threads = {"CPM_CS_PCYC_USER": 0x1018, "CPM_CS_INST_USER": 0x1020}
    machine.add_pmu("core_imc", None, "free", cpumask="0,2", events=scaled(
        events | ({"CPM_PCYC": 0x18, "CPM_INST": 0x20} if generation == 9 else {}), scale))
    machine.add_pmu("thread_imc", None, "free",
                    events=scaled(threads if generation == 9 else events, scale))
    machine.load({"core_imc/CPM_NON_IDLE_INST/": 3000, "core_imc/CPM_NON_IDLE_PCYC/": 2000})

    rates = memory_rates(generation, chips=2)
    model.expect("pmud_ppc_imc_memory_read_bytes_total", rates["read"])
    model.expect("pmud_ppc_imc_memory_write_bytes_total", rates["write"])
    model.expect("instance:pmud_memory_bytes:rate5m", sum(rates.values()), source="ppc_imc")
    model.expect("pmud_ppc_imc_cpm_non_idle_inst_total", 2 * 3000 * scale, "power")
    model.expect("pmud_ppc_imc_ipc", 2 * 1.5, "power")
    return model


def add_24x7(model, generation, permitted):
    machine = model.machine
    counts = {name: count for names, count in zip(MEMORY_EVENTS[generation], COUNTS)
              for name in names}
    machine.add_pmu(
        "hv_24x7", None, "hv_24x7", cpumask=0,
        formats={"domain": "config:0-3", "chip": "config:16-31", "core": "config:16-31",
                 "vcpu": "config:16-31", "offset": "config:32-63", "lpar": "config1:0-15"},
        events={"CPM_INST": "domain=?,offset=0x20,core=?,lpar=0x0",
                **{name: f"domain=1,offset={8 * i:#x},chip=?,lpar=0x0"
                   for i, name in enumerate(counts)}},
        **{"interface/sockets": 2, "interface/chipspersocket": 2, "interface/coresperchip": 8})
    machine.set_pmu("hv_24x7", authority=permitted)
    machine.load({machine.event("hv_24x7", f"domain=1,offset={8 * i},chip={chip}"): count
                  for i, count in enumerate(counts.values()) for chip in range(4)})
    if permitted:
        model.expect_memory("perf", **memory_rates(generation, chips=2))


def add_gpci(model, permitted):
    machine = model.machine
    terms = {field: f"request=0x20,sibling_part_id=?,counter_info_version=0x8,length=8,"
                    f"offset={8 + 8 * i:#x}" for i, field in enumerate(PARTITION)}
    machine.add_pmu(
        "hv_gpci", None, "hv_gpci", cpumask=0,
        formats={"request": "config:0-31", "starting_index": "config:32-63",
                 "sibling_part_id": "config:32-63", "counter_info_version": "config1:16-23",
                 "length": "config1:24-31", "offset": "config1:32-63"},
        events={f"entitled_capped_uncapped_donated_idle_timebase_by_partition_{field}": text
                for field, text in terms.items()},
        **{"interface/collect_privileged": int(permitted)})
    machine.set_pmu("hv_gpci", authority=permitted)
    machine.load({machine.event("hv_gpci", terms[field].replace("?", "0xffffffff")):
                  int(share * TIMEBASE) for field, share in PARTITION.items()})

    for name, rate, labels in (("entitled", 2, {}), ("consumed", 1, {"kind": "capped"}),
                               ("consumed", 0.5, {"kind": "uncapped"}), ("donated", 0.25, {}),
                               ("idle", 0.125, {})):
        model.expect(f"pmud_perf_partition_{name}_seconds_total", rate, **labels)
    model.expect("instance:pmud_partition_entitlement_used:ratio5m", 0.75)


def powervm(make_machine, generation, permitted=True):
    model = power(make_machine, generation, "pSeries")
    add_24x7(model, generation, permitted)
    add_gpci(model, permitted)
    return model


MACHINES = {
    "POWER9": partial(bare_metal, generation=9),
    "POWER10": partial(bare_metal, generation=10),
    "POWER9, PowerVM": partial(powervm, generation=9),
    "POWER10, PowerVM": partial(powervm, generation=10),
    "POWER10, PowerVM without permission": partial(powervm, generation=10, permitted=False)}
