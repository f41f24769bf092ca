"""How long changes take, and how an honest scraper fares in bad company. The slowest of each."""
import os
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import SOURCE, wait_for
from harness.credentials import basic, htpasswd
from harness.crowd import Crowd, Guessers

from .measure import (fast_section, fast_ticks, many_cgroups, ms_of, pmud_with, pss_mb,
                      quiet_tracepoints, show)


def slowest(change, times=5):
    """`change` returns a condition, to be waited for."""
    return max(ms_of(lambda: wait_for(change(i), pause=0.005)) for i in range(times))


def changes():
    with many_cgroups(1) as tree, tempfile.TemporaryDirectory() as directory:
        program = Path(directory, "program")
        subprocess.run(["cc", "-o", program, SOURCE / "tests/programs/probed.c"], check=True)
        binary = program.read_bytes()
        base = f"watch = yes\n[soft]\ncgroups = {tree.name}/*\n"

        with pmud_with(base) as pmud:
            def shows(text):
                return lambda: text in pmud.fetch("/metrics")

            def kill_web(i):
                os.kill(pmud.web_pid(), signal.SIGKILL)
                time.sleep(0.01)
                return shows("pmud_build_info")

            def edit(i):
                pmud.write(f"{base}[soft:edit{i}]")
                return shows(f"pmud_soft_edit{i}_")

            def install(i):
                Path(directory, f"late{i}").write_bytes(binary)
                return shows(f"pmud_soft_late_probe{i}_total")

            show("A killed web process answers again, ms", slowest(kill_web))
            show("An edit is in force, ms", slowest(edit))
            show("A new cgroup is counted, ms", slowest(lambda i: shows(tree.make(f"new{i}"))))
            pmud.reload("[soft:late]\n" + "".join(
                f"event.probe{i} = usdt:{directory}/late{i}:shop:order\n" for i in range(5)))
            show("A program that is installed late is probed, ms", slowest(install))

            pmud.reload(f"[soft]\n[soft:many]\nevents = {','.join(quiet_tracepoints(200))}")
            kept, scrapes = pmud.counter_descriptors() - 400, []
            pmud.reload("[soft]")
            while pmud.counter_descriptors() > kept:
                scrapes.append(ms_of(lambda: pmud.fetch("/metrics")))
            show("A scrape while 200 tracepoints close, ms", max(scrapes))


def among_crowd(n_cgroups):
    with many_cgroups(n_cgroups) as tree, pmud_with(
            f"[soft]\nattribution = descriptors\ncgroups = {tree.name}/*\nper = cpu\n"
            + fast_section("100ms")) as pmud:
        scrapes, memory = [], []
        time.sleep(0.5)
        first, start = fast_ticks(pmud)
        with Crowd(pmud.port) as crowd:
            while crowd.rounds < 20:
                scrapes.append(ms_of(lambda: pmud.fetch("/metrics")))
                memory.append(pss_mb(pmud.pids))
                time.sleep(0.05)
        last, end = fast_ticks(pmud)
        return (pmud.counter_descriptors(), max(scrapes), last - first, (end - start) * 10,
                max(memory))


def crowds():
    names = ("Counter descriptors", "A scrape among 2,000 bad connections, ms", "Ticks taken",
             "Ticks due", "Pss, MB")
    for name, *figures in zip(names, among_crowd(1), among_crowd(150)):
        show(name, *figures)

    with tempfile.NamedTemporaryFile("w") as users:
        print(htpasswd("prom", "right", cost=10), file=users, flush=True)
        with pmud_with(f"[soft]\n[http]\nbasic_auth_file = {users.name}") as pmud, \
                Guessers(pmud, "prom") as guessers:
            def scrape():
                assert pmud.request("/metrics", headers=basic("prom", "right")).status == 200

            wait_for(lambda: len(guessers.statuses) > 10)
            show("The first scrape among 50 guessers, ms", ms_of(scrape))
            show("Later ones, ms", max(ms_of(scrape) for _ in range(200)))
