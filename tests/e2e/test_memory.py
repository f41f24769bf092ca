"""The sampler runs out of address space."""
import resource
import time

import pytest

from harness import SANITIZED, wait_for
from harness.client import Metrics, Monotony
from harness.daemon import status_of

FAULTS, CLOCK = "pmud_soft_page_faults_total", "pmud_soft_clock_cpu_clock_seconds_total"
FROZEN_AFTER = 7  # seconds; a sampler may be silent for 5 before it counts as unhealthy


class Scraper:
    """Asserts that no answer of 200 has a clock that has stopped."""

    def __init__(self, pmud):
        self.pmud, self.monotony = pmud, Monotony()
        self.clock, self.moved_at = None, None

    def scrape(self):
        """None for a 503."""
        asked_at = time.monotonic()
        response = self.pmud.request("/metrics")
        if response.status == 503:
            return None
        assert response.status == 200, response.body
        metrics = self.monotony.check(Metrics(response.body.decode()))
        if not metrics.select(CLOCK):
            assert metrics.select("pmud_event_failed", section="soft:clock"), "lost in silence"
        elif metrics.total(CLOCK) != self.clock:
            self.clock, self.moved_at = metrics.total(CLOCK), time.monotonic()
        else:
            assert asked_at - self.moved_at < FROZEN_AFTER, "/metrics is 200 with frozen values"
        return metrics


@pytest.mark.skipif(SANITIZED, reason="the sanitizers reserve their address space at the start")
@pytest.mark.parametrize("spare_kib", [0, 256, 1024, 2048, 4096, 16384])
def test_new_cgroups_are_counted_or_reported_under_a_tight_limit(cgroups, start, spare_kib):
    names = {cgroups.make("first")}
    pmud = start(f"interval = 100ms\n[soft]\ncgroups = {cgroups.name}/*\n"
                 "[soft:clock]\nevents = cpu-clock")
    scraper = Scraper(pmud)
    assert scraper.scrape().label_values(FAULTS, "cgroup") == names

    limits = resource.prlimit(pmud.pid, resource.RLIMIT_AS)
    size_kib = int(status_of(pmud.pid)["VmSize"].split()[0])
    resource.prlimit(pmud.pid, resource.RLIMIT_AS, ((size_kib + spare_kib) * 1024, limits[1]))
    names |= {cgroups.make(f"c{i}") for i in range(500)}

    def is_counted_or_reported():
        metrics = scraper.scrape()
        is_logged = "memory" in pmud.log.replace(str(pmud.config.parent), "").lower()
        if not metrics:
            return is_logged and pmud.request("/-/healthy").status == 503
        missing = names - metrics.label_values(FAULTS, "cgroup")
        skipped = [s.value for s in metrics.select("pmud_targets_skipped", section="soft")]
        return not missing or is_logged and (
            skipped == [len(missing)] or metrics.select("pmud_event_failed", section="soft"))

    def keeps_moving_or_refuses():
        clock = scraper.clock
        metrics = scraper.scrape()
        return not metrics or not metrics.select(CLOCK) or scraper.clock > clock

    def has_recovered():
        metrics = scraper.scrape()
        return metrics and metrics.label_values(FAULTS, "cgroup") == names and (
            metrics.total("pmud_targets_skipped") == 0 and not metrics.select("pmud_event_failed"))

    try:
        wait_for(is_counted_or_reported, timeout=20, pause=0.1)
        for _ in range(3):
            wait_for(keeps_moving_or_refuses, pause=0.1)
    finally:
        resource.prlimit(pmud.pid, resource.RLIMIT_AS, limits)
    wait_for(has_recovered, timeout=90, pause=0.1)
    assert pmud.request("/-/healthy").status == 200
