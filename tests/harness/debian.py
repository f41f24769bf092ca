"""Debian's kernels and libraries for any architecture, unpacked into a cache. Installs nothing."""
import os
import re
import shutil
import subprocess
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from . import BUILD, SOURCE

CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "pmud-lab"
LIBRARIES = ["libc6-dev", "libmicrohttpd-dev", "libsystemd-dev", "libjansson-dev", "libinih-dev",
             "libisal-dev", "libpfm4-dev", "libelf-dev", "libseccomp-dev", "libcrypt-dev",
             "libgnutls28-dev", "libbpf-dev", "systemtap-sdt-dev", "busybox-static"]
LOADED_ON_DEMAND = ["libmicrohttpd.so.12", "libseccomp.so.2", "libcrypt.so.1", "libelf.so.1",
                    "libbpf.so.1"]


def run(*command, **options):
    result = subprocess.run([str(word) for word in command], text=True, stdout=subprocess.PIPE,
                            stderr=subprocess.STDOUT, **options)
    assert result.returncode == 0, f"{command}:\n{result.stdout}"
    return result.stdout


def cached(path, key, make):
    """Has make(path) fill the directory, unless it was completed before under this key."""
    stamp = path / ".complete"
    if not stamp.exists() or stamp.read_text() != key:
        shutil.rmtree(path, ignore_errors=True)
        path.mkdir(parents=True)
        make(path)
        stamp.write_text(key)
    return path


@dataclass
class Architecture:
    name: str
    triplet: str
    kernel_arch: str
    kernel_flavour: str

    def apt(self, tool, *arguments, **options):
        state = CACHE / self.name / "apt"
        settings = {
            "APT::Architecture": self.name, "APT::Architectures": self.name,
            "APT::Install-Recommends": "false", "APT::Sandbox::User": "root",
            "Acquire::Retries": 3, "Debug::NoLocking": "true", "Dir::Cache": state,
            "Dir::State::Lists": state / "lists", "Dir::State::Status": "/dev/null"}
        for directory in ("lists/partial", "archives/partial"):
            (state / directory).mkdir(parents=True, exist_ok=True)
        return run(tool, *(f"-o{key}={value}" for key, value in settings.items()), *arguments,
                   **options)

    def unpack(self, packages, root):
        """`packages` are the arguments of an 'apt-get download' or 'apt-get install'."""
        archives = CACHE / self.name / "apt/archives"
        self.apt("apt-get", "-qq", "update")
        self.apt("apt-get", "-qq", "-y", "--download-only", *packages, cwd=archives)
        for package in sorted(archives.glob("*.deb")):
            run("dpkg-deb", "-x", package, root)
            package.unlink()

    def dependency(self, package, pattern):
        return re.search(rf"Depends: ({pattern})", self.apt("apt-cache", "depends", package))[1]

    @cached_property
    def kernel_tree(self):
        def make(root):
            self.apt("apt-get", "-qq", "update")
            image = self.dependency(f"linux-image-{self.kernel_flavour}", r"linux-image-\S+")
            headers = image.replace("image", "headers")
            common = self.dependency(headers, r"linux-headers-\S+-common")
            self.unpack(["download", image, headers, common], root)
            AMD64.unpack(["download", self.dependency(headers, r"linux-kbuild-\S+")], root)
            makefile = root / "usr/src" / headers / "Makefile"
            makefile.write_text(makefile.read_text().replace(" /usr/src/", f" {root}/usr/src/"))

        return cached(CACHE / self.name / "kernel", "1", make)

    @property
    def kernel(self):
        return next(self.kernel_tree.glob("boot/vmlinu[xz]-*"))

    def kernel_module(self, name):
        return next(self.kernel_tree.rglob(f"{name}.ko"))

    @cached_property
    def sysroot(self):
        def make(root):
            self.unpack(["install", *LIBRARIES], root)
            for link in [path for path in root.rglob("*") if path.is_symlink()]:
                if (target := os.readlink(link)).startswith("/"):
                    link.unlink()
                    link.symlink_to(os.path.relpath(f"{root}{target}", link.parent))

        if self is AMD64:
            return Path("/")
        return cached(CACHE / self.name / "sysroot", " ".join(LIBRARIES), make)

    @cached_property
    def build(self):
        """A directory with pmud and the test programs."""
        if self is AMD64:
            return BUILD
        directory, root = SOURCE / "build" / self.name, self.sysroot
        libraries = f"{root}/lib/{self.triplet}:{root}/usr/lib/{self.triplet}"
        directory.mkdir(exist_ok=True)
        if not (directory / "Makefile").exists():
            run(SOURCE / "configure", f"--host={self.triplet}", "--sysconfdir=/etc",
                "--enable-werror", f"CC={self.triplet}-gcc --sysroot={root}",
                f"LDFLAGS=-Wl,-rpath-link,{libraries}",
                f"PKG_CONFIG=env PKG_CONFIG_SYSROOT_DIR={root} pkg-config",
                f"PKG_CONFIG_LIBDIR={root}/usr/lib/{self.triplet}/pkgconfig", cwd=directory)
        run("make", f"-j{os.cpu_count()}", "all",
            *(f"tests/programs/{name}" for name in ("agent", "load", "traced")), cwd=directory)
        return directory

    def build_module(self, name):
        """One of tests/lab/modules."""
        directory = SOURCE / "build/modules" / self.name / name
        shutil.copytree(SOURCE / "tests/lab/modules", directory, dirs_exist_ok=True)
        (directory / "Kbuild").write_text(f"obj-m := {name}.o\nccflags-y := -Werror\n")
        headers = next(self.kernel_tree.glob(f"usr/src/linux-headers-*-{self.kernel_flavour}"))
        run("make", "-C", headers, f"M={directory}", f"ARCH={self.kernel_arch}",
            f"CROSS_COMPILE={self.triplet}-", "CONFIG_DEBUG_INFO_BTF_MODULES=", "modules")
        return directory / f"{name}.ko"

    def libraries_of(self, program, found=None, more=()):
        """The shared objects that a program needs, by the path that it expects them at."""
        found = {} if found is None else found
        headers = run("readelf", "--program-headers", "--dynamic", program)
        for name in (*re.findall(r"(?:interpreter: |Shared library: \[)([^]]+)", headers), *more):
            path = name if name.startswith("/") else f"/lib/{name}"
            if path not in found:
                places = (self.sysroot / lib / self.triplet / Path(name).name
                          for lib in ("lib", "usr/lib"))
                found[path] = next(place for place in places if place.exists())
                self.libraries_of(found[path], found)
        return found


AMD64 = Architecture("amd64", "x86_64-linux-gnu", "x86", "amd64")
ARM64 = Architecture("arm64", "aarch64-linux-gnu", "arm64", "arm64")
PPC64EL = Architecture("ppc64el", "powerpc64le-linux-gnu", "powerpc", "powerpc64le")
S390X = Architecture("s390x", "s390x-linux-gnu", "s390", "s390x")
