"""The crates that a Rust package needs, fetched once into the store."""

from __future__ import annotations

import json
import os
import tomllib
from collections.abc import Callable, Collection
from pathlib import Path
from typing import NamedTuple

from torchkiln.sources.debian_crates import SUITE, vendor_from_debian
from torchkiln.sources.workspace import LOCK, MANIFEST, Workspace
from torchkiln.support.errors import KilnError
from torchkiln.support.files import (
    digest_bytes,
    digest_file,
    remove,
    replacing,
    walk,
    write_file,
    write_if_changed,
)
from torchkiln.support.locks import locked
from torchkiln.support.network import require_network
from torchkiln.support.programs import ProgramError, download_with, run
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.terminal import complain, warn

VARIABLE = "TORCHKILN_CRATES"


class Crates(NamedTuple):
    """A folder of the store: `vendor/` has the crates, and `overlay/` the manifests and lock."""

    folder: Path
    route: str
    digest: str  # of every file in both

    @property
    def overlay(self) -> dict[str, Path]:
        return {path: self.folder / "overlay" / path for path in walk(self.folder / "overlay")}


def offline_options(vendor: Path) -> list[str]:
    """Options that make cargo take every crate from this folder."""
    folder = json.dumps(str(vendor), ensure_ascii=False)
    settings = ('source.crates-io.replace-with="ours"', f"source.ours.directory={folder}")
    return ["--offline", *(f"--config={setting}" for setting in settings)]


class CrateFetcher:
    """Finds or fetches the crates of one workspace."""

    def __init__(
        self,
        store: Path,
        workspace: Workspace,
        files: Collection[str],
        read: Callable[[str], bytes],
        own_lock: Path,
    ) -> None:
        """`own_lock` is the project's file that pins the crates of sources which have no lock."""
        self._store, self._workspace, self._files, self._read = store, workspace, files, read
        self._route = os.environ.get(VARIABLE, "").lower() or "registry"
        if self._route not in ("registry", "debian"):
            cause = f"{self._route!r} is no source of crates"
            raise KilnError(VARIABLE, cause, "use registry or debian.")
        self._own_lock = own_lock if not workspace.lock and self._route == "registry" else None
        if self._own_lock and own_lock.is_file():
            workspace.lock = own_lock.read_bytes()
        self._folder = self._place()

    def _place(self) -> Path:
        """The route is in the name, so no build finds Debian's crates unless it asks for them."""
        key = digest_bytes(ascii(sorted(self._workspace.overlay().items())).encode())[:16]
        return self._store / "crates" / f"{self._workspace.package}-{self._route}-{key}"

    def find(self) -> Crates | None:
        digest = self._folder / "digest"
        pinned = self._workspace.lock or self._route == "debian"
        if pinned and digest.is_file():
            return Crates(self._folder, self._route, digest.read_text())
        return None

    def fetch(self, cargo: str) -> Crates:
        package = self._workspace.package
        if self._route == "debian":
            warn(f"{package} gets Debian {SUITE}'s crates and not the locked ones, by {VARIABLE}.")
        with locked(self._store / "crates" / package):
            if self._own_lock and not self.find():
                self._update_own_lock(cargo, self._own_lock)
            while (found := self.find()) is None:
                self._fetch(cargo)
        return found

    def _lay_out(self, folder: Path) -> Path:
        """Write the sources for cargo, and return the top of their workspace."""
        overlay = self._workspace.overlay()
        for path in {*self._files, *overlay}:
            if path in overlay or os.path.basename(path) != LOCK:
                write_file(folder / path, overlay.get(path) or self._read(path))
        return folder / self._workspace.folder

    def _update_own_lock(self, cargo: str, file: Path) -> None:
        """As cargo does, keep each version that is locked and still fits."""
        with scratch_folder(self._store / "scratch") as scratch:
            _ask_registry([cargo, "update", "--workspace"], top := self._lay_out(scratch))
            self._workspace.lock = (top / LOCK).read_bytes()
        if write_if_changed(file, self._workspace.lock):
            complain(f"{file} now pins the crates of {self._workspace.package}: commit it.")
        self._folder = self._place()

    def _fetch(self, cargo: str) -> None:
        workspace = self._workspace
        with scratch_folder(self._store / "scratch") as scratch, replacing(self._folder) as fresh:
            vendor = fresh / "vendor"
            if self._route == "debian":
                vendor_from_debian(workspace, vendor, self._store / "apt", scratch)
                top = self._lay_out(scratch / "sources")
                _resolve(cargo, top, vendor, workspace.package)
            else:
                top = self._lay_out(scratch / "sources")
                options = ["--respect-source-config", "--versioned-dirs", "--locked", str(vendor)]
                _ask_registry([cargo, "vendor", *options], top)
            workspace.lock = (top / LOCK).read_bytes()
            _drop_unused(vendor, workspace.lock)
            for path, data in workspace.overlay().items():
                write_file(fresh / "overlay" / path, data)
            listing = [(path, digest_file(fresh / path)) for path in walk(fresh)]
            write_file(fresh / "digest", digest_bytes(ascii(listing).encode()).encode())
        complain(f"Fetched the crates of {workspace.package} ({self._route})")


def _ask_registry(command: list[str], top: Path) -> None:
    require_network("cargo")
    try:
        download_with("cargo", command, top)
    except KilnError as error:
        other = f"With no registry, {VARIABLE}=debian takes Debian {SUITE}'s versions instead."
        raise KilnError(error.where, error.cause, f"{error.fix} {other}") from None


def _resolve(cargo: str, top: Path, vendor: Path, package: str) -> None:
    try:
        run([cargo, *offline_options(vendor), "generate-lockfile"], cwd=top)
    except ProgramError as error:
        cause = f"Debian {SUITE}'s crates do not satisfy it:\n{error.output}"
        fix = "let cargo reach a crate registry, or patch its Cargo.toml."
        raise KilnError(package, cause, fix) from None


def _drop_unused(vendor: Path, lock: bytes) -> None:
    used = {(each["name"], each["version"]) for each in tomllib.loads(lock.decode())["package"]}
    vendor.mkdir(parents=True, exist_ok=True)
    for crate in vendor.iterdir():
        about = tomllib.loads((crate / MANIFEST).read_text("utf-8"))["package"]
        if (about["name"], about["version"]) not in used:
            remove(crate)
    # Debian links some files to other packages', which are not here.
    for path in walk(vendor):
        if not (vendor / path).is_file():
            remove(vendor / path)
