"""A series as commits, also where its patches no longer fit the pinned sources.

A patch that does not fit comes after a *scaffold*: a commit that puts back the lines which the
patch expects. A rebase that leaves the scaffolds out is then git's own three-way merge.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import NamedTuple

from torchkiln.patching.diff import FileDiff
from torchkiln.patching.hunks import PatchConflict
from torchkiln.patching.message import NO_AUTHOR, Message, message_of
from torchkiln.patching.overlay import AlreadyApplied, FileChanges, FileContent, Overlay
from torchkiln.patching.placement import base_and_result
from torchkiln.patching.series import Patch
from torchkiln.sources.pristine import Pristine
from torchkiln.support.errors import KilnError

SCAFFOLD = Message(NO_AUTHOR, "Put back the lines that the patches were made against")


class PlannedCommit(NamedTuple):
    """A commit to make, and its word in the rebase's list."""

    word: str  # pick, fixup, or drop for a scaffold
    message: Message
    changes: FileChanges


@dataclass
class Replay:
    """The commits that follow the pinned sources, and what is to be said of the patches."""

    commits: list[PlannedCommit] = field(default_factory=list)
    misfits: list[Patch] = field(default_factory=list)
    applied: list[Patch] = field(default_factory=list)  # The sources have all of their changes.


def replay(pristine: Pristine, series: Sequence[Patch], former: Pristine | None) -> Replay:
    """`former` is an earlier pin. If the series fits it, it is the true base and needs no guess."""
    found, overlay = Replay(), Overlay(pristine)
    for patch in series:
        try:
            found.commits.append(PlannedCommit("pick", message_of(patch), overlay.apply(patch)))
        except AlreadyApplied:
            found.applied.append(patch)
        except KilnError:
            found.commits += _forced(overlay, patch)
            found.misfits.append(patch)
    if found.misfits and former:
        with suppress(KilnError):
            found.commits = _from_former(pristine, series, former)
    return found


def _from_former(
    pristine: Pristine, series: Sequence[Patch], former: Pristine
) -> list[PlannedCommit]:
    overlay = Overlay(former)
    paths = {path for path, _ in pristine.files.items() ^ former.files.items()}
    paths |= pristine.executables ^ former.executables
    scaffold = PlannedCommit("drop", SCAFFOLD, {path: overlay.content(path) for path in paths})
    return [scaffold, *(PlannedCommit("pick", message_of(p), overlay.apply(p)) for p in series)]


def _forced(overlay: Overlay, patch: Patch) -> Iterator[PlannedCommit]:
    rounds: list[tuple[FileChanges, FileChanges]] = [({}, {})]
    for file in (file for files in patch.diff().commits for file in files):
        try:
            made = overlay.attempt_file(file, {})
        except PatchConflict:
            base, made = _sides(overlay, file)
            # One scaffold cannot undo a part of the commit that follows it, as in a mailbox.
            if not rounds[-1][1].keys().isdisjoint(base):
                rounds.append(({}, {}))
            rounds[-1][0].update(base)
            overlay.changes |= base
        rounds[-1][1].update(made)
        overlay.changes |= made
    for at, (base, made) in enumerate(rounds):
        yield PlannedCommit("drop", SCAFFOLD, base)
        yield PlannedCommit("fixup" if at else "pick", message_of(patch), made)


def _sides(overlay: Overlay, file: FileDiff) -> tuple[FileChanges, FileChanges]:
    """The changes that let one file's part of a patch apply, and those that it then makes."""
    old, new = file.old, file.new
    if present := [path for path in file.candidates if overlay.content(path)]:
        old, new = old and present[0], new and present[0]
    current = overlay.content(old) if old else None
    if current and new:
        before, after = base_and_result(current.data, file.hunks)
    else:
        before, after = (b"".join(t for h in file.hunks for t in h.side(mark)) for mark in "-+")
        if old and new and not file.hunks:  # Git follows no empty file through a rename.
            before = after = f"The patch expects {old}, which is gone.\n".encode(errors="replace")
    executable = bool(current and current.executable)
    base: FileChanges = {}
    made: FileChanges = {}
    if new and new != old:
        for path in overlay.paths({}):
            if f"{path}/".startswith(f"{new}/") or new.startswith(f"{path}/"):
                base[path] = None
    if old:
        base[old] = FileContent(before, executable)
        made |= {} if file.copied else {old: None}
    if new:
        made[new] = FileContent(after, executable if file.executable is None else file.executable)
    return base, made
