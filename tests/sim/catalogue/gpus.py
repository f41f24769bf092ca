"""From drivers/gpu/drm/amd: amdgpu/amdgpu_pmu.c, and the get_gpu_metrics() of vega20_hwmgr.c,
arcturus_ppt.c, aldebaran_ppt.c and smu_v13_0_6_ppt.c. Each sits in a Zen 3 host."""
from functools import partial

from harness.gpu_metrics import gpu_metrics

from .x86 import epyc

PCI = "0000:43:00.0"
FORMATS = {"event": "config:0-7", "instance": "config:8-15", "umask": "config:16-23"}
WATTS, BEATS = 300, 1_000_000
# What each field gains in a second.
RATES = {"energy": WATTS * 2**16, "ticks": 1000, "ppt": 250, "prochot": 0, "socket_thm": 10,
         "vr_thm": 20, "hbm_thm": 30, "gfx_activity": 80_000, "mem_activity": 40_000,
         "recovery": 1, "replay": 2, "rollover": 3, "nak_sent": 4, "nak_rcvd": 5}


def add_table(model, card, pci, device, revision, fields, wide=("energy",), **fixed):
    """The fields of 32 bits start just below their end, so that they wrap."""
    def table(seconds):
        links = {"read": [7 * seconds] * 2, "written": [9 * seconds] * 2}
        values = {name: 10**12 + RATES[name] * seconds if name in wide
                  else (RATES[name] * (seconds - 20) - 1000 * (name != "prochot")) % 2**32
                  for name in fields}
        return gpu_metrics(revision, **links, **values, **fixed)

    directory = model.machine.sysfs.add_gpu(card, pci, table(0), device)
    run, elapsed = model.run, 0

    def run_and_count(seconds):
        nonlocal elapsed
        for step in [seconds] if wide else [1] * seconds:
            run(step)
            elapsed += step
            model.machine.sysfs.write(f"{directory}/gpu_metrics", table(elapsed))

    model.run = run_and_count
    if "energy" in fields:
        model.expect("pmud_amdgpu_energy_joules_total", WATTS, pci=pci)
        model.expect("instance_pci:pmud_amdgpu_watts:rate5m", WATTS, pci=pci)
    if "gfx_activity" in fields:
        model.expect("pmud_amdgpu_busy_ticks_total", 800, pci=pci, block="gfx")
        model.expect("pmud_amdgpu_busy_ticks_total", 400, pci=pci, block="memory")
    return directory


def add_links(model, instances):
    events = {f"xgmi_link{link}_data_outbound": f"event=0x7,instance={instance},umask=0x2,type=0x2"
              for link, instance in enumerate(instances)}
    model.machine.add_pmu("amdgpu_0", None, "amdgpu", 4, events, FORMATS | {"type": "config:56-63"})
    model.machine.load({f"amdgpu_0/{name}/": BEATS for name in events})
    model.expect("pmud_amdgpu_xgmi_transmit_bytes_total", 32 * BEATS * len(instances))
    model.expect("instance_pci_link:pmud_xgmi_bytes:rate5m", 32 * BEATS, link="1",
                 direction="transmit")


def host(make_machine):
    return epyc(make_machine, 0x19, 0x01, watchdog=True)


def mi50(make_machine):
    model = host(make_machine)
    add_table(model, 0, PCI, 0x66a1, 0, [])
    add_links(model, [0x46, 0x47])
    events = {f"cake{link}_{name}": f"event={event},instance={0x46 + link},umask={umask}"
              for link in range(2)
              for name, event, umask in (("pcsout_txdata", 7, 2), ("pcsout_txmeta", 7, 4),
                                         ("ftiinstat_reqalloc", 11, 4),
                                         ("ftiinstat_rspalloc", 11, 8))}
    model.machine.add_pmu("amdgpu_df_0", None, "amdgpu", 4, events, FORMATS)
    model.machine.load({f"amdgpu_df_0/{name}/": 5000 for name in events})
    model.expect("pmud_amdgpu_df_requests_total", 10_000, "amdgpu")
    return model


def mi100(make_machine):
    model = host(make_machine)
    add_table(model, 0, PCI, 0x738c, 3, ["energy"], wide=())
    add_links(model, range(0x4b, 0x51))
    return model


def mi200(make_machine):
    model = host(make_machine)
    add_table(model, 0, PCI, 0x740c, 3, ["energy", "gfx_activity", "mem_activity"])
    add_table(model, 1, "0000:46:00.0", 0x740c, 3, ["gfx_activity", "mem_activity"], energy=0)
    model.expect("pmud_amdgpu_energy_joules_total", None, pci="0000:46:00.0")
    return model


def mi300(make_machine, revision):
    model = host(make_machine)
    add_table(model, 0, PCI, 0x74a1, revision, RATES)
    model.expect("instance_pci_link:pmud_xgmi_bytes:rate5m", 7 * 1024, link="1", direction="read")
    model.expect("instance_pci_link:pmud_xgmi_bytes:rate5m", 9 * 1024, link="1", direction="write")
    for rate, kind in enumerate(("recovery", "replay", "replay_rollover", "nak_sent",
                                 "nak_received"), 1):
        model.expect("pmud_amdgpu_pcie_errors_total", rate, kind=kind)
    if revision >= 6:
        model.expect("instance_pci_block:pmud_amdgpu_busy:ratio5m", 0.8, block="gfx")
        for cause, share in (("power", 0.25), ("socket_temperature", 0.01),
                             ("regulator_temperature", 0.02), ("memory_temperature", 0.03)):
            model.expect("instance_pci_cause:pmud_amdgpu_throttled:ratio5m", share, cause=cause)
    return model


MACHINES = {"MI50": mi50, "MI100": mi100, "MI200": mi200,
            "MI300, Linux 6.12": partial(mi300, revision=5), "MI300": partial(mi300, revision=6)}
