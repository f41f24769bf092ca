"""Machines that have only their cores, for tests of CPU metrics. An event is written as its code,
EVENT:UMASK in hexadecimal, with any further terms after a comma."""
import re

from .catalogue import arm, x86
from .machine import RAW


def make_x86(make_machine, vendor, family, model, flags="fpu", stepping=0, **options):
    machine = make_machine(**{"counters": 0, **options})
    machine.set_cpuinfo({"vendor_id": vendor, "cpu family": family, "model": model,
                         "stepping": stepping, "flags": flags, "bogomips": "4000.00"})
    return machine


def intel(make_machine, model, counters=8, slots=None, **options):
    machine = make_x86(make_machine, "GenuineIntel", 6, model, **options)
    machine.add_pmu("cpu", RAW, "intel", counters, slots,
                    x86.INTEL | ({"any": "config:21"} if counters == 4 else {}))
    machine.set_pmu("cpu", slots=bool(slots))
    return machine


def hybrid(make_machine, model, **options):
    machine = make_x86(make_machine, "GenuineIntel", 6, model, **options)
    machine.add_pmu("cpu_core", RAW, "intel", 8, x86.MORE_SLOTS, x86.INTEL, cpus="0")
    machine.add_pmu("cpu_atom", 1000, "intel", 6, None, x86.INTEL, cpus="1")
    machine.set_pmu("cpu_core", absent_cpus=0b10, extended_type=True, slots=True)
    machine.set_pmu("cpu_atom", absent_cpus=0b01, extended_type=True)
    return machine


def amd(make_machine, family, model, counters=6, **options):
    machine = make_x86(make_machine, "AuthenticAMD", family, model, **options)
    machine.add_pmu("cpu", RAW, "core", counters, formats=x86.AMD)
    return machine


def arm64(make_machine, part, revision=3, implementer=0x41, counters=6, lacks=(), **files):
    machine = make_machine(counters=0)
    machine.set_cpuinfo({"BogoMIPS": "50.00", "CPU implementer": hex(implementer),
                         "CPU variant": "0x0", "CPU part": hex(part), "CPU revision": revision})
    events = arm.EVENTS | arm.LAST_LEVEL | ({} if part == 0xd0c else arm.FROM_V1)
    machine.add_pmu("armv8_pmuv3_0", None, "arm", counters,
                    {name: code for name, code in events.items() if name not in lacks},
                    arm.FORMATS, cpus="0-1", **files)
    machine.set_pmu("armv8_pmuv3_0", extended_type=True)
    return machine


def power(make_machine, pvr, **files):
    machine = make_machine(counters=0)
    machine.set_cpuinfo({"revision": f"2.0 (pvr {pvr} 0200)", "machine": "PowerNV"})
    machine.add_pmu("cpu", RAW, "power", 4, **files)
    return machine


def coded(machine, rates, pmu=None):
    """The rates under the names that the machine's loads take."""
    pmu = pmu or next(name for name in machine.types if re.match("cpu|armv8", name))

    def name_of(code):
        if code in machine.codes:
            return code
        event, umask, more = re.fullmatch(r"(\w+):?(\w*)(.*)", code).groups()
        return machine.event(pmu, f"event=0x{event}{umask and ',umask=0x' + umask}{more}")

    return {name_of(code): round(rate) for code, rate in rates.items()}
