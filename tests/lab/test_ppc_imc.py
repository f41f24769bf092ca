"""The real imc-pmu driver, on two chips of two cores. Its counters move only when told to."""
import re

import pytest

from harness import SOURCE, wait_for
from harness.charging import check_short_lives
from harness.debian import PPC64EL, run
from harness.guest import Guest
from harness.images import busybox_image
from harness.tracing import check_known_loads
from harness.powernv import add_counters

ADD = "/sys/module/imc_firmware/parameters/add"
READ, INSTRUCTIONS = "pmud_ppc_imc_memory_read_bytes_total", "pmud_ppc_imc_cpm_inst_total"
USER_INSTRUCTIONS = "pmud_ppc_imc_cpm_cs_inst_user_total"
CORE, THREAD = "[ppc_imc]\ndomains = nest, core\n", "[ppc_imc]\nprocesses = job\n"


@pytest.fixture(scope="module")
def machine(image_root):
    image = busybox_image(PPC64EL, image_root, [PPC64EL.build_module("imc_firmware")])
    address = re.search(r"(\w+) . thread_imc_mem\n", run("nm", PPC64EL.kernel))[1]
    with add_counters(Guest(PPC64EL, image, "-smp 4,sockets=2,cores=2"), image.parent) as guest:
        guest.write("/run/job", f"""\
            #!/bin/sh
            while read amount; do echo 0 -1 {0x1020} $amount >{ADD}; echo done; done""")
        guest.run(f"""
            insmod /lab/imc_firmware.ko thread_memory=0x{address}
            chmod +x /run/job; mkfifo /run/in /run/out; /run/job <>/run/in 1<>/run/out &""")
        yield guest


def add(guest, pmu, cpu, offset, amount):
    guest.run(f"echo $(cat /sys/bus/event_source/devices/{pmu}/type) {cpu} {offset} {amount} "
              f">{ADD}")


def add_in_job(guest, amount):
    guest.run(f"echo {amount} >/run/in; read done </run/out")


def by(guest, name, *labels):
    return {tuple(s.labels[label] for label in labels): s.value
            for s in guest.metrics().select(name)}


def test_memory_traffic_of_each_chip_needs_no_configuration(guest):
    guest.start_pmud("default_collectors = yes")
    add(guest, "nest_mcs01_imc", 0, 0xd0, 1)
    add(guest, "nest_mcs01_imc", 0, 0xf0, 10)
    add(guest, "nest_mcs23_imc", 0, 0x1d0, 100)
    add(guest, "nest_mcs23_imc", 3, 0x1f0, 7)
    add(guest, "nest_mcs01_imc", 3, 0xd8, 2**33)
    assert by(guest, READ, "chip") == {("0",): 111 * 256 * 64, ("1",): 7 * 256 * 64}
    assert by(guest, "pmud_ppc_imc_memory_write_bytes_total", "chip") == {
        ("0",): 0, ("1",): 2**33 * 256 * 64}
    assert guest.metrics().labels(READ) == [{"chip": "0"}, {"chip": "1"}]
    assert not guest.resources("mode") and "warning" not in guest.log


def test_each_core_counts_exactly(guest):
    guest.start_pmud(CORE + "[ppc_imc:named]\nevents = CPM_NON_IDLE_INST\nper = socket")
    for cpu in range(4):
        add(guest, "core_imc", cpu, 0x20, cpu + 1)
        add(guest, "core_imc", cpu, 0x28, 1)
    cores = by(guest, INSTRUCTIONS, "pmu", "chip", "core")
    assert [(key[:2], value) for key, value in cores.items()] == [
        (("core_imc", str(cpu // 2)), (cpu + 1) * 512) for cpu in range(4)]
    assert by(guest, "pmud_ppc_imc_named_cpm_non_idle_inst_total", "chip") == {
        ("0",): 1024, ("1",): 1024}
    assert [(r["state"], sorted(r["users"])) for r in guest.resources("mode")] == [
        ("core", ["ppc_imc", "ppc_imc:named"])]


def test_a_reload_moves_between_core_and_thread_mode(guest):
    guest.start_pmud(CORE)
    for turn in (1, 2):
        guest.reload_pmud(THREAD + "domains = nest, thread")
        add_in_job(guest, 5)
        assert by(guest, USER_INSTRUCTIONS, "process") == {("job",): turn * 5 * 512}
        assert len(by(guest, READ, "chip")) == 2
        guest.reload_pmud(CORE)
        add(guest, "core_imc", 1, 0x20, 3)
        assert guest.metrics().total(INSTRUCTIONS) == turn * 3 * 512
    assert "warning" not in guest.log


def test_a_mode_that_another_program_holds_is_named_and_retried(guest):
    guest.write("/run/other.conf", "[daemon]\ndefault_collectors = no\ncontrol_socket = /run/o\n"
                + CORE)
    other = guest.run("pmud --config /run/other.conf --listen :1 2>/run/other & echo $!")
    wait_for(lambda: "Ready." in guest.run("cat /run/other"))
    guest.start_pmud(THREAD)
    event = guest.events("ppc_imc")["CPM_CS_INST_USER"]
    assert (event["reason"], event["errno"]) == ("busy", "EBUSY")
    assert "another program" in event["cause"] and not guest.metrics().select(USER_INSTRUCTIONS)

    guest.run(f"kill {other}")
    wait_for(lambda: guest.metrics().select(USER_INSTRUCTIONS))
    add_in_job(guest, 2)
    assert guest.metrics().total(USER_INSTRUCTIONS) == 1024


def test_a_pause_frees_the_mode(guest):
    guest.write("/run/thread.conf", "[daemon]\ndefault_collectors = no\n" + THREAD)
    guest.start_pmud((SOURCE / "conf/examples/power.conf").read_text())
    assert "EBUSY" in guest.attempt("pmud doctor -c /run/thread.conf")[1]
    guest.run("pmud pause -- pmud doctor -c /run/thread.conf")
    wait_for(lambda: guest.metrics().select(INSTRUCTIONS))


def test_nothing_counts_twice_when_the_owner_goes_offline(guest):
    guest.start_pmud(CORE)
    add(guest, "nest_mcs01_imc", 3, 0xd0, 1)
    owner = int(guest.run("cat /sys/bus/event_source/devices/nest_mcs01_imc/cpumask")[-1])
    guest.set_cpu(owner, False)
    wait_for(lambda: len(guest.metrics().select(INSTRUCTIONS)) == 3)
    guest.run("pmud reload")
    add(guest, "nest_mcs01_imc", 5 - owner, 0xd0, 10)
    assert by(guest, READ, "chip") == {("0",): 0, ("1",): 11 * 256 * 64}

    guest.set_cpu(owner, True)
    wait_for(lambda: len(guest.metrics().select(INSTRUCTIONS)) == 4)
    add(guest, "nest_mcs01_imc", owner, 0xd0, 100)
    add(guest, "core_imc", owner, 0x20, 1)
    assert guest.metrics().total(READ) == 111 * 256 * 64
    assert guest.metrics().total(INSTRUCTIONS) == 512


def test_the_web_process_serves_under_seccomp(guest):
    guest.check_confined_web_process()


def test_a_compressed_scrape_is_whole(guest):
    guest.check_gzip()


def test_bpf_counts_short_lives_exactly(guest):
    check_short_lives(guest)


def test_trace_is_exact_on_known_loads(guest):
    check_known_loads(guest)
