"""Lay Linux packages out as an iOS app, the way CPython's Xcode build phase does."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Sequence
from pathlib import Path, PurePosixPath

from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, remove, walk, write_file
from torchkiln.support.locks import locked

_BINARY = re.compile(r"\.so(\.\d+)*$")
_LEFT_OUT = re.compile(r"(^|/)__pycache__/|^([^/]+/)?bin/")

#: The only folders of its container that an app may write to.
WRITABLE = ("Documents", "Library", "tmp")


class HostApp:
    """An installed app: its read-only bundle, and the container that is its home."""

    def __init__(self, root: Path, shared_bytecode: Path | None = None) -> None:
        self.root = root
        self.bundle = root / "Host.app"
        self.executable = self.bundle / "Host"
        self.packages = self.bundle / "app_packages"
        self.container = root / "container"
        # A bundle is read-only, so bytecode is cached where an app could keep it.
        self.bytecode = shared_bytecode or self.container / "Library/Caches/bytecode"
        # Links from each library's soname to its framework: ELF's stand-in for @rpath.
        self.libraries = root / "install-names"
        self.stamp = root / "stamp"


def install(app: HostApp, folders: Sequence[Path]) -> None:
    """Bring the bundle in step with the packages in `folders`; an earlier folder wins."""
    sources = {
        name: f"{folder}/{name}"
        for folder in reversed(folders)
        for name in walk(folder)
        if not _LEFT_OUT.search(name)
    }
    wanted = _fingerprint(sources)
    with locked(app.bundle):
        make_container(app)
        if app.stamp.exists() and app.stamp.read_text() == f"{wanted} {bundle_state(app)}":
            return
        for stale in (app.stamp, app.bundle, app.libraries):
            remove(stale)
        app.libraries.mkdir()
        write_file(app.executable, b"")
        for name, source in sources.items():
            if _BINARY.search(name):
                _install_framework(app, PurePosixPath(name), source)
            else:
                _copy(source, app.packages / name)
        write_file(app.stamp, f"{wanted} {bundle_state(app)}".encode())


def make_container(app: HostApp) -> None:
    for name in (*WRITABLE, "Library/Caches"):
        (app.container / name).mkdir(parents=True, exist_ok=True)


def bundle_state(app: HostApp) -> str:
    """A value that changes when any file in the bundle does."""
    return _fingerprint({name: f"{app.bundle}/{name}" for name in walk(app.bundle)})


def source_state(folder: Path) -> str:
    """A value that changes when a package in `folder` does, but not when it is imported."""
    names = (name for name in walk(folder) if "__pycache__/" not in name)
    return _fingerprint({name: f"{folder}/{name}" for name in names})


def _fingerprint(files: dict[str, str]) -> str:
    # Hashing 200 MB of content would add seconds to every start.
    lines = []
    for name, path in sorted(files.items()):
        status = os.stat(path)
        lines.append(f"{name} {status.st_size} {status.st_mtime_ns}")
    return digest_bytes(os.fsencode("\n".join(lines)))


def _copy(source: str, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    shutil.copy2(source, target)


def _install_framework(app: HostApp, path: PurePosixPath, source: str) -> None:
    name = ".".join([*path.parent.parts, path.name.partition(".")[0]])
    binary = app.bundle / "Frameworks" / f"{name}.framework" / name
    if binary.exists():
        raise KilnError(source, f"another binary also becomes {name}.framework", "remove one.")
    _copy(source, binary)
    marker = app.packages / path.parent / _BINARY.sub(".fwork", path.name)
    write_file(marker, os.fsencode(f"{binary.relative_to(app.bundle)}\n"))
    write_file(f"{binary}.origin", os.fsencode(f"{marker.relative_to(app.bundle)}\n"))
    link = app.libraries / path.name
    if path.name.startswith("lib") and not link.is_symlink():
        link.symlink_to(os.path.relpath(binary, app.libraries))
