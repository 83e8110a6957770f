"""Apply a series in memory, so that a build is planned before anything is written."""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple, Protocol

from torchkiln.declare.pin import Pin
from torchkiln.patching.added import added_in, pinned_in
from torchkiln.patching.diff import FileDiff
from torchkiln.patching.hunks import PatchConflict, apply_hunks
from torchkiln.patching.series import Patch
from torchkiln.sources.pristine import Pristine
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes
from torchkiln.support.version import PROGRAM


class BaseTree(Protocol):
    """What patches apply to: pinned sources, or any folder that a user names."""

    @property
    def files(self) -> Mapping[str, object]: ...
    @property
    def executables(self) -> frozenset[str]: ...
    def read(self, path: str) -> bytes: ...


class FileContent(NamedTuple):
    """A file's bytes and executable bit."""

    data: bytes
    executable: bool


FileChanges = dict[str, FileContent | None]  # None deletes the file.


class PatchedSource(NamedTuple):
    """A package's files after its whole series."""

    pristine: Pristine  # With the added files.
    files: Mapping[str, str]  # Every file after patching and its SHA-256, sorted.
    changed: Mapping[str, bytes]  # The files whose bytes are not the pinned ones.
    created: frozenset[str]
    touched_by: Mapping[str, tuple[str, ...]]  # Names of patches, for deleted files too.
    executables: frozenset[str]
    series: tuple[Patch, ...]

    def with_changes(self, changes: FileChanges) -> PatchedSource:
        """The source as one more patch with these changes would leave it."""
        files, changed, executables = dict(self.files), dict(self.changed), set(self.executables)
        pinned = pinned_in(self.pristine).files
        for path, content in sorted(changes.items()):
            executables.discard(path)
            changed.pop(path, None)
            if content is None:
                files.pop(path, None)
                continue
            files[path] = digest_bytes(content.data)
            if files[path] != pinned.get(path):
                changed[path] = content.data
            if content.executable:
                executables.add(path)
        return self._replace(
            files={path: files[path] for path in sorted(files)},
            changed=changed,
            created=frozenset(path for path in changed if path not in pinned),
            touched_by={**dict.fromkeys(changes, ()), **self.touched_by},
            executables=frozenset(executables),
        )

    def read(self, path: str) -> bytes:
        if path not in self.files:
            raise FileNotFoundError(f"{path} is not in the patched sources")
        return self.changed[path] if path in self.changed else self.pristine.read(path)


def apply_series(pristine: Pristine, series: Iterable[Patch]) -> PatchedSource:
    overlay, patches = Overlay(pristine), tuple(series)
    for patch in patches:
        overlay.apply(patch)
    plain = PatchedSource(
        pristine, pristine.files, {}, frozenset(), overlay.touched_by, pristine.executables, patches
    )
    added = {path: overlay.content(path) for path in added_in(pristine)}
    return plain.with_changes(added | overlay.changes)


class AlreadyApplied(KilnError):
    """The tree holds all of a patch's changes."""


class Overlay:
    """A tree, and the changes of the patches applied so far."""

    def __init__(self, base: BaseTree) -> None:
        self.base = base
        self.changes: FileChanges = {}
        self.touched_by: dict[str, tuple[str, ...]] = {}

    def attempt(self, patch: Patch) -> FileChanges:
        """Return what a patch would change, or raise if any of it does not fit."""
        commits = patch.diff().commits
        staged: FileChanges = {}
        try:
            for files in commits:
                staged = self._commit(files, staged)
            self.check_room(staged, commits[0][0].line)
        except PatchConflict as conflict:
            raise self._refusal(patch, commits, conflict) from None
        return staged

    def apply(self, patch: Patch) -> FileChanges:
        return self._accept(patch, self.attempt(patch))

    def apply_what_fits(self, patch: Patch) -> tuple[FileChanges, list[KilnError]]:
        """For checking a series: apply the hunks that fit, and say why each other does not."""
        try:
            return self.apply(patch), []
        except AlreadyApplied as refusal:
            return {}, [refusal]
        except KilnError:
            commits = patch.diff().commits
        staged: FileChanges = {}
        refusals: list[KilnError] = []
        for file in (file for files in commits for file in files):
            while True:
                try:
                    staged = self.attempt_file(file, staged)
                    break
                except PatchConflict as conflict:
                    refusals.append(conflict.error(patch.file))
                    rest = tuple(hunk for hunk in file.hunks if hunk.line != conflict.line)
                    if rest == file.hunks or not rest or file.new is None:
                        break
                    file = file._replace(hunks=rest)
        return self._accept(patch, staged), refusals

    def attempt_file(self, file: FileDiff, staged: FileChanges) -> FileChanges:
        """Return `staged` with one file's part of a patch, or raise PatchConflict."""
        trial = self._commit([file], staged)
        self.check_room(trial, file.line)
        return trial

    def content(self, path: str) -> FileContent | None:
        return self._get(path, {})

    def paths(self, staged: FileChanges) -> list[str]:
        every = {*self.base.files, *self.changes, *staged}
        return sorted(path for path in every if self._exists(path, staged))

    def _accept(self, patch: Patch, staged: FileChanges) -> FileChanges:
        self.changes |= staged
        for path in staged:
            self.touched_by[path] = (*self.touched_by.get(path, ()), patch.name)
        return staged

    def _exists(self, path: str, staged: FileChanges) -> bool:
        for layer in (staged, self.changes):
            if path in layer:
                return layer[path] is not None
        return path in self.base.files

    def _is_taken(self, path: str, staged: FileChanges) -> bool:
        """A patch may create an added file anew, as a project's copy of an older patch does."""
        untouched = path not in staged and path not in self.changes
        return self._exists(path, staged) and not (untouched and path in added_in(self.base))

    def _get(self, path: str, staged: FileChanges) -> FileContent | None:
        for layer in (staged, self.changes):
            if path in layer:
                return layer[path]
        if path not in self.base.files:
            return None
        return FileContent(self.base.read(path), path in self.base.executables)

    def _commit(self, files: Sequence[FileDiff], before: FileChanges) -> FileChanges:
        after = dict(before)
        # Git describes every rename and copy from the tree as it was before the commit.
        for file in files:
            if file.old and file.new and file.old != file.new and not file.copied:
                after[file.old] = None
        for file in files:
            if file.candidates:
                file = self._resolved(file, after)
            moved = file.old is not None and file.new not in (None, file.old)
            old = FileContent(b"", False)
            if file.old is not None:
                found = self._get(file.old, before if moved else after)
                if found is None:
                    raise self._missing(file.old, file.line)
                old = found
            if file.new not in (None, file.old) and self._is_taken(file.new or "", after):
                fix = "change the existing file instead, or choose another name."
                cause = f"it creates {file.new}, which exists{self._history(file.new)}"
                raise PatchConflict(file.line, cause, fix)
            path = file.old or file.new or ""
            data = apply_hunks(old.data, file.hunks, path + self._history(path))
            if file.new is not None:
                executable = old.executable if file.executable is None else file.executable
                after[file.new] = FileContent(data, executable)
            elif data:
                raise PatchConflict(
                    file.line, f"it deletes {path}, which holds more than the patch shows"
                )
            else:
                after[path] = None
        return after

    def _history(self, path: str | None) -> str:
        earlier = self.touched_by.get(path or "")
        return f" (after {earlier[-1]})" if earlier else ""

    def _resolved(self, file: FileDiff, staged: FileChanges) -> FileDiff:
        """Settle what a `diff -u` header leaves open: which file, and whether it is new."""
        present = [path for path in file.candidates if self._exists(path, staged)]
        if len(present) > 1:
            cause = f"it could change either {present[0]} or {present[1]}"
            raise PatchConflict(
                file.line, cause, "name one file on both the `---` and `+++` lines."
            )
        path = present[0] if present else file.candidates[0]
        from_nothing = all(not h.side("-") and h.old_start == 0 for h in file.hunks)
        created = file.old is None or (from_nothing and not present)
        top, slash, _ = path.partition("/")
        unclear = created and file.bare and slash
        if unclear and not any(other.startswith(f"{top}/") for other in self.paths(staged)):
            cause = f"it creates {path}, where {top}/ may be a new folder or the tree itself"
            raise PatchConflict(
                file.line, cause, "write the name as b/PATH, from the top of the tree."
            )
        return file._replace(old=None if created else path, new=file.new and path)

    def _missing(self, path: str, line: int) -> PatchConflict:
        cause = f"{path} is not in the tree{self._history(path)}"
        name = _folded(path.rpartition("/")[2])
        alike = [other for other in self.paths({}) if _folded(other.rpartition("/")[2]) == name]
        pin = self.base.pin if isinstance(self.base, Pristine) else None
        if pin and path not in self.touched_by and (key := pin.leaves_out(path)):
            return PatchConflict(line, *_left_out(path, pin, key, alike))
        fix = "name files from the top of the tree, and put the patch after any that creates it."
        return PatchConflict(line, cause, f"did you mean {alike[0]}?" if len(alike) == 1 else fix)

    @cached_property
    def _spellings(self) -> defaultdict[str, set[str]]:
        """The files and folders seen so far, by their names as a Mac compares them."""
        folders = {path[: path.rfind("/") + 1] for path in self.base.files}
        found = defaultdict(set)
        for name in {*self.base.files, *(part for each in folders for part in _lineage(each))}:
            found[_folded(name)].add(name)
        return found

    def check_room(self, staged: FileChanges, line: int) -> None:
        """Refuse a new file that could not be written beside the others."""
        for path, content in staged.items():
            if content is None or self._exists(path, {}):
                continue
            for name in _lineage(path):
                self._spellings[_folded(name)].add(name)
                others = self._spellings[_folded(name)] - {name}
                # What had another spelling may have been deleted since.
                for rival in self.paths(staged) if others else ():
                    if others.intersection(_lineage(rival)):
                        raise PatchConflict(
                            line,
                            f"it creates {path}, which cannot exist beside {rival}",
                            "choose a name that no file or folder has, in either upper or lower "
                            "case.",
                        )

    def _refusal(
        self, patch: Patch, commits: Sequence[Sequence[FileDiff]], conflict: PatchConflict
    ) -> KilnError:
        undone: FileChanges = {}
        try:
            for files in reversed(commits):
                undone |= self._commit([_reversed(file) for file in reversed(files)], undone)
        except PatchConflict:
            return conflict.error(patch.file)
        # That a file is absent proves little: its name may be misspelt.
        if all(f.new is None and f.old not in self.changes for files in commits for f in files):
            return KilnError(
                f"{patch.file}:{conflict.line}",
                f"{conflict.cause}; the patch may be already applied",
                conflict.fix,
            )
        earlier = sorted({self.touched_by[path][-1] for path in undone if path in self.touched_by})
        hint = f" (see {', '.join(earlier)})" if earlier else ""
        return AlreadyApplied(
            patch.file,
            f"the patch is already applied{hint}, or was made backwards",
            "remove it from the series; if it is backwards, make it again as `diff -u OLD NEW`.",
        )


def _left_out(path: str, pin: Pin, key: str, namesakes: Sequence[str]) -> tuple[str, str]:
    """The cause and the fix. Whether upstream has the file is not known: it was never unpacked."""
    cause = f"{path} is not in the tree: the pin's '{key}:' in {pin.recipe_file} leaves it out"
    fix = (
        "no step reads that file, so drop it from the patch; or select it there, and run "
        f"`{PROGRAM} pin {pin.package}`."
    )
    # Only a name that differs in its case or its first folders is likely to be the same file.
    for other in namesakes:
        longer, shorter = sorted((f"/{_folded(path)}", f"/{_folded(other)}"), key=len, reverse=True)
        if longer.endswith(shorter):
            return cause, f"did you mean {other}? If not, {fix}"
    if path.startswith("third_party/"):
        fix += " A library that has its own recipe has its own folder in patches/."
    return cause, fix


def _reversed(file: FileDiff) -> FileDiff:
    hunks = tuple(hunk.reversed() for hunk in file.hunks)
    if file.copied:
        return FileDiff(file.line, file.new, file.new, hunks)
    return file._replace(old=file.new, new=file.old, hunks=hunks)


def _folded(path: str) -> str:
    return unicodedata.normalize("NFC", path).lower().removesuffix("/")


def _lineage(path: str) -> list[str]:
    """a/b/c gives a/, a/b/ and a/b/c."""
    return list(accumulate(re.findall("[^/]+/?", path)))
