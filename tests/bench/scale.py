"""Many series, at two sizes."""
import time

from harness import SYNTHETIC
from harness.daemon import status_of

from .measure import Scraper, cpu_ms_of, pmud_with, pss_mb, show_growth


def series():
    def measure(n):
        with pmud_with(f"[synthetic]\nmax_targets = {n // 100}",
                       SYNTHETIC) as pmud:
            scraper, figures, memory = Scraper(pmud.port), {}, []
            time.sleep(2.5)
            assert scraper.get(packed=True).count(b"\npmud_synthetic_") == n
            assert scraper.get("/api/counters").count(b'"rate": null') == 0
            for what, pids, action in (
                    ("Text rendered (the web process, for HEAD), ms", pmud.pids[1:],
                     lambda: scraper.get(method="HEAD")),
                    ("A gzip scrape, ms of CPU", pmud.pids, lambda: scraper.get(packed=True)),
                    ("/api/counters, ms of CPU", pmud.pids, lambda: scraper.get("/api/counters"))):
                figures[what] = cpu_ms_of(pids, action, 30, 0.15)
                memory.append(pss_mb(pmud.pids))
            return {**figures, "Pss after each of these, at most, MB": max(memory),
                    "Peak resident, shared pages twice, MB": sum(
                        int(status_of(pid)["VmHWM"].split()[0]) for pid in pmud.pids) * 1024 / 1e6}

    show_growth(measure, 100000)
