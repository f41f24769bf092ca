import os
import re

import pytest
from prometheus_client.openmetrics.parser import text_string_to_metric_families

from harness import SOURCE, wait_for
from harness.daemon import CPUS, load, run_pmud

BOTH_WAYS = pytest.mark.usefixtures("attribution")
CALLS, FAULTS = "pmud_soft_n_total", "pmud_soft_page_faults_total"


def section(cgroups, glob="*", more=""):
    return (f"[soft]\ncgroups = {cgroups.name}/{glob}\nevents = page-faults\n"
            f"event.n = syscalls:sys_enter_getitimer\n{more}")


def counted(pmud):
    return pmud.metrics().label_values(CALLS, "cgroup")


@BOTH_WAYS
def test_each_cgroup_gets_its_own_load_and_its_descendants(start, cgroups):
    a, b, inner = cgroups.make("a"), cgroups.make("b"), cgroups.make("b/inner")
    pmud = start(section(cgroups, "**"))
    assert pmud.metrics().total(FAULTS) == 0
    load("write-faults", 20000, "getitimer", 100, prefix=cgroups.enter("a"))
    load("write-faults", 50000, "getitimer", 20, prefix=cgroups.enter("b/inner"))
    load("getitimer", 3, prefix=cgroups.enter("b"))
    load("write-faults", 30000, "getitimer", 5000)

    metrics = pmud.metrics()
    assert {s.labels["cgroup"]: (s.labels["depth"], s.value) for s in metrics.select(CALLS)} == {
        a: ("2", 100), b: ("2", 23), inner: ("3", 20)}
    assert metrics.total(FAULTS, cgroup=a) == pytest.approx(20000, rel=0.05)
    assert metrics.total(FAULTS, cgroup=b) == pytest.approx(50000, rel=0.05)


@BOTH_WAYS
def test_500_cgroups_come_and_go_without_a_trace(start, cgroups):
    pmud = start("interval = 1h\n" + section(cgroups))
    assert pmud.events("soft")["n"]["state"] == "idle" and pmud.section("soft")["state"] == "up"
    descriptors, resources = pmud.counter_descriptors(), pmud.api("resources")
    names = {cgroups.make(f"c{i}") for i in range(500)}
    wait_for(lambda: counted(pmud) == names, timeout=120)
    for i in range(500):
        cgroups.remove(f"c{i}")
    wait_for(lambda: cgroups.name not in pmud.metrics().text)
    wait_for(lambda: pmud.counter_descriptors() == descriptors, timeout=120)
    wait_for(lambda: pmud.api("resources") == resources)
    assert "warning" not in pmud.log


@BOTH_WAYS
@pytest.mark.parametrize("seen_gone", [False, True])
def test_a_cgroup_that_is_made_again_is_reopened_and_carries_on(start, cgroups, seen_gone):
    cgroups.make("a")
    pmud = start(section(cgroups))
    load("getitimer", 1000, prefix=cgroups.enter("a"))
    cgroups.remove("a")
    if seen_gone:
        wait_for(lambda: not counted(pmud))
    cgroups.make("a")
    wait_for(lambda: counted(pmud))
    assert pmud.metrics().total(CALLS) == 1000
    wait_for(lambda: pmud.rise(CALLS, lambda: load("getitimer", 7, prefix=cgroups.enter("a"))) == 7)


@BOTH_WAYS
def test_a_reload_keeps_a_cgroup_counting_and_shares_it(start, cgroups):
    name = cgroups.make("a")
    pmud = start(section(cgroups))
    load("getitimer", 10, prefix=cgroups.enter("a"))
    descriptors = pmud.counter_descriptors()
    pmud.reload(section(cgroups) + f"[soft:b]\ncgroups = {name}\nevents = faults\nper = cpu")
    load("getitimer", 5, prefix=cgroups.enter("a"))
    assert pmud.metrics().total(CALLS) == 15 and pmud.counter_descriptors() == descriptors
    assert len(pmud.metrics().select("pmud_soft_b_page_faults_total", cgroup=name)) == len(CPUS)


@pytest.mark.parametrize("attribution, more, prefix, remedy", [
    ("bpf", "max_targets = 3", [], "max_targets"),
    ("descriptors", "max_targets = 3", [], "max_targets"),
    ("descriptors", "", ["prlimit", f"--nofile={32 + (1 + 3 * 3) * len(CPUS)}"], "LimitNOFILE"),
])
def test_what_does_not_fit_is_counted_and_displaces_nothing(start, cgroups, attribution, more,
                                                            prefix, remedy):
    first = {cgroups.make(name) for name in "xyz"}
    pmud = start(section(cgroups, more=more), prefix=prefix)
    for name in "ab":
        cgroups.make(name)
    wait_for(lambda: pmud.metrics().total("pmud_targets_skipped", section="soft") == 2)
    assert counted(pmud) == first and pmud.section("soft")["state"] == "up"

    cgroups.remove("x")
    wait_for(lambda: len(counted(pmud) - first) == 1)
    assert pmud.metrics().total("pmud_targets_skipped") == 1
    assert pmud.log.count("left out") == 1 and remedy in pmud.log


def test_awkward_names_stay_apart_in_every_format(start, cgroups, attribution):
    names = [b'q"uote', b"a\\x2db", b"a-b", b"bad\xff", b"bad\xfe", "bad\ufffdff".encode(),
             b"tab\t{},=", "gr\u00fcn".encode()]
    for name in names:
        cgroups.make(os.fsdecode(name))
    pmud = start(section(cgroups))
    in_json = {series["labels"]["cgroup"] for series in pmud.series(CALLS)}
    text = pmud.request("/metrics", headers={"Accept": "application/openmetrics-text"}).body
    in_text = {sample.labels["cgroup"] for family in text_string_to_metric_families(text.decode())
               for sample in family.samples if sample.name == CALLS}
    assert in_json == in_text and len(in_json) == len(names)
    assert {f"{cgroups.name}/{name}" for name in ('q"uote', "a\\x2db", "gr\u00fcn")} <= in_json
    assert len(pmud.resources("counter")) == len(CPUS) * (
        2 if attribution == "bpf" else 2 * len(names) + 1)


def test_what_cannot_be_counted_by_cgroup_says_why(start, sysfs):
    sysfs.add_pmu("box", cpumask=CPUS[0], events={"x": "event=2"})
    pmud = start(f"sysfs = {sysfs.root}\n[perf]\ncgroups = /\nevents = box/x/\n[soft]\ncgroups = /")
    assert "only for the whole machine" in pmud.events("perf")["box/x/"]["cause"]
    assert "neither cgroup v2" in pmud.events("soft")["page-faults"]["cause"]


@BOTH_WAYS
def test_exclude_and_labels_from_the_path(start, cgroups):
    job, _, other = (cgroups.make(name) for name in ("job_17", "job_0", "other"))
    more = f"exclude = {cgroups.name}/job_0\nlabel.job_id = job_([0-9]+)"
    pmud = start(section(cgroups, more=more))
    for name in ("job_17", "job_0"):
        load("getitimer", 5, prefix=cgroups.enter(name))
    metrics = pmud.metrics()
    assert [(sample.labels, sample.value) for sample in metrics.select(CALLS)] == [
        ({"cgroup": job, "depth": "2", "job_id": "17"}, 5), ({"cgroup": other, "depth": "2"}, 0)]
    assert metrics.total("pmud_targets", section="soft") == 2


@BOTH_WAYS
def test_final_totals_linger_and_then_go(start, cgroups):
    cgroups.make("a")
    pmud = start(section(cgroups, more="linger = 1h"))
    load("getitimer", 1234, prefix=cgroups.enter("a"))
    cgroups.remove("a")
    wait_for(lambda: pmud.metrics().total("pmud_targets") == 0)
    assert pmud.metrics().total(CALLS) == 1234
    pmud.reload(section(cgroups, more="linger = 1h\nevents = cs"))
    assert pmud.metrics().total(CALLS) == 1234
    pmud.reload(section(cgroups, more="linger = 2s"))
    wait_for(lambda: not counted(pmud))


def test_a_glob_that_cannot_be_meant_is_explained_once(start, cgroups):
    cgroups.make("system.slice/db.service")
    body = (f"[soft]\ncgroups = {cgroups.name}/sytem.slice/*, !{cgroups.name}/x,\n"
            f"  {cgroups.name}/system.slice/{{db,web}}.service, {cgroups.name}/new*")
    pmud = start(body)
    cgroups.make("new")
    wait_for(lambda: pmud.metrics().total("pmud_targets") == 1)
    doctor = " ".join(run_pmud("doctor", "--config", pmud.config).stdout.split())
    for words in (f"sytem.slice/*'; the nearest that exists is '{cgroups.name}'; did you mean "
                  "'system.slice'?", "put the glob in 'exclude'", "{a,b} is not expanded"):
        assert pmud.log.count(words) == 1 and words in doctor
    assert not any("/new*" in note for note in pmud.section("soft")["notes"])


@pytest.mark.parametrize("line, words", [
    ("label.job = job_(.*)", "such as job_id"), ("label.x = job_.*", "in parentheses"),
    (r"label.x = (\d+)", "write [0-9]"), ("label.x = (a", "label.x: Unmatched"),
    ("label.x = (a{999}){999}", "above 4096"), ("label.1x = (a)", "starts with a letter"),
    ("attribution = ebpf", "descriptors"), ("linger = 2h", "1h")])
def test_a_wrong_key_of_targets_is_refused_with_its_line(tmp_path, line, words):
    (tmp_path / "c").write_text(f"[soft]\ncgroups = /*\n{line}\n")
    result = run_pmud("check", "--config", tmp_path / "c")
    assert result.returncode == 1 and "/c:3: " in result.stderr and words in result.stderr


UID = "0a1b2c3d-0000-4000-8000-123456789abc"
POD, ID = "pod" + UID.replace("-", "_"), "5" * 64
KIND = "kubelet.slice/kubelet-kubepods.slice/kubelet-kubepods-burstable.slice"


@pytest.mark.parametrize("example, paths, labels", [
    ("services", ["system.slice/db.service", "system.slice/system-db.slice/db@main.service"], {}),
    ("pods", [f"kubepods.slice/kubepods-{POD}.slice", f"kubepods/pod{UID}",
              f"kubepods.slice/kubepods-besteffort.slice/kubepods-besteffort-{POD}.slice",
              f"kubelet/kubepods/burstable/pod{UID}",
              f"{KIND}/kubelet-kubepods-burstable-{POD}.slice",
              f"system.slice/containerd.service/kubepods-burstable-{POD}.slice:cri-containerd:{ID}"
              ], {"pod_uid": UID}),
    ("slurm", ["system.slice/slurmstepd.scope/job_42", "system.slice/n1_slurmstepd.scope/job_42"],
     {"job_id": "42"}),
    ("docker", [f"system.slice/docker-{ID}.scope", f"docker/{ID}"], {"container_id": ID})])
def test_the_examples_find_each_workload_of_real_layouts_once(start, cgroups, example, paths,
                                                              labels):
    for path in paths:
        cgroups.make(f"{path}/inner")
    text = (SOURCE / f"conf/examples/{example}.conf").read_text()
    pmud = start(re.sub(r"(?<=[ ,]) ?/(?=\*\*|system|docker)", cgroups.name + "/", text))
    section, = re.findall(r"\[soft:(\w+)\]", text)
    for name in (f"pmud_soft_{section}_page_faults_total",
                 f"pmud_cgroup_{section}_cpu_seconds_total"):
        assert {found["cgroup"] for found in pmud.metrics().labels(name, **labels)} == (
            pmud.metrics().label_values(name, "cgroup")) == {f"{cgroups.name}/{p}" for p in paths}
