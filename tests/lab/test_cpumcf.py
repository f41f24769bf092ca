"""Big-endian s390x, with the stand-in module counter_sets for cpum_cf."""
import pytest

from harness import SOURCE, wait_for
from harness.charging import check_short_lives
from harness.client import Monotony
from harness.debian import S390X
from harness.guest import Guest
from harness.images import busybox_image
from harness.tracing import check_known_loads

PARAMETERS = "/sys/module/counter_sets/parameters"
ALL = "[cpumcf]\nsets = basic, problem_state, crypto, extended, mt_diagnostic\n"
AES = "pmud_cpumcf_aes_functions_total"


@pytest.fixture(scope="module")
def machine(image_root):
    image = busybox_image(S390X, image_root, [S390X.build_module("counter_sets")])
    with Guest(S390X, image, "-smp 2") as guest:
        guest.run("insmod /lab/counter_sets.ko")
        yield guest


@pytest.fixture(autouse=True)
def fully_authorized(guest):
    guest.run(f"cd {PARAMETERS}; echo 0x2f >authorization; echo 1 >smt")


def advance(guest, amount):
    guest.run(f"cd {PARAMETERS}; echo $(($(cat base) + {amount})) >base")


def authorize(guest, bits):
    guest.run(f"cd {PARAMETERS}; echo {bits} >authorization; echo change >alert")


def users(guest):
    return {s.labels["resource"]: s.value for s in guest.metrics().select("pmud_resource_users")
            if s.labels["resource"].startswith("cpumcf")}


def test_every_set_counts_exactly(guest):
    guest.start_pmud(ALL)
    advance(guest, 2**33 + 1)
    metrics = guest.metrics()
    for name, number, counter_set in [
            ("cpu_cycles", 0, "basic"), ("l1i_dir_writes", 2, "basic"),
            ("problem_state_instructions", 33, "problem_state"),
            ("ecc_function_count", 80, "crypto"), ("dflt_cc", 265, "extended"),
            ("mt_diag_cycles_one_thr_active", 448, "mt_diagnostic")]:
        assert [(s.labels, s.value) for s in metrics.select(f"pmud_cpumcf_{name}_total")] == [
            ({"cpu": cpu, "set": counter_set}, (number + 1) * (2**33 + 1)) for cpu in "01"]
    assert guest.series("pmud_cpumcf_cpu_cycles_total")[0]["value"] == 2**33 + 1


def test_the_defaults_are_the_authorized_ones_of_three_sets(guest):
    authorize(guest, 0x27)
    guest.start_pmud("default_collectors = yes")
    wait_for(lambda: guest.metrics().select("pmud_cpumcf_set_authorized"))
    metrics = guest.metrics()
    assert {s.labels["set"]: s.value for s in metrics.select("pmud_cpumcf_set_authorized")} == {
        "basic": 1, "problem_state": 1, "crypto": 0, "extended": 1, "mt_diagnostic": 1}
    assert users(guest) == {"cpumcf:alerts": 1, "cpumcf:basic": 1, "cpumcf:problem_state": 1}
    assert not metrics.select("pmud_event_failed")
    authorize(guest, 0x2f)
    wait_for(lambda: guest.metrics().select(AES))


def test_single_events_by_name_and_number(guest):
    guest.run(f"echo 0 >{PARAMETERS}/smt")
    guest.start_pmud("[cpumcf]\nper = system\nevents = aes_functions, 4, cpum_cf/event=0x81/, "
                     "cycles:u, 35, 448, NOPE")
    advance(guest, 1)
    assert {name: value for (name, _), value in guest.metrics().counters.items()
            if name.startswith("pmud_cpumcf") and value} == {
        AES: 2 * 77, "pmud_cpumcf_l1d_dir_writes_total": 2 * 5,
        "pmud_cpumcf_counter_129_total": 2 * 130, "pmud_cpumcf_cpu_cycles_u_total": 2 * 33}
    events = guest.events("cpumcf")
    assert "3.7 of the counter facility has no counter 35" in events["35"]["cause"]
    assert (events["448"]["errno"], events["NOPE"]["reason"]) == ("EOPNOTSUPP", "not_found")


@pytest.mark.parametrize("bits", [0x27, 0], ids=["one set", "all sets"])
def test_an_authorization_is_withdrawn_and_restored(guest, bits):
    guest.start_pmud(ALL)
    monotony = Monotony()
    advance(guest, 1)
    assert monotony.check(guest.metrics()).total(AES) == 2 * 77

    authorize(guest, bits)
    wait_for(lambda: not monotony.check(guest.metrics()).select(AES))
    assert guest.metrics().total("pmud_event_failed", event="crypto", reason="permission") == 1
    assert "cpumcf:crypto" not in users(guest)
    assert bool(guest.metrics().select("pmud_cpumcf_cpu_cycles_total")) == bool(bits)
    advance(guest, 1000)

    authorize(guest, 0x2f)
    wait_for(lambda: monotony.check(guest.metrics()).select(AES))
    advance(guest, 1)
    assert guest.metrics().total(AES) == 4 * 77
    assert not guest.metrics().select("pmud_event_failed")


def test_alerts_and_lost_data_are_counted_for_each_cpu(guest):
    guest.start_pmud("[cpumcf]")
    wait_for(lambda: guest.metrics().select("pmud_cpumcf_alerts_total"))
    guest.run(f"""
        echo '<3>cpum_cf: CPU[0] Counter data was lost' >/dev/kmsg
        for kind in lost lost mt change; do taskset 2 sh -c "echo $kind >{PARAMETERS}/alert"; done
        """)
    wait_for(lambda: guest.metrics().total("pmud_cpumcf_alerts_total", cpu="1") == 4)
    wait_for(lambda: {(s.labels["cpu"], s.labels["kind"]): s.value
                      for s in guest.metrics().select("pmud_cpumcf_lost_data_total")} == {
        ("0", "counter"): 0, ("0", "mt_diagnostic"): 0,
        ("1", "counter"): 2, ("1", "mt_diagnostic"): 1})
    assert guest.metrics().total("pmud_cpumcf_alerts_total", cpu="0") == 0


def test_the_example_gives_ibm_s_figures(guest):
    guest.start_pmud("interval = 200ms\n" + (SOURCE / "conf/examples/s390.conf").read_text())

    def figures():
        advance(guest, 1000)
        metrics = guest.metrics()
        return [s.value for name in ("cpi", "l1mp", "problem_state_ratio")
                for s in metrics.select(f"pmud_cpumcf_{name}", cpu="0")]

    wait_for(lambda: figures() == pytest.approx([1 / 2, 100 * (3 + 5) / 2, 34 / 2]))
    authorize(guest, 0x02)
    assert "problem_state counter set is not authorised" in " ".join(
        guest.attempt("pmud doctor")[1].split())


def test_sets_and_the_watch_go_with_their_last_user(guest):
    second = "[cpumcf:second]\nsets = basic\n"
    guest.start_pmud("[cpumcf]\nsets = basic, crypto\n" + second)
    assert users(guest) == {"cpumcf:alerts": 2, "cpumcf:basic": 2, "cpumcf:crypto": 1}
    assert guest.run(f"cat {PARAMETERS}/open_events") == str(2 * 8)
    guest.reload_pmud(second)
    assert users(guest) == {"cpumcf:alerts": 1, "cpumcf:basic": 1}
    guest.reload_pmud("[soft]")
    wait_for(lambda: "cpumcf" not in guest.metrics().text)
    wait_for(lambda: guest.run(f"cat {PARAMETERS}/open_events") == "0")
    assert "kmsg" not in guest.run("ls -l /proc/$(cat /run/pid)/fd")


def test_the_web_process_serves_under_seccomp(guest):
    guest.check_confined_web_process()


def test_a_compressed_scrape_is_whole(guest):
    guest.check_gzip()


def test_bpf_counts_short_lives_exactly(guest):
    check_short_lives(guest)


def test_trace_is_exact_on_known_loads(guest):
    check_known_loads(guest)
