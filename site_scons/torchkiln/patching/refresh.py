"""Fold the hand edits of a patched tree into a patch that the series already has."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import Path

from torchkiln.patching.added import added_in, pinned_in
from torchkiln.patching.edits import edits_to_keep
from torchkiln.patching.merge import merged_content
from torchkiln.patching.message import written_header
from torchkiln.patching.overlay import FileChanges, Overlay, PatchedSource, apply_series
from torchkiln.patching.package import Package
from torchkiln.patching.save import patch_of
from torchkiln.patching.series import MAX_PATCH_BYTES, Patch
from torchkiln.patching.tree import listing, sync_tree
from torchkiln.support.errors import KilnError, suggest
from torchkiln.support.files import write_file

_MARKER = re.compile(rb"^(?:<{7}|>{7}) .*", re.MULTILINE)


def refresh(package: Package, source: PatchedSource, name: str | None) -> list[str]:
    """Files are written only once the new series is known to give the edited tree."""
    series, added = source.series, added_in(source.pristine)
    edits = edits_to_keep(package, source) if series or added else {}
    # An added file that no patch changes is its own record.
    direct = {p: new for p, new in edits.items() if new and p in added and not source.touched_by[p]}
    if not series and not (direct and direct == edits):
        fix = f"make the first with {package.command('new NAME')}."
        raise KilnError(package.own_folder, f"{package.name} has no patch to refresh", fix)
    named = None if name is None else _named(series, name)
    if not edits:
        fix = (
            "edit files there after a build. Work in "
            f"{package.checkout} is written by {package.command('save')}."
        )
        raise KilnError(package.tree, "there are no hand edits to fold into a patch", fix)
    for path, content in direct.items():
        _check_added(package.tree / path, added[path].data, content.data)
    rest = {path: content for path, content in edits.items() if path not in direct}
    lines = _fold(package, source, named, rest) if rest else []
    for path, content in direct.items():
        file = package.added_folders[-1] / added[path].group / path
        write_file(file, content.data, executable=content.executable)
        lines.append(f"Updated {file} with your edits.")
        lines += [f"It now replaces {added[path].file}."] if file != added[path].file else []
    # The tree's state must learn now that these bytes are the series', before any further edit.
    sync_tree(package.patched(pinned_in(source.pristine)), package.tree)
    return lines


def _check_added(file: Path, old: bytes, new: bytes) -> None:
    """Hold an added file to what a patch is held to, but that it may be binary."""
    if set(_MARKER.findall(new)) - set(_MARKER.findall(old)):
        fix = "resolve the conflict, and remove its <<<<<<< and >>>>>>>."
        raise KilnError(file, "it holds conflict markers", fix)
    if len(new) > MAX_PATCH_BYTES:
        cause = f"the file is larger than {MAX_PATCH_BYTES >> 20} MB"
        raise KilnError(file, cause, "pin it in a recipe.")


def _fold(
    package: Package, source: PatchedSource, named: Patch | None, edits: FileChanges
) -> list[str]:
    series = source.series
    touching = [p for p in series if any(p.name in source.touched_by.get(f, ()) for f in edits)]
    old = named or (touching or series)[-1]
    at = series.index(old)
    try:
        new = _refreshed(package, source, at, edits)
        _check_result(source, [*series[:at], new, *series[at + 1 :]], edits)
    except _Entangled:
        later = [patch.name for patch in touching if patch.name > old.name]
        later = later or [patch.name for patch in series[at + 1 :]]
        raise KilnError(
            old.file,
            f"your edits overlap or depend on what later patches change:{listing(later)}",
            f"run {package.command(f'refresh {later[-1][:-6]}')}; or run "
            f"{package.command('new NAME')}, and move its commit after {package.command('open')}.",
        ) from None
    write_file(new.file, new.data)
    replaces = [f"{new.file} now replaces {old.file}."] if new.file != old.file else []
    return [f"Updated {new.name} with your edits to:{listing(list(edits))}", *replaces]


class _Entangled(Exception):
    """The edits cannot be moved in front of the patches that follow."""


def _named(series: Sequence[Patch], name: str) -> Patch:
    """By its file, its number, the words after its number, or a part that only it has."""
    wanted = Path(name).name.removesuffix(".patch")
    stems = {patch.file.stem: patch for patch in series}
    if wanted.isascii() and wanted.isdigit():
        found = [stem for stem in stems if stem[:4] == wanted.zfill(4)]
    else:
        found = [stem for stem in stems if wanted in (stem, stem[5:])]
        found = found or [stem for stem in stems if wanted and wanted in stem]
    if len(found) != 1:
        cause = "several patches match this name" if found else "no patch or package has this name"
        raise KilnError(repr(name), cause, suggest(wanted, found or stems))
    return stems[found[0]]


def _refreshed(package: Package, source: PatchedSource, at: int, edits: FileChanges) -> Patch:
    old, before, final = source.series[at], Overlay(source.pristine), Overlay(source)
    if len(old.diff().commits) > 1:
        raise KilnError(
            old.file,
            "this is a mailbox of several commits, and a refresh would lose their descriptions",
            f"split it into one file for each commit, or run {package.command('new NAME')}.",
        )
    for patch in source.series[:at]:
        before.apply(patch)
    changes = before.attempt(old)
    for path, edited in edits.items():
        here, base = changes.get(path, before.content(path)), final.content(path)
        if here == base:
            changes[path] = edited
            continue
        if not (here and base and edited):
            raise _Entangled
        changes[path], conflict = merged_content(base, edited, here)
        if conflict:
            raise _Entangled
    if all(content == before.content(path) for path, content in changes.items()):
        own = old.file.parent == package.own_folder
        fix = "delete the patch." if own else f"undo it with {package.command('new NAME')}."
        raise KilnError(old.file, "your edits undo all of this patch, and none can be empty", fix)
    file = package.own_folder / old.name
    return patch_of(changes, written_header(old), file, before, package.tree)


def _check_result(source: PatchedSource, series: Sequence[Patch], edits: FileChanges) -> None:
    try:
        result = apply_series(source.pristine, series)
    except KilnError:
        raise _Entangled from None
    wanted = source.with_changes(edits)
    if (result.files, result.executables) != (wanted.files, wanted.executables):
        raise _Entangled
