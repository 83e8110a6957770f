"""The parts that come from Debian: qemu, and an arm64 root with Python and OpenBLAS.

Any other version of Python comes from conda-forge.

They are unpacked in the user folder, which needs neither root rights nor binfmt.
"""

from __future__ import annotations

import platform
import shutil
import subprocess
import sys
import tarfile
from dataclasses import dataclass, replace
from pathlib import Path

from torchkiln.sources.apt import download_packages
from torchkiln.sources.conda import make_environment, python_specs
from torchkiln.sources.store import Store
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, remove, replacing, user_folder, write_file
from torchkiln.support.locks import locked
from torchkiln.support.programs import run, start
from torchkiln.support.terminal import complain
from torchkiln.support.version import PROGRAM

SUITE = "trixie"
_PYTHON = "3.13"
# Where the build puts the emulator's own code.
RUNTIME, LOADER, START = "build/emulator/lib", "libloader.so", "start"
# The list is closed by hand: apt would add a package manager, time zones and a terminal database.
ROOT_PACKAGES = (
    *("libc6", "libgcc-s1", "libssl3t64", "libzstd1"),
    "libstdc++6",  # for the Linux wheels that checks use
    *("libc6-dev", "linux-libc-dev"),  # to compile the loader
    *(f"python{_PYTHON}-minimal", f"libpython{_PYTHON}-minimal", f"libpython{_PYTHON}-stdlib"),
    *("libbz2-1.0", "libexpat1", "libffi8", "liblzma5", "libsqlite3-0", "libuuid1", "zlib1g"),
    *("libopenblas0-pthread", "libopenblas64-0-pthread", "libgfortran5"),
)
_QEMU = "./usr/bin/qemu-aarch64"
_HOSTS = {"x86_64": "amd64", "aarch64": "arm64"}


@dataclass(frozen=True)
class Parts:
    """The folder that holds them. It exists only when it is complete."""

    folder: Path
    version: str = _PYTHON  # of Python

    @property
    def qemu(self) -> Path:
        return self.folder / "qemu-aarch64"

    @property
    def root(self) -> Path:
        return self.folder / "root"

    @property
    def libraries(self) -> Path:
        return self.root / "usr/lib/aarch64-linux-gnu"

    @property
    def prefix(self) -> Path:
        if self.version == _PYTHON:
            return self.root / "usr"
        return self.folder.with_name(f"python{self.version}")

    @property
    def python(self) -> Path:
        return self.prefix / f"bin/python{self.version}"

    @property
    def standard_library(self) -> Path:
        return self.prefix / f"lib/python{self.version}"

    @property
    def versions(self) -> Path:
        """The names of the files that were unpacked."""
        return self.folder / "versions"


def _parts() -> Parts:
    key = digest_bytes(" ".join([platform.machine(), *ROOT_PACKAGES]).encode())
    return Parts(user_folder() / "emulator" / f"{SUITE}-{key[:12]}")


def installed_parts() -> Parts | None:
    return _parts() if _parts().folder.is_dir() else None


def check_host(python: str = _PYTHON) -> None:
    """Refuse, without downloading anything, a machine on which the parts cannot be had."""
    if sys.platform != "linux" or platform.machine() not in _HOSTS:
        fix = "use x86-64 or arm64 Linux. On a Mac, use variant=ios-simulator."
        raise KilnError("the emulator", "it does not run on this kind of machine", fix)
    if not installed_parts() and not all(map(shutil.which, ("apt-get", "dpkg-deb"))):
        cause = "its parts come from Debian, and this machine has no apt"
        raise KilnError("the emulator", cause, "run this on Debian, or in a Debian container.")
    other = replace(_parts(), version=python)
    if python != _PYTHON and not (other.python.exists() or shutil.which("micromamba")):
        cause = f"its Python {python} comes from conda-forge, and this machine has no micromamba"
        raise KilnError("the emulator", cause, "install micromamba, and put it on PATH.")


def describe_parts(python: str) -> str:
    """One line for `doctor`."""
    what = f"qemu, and arm64 Python {_PYTHON} and OpenBLAS, from Debian {SUITE}"
    what += f", with Python {python} from conda-forge" * (python != _PYTHON)
    check_host(python)
    if parts := installed_parts():
        return f"{what}, in {parts.folder}"
    return f"{what}. The first `{PROGRAM} run` downloads about 120 MB, and needs no root rights"


def set_up_parts(python: str = _PYTHON) -> Parts:
    """Only the first call needs the network. One that is cut short keeps its finished downloads."""
    check_host(python)
    parts = replace(_parts(), version=python)
    if python != _PYTHON:
        make_environment(parts.prefix, ["--platform=linux-aarch64", *python_specs(python)])
    if parts.folder.is_dir():
        return parts
    with locked(parts.folder):
        if not parts.folder.is_dir():
            complain(f"Downloading qemu and an arm64 Python from Debian {SUITE}")
            downloads = parts.folder.with_name(f"{parts.folder.name}.downloads")
            wanted = [f"qemu-user:{_HOSTS[platform.machine()]}", *ROOT_PACKAGES]
            state = Store().folder / "apt"
            qemu, *others = download_packages(wanted, "arm64", SUITE, state, downloads)
            with replacing(parts.folder) as fresh:
                _unpack(qemu, others, Parts(fresh))
            remove(downloads)
    return parts


def _unpack(qemu: Path, others: list[Path], parts: Parts) -> None:
    parts.root.mkdir(parents=True)
    for package in others:
        run(["dpkg-deb", "--extract", package, parts.root], "check that the disk has room.")
    # It leads to this machine's /etc.
    remove(parts.standard_library / "sitecustomize.py")
    write_file(parts.qemu, _read_qemu(qemu), executable=True)
    write_file(parts.versions, "".join(f"{each.name}\n" for each in (qemu, *others)).encode())


def _read_qemu(package: Path) -> bytes:
    """The package holds some forty emulators, each statically linked. Only one is unpacked."""
    command = ["dpkg-deb", "--fsys-tarfile", str(package)]
    with start(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as process:
        try:
            with tarfile.open(fileobj=process.stdout, mode="r|") as archive:
                for member in archive:
                    if member.name == _QEMU and (stream := archive.extractfile(member)):
                        return stream.read()
        finally:
            process.kill()
    raise KilnError(package, f"it holds no {_QEMU}", "remove it, and run the command again.")
