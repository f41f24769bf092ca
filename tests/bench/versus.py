"""Beside node_exporter and perf stat, with the same events."""
import re
import socket
import subprocess
import time

from harness import wait_for
from harness.daemon import CPUS

from .measure import (Scraper, bare_reads, cpu_ms, cpu_ms_of, idle_cpu_ms, pmud_with, pss_mb,
                      quiet_tracepoints, running, show)

SOFTWARE = "context-switches, cpu-migrations, page-faults, minor-faults, major-faults"
TRACEPOINT = 2  # the type


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


def requests_per_second(port):
    report = subprocess.run(["wrk", "-t1", "-c4", "-d5s", f"http://127.0.0.1:{port}/metrics"],
                            check=True, capture_output=True, text=True).stdout
    assert "Non-2xx" not in report and "errors" not in report, report
    return float(re.search(r"Requests/sec: +(\S+)", report)[1])


def compare_scrapes(ports, pids, n_series):
    def row(what, ours, theirs, more_is_better=False):
        show(what, ours, theirs, ours / theirs if more_is_better else theirs / ours)

    scrapers = [Scraper(port) for port in ports]
    for scraper, prefix in zip(scrapers, (b"\npmud_soft_", b"\nnode_perf_")):
        assert scraper.get(packed=True).count(prefix) == n_series, (
            "the events differ; with a hardware PMU, node_exporter 1.5 always counts more")

    show("", "pmud", "node_exp.", "x better")
    row("CPU per scrape, ms", *(cpu_ms_of(own, lambda: scraper.get(packed=True), 100, 0.15)
                                for scraper, own in zip(scrapers, pids)))
    row("Pss, MB", *map(pss_mb, pids))
    row("Of that not from files, MB", *(pss_mb(own, "Pss_Anon") for own in pids))
    before = [cpu_ms(own) for own in pids]
    for _ in range(4):
        for scraper in scrapers:
            scraper.get(packed=True)
        time.sleep(15)
    row("CPU per minute, ms", *(cpu_ms(own) - used for own, used in zip(pids, before)))
    row("Requests per second", *map(requests_per_second, ports), True)


def compare_samples(tracepoints):
    def per_sample(pids):
        time.sleep(2)
        return idle_cpu_ms(pids, 10) / 100

    with pmud_with(f"[soft]\ninterval = 100ms\nevents = {','.join(tracepoints)}") as pmud:
        ours = per_sample(pmud.pids)
    with bare_reads(100, TRACEPOINT, tracepoints.values()) as bare:
        floor = per_sample([bare.pid])
    with running("perf", "stat", "-a", "-A", "-I", 100, "-o", "/dev/null",
                 "-e", ",".join(tracepoints)) as perf:
        theirs = per_sample([perf.pid])
    with bare_reads(1000, TRACEPOINT, tracepoints.values()) as bare:
        show("CPU per minute of the bare loop, ms", idle_cpu_ms([bare.pid], 20) * 3)
    show("", "pmud", "perf stat", "bare loop")
    show(f"CPU per sample of {len(tracepoints) * len(CPUS)} counters, ms", ours, theirs, floor)


def scrape_changing_values(tracepoints):
    """As many series with names as long, of an event that every scrape brings about."""
    def values():
        return [line.split()[-1] for line in scraper.get(packed=True).splitlines()
                if line.startswith(b"pmud_soft_syscalls_")]

    with pmud_with(f"[soft]\nevents = {SOFTWARE}\n" + "".join(
            f"event.{name.replace(':', '_')} = software/config=3,config1={i + 1}/\n"
            for i, name in enumerate(tracepoints))) as pmud, running(
                "sh", "-c", f"while :; do for cpu in {' '.join(map(str, CPUS))}; do "
                "taskset -c $cpu sleep 0.03; done; done"):
        scraper = Scraper(pmud.port)
        before, _, after = values(), time.sleep(0.2), values()
        assert sum(a != b for a, b in zip(before, after)) == len(tracepoints) * len(CPUS)
        show("CPU per scrape when those 500 values all change, ms",
             cpu_ms_of(pmud.pids, lambda: scraper.get(packed=True), 100, 0.15))


def compare():
    tracepoints = quiet_tracepoints(250)
    with socket.create_server(("127.0.0.1", 0)) as placeholder:
        port = placeholder.getsockname()[1]
    # Held open throughout, since only a tracepoint's last close is slow.
    with bare_reads(3600000, TRACEPOINT, tracepoints.values()):
        with pmud_with(f"[soft]\nevents = {SOFTWARE}, {','.join(tracepoints)}") as pmud, running(
                "prometheus-node-exporter", f"--web.listen-address=127.0.0.1:{port}",
                "--collector.disable-defaults", "--web.disable-exporter-metrics",
                "--collector.perf",
                *(f"--collector.perf.tracepoint={name}" for name in tracepoints),
                stderr=subprocess.DEVNULL) as exporter:
            wait_for(lambda: is_listening(port))
            compare_scrapes([pmud.port, port], [pmud.pids, [exporter.pid]], 255 * len(CPUS))
        scrape_changing_values(tracepoints)
        compare_samples(tracepoints)
