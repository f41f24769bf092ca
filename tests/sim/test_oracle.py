"""pmud's codes against those of perf 6.12. Each code that perf opens gets a rate of its own on the
simulated machine, so a name that counts that rate has been encoded alike."""
import collections
import itertools
import os
import subprocess
import sys

import pytest

from . import oracle
from .catalogue import x86
from .cores import amd, hybrid, intel

BATCH = 60


def batches(items, size):
    return [items[i:i + size] for i in range(0, len(items), size)]


def compare(machine, names):
    """Sorts the names into those that agree, that differ, that both refuse, and by pmud's cause."""
    for pmu in machine.types:
        machine.set_pmu(pmu, spare_counters=2 * BATCH)
    outcomes, rates = collections.defaultdict(list), itertools.count(1001)
    pmud = machine.start("")
    for batch in batches(names, BATCH):
        codes = oracle.codes_of_perf(machine, batch)
        load = {code: next(rates)**2 for code in set().union(*codes.values())}
        machine.codes |= {code: code for code in load}
        running = machine.load(load)
        pmud.reload("[cpu]\nper = system\n" + "".join(
            f"event.e{i} = {name}\n" for i, name in enumerate(batch)))
        machine.run(2)
        events = pmud.events("cpu")
        counters = {counter["event"]: counter for counter in pmud.api("counters")["counters"]
                    if counter.get("section") == "cpu"}
        for i, name in enumerate(batch):
            if not codes[name]:
                counts = events[f"e{i}"]["state"] == "counting"
                outcomes["differ" if counts else "both refuse"].append(name)
            elif events[f"e{i}"]["state"] != "counting":
                outcomes[events[f"e{i}"]["cause"]].append(name)
            else:
                agrees = counts_alike(machine, counters[f"e{i}"], codes[name], load)
                outcomes["agree" if agrees else "differ"].append(name)
        running.stop()
    return outcomes


def counts_alike(machine, counter, codes, load):
    """Some names have a unit, and so a scale: bytes for 64 of them, say."""
    names = {type: name for name, type in machine.types.items()}
    expected = {names[type]: load[type, code] * (1 if names[type].startswith("cpu_") else 2)
                for type, code in codes}
    found = {series["labels"].get("pmu", "cpu"): series["rate"] for series in counter["series"]}
    if found.keys() != expected.keys():
        return False
    scales = [found[pmu] / expected[pmu] for pmu in found]
    return any(scales == pytest.approx([scale] * len(scales), rel=1e-5)
               for scale in ([4, 32, 64] if counter.get("unit") else []) + [1])


@pytest.mark.parametrize("name", oracle.MACHINES)
def test_imported_names_are_encoded_as_perf_encodes_them(make_machine, name):
    machine = oracle.MACHINES[name](make_machine)
    oracle.import_names(machine)
    names = oracle.event_names(oracle.perf_list(machine))
    outcomes = compare(machine, names)
    print({outcome: len(found) for outcome, found in outcomes.items()})
    assert outcomes["differ"] == []
    assert len(outcomes["agree"]) >= 0.99 * (len(names) - len(outcomes["both refuse"])) > 400


@pytest.mark.parametrize("name", oracle.MACHINES)
def test_imported_metrics_can_be_counted(make_machine, name):
    machine = oracle.MACHINES[name](make_machine)
    oracle.import_names(machine)
    names = sorted({entry["MetricName"].lower() for entry in oracle.perf_list(machine)
                    if "MetricName" in entry})
    pmud, failed = machine.start(""), {}
    for batch in batches(names, 10):
        pmud.reload("[cpu]\nmetrics = " + ", ".join(batch))
        machine.run(2)
        events = pmud.events("cpu")
        failed |= {name: events[name]["cause"] for name in batch
                   if events[name]["state"] != "counting"}
    print(len(names), len(failed), *failed.items(), sep="\n")
    assert len(names) - len(failed) >= 0.95 * len(names) > 60


CORES = {
    **{f"Intel {model:X}": (lambda make, model=model: intel(
        make, model, counters=4 if model in (0x55, 0x8e) else 8, slots=x86.SLOTS))
       for model in (0x55, 0x8e, 0x7e, 0x8c, 0xa7, 0x6a, 0x8f, 0xcf, 0xad, 0xbe, 0xaf, 0xb6)},
    **{f"Intel {model:X}": (lambda make, model=model: hybrid(make, model))
       for model in (0x97, 0xaa, 0xbd)},
    **{f"AMD {family:X} {model:X}": (lambda make, key=(family, model): amd(make, *key))
       for family, model in ((0x17, 0x31), (0x19, 0x01), (0x19, 0x11), (0x1a, 0x02))}}


@pytest.mark.parametrize("name", CORES)
def test_each_builtin_code_is_perfs(make_machine, name):
    machine = CORES[name](make_machine)
    listed = {line.split()[0] for line in oracle.command(machine, "list").stdout.splitlines()}
    names = [name for name in oracle.event_names(oracle.perf_list(machine)) if name in listed]
    outcomes = compare(machine, names)
    assert set(outcomes) == {"agree"}, outcomes
    assert len(outcomes["agree"]) >= 6


def names_of_libpfm4(pmu, names):
    """In a process of its own, since the library takes its PMU only once."""
    script = f"""import ctypes
library = ctypes.CDLL("libpfm.so.4")
library.pfm_initialize()
print(*(name for name in {names} if library.pfm_find_event(name.encode()) >= 0))"""
    return subprocess.run([sys.executable, "-"], input=script, text=True, capture_output=True,
                          env={**os.environ, "LIBPFM_FORCE_PMU": pmu}, check=True).stdout.split()


@pytest.mark.parametrize("pmu, model", [("skx", 0x55), ("icx", 0x6a), ("spr", 0x8f)])
def test_no_name_of_libpfm4s_counts_another_event_than_perfs(make_machine, monkeypatch, pmu, model):
    monkeypatch.setenv("LIBPFM_FORCE_PMU", pmu)
    machine = CORES[f"Intel {model:X}"](make_machine)
    names = oracle.event_names(oracle.perf_list(machine))
    outcomes = compare(machine, names_of_libpfm4(pmu, names))
    assert outcomes["differ"] == [] and len(outcomes["agree"]) > 200
