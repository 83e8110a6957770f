"""Keep the patched tree on disk equal to the patched source, without losing anyone's edits.

`<folder>.state` lists the digests that we have written. It takes each new digest before the file
does and drops the old one afterwards, so that at any moment a file that matches neither is
someone else's work: a hand edit. It stays as it is, and the state goes on naming the version that
the edit was made to.
"""

from __future__ import annotations

import json
import os
import re
import stat
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from torchkiln.declare.stock import product
from torchkiln.patching.added import added_in, extended
from torchkiln.patching.litter import is_litter
from torchkiln.patching.overlay import FileContent, PatchedSource
from torchkiln.sources.pristine import Pristine, load
from torchkiln.support.errors import KilnError
from torchkiln.support.files import PARTIAL, digest_file, remove, walk, write_file
from torchkiln.support.terminal import warn
from torchkiln.support.version import PROGRAM

DigestOf = Callable[[str], str | None]  # In capitals for an executable file.
DEFAULT_PACKAGE = product().folder.name
_LISTED_FILES = 20
_BYTECODE = re.compile(r"(^|/)__pycache__/[^/]+\.pyc$")


@dataclass(frozen=True)
class TreeState:
    """What we have written to a patched tree."""

    written: Mapping[str, str]  # As of the last sync that finished.
    executables: frozenset[str] = frozenset()
    # What unfinished syncs may have left in each file that they set out to change.
    pending: Mapping[str, list[str]] = field(default_factory=dict)
    # What `written` was made from, which a three-way merge needs once the pin or a patch changes.
    pin: str = ""
    patches: Mapping[str, str] = field(default_factory=dict)  # Their bytes, as Latin-1.
    added: Mapping[str, str] = field(default_factory=dict)  # Likewise, by path.

    def owns(self, path: str, digest: str | None) -> bool:
        return digest is not None and (
            digest == self.written.get(path) or digest in self.pending.get(path, ())
        )


class TreeStatus(NamedTuple):
    """How a folder differs from the patched source."""

    state: TreeState | None
    outdated: list[str]  # Ours, with bytes that are no longer wanted.
    surplus: list[str]  # Ours, and no longer wanted at all.
    missing: list[str]
    edited: list[str]  # Changed, added or given another mode by hand.
    deleted: list[str]  # Those of the missing that we had written.
    overtaken: list[str]  # Those of the edited and deleted that the series has changed since.
    unfit: list[str]  # Those of the edited that no patch could hold, or that are in a file's way.

    @property
    def by_hand(self) -> list[str]:
        return sorted([*self.edited, *self.deleted])


def _state_file(folder: Path) -> Path:
    return folder.with_name(f"{folder.name}.state")


def load_state(folder: Path) -> TreeState | None:
    try:
        written, executables, pending, *origin = json.loads(_state_file(folder).read_bytes())
        known = dict(written), frozenset(executables), dict(pending)
        return TreeState(*known, *origin)
    except (OSError, ValueError, TypeError):
        return None


def save_state(folder: Path, state: TreeState) -> None:
    known = state.written, sorted(state.executables), state.pending
    origin = state.pin, state.patches, state.added
    write_file(_state_file(folder), json.dumps([*known, *origin]).encode())


def former_pristine(pristine: Pristine, state: TreeState | None) -> Pristine | None:
    """What the tree was last made from, if the pin has changed and the store still has that."""
    pin = state.pin if state else ""
    if not pristine.pin or pin == pristine.pin.sha256 or not re.fullmatch("[0-9a-f]{64}", pin):
        return None
    former = load(pristine.folder.parent.with_name(pin), pin)
    return former and extended(former, added_in(pristine))


def digest_on_disk(path: str) -> str | None:
    if os.path.islink(path) or not os.path.isfile(path):
        return None
    return digest_file(path).upper() if is_executable(Path(path)) else digest_file(path)


def tree_status(
    source: PatchedSource, folder: Path, digest_of: DigestOf = digest_on_disk
) -> TreeStatus:
    state = load_state(folder)
    known = state or assumed_state(source)
    wanted, prefix = source.files, f"{folder}/"
    present = walk(folder)
    missing = wanted.keys() - present
    settled = state.written.keys() - state.pending.keys() if state and folder.is_dir() else set()
    outdated: list[str] = []
    surplus: list[str] = []
    edited: list[str] = []
    for path in present:
        if path.endswith(PARTIAL):
            surplus.append(path)
        elif path in wanted or path in known.written or path in known.pending:
            found = digest_of(prefix + path) or ""
            digest, executable = found.lower(), found.isupper()
            was = path in known.executables
            will_be = path in source.executables if path in wanted else was
            if executable not in (was, will_be) and path in settled:
                edited.append(path)
            elif digest == wanted.get(path) and executable == will_be:
                continue
            elif digest == wanted.get(path) or known.owns(path, digest):
                (outdated if path in wanted else surplus).append(path)
            else:
                edited.append(path)
        elif not is_litter(path) or _is_in_the_way(path, missing):
            edited.append(path)
    deleted = sorted(settled & missing)
    overtaken = [
        path
        for path in sorted([*edited, *deleted])
        if known.written.get(path) != wanted.get(path)
        or (path in known.executables) != (path in source.executables)
    ]
    unfit = [
        path
        for path in edited
        if not stat.S_ISREG(os.lstat(prefix + path).st_mode)
        or _is_in_the_way(path, missing)
        or any(other.startswith(f"{path}/") for other in missing)
    ]
    return TreeStatus(state, outdated, surplus, sorted(missing), edited, deleted, overtaken, unfit)


def assumed_state(source: PatchedSource) -> TreeState:
    """With the state lost, only bytes that the store can give back are safe to replace."""
    return TreeState(source.pristine.files, source.pristine.executables)


def is_executable(file: Path) -> bool:
    return bool(file.lstat().st_mode & 0o100)


def content_on_disk(file: Path) -> FileContent | None:
    if file.is_symlink() or (file.exists() and not (file.is_file() or file.is_dir())):
        raise KilnError(file, "a patch cannot hold a link or a special file", "use a plain file.")
    return FileContent(file.read_bytes(), is_executable(file)) if file.is_file() else None


def _is_in_the_way(path: str, missing: set[str]) -> bool:
    """Whether a file lies in a folder that is to become a file."""
    return not _BYTECODE.search(path) and not missing.isdisjoint(map(str, Path(path).parents))


def sync_tree(source: PatchedSource, folder: Path, digest_of: DigestOf = digest_on_disk) -> None:
    """Make `folder` hold the patched files and its hand edits, writing only what differs."""
    found = tree_status(source, folder, digest_of)
    if found.unfit:
        raise KilnError(
            folder,
            "these were put there by hand, and are links, special files or in the way of the "
            f"package's files:{listing(found.unfit)}",
            f"move them away, run {patch_command('discard', folder.name)}, or, if a file is to "
            f"take the place of a folder or the reverse, {patch_command('new NAME', folder.name)}.",
        )
    require_current_base(folder, [path for path in found.overtaken if path in found.edited])
    if found.deleted:
        new = patch_command("new NAME", folder.name)
        how = f"To delete one for good, run {new} before you build"
        warn(f"{folder}: restoring files that were deleted. {how}:{listing(found.deleted)}")
    update_tree(source, folder, found)


def require_current_base(folder: Path, overtaken: Sequence[str]) -> None:
    """An edit to an older version of a file would undo what the series has changed since."""
    if overtaken:
        raise KilnError(
            folder,
            "you edited these files by hand, and the series or the pin has also changed them "
            f"since:{listing(overtaken)}",
            f"join the two with {patch_command('merge', folder.name)}, or drop your edits with "
            f"{patch_command('discard', folder.name)}. Both keep copies of your files.",
        )


def update_tree(source: PatchedSource, folder: Path, found: TreeStatus) -> None:
    """The writing half of `sync_tree`. It leaves the edited files alone."""
    state = found.state or assumed_state(source)
    writes = found.outdated + found.missing
    if writes or found.surplus:
        pending = dict(state.pending)
        for path in found.surplus:
            pending.setdefault(path, [])
        for path in writes:
            pending[path] = sorted({*pending.get(path, ()), source.files[path]})
        state = replace(state, pending=pending)
        save_state(folder, state)
    for path in found.surplus:
        os.unlink(folder / path)
        prune(folder, path)
    for path in writes:
        if (folder / path).is_dir():  # It holds nothing but bytecode.
            remove(folder / path)
        write_file(folder / path, source.read(path), executable=path in source.executables)
    pin = source.pristine.pin.sha256 if source.pristine.pin else ""
    patches = {patch.name: patch.data.decode("latin-1") for patch in source.series}
    added = {path: each.data.decode("latin-1") for path, each in added_in(source.pristine).items()}
    final = TreeState(source.files, source.executables, {}, pin, patches, added)
    if found.state is None or state != final:
        folder.mkdir(parents=True, exist_ok=True)
        save_state(folder, final)


def prune(folder: Path, path: str) -> None:
    """Remove the folders that `path` leaves empty, which Python would import as packages."""
    with suppress(OSError):
        for parent in Path(path).parents[:-1]:
            if all(name.endswith(".pyc") for name in walk(folder / parent / "__pycache__")):
                remove(folder / parent / "__pycache__")
            os.rmdir(folder / parent)


def listing(paths: Sequence[str]) -> str:
    """Paths for a message, one to a line."""
    lines = [os.fsencode(path).decode(errors="replace") for path in paths[:_LISTED_FILES]]
    if len(paths) > _LISTED_FILES:
        lines.append(f"and {len(paths) - _LISTED_FILES} more")
    return "".join(f"\n    {line}" for line in lines)


def patch_command(words: str, package: str) -> str:
    """A command as the user would type it, for messages."""
    return f"`{PROGRAM} patch {words}{'' if package == DEFAULT_PACKAGE else f' {package}'}`"
