"""Puts together and boots the guest: Debian's arm64 kernel and Python, and optbench."""

import shutil
import subprocess
import sys
import tomllib
from collections.abc import Iterator
from pathlib import Path

import pybind11

from bench.debian import own_apt
from bench.pmu import programs
from bench.pmu.programs import run
from compiler_opt.support import console, process
from compiler_opt.support.version import version

_CHECKOUT = Path(__file__).parents[2]
_TRIPLE = "aarch64-linux-gnu"
_PYTHON = f"{sys.version_info.major}.{sys.version_info.minor}"
_KERNEL = "linux-image-cloud-arm64"
_PACKAGES = (
    *("bash", "busybox", "libc-bin", "python3-minimal", "libpython3-dev", "libbenchmark-dev"),
    *("libelf-dev", "libgtest-dev", "libpfm4-dev", "libssl-dev", "libzycore-dev", "libzydis-dev"),
    "nlohmann-json3-dev",
)
_NOT_NEEDED = ("boot", "include", "modules", "share", "tests")
_INIT = """#!/bin/busybox sh
/bin/busybox mount -t proc proc /proc
/bin/busybox mount -t sysfs sysfs /sys
/bin/busybox mount -t devtmpfs devtmpfs /dev
/bin/busybox mkdir -m 1777 /dev/shm
cd /opt
PATH=/usr/bin:/bin HOME=/tmp PYTHONPATH=/opt/libraries python3 -u -m bench.pmu.checks
echo "Exit status $?"
/bin/busybox poweroff -f
"""


def prepare(folder: Path) -> None:
    """Downloads once. All is compiled here, since emulation would take an hour over it."""
    root = folder / "root"
    if not (root / "init").exists():
        console.note("Getting the guest's packages.")
        _unpack_debian(folder / "apt", root)
        _install_libraries(root / "opt" / "libraries")
    for name in ("proc", "sys", "dev", "tmp"):
        (root / name).mkdir(exist_ok=True)
    (root / "tmp").chmod(0o1777)
    (root / "init").write_text(_INIT)
    (root / "init").chmod(0o755)
    _install_optbench(folder, root)
    flags = [f"--target={_TRIPLE}", f"-idirafter{root}/usr/include", "-fuse-ld=lld"]
    programs.build(root / "opt", flags, root / "usr" / "lib" / _TRIPLE)
    run(sys.executable, "-m", "compileall", "-q", root / "opt")
    with (folder / "initrd").open("wb") as archive:
        names = b"\0".join(map(bytes, _needed(root, Path())))
        command = ["cpio", "--quiet", "-0o", "--format=newc", "--owner=0:0"]
        subprocess.run(command, input=names, stdout=archive, cwd=root, check=True)


def boot_command(folder: Path) -> list[str | Path]:
    """Without -icount the emulated PMU has no instruction counter."""
    return [
        *("qemu-system-aarch64", "-M", "virt", "-cpu", "cortex-a57", "-icount", "shift=0"),
        *("-m", "2G", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot"),
        *("-kernel", max(folder.glob("root/boot/vmlinuz-*")), "-initrd", folder / "initrd"),
        *("-append", "console=ttyAMA0 quiet panic=-1"),
    ]


def _unpack_debian(folder: Path, root: Path) -> None:
    (folder / "archives" / "partial").mkdir(parents=True, exist_ok=True)
    nothing_installed = "-oDir::State::Status=/dev/null"
    apt = own_apt(folder, "deb", "-oAPT::Architectures=arm64", "-oAPT::Architecture=arm64")
    apt(
        nothing_installed, "install", "--download-only", "--no-install-recommends", "-y", *_PACKAGES
    )
    # Only the image: what it depends on is for booting from a disk.
    plan = apt(nothing_installed, "install", "--simulate", _KERNEL).split()
    apt(
        "download",
        next(word for word in plan if word.startswith("linux-image-") and word != _KERNEL),
    )
    for package in folder.rglob("*.deb"):
        run("dpkg-deb", "--extract", package, root)
    # The linker would follow these out of the guest's root.
    for link in root.glob(f"usr/lib/{_TRIPLE}/*.so"):
        if link.is_symlink() and (target := link.readlink()).is_absolute():
            link.unlink()
            link.symlink_to(f"../../..{target}")
    library = root / "usr" / "lib" / f"python{_PYTHON}"
    run(sys.executable, "-m", "compileall", "-qx/test/", library)


def _install_libraries(target: Path) -> None:
    needs = tomllib.loads((_CHECKOUT / "pyproject.toml").read_text())["project"]["dependencies"]
    platforms = [f"--platform=manylinux{glibc}_aarch64" for glibc in ("2014", "_2_28")]
    pip = [sys.executable, "-m", "pip", "install", "--only-binary=:all:", "--no-compile"]
    run(*pip, *platforms, f"--target={target}", *needs)


def _install_optbench(folder: Path, root: Path) -> None:
    for package in ("bench", "compiler_opt"):
        shutil.rmtree(root / "opt" / package, ignore_errors=True)
        shutil.copytree(_CHECKOUT / package, root / "opt" / package)
    (metadata := root / "opt" / "optbench-0.dist-info").mkdir(exist_ok=True)
    (metadata / "METADATA").write_text(f"Name: optbench\nVersion: {version()}\n")
    settings = {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_SYSTEM_NAME": "Linux",
        "CMAKE_SYSROOT": root,
        "CMAKE_C_COMPILER": f"{_TRIPLE}-gcc",
        "CMAKE_CXX_COMPILER": f"{_TRIPLE}-g++",
        "Python_EXECUTABLE": sys.executable,
        "Python_INCLUDE_DIR": root / "usr" / "include" / f"python{_PYTHON}",
        "PYTHON_MODULE_EXTENSION": ".so",
        "pybind11_DIR": pybind11.get_cmake_dir(),
    }
    build, made = folder / "core", ["_core", "optbench-guard", "optbench-runtime"]
    options = (f"-D{name}={value}" for name, value in settings.items())
    run("cmake", "-GNinja", "-S", _CHECKOUT, "-B", build, *options)
    process.run_logged(["ninja", "-C", build, *made], title="Building", log=folder / "log")
    for file in (each for name in made for each in build.glob(f"{name}*")):
        shutil.copy(file, root / "opt" / "compiler_opt")


def _needed(root: Path, folder: Path) -> Iterator[Path]:
    for entry in (root / folder).iterdir():
        is_folder = entry.is_dir() and not entry.is_symlink()
        if entry.suffix != ".a" and not (is_folder and entry.name in _NOT_NEEDED):
            yield folder / entry.name
            yield from _needed(root, folder / entry.name) if is_folder else ()
