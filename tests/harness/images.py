"""Makes the initial file systems of the lab's guests."""
import shutil

from . import BUILD, SOURCE
from .debian import AMD64, LOADED_ON_DEMAND, run

NINE_P_MODULES = ["virtio_ring", "virtio", "virtio_pci_modern_dev", "virtio_pci_legacy_dev",
                  "virtio_pci", "netfs", "fscache", "9pnet", "9pnet_virtio", "9p"]
SHARE_USR = "-virtfs local,path=/usr,mount_tag=usr,security_model=none,readonly=on,multidevs=remap"


def put(root, path, source):
    target = root / path.lstrip("/")
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy(source, target)


def pack(architecture, root, init, extras):
    """Adds busybox, the test programs and `extras` (in /lab), and returns the archive."""
    put(root, "/init", SOURCE / "tests/lab/init" / init)
    put(root, "/bin/busybox", architecture.sysroot / "bin/busybox")
    programs = architecture.build / "tests/programs"
    for file in (programs / "agent", programs / "load", programs / "traced", *extras):
        put(root, f"/lab/{file.name}", file)
    root.chmod(0o755)
    archive = root.with_suffix(".cpio")
    run("sh", "-c", 'find . | cpio --quiet -o -H newc -R 0:0 >"$0"', archive, cwd=root)
    return archive


def busybox_image(architecture, root, extras=()):
    pmud = architecture.build / "pmud"
    put(root, "/bin/pmud", pmud)
    for path, library in architecture.libraries_of(pmud, more=LOADED_ON_DEMAND).items():
        put(root, path, library)
    return pack(architecture, root, "busybox.sh", extras)


def systemd_image(root, extras=(), installed=True):
    """It boots this machine's /usr, shared read-only, with pmud installed in /usr/local."""
    for directory in ("usr/local", "etc"):
        (root / "installed" / directory).mkdir(parents=True)
    if installed:
        run("make", "install", f"DESTDIR={root}/installed", cwd=BUILD)
    for order, name in enumerate(NINE_P_MODULES):
        put(root, f"/9p/{order}.ko", AMD64.kernel_module(name))
    return pack(AMD64, root, "systemd.sh", extras)
