"""What runs on a simulated machine. Each keeps the kernel and the directory trees in step."""
from pathlib import PurePosixPath

MACHINE, CGROUP, TASK = range(3)  # TargetKind in kernel/model.h
ANY = -1


class Load:
    """A busy thread on one CPU, or one on each. It causes events at so many a second."""

    def __init__(self, machine, targets, cpu, rates):
        self.machine, self.targets = machine, [(MACHINE, 0), *targets]
        self.cpu, self.rates, self.running = ANY if cpu is None else cpu, rates, True
        self._add(1)

    def _add(self, sign):
        rates = [word for event, rate in self.rates.items()
                 for word in (*self.machine.codes[event], sign * rate)]
        for target in self.targets:
            self.machine.tell("load", *target, self.cpu, sign, *rates)

    def change(self, rates=None, cpu=None):
        self.stop()
        self.rates = self.rates if rates is None else rates
        self.cpu = self.cpu if cpu is None else cpu
        self.running = True
        self._add(1)

    def stop(self):
        if self.running:
            self._add(-1)
        self.running = False


class Workload:
    def __init__(self, machine, directory, target, parent):
        self.machine, self.directory, self.target = machine, directory, target
        self.lineage = [target, *(parent.lineage if parent else [])]
        self.loads = []
        machine.tell("target", *target)

    def load(self, rates, cpu=None):
        self.loads.append(Load(self.machine, self.lineage, cpu, rates))
        return self.loads[-1]

    def remove(self):
        """The directory is moved away, so that no later one gets its inode."""
        for load in self.loads:
            load.stop()
        self.machine.tell("gone", *self.target)
        self.directory.rename(self.machine.root / "removed" / "-".join(map(str, self.target)))


class Cgroup(Workload):
    def __init__(self, machine, path):
        above = str(PurePosixPath(path).parent)
        parent = None if path == "/" else machine.cgroup(above)
        directory = machine.sysfs.root / f"fs/cgroup{path}"
        directory.mkdir(parents=True)
        super().__init__(machine, directory, (CGROUP, directory.stat().st_ino), parent)
        self.path = path

    def remove(self):
        super().remove()
        del self.machine.cgroups[self.path]


class Process(Workload):
    """It has one thread."""

    def __init__(self, machine, name, pid, cgroup):
        directory = machine.procfs / str(pid)
        super().__init__(machine, directory, (TASK, pid), cgroup)
        self.pid = pid
        fields = dict.fromkeys(range(4, 53), 0) | {20: 1, 22: pid}  # its threads, and its start
        for task in (directory, directory / f"task/{pid}"):
            task.mkdir(parents=True)
            (task / "comm").write_text(f"{name}\n")
            (task / "stat").write_text(f"{pid} ({name}) R {' '.join(map(str, fields.values()))}\n")

    def load(self, rates, cpu=0):
        return super().load(rates, cpu)
