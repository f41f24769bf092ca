"""A very large exposition, and clients that ask for much."""
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from harness.daemon import CPUS

from .measure import Scraper, fast_section, fast_ticks, many_cgroups, ms_of, pmud_with, pss_mb, show
from .workloads import EIGHT, in_cgroups


def beside(clients, watch, pause):
    """Runs the clients at one time. Returns what `watch` has returned meanwhile."""
    seen = []
    with ThreadPoolExecutor(len(clients)) as pool:
        running = [pool.submit(client) for client in clients]
        while not all(client.done() for client in running):
            seen.append(watch())
            time.sleep(pause)
        for client in running:
            client.result()
    return seen


def large_exposition(tree, attribution):
    def scrape():
        scraper = Scraper(pmud.port)
        for _ in range(4):
            assert scraper.get(packed=True).count(b'le="+Inf"') >= 1000 * len(EIGHT)

    def scrape_selection(n):
        """It leaves the answer packed, so that the time is pmud's and not the client's."""
        path = "/metrics?" + "&".join(["collect[]=soft:a"] * n)
        assert pmud.request(path, headers={"Accept-Encoding": "gzip"}).status == 200

    with pmud_with(f"attribution = {attribution}\n" + "".join(
            f"[soft:{name}]\ncgroups = {tree.name}/*\nevents = {','.join(EIGHT)}\n"
            f"peaks = {','.join(EIGHT)}\n" for name in "ab")) as pmud:
        time.sleep(4)
        probe = Scraper(pmud.port)
        return {
            "Text, MB": len(probe.get()) / 1e6,
            "Pss beside ten scrapers, at most, MB": max(
                beside([scrape] * 10, lambda: pss_mb(pmud.pids), 0.05)),
            "/-/healthy beside 16 of collect[], at most, ms": max(beside(
                [lambda n=n: scrape_selection(n + 1) for n in range(16)],
                lambda: ms_of(lambda: probe.get("/-/healthy")), 0.02))}


def ticks_beside_a_poller(tree):
    def poll():
        scraper = Scraper(pmud.port)
        while not stop.is_set():
            assert scraper.get("/api/resources").count(b"\n") > 1000 * len(EIGHT) * len(CPUS)

    def share():
        (first, began), _, (last, ended) = fast_ticks(pmud), time.sleep(10), fast_ticks(pmud)
        return (last - first) / (ended - began)

    with pmud_with(in_cgroups(tree, "descriptors") + fast_section("10ms")) as pmud:
        time.sleep(2)
        stop, alone = threading.Event(), share()
        with ThreadPoolExecutor(1) as pool:
            poller = pool.submit(poll)
            try:
                show("Of 100 ticks of 10 ms, alone and beside a poller", alone, share())
            finally:
                stop.set()
            poller.result()


def overload():
    # The names are as long as a container's in Kubernetes.
    with many_cgroups(1000, "x" * 98) as tree:
        show("Two sections with peaks on 1,000 cgroups", "BPF", "descriptors")
        figures = [large_exposition(tree, attribution) for attribution in ("bpf", "descriptors")]
        for what in figures[0]:
            show(f"  {what}", *(each[what] for each in figures))
        ticks_beside_a_poller(tree)
