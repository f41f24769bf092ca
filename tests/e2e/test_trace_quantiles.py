"""From a known load, through `trace`, to a quantile in Prometheus."""
import json
import math
import subprocess
import sys

from harness import wait_for
from harness.prometheus import Prometheus, job
from harness.protobuf import index_of

SIZE, NAP = "pmud_trace_size_bytes", "pmud_trace_nap_seconds"
LOAD = """
import json, os, time
null, took = os.open("/dev/null", os.O_WRONLY), []
for size, nap in [(100, 0.001)] * 95 + [(70000, 0.04)] * 5:
    os.pwrite(null, bytes(size), 0)
    began = time.monotonic()
    time.sleep(nap)
    took.append(time.monotonic() - began)
print(json.dumps(sorted(took)))
"""


def run_load(cgroups):
    """Returns how long each nap took as the program saw it, the shortest first."""
    return json.loads(subprocess.check_output([*cgroups.enter("a"), sys.executable, "-c", LOAD]))


def test_a_known_99th_percentile_arrives_in_both_formats(cgroups, start, spawn, tmp_path):
    pmud = start(f"""
        [trace]
        cgroups = {cgroups.make("a")}
        histogram.size_bytes = count of syscalls:sys_enter_pwrite64
        latency.nap = syscall:clock_nanosleep""")
    text = Prometheus(spawn, tmp_path / "text", job("pmud", pmud.port))
    native = Prometheus(spawn, tmp_path / "native", job("pmud", pmud.port), native=True)
    longest = run_load(cgroups)[98]
    for name in (SIZE, NAP):
        wait_for(lambda: text.query(f"{name}_count") == [100]
                 == native.query(f"histogram_count({name})"), timeout=90, pause=0.2)

    def p99(prometheus, name):
        value, = prometheus.query(f"histogram_quantile(0.99, {name})")
        return value

    assert 4**8 < p99(text, SIZE + "_bucket") <= 4**9
    assert index_of(p99(native, SIZE)) == index_of(70000)
    assert text.query(SIZE + "_sum") == native.query(f"histogram_sum({SIZE})") == [359500]
    # A busy machine wakes a sleeper late, but never early.
    assert 2**-5 < p99(text, NAP + "_bucket") <= 2**math.ceil(math.log2(longest))
    assert index_of(0.04) <= index_of(p99(native, NAP)) <= index_of(longest)


def test_a_histogram_that_a_reload_turns_into_a_latency_starts_afresh(cgroups, start):
    section = f"[trace]\ncgroups = {cgroups.make('a')}\n"
    pmud = start(section + "histogram.nap_seconds = count of syscalls:sys_enter_pwrite64")
    run_load(cgroups)
    before = pmud.families()[NAP].only()
    assert before.bins == {index_of(100): 95, index_of(70000): 5}

    pmud.reload(section + "latency.nap = syscall:clock_nanosleep")
    after = wait_for(lambda: pmud.families().get(NAP)).only()
    assert (after.count, len(after.buckets)) == (0, 28) and after.start > before.start
    took = run_load(cgroups)
    after = pmud.families()[NAP].only()
    assert after.count == 100 and 0.295 <= after.sum <= sum(took)
