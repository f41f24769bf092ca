"""Many series, sections and keys, each at two sizes."""
import resource
import tempfile
import time

from harness import SYNTHETIC, protobuf
from harness.daemon import run_pmud, status_of

from .measure import (Scraper, cpu_ms, cpu_ms_of, idle_cpu_ms, many_cgroups, pmud_with, pss_mb,
                      show_growth)


def series():
    def measure(n):
        with pmud_with(f"[synthetic]\nmax_targets = {n // 100}",
                       SYNTHETIC) as pmud:
            scraper, figures, memory = Scraper(pmud.port), {}, []
            time.sleep(2.5)
            assert scraper.get(packed=True).count(b"\npmud_synthetic_") == n
            assert scraper.get("/api/counters").count(b'"rate": null') == 0
            for what, pids, action in (
                    ("A plain scrape, ms of CPU", pmud.pids, scraper.get),
                    ("A gzip scrape, ms of CPU", pmud.pids, lambda: scraper.get(packed=True)),
                    ("The same in protobuf", pmud.pids,
                     lambda: scraper.get(packed=True, accept=protobuf.CONTENT_TYPE)),
                    ("/api/counters, ms of CPU", pmud.pids, lambda: scraper.get("/api/counters"))):
                figures[what] = cpu_ms_of(pids, action, 30, 0.15)
                memory.append(pss_mb(pmud.pids))
            return {**figures, "Pss after each of these, at most, MB": max(memory),
                    "Peak resident, shared pages twice, MB": sum(
                        int(status_of(pid)["VmHWM"].split()[0]) for pid in pmud.pids) * 1024 / 1e6}

    show_growth(measure, 100000)


def sections():
    def of_sections(n, collector):
        with many_cgroups(n) as tree, pmud_with("".join(
                f"[{collector}:s{i}]\ncgroups = {tree.name}/{i}\n" for i in range(n))) as pmud:
            figures = {"CPU until it is ready, ms": cpu_ms(pmud.pids)}
            assert pmud.metrics().total("pmud_targets") == n
            time.sleep(4)
            return {**figures, "CPU per second, ms": idle_cpu_ms(pmud.pids, 10) / 10}

    def of_keys(n):
        def check():
            before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
            assert run_pmud("check", "--config", file.name).returncode == 0
            return (sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before) * 1000

        with tempfile.NamedTemporaryFile("w") as file:
            print("[soft]", *(f"event.name_{i} = software/config=2,config1={i}/" for i in range(n)),
                  sep="\n", file=file, flush=True)
            return {"CPU of pmud check, ms": min(check() for _ in range(5))}

    for collector in ("soft", "cgroup"):
        show_growth(lambda n: of_sections(n, collector), 1000,
                    f"Sections of [{collector}] with one cgroup each")
    show_growth(of_keys, 4090, "event.NAME keys")
