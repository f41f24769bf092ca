"""A sysfs tree of any layout. A PMU of type 1 in it gives real, countable software events."""
import shutil

from .daemon import CPUS

SOFTWARE = 1
CPU_CLOCK, PAGE_FAULTS = 0, 2


class Sysfs:
    def __init__(self, root):
        self.root = root
        self.set_online(CPUS)
        for cpu in CPUS:
            self.place_cpu(cpu, socket=0, core=cpu)

    def write(self, path, text):
        """By rename, since pmud may look at any time."""
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        new = self.root / "new"
        new.write_bytes(text if isinstance(text, bytes) else f"{text}\n".encode())
        new.rename(file)

    def show_real(self, *paths):
        for path in paths:
            (self.root / path).parent.mkdir(exist_ok=True)
            (self.root / path).symlink_to(f"/sys/{path}")

    def set_online(self, cpus):
        self.write("devices/system/cpu/online", ",".join(map(str, cpus)))

    def place_cpu(self, cpu, socket, core, die=0, node=None, threads=None, **more):
        files = {"physical_package_id": socket, "core_id": core, "die_id": die,
                 "thread_siblings_list": ",".join(map(str, threads or [cpu])), **more}
        for name, value in files.items():
            self.write(f"devices/system/cpu/cpu{cpu}/topology/{name}", value)
        if node is not None:
            (self.root / f"devices/system/cpu/cpu{cpu}/node{node}").mkdir()

    def add_pmu(self, name, type=SOFTWARE, formats=None, events=None, **files):
        files["type"] = type
        for term, text in (formats or {"event": "config:0-63"}).items():
            files[f"format/{term}"] = text
        for event, text in (events or {}).items():
            files[f"events/{event}"] = text
        for path, text in files.items():
            self.write(f"devices/{name}/{path}", text)
        link = self.root / "bus/event_source/devices" / name
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"../../../devices/{name}")

    def add_gpu(self, card, pci, metrics, model=0x74a1):
        """Returns the path of its device."""
        device = f"devices/pci0000:00/{pci}"
        self.write(f"{device}/gpu_metrics", metrics)
        self.write(f"{device}/device", f"{model:#06x}")
        (self.root / f"class/drm/card{card}").mkdir(parents=True)
        (self.root / f"class/drm/card{card}/device").symlink_to(f"../../../{device}")
        return device

    def remove_pmu(self, name):
        (self.root / "bus/event_source/devices" / name).unlink()
        shutil.rmtree(self.root / "devices" / name)
