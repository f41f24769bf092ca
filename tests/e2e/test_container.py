"""What the Kubernetes manifest relies on, without a container engine."""
import os
import signal
import subprocess
from pathlib import Path

import yaml

from harness import PMUD, SOURCE, wait_for
from harness.daemon import load, status_of

ENTER = """
set -e
mount --rbind /sys "$0"
findmnt -Rrno TARGET "$0" | while read -r path; do mount -o remount,bind,ro "$path"; done
mount -t tmpfs none /sys
mount -t tmpfs none /run
exec env -i "$@"
"""


def test_the_daemon_set_counts_the_host_s_pods(cgroups, start, tmp_path):
    config_map, daemon_set, monitor = yaml.safe_load_all(
        (SOURCE / "packaging/kubernetes.yaml").read_text())
    pod = daemon_set["spec"]["template"]
    container, = pod["spec"]["containers"]
    assert monitor["spec"]["selector"]["matchLabels"] == pod["metadata"]["labels"]
    capabilities = container["securityContext"]["capabilities"]["add"]
    if int(Path("/proc/sys/kernel/perf_event_paranoid").read_text()) > 2:
        capabilities.append("SYS_ADMIN")

    uid = "0a1b2c3d-0000-4000-8000-123456789abc"
    cgroups.make(f"kubepods/pod{uid}")
    cgroups.make("own")
    (tmp_path / "sys").mkdir()
    host_sys, = (m["mountPath"] for m in container["volumeMounts"] if m["name"] == "sys")
    body = (config_map["data"]["pmud.conf"].replace(host_sys, f"{tmp_path}/sys")
            .replace(" /**", f" {cgroups.name}/**"))
    body = "default_collectors = yes\n" + body
    pmud = start(body, arguments=["--listen", "127.0.0.1:0"], prefix=[
        *cgroups.enter("own"), "unshare", "--cgroup", "--pid", "--kill-child", "--mount-proc",
        "sh", "-c", ENTER, tmp_path / "sys", "/usr/bin/setpriv", "--no-new-privs",
        "--bounding-set=-all," + ",".join(f"+{name.lower()}" for name in capabilities)])

    assert pmud.rise("pmud_soft_pods_page_faults_total",
                     lambda: load("write-faults", 5000, prefix=cgroups.enter(f"kubepods/pod{uid}")),
                     pod_uid=uid) >= 5000
    assert pmud.metrics().select("pmud_soft_context_switches_total", socket="0")
    assert pmud.section("soft:pods")["attribution"] == "bpf"
    assert pmud.metrics().total("pmud_cgroup_pods_cpu_seconds_total", pod_uid=uid) > 0
    for probe in ("livenessProbe", "readinessProbe"):
        pmud.fetch(container[probe]["httpGet"]["path"])
    assert "warning" not in pmud.log

    def child_of(pid):
        return int(subprocess.check_output(["pgrep", "-P", str(pid)]))

    sampler = child_of(pmud.pid)
    assert Path(f"/proc/{sampler}/exe").samefile(PMUD)
    assert status_of(sampler)["NSpid"].split()[-1] == "1"
    assert status_of(child_of(sampler))["Uid"].split()[0] != "0"
    os.kill(sampler, signal.SIGTERM)
    assert wait_for(lambda: pmud.process.poll() is not None) and pmud.process.returncode == 0
