"""What counting by workload in BPF must do on each of the lab's kernels."""
from . import wait_for

EVENTS = "events = page-faults, cpu-clock\nevent.n = syscalls:sys_enter_getitimer\n"


def mount_cgroups(guest, controllers="+pids"):
    guest.run(f"""
        grep -q cgroup2 /proc/mounts || mount -t cgroup2 none /sys/fs/cgroup
        echo {controllers} >/sys/fs/cgroup/cgroup.subtree_control""")


def check_short_lives(guest):
    mount_cgroups(guest)
    guest.run("mkdir /sys/fs/cgroup/jobs; ln -sf /lab/load /run/brief")
    guest.start_pmud(f"attribution = bpf\n[soft]\ncgroups = /jobs, /jobs/*\nlinger = 1h\n{EVENTS}"
                     f"[soft:p]\nprocesses = brief\n{EVENTS}")
    guest.run("""
        cd /sys/fs/cgroup/jobs; load brief-cgroups 200
        /run/brief brief-children 500 add-threads 3 each-thread 7 other-child 9""")
    metrics = guest.metrics()
    assert {s.labels["cgroup"]: s.value for s in metrics.select("pmud_soft_n_total")} == {
        "/jobs": 2 * 5050, **{f"/jobs/job_{i}": i % 100 + 1 for i in range(200)}}
    assert metrics.total("pmud_soft_p_n_total", process="brief") == 5021
    assert metrics.total("pmud_bpf_lost_total") == 0
    wait_for(lambda: guest.resources("bpf")[0]["slots_used"] <= 1)
    guest.run("rmdir /sys/fs/cgroup/jobs")
