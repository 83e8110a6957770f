"""The cargo workspace in a package's sources, and the manifests that we lay over it."""

from __future__ import annotations

import posixpath
import tomllib
from collections.abc import Callable, Collection, Iterator
from typing import Any

import tomli_w

from torchkiln.support.errors import KilnError

MANIFEST, LOCK = "Cargo.toml", "Cargo.lock"
Table = dict[str, Any]


class Workspace:
    """The manifests that one crate is built from, by their paths in the package's tree."""

    def __init__(
        self, files: Collection[str], read: Callable[[str], bytes], manifest: str, where: str
    ) -> None:
        self._files, self._read, self._where = files, read, where
        self.manifests: dict[str, Table] = {}
        self._add(manifest)
        self.package: str = self.manifests[manifest].get("package", {}).get("name", "")
        if not self.package:
            raise KilnError(where, f"{manifest} has no [package]", "name the module's own crate.")
        folder = posixpath.dirname(manifest)
        self.root = self._declared_root(folder)
        lock = posixpath.join(folder if self.root is None else self.root, LOCK)
        self.lock = read(lock) if lock in files else None
        if self.root is None:
            self._wrap(folder)
        self.folder = self.root or ""

    def _load(self, path: str) -> Table:
        if path not in self._files:
            fix = "correct 'manifest:', or add the crate to the pin's files."
            raise KilnError(self._where, f"the package has no {path}", fix)
        try:
            manifest = tomllib.loads(self._read(path).decode("utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise KilnError(self._where, f"{path} is not TOML: {error}", "correct it.") from None
        if not _is_well_formed(manifest):
            cause = f"in {path}, the package, workspace or a dependency has a value of a wrong type"
            raise KilnError(self._where, cause, "correct it; `cargo metadata` says where.")
        return manifest

    def _add(self, path: str) -> None:
        if path not in self.manifests:
            self.manifests[path] = manifest = self._load(path)
            for table in dependency_tables(manifest):
                for wanted in table.values():
                    if isinstance(wanted, dict) and "path" in wanted:
                        other = posixpath.join(posixpath.dirname(path), wanted["path"], MANIFEST)
                        self._add(posixpath.normpath(other))

    def _declared_root(self, folder: str) -> str | None:
        """The nearest folder with a [workspace], or the top if the crate is there."""
        above = folder
        while True:
            path = posixpath.join(above, MANIFEST)
            if path in self._files and (not folder or "workspace" in self._load(path)):
                self._add(path)
                # Else cargo would look for a workspace above the project.
                self.manifests[path].setdefault("workspace", {})
                return above
            if not above:
                return None
            above = posixpath.dirname(above)

    def _wrap(self, folder: str) -> None:
        """Cargo mixes the absolute path of a crate outside the workspace into its symbols."""
        if MANIFEST not in self.manifests:
            others = sorted({posixpath.dirname(path) for path in self.manifests} - {folder})
            self.manifests[MANIFEST] = {"workspace": {"resolver": "2", "exclude": others}}
        top, own = self.manifests[MANIFEST], self.manifests[posixpath.join(folder, MANIFEST)]
        top.setdefault("workspace", {})["members"] = [folder]
        for source in own.get("patch", {}).values():
            for wanted in filter(lambda each: "path" in each, source.values()):
                wanted["path"] = posixpath.normpath(posixpath.join(folder, wanted["path"]))
        top |= {key: own.pop(key) for key in ("profile", "patch") if key in own}

    def overlay(self) -> dict[str, bytes]:
        files = {path: tomli_w.dumps(table).encode() for path, table in self.manifests.items()}
        return files | ({posixpath.join(self.folder, LOCK): self.lock} if self.lock else {})


def _is_well_formed(manifest: Table) -> bool:
    """Only as far as we read it. The rest is for cargo to judge."""
    try:
        tables = [*dependency_tables(manifest), *manifest.get("patch", {}).values()]
        entries = [each for table in tables for each in table.values() if not isinstance(each, str)]
        texts = [each.get(key, "") for each in entries for key in ("package", "path", "version")]
        texts.append(manifest.get("package", {}).get("name", ""))
    except AttributeError:
        return False
    return all(isinstance(text, str) for text in texts)


def dependency_tables(manifest: Table) -> Iterator[Table]:
    """Those that a build reads. Tests' dependencies are not among them."""
    for part in (manifest, manifest.get("workspace", {}), *manifest.get("target", {}).values()):
        yield from (part.get(key, {}) for key in ("dependencies", "build-dependencies"))
