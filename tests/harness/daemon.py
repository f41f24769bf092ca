"""Runs the real binary on this machine."""
import ctypes
import fcntl
import http.client
import os
import re
import subprocess
import textwrap
from pathlib import Path

from . import PMUD, PROGRAMS, protobuf, wait_for
from .client import Client

CPUS = sorted(int(path.parent.name[3:])
              for path in Path("/sys/devices/system/cpu").glob("cpu[0-9]*/topology"))
SYS_PIDFD_GETFD, PERF_EVENT_IOC_ID = 438, 0x80082407


def config_text(body):
    """Only the sections written run, every request reads afresh, and edits take a reload."""
    return ("[daemon]\ndefault_collectors = no\nmax_age = 0\nwatch = no\n"
            "[http]\nlisten = 127.0.0.1:0\n[daemon]\n" + textwrap.dedent(body))


def assert_no_sanitizer_report(log):
    assert "Sanitizer" not in log and "runtime error" not in log, log


def run_pmud(*arguments, prefix=(), **options):
    result = subprocess.run([*prefix, PMUD, *arguments], capture_output=True, text=True,
                            timeout=120, **options)
    assert "ThreadSanitizer" not in result.stderr, result.stderr
    return result


def load(*arguments, prefix=(), program=PROGRAMS / "load", **options):
    subprocess.run([*prefix, program, *map(str, arguments)], check=True, timeout=300, **options)


def descriptors_of(pid):
    targets = []
    for link in Path(f"/proc/{pid}/fd").iterdir():
        try:
            targets.append(os.readlink(link))
        except FileNotFoundError:
            pass
    return targets


def status_of(pid):
    lines = Path(f"/proc/{pid}/status").read_text().splitlines()
    return {key: value.strip() for key, value in (line.split(":", 1) for line in lines)}


class Daemon(Client):
    tls = None  # an SSLContext, to connect with

    def __init__(self, directory, body, prefix=(), arguments=(), program=PMUD, attribution=None,
                 **options):
        directory.mkdir()
        self.attribution = f"attribution = {attribution}\n" if attribution else ""
        self.config = directory / "pmud.conf"
        self.log_path = directory / "log"
        self.write(body)
        with self.log_path.open("w") as log:
            self.process = subprocess.Popen([*prefix, program, "--config", self.config, *arguments],
                                            stdout=log, stderr=log, **options)
        self.pid = self.process.pid

    def text(self, body):
        return config_text(f"control_socket = {self.log_path.parent}/control\n"
                           + self.attribution + textwrap.dedent(body))

    def write(self, body):
        self.config.write_text(self.text(body))

    def try_reload(self, body=None):
        if body is not None:
            self.write(body)
        return run_pmud("reload", "--config", self.config)

    def reload(self, body=None):
        result = self.try_reload(body)
        assert result.returncode == 0, result.stderr

    @property
    def log(self):
        return self.log_path.read_text()

    @property
    def port(self):
        return int(re.findall(r"Listening on https?://\S+:(\d+)/metrics", self.log)[-1])

    def wait_until_ready(self):
        wait_for(lambda: "Ready." in self.log or self.process.poll() is not None, timeout=60)
        assert self.process.poll() is None, self.log

    def connect(self):
        if self.tls:
            return http.client.HTTPSConnection("127.0.0.1", self.port, timeout=30, context=self.tls)
        return http.client.HTTPConnection("127.0.0.1", self.port, timeout=30)

    def request(self, path, method="GET", headers=None, body=None):
        connection = self.connect()
        try:
            connection.request(method, path, body, headers or {})
            response = connection.getresponse()
            response.body = response.read()
            return response
        finally:
            connection.close()

    def fetch(self, path):
        response = self.request(path)
        assert response.status == 200, response.body
        return response.body.decode()

    def families(self, query=""):
        """One scrape in protobuf, by name."""
        response = self.request("/metrics" + query, headers={"Accept": protobuf.CONTENT_TYPE})
        assert response.getheader("Content-Type") == protobuf.CONTENT_TYPE, response.body
        return protobuf.decode(response.body)

    def web_pid(self):
        children = subprocess.run(["pgrep", "-P", str(self.pid), "-x", "pmud-web"],
                                  capture_output=True, text=True).stdout.split()
        return int(children[0]) if children else None

    def counter_descriptors(self):
        return descriptors_of(self.pid).count("anon_inode:[perf_event]")

    def event_ids(self):
        """The kernel's numbers of the events that pmud has open. It uses none twice."""
        process, ids = os.pidfd_open(self.pid), set()
        for number in os.listdir(f"/proc/{self.pid}/fd"):
            copy = ctypes.CDLL(None).syscall(SYS_PIDFD_GETFD, process, int(number), 0)
            if copy >= 0:
                if os.readlink(f"/proc/self/fd/{copy}") == "anon_inode:[perf_event]":
                    ids.add(fcntl.ioctl(copy, PERF_EVENT_IOC_ID, bytes(8)))
                os.close(copy)
        os.close(process)
        return ids

    def rise(self, name, action, **labels):
        before = self.metrics().total(name, **labels)
        action()
        return self.metrics().total(name, **labels) - before

    def stop(self):
        self.process.terminate()
        try:
            return self.process.wait(120)
        finally:
            self.process.kill()
