"""A kernel under QEMU's software emulation, without a network, driven through its console."""
import base64
import gzip
import os
import re
import select
import shlex
import subprocess
import textwrap
import time

from . import wait_for
from .client import Client
from .credentials import htpasswd

# Kernels patch their own code. With a thread for each CPU, QEMU 7.2 can keep a CPU's translation
# from before the patch. x86 then loops on a breakpoint in silence, and a tracepoint may stay off.
# POWER keeps its threads, since its guest hangs in booting on one.
MACHINES = {
    "amd64": ("x86_64 -accel tcg,thread=single -M q35 -cpu Nehalem -nodefaults",
              "console=ttyS0 mitigations=off"),
    "arm64": ("aarch64 -accel tcg -M virt -cpu cortex-a57 -nodefaults", "console=ttyAMA0"),
    "ppc64el": ("ppc64 -accel tcg -M powernv9 -m 2G", "console=hvc0"),
    "s390x": ("s390x -accel tcg,thread=single -M s390-ccw-virtio -cpu max -nodefaults",
              "console=ttysclp0"),
}
KERNEL_TROUBLE = re.compile(r"Kernel panic|BUG:|Oops|WARNING: CPU")
HANG = "has not returned"
ANSWER = re.compile(rb"\n@agent (\d+) (\d+)\n")


def is_set_up(section):
    """One that has hung stays failed until its events count, or fail for another cause."""
    states = {event["state"] for event in section["events"]}
    return (HANG not in str(section) and "starting" not in states
            and (section["state"] != "failed" or "failed" in states))


class Guest(Client):
    """As a Client, it reads the pmud at the guest's default port."""

    def __init__(self, architecture, image, options, kernel_options=""):
        machine, console = MACHINES[architecture.name]
        system, *model = machine.split()
        self.command = [
            f"qemu-system-{system}", "-m", "1G", *model, *options.split(), "-nic", "none",
            "-display", "none", "-monitor", "none", "-serial", "stdio", "-no-reboot",
            "-kernel", architecture.kernel, "-initrd", image,
            "-append", f"{console} loglevel=1 panic=-1 cryptomgr.notests {kernel_options}"]
        self.received = b""

    def __enter__(self):
        self.qemu = subprocess.Popen(self.command, stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                                     stderr=subprocess.STDOUT, bufsize=0)
        try:
            self.read_answer(300)
        except BaseException:
            self.switch_off()
            raise
        return self

    def __exit__(self, *exception):
        try:
            messages = self.run("dmesg")
            assert not KERNEL_TROUBLE.search(messages), messages[-8000:]
        finally:
            self.switch_off()

    def switch_off(self):
        self.qemu.kill()
        self.qemu.wait()

    def read_answer(self, timeout):
        deadline = time.monotonic() + timeout
        while not ((head := ANSWER.search(self.received))
                   and len(self.received) >= head.end() + int(head[2])):
            left = max(0, deadline - time.monotonic())
            if not select.select([self.qemu.stdout], [], [], left)[0]:
                self.switch_off()
            more = os.read(self.qemu.stdout.fileno(), 65536)
            assert more, "the guest hung or died: " + self.received[-8000:].decode(errors="replace")
            self.received += more
        end = head.end() + int(head[2])
        output, self.received = self.received[head.end():end], self.received[end:]
        return int(head[1]), output.decode(errors="replace")

    def attempt(self, script, timeout=180):
        """Returns the exit status and the output."""
        data = textwrap.dedent(script).encode()
        self.qemu.stdin.write(b"%d\n%b" % (len(data), data))
        return self.read_answer(timeout)

    def run(self, script, **options):
        status, output = self.attempt(script, **options)
        assert status == 0, f"{script}\n{output}"
        return output.strip()

    def write(self, path, text):
        self.run(f"mkdir -p {os.path.dirname(path)}; "
                 f"printf %s {shlex.quote(textwrap.dedent(text))} >{path}")

    def fetch(self, path):
        return self.run(f"busybox wget -qO- 'http://127.0.0.1:10768{path}'") + "\n"

    def set_cpu(self, cpu, online):
        self.run(f"echo {int(online)} >/sys/devices/system/cpu/cpu{cpu}/online")

    # The rest is for guests without systemd.

    def configure(self, body):
        self.write("/etc/pmud/pmud.conf", "[daemon]\ndefault_collectors = no\nmax_age = 0\n"
                   "watch = no\n" + textwrap.dedent(body))

    def start_pmud(self, body):
        self.configure(body)
        self.run(": >/run/log; pmud 2>>/run/log & echo $! >/run/pid")
        wait_for(lambda: "Ready." in self.run("cat /run/log; kill -0 $(cat /run/pid)"), 120)
        self.wait_for_slow_calls()

    def wait_for_slow_calls(self):
        """Under emulation the kernel can take longer over its first BPF program than pmud waits for
        a section. pmud then reports a hang until the call returns, and opens counters later."""
        if HANG in self.attempt("cat /run/log; journalctl --sync; journalctl -u pmud -o cat")[1]:
            wait_for(lambda: all(map(is_set_up, self.api("collectors")["sections"])), 180, pause=1)

    def check_confined_web_process(self):
        """With a password, which takes a thread."""
        self.write("/run/users", htpasswd("a", "b"))
        self.start_pmud("[soft]\n[http]\nbasic_auth_file = /run/users")
        get = "busybox wget -qO- http://a:{}@127.0.0.1:10768/api/counters"
        assert "page_faults" in self.run(get.format("b"))
        assert "401" in self.attempt(get.format("c"))[1]
        assert self.run("grep Seccomp: /proc/$(pidof pmud-web)/status").split()[1] == "2"
        assert "web process" not in self.log

    def check_gzip(self):
        """ISA-L has code of its own for each architecture. The text takes several pieces."""
        self.start_pmud("[soft]\ncpus = 0\n")
        self.run(f"""
            for i in $(seq 200); do
                echo "event.{'x' * 100}_$i = software/config=2,config1=$i/"
            done >>/etc/pmud/pmud.conf; pmud reload""")
        text = gzip.decompress(base64.b64decode(self.run(
            "busybox wget -qO- --header 'Accept-Encoding: gzip' http://127.0.0.1:10768/metrics "
            "| busybox base64"))).decode()
        assert len(text) > 1 << 16 and text.count("\npmud_soft_xxx") == 200

    def reload_pmud(self, body):
        self.configure(body)
        self.run("pmud reload")
        self.wait_for_slow_calls()

    def stop_pmud(self):
        print(self.run("""
            [ -e /run/pid ] || exit 0
            pid=$(cat /run/pid); rm /run/pid; cat /run/log; kill $pid; kill -CONT $pid || :
            while [ -e /proc/$pid/fd/2 ]; do usleep 20000; done"""))

    @property
    def log(self):
        return self.run("cat /run/log")

    def counter_descriptors(self):
        # ls fails for a descriptor that is closed while it looks.
        return self.run("cd /proc/$(cat /run/pid)/fd; ls -l || :").count("[perf_event]")
