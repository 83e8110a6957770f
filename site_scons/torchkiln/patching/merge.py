"""Join hand edits with what the series or the pin has changed in the same files since."""

from __future__ import annotations

from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from torchkiln.patching.added import AddedFile, extended, pinned_in
from torchkiln.patching.edits import set_aside
from torchkiln.patching.git import merged_text
from torchkiln.patching.overlay import FileContent, Overlay, PatchedSource, apply_series
from torchkiln.patching.package import Package
from torchkiln.patching.series import Patch
from torchkiln.patching.tree import (
    TreeState,
    assumed_state,
    content_on_disk,
    former_pristine,
    listing,
    save_state,
    tree_status,
)
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file


def merged_content(
    base: FileContent, ours: FileContent, theirs: FileContent
) -> tuple[FileContent, bool]:
    """Also return whether it holds conflict markers."""
    data, conflict = merged_text(base.data, ours.data, theirs.data, ("your edit", "the series"))
    mode = theirs if ours.executable == base.executable else ours
    return FileContent(data, mode.executable), conflict


def merge_edits(package: Package, source: PatchedSource) -> list[str]:
    found = tree_status(source, package.tree)
    if not found.overtaken:
        return [f"The series has changed no file that you edited in {package.tree}."]
    state = found.state or assumed_state(source)
    former, series = _former_source(source, state), Overlay(source)
    results, conflicts = {}, []
    for path in found.overtaken:
        ours, theirs = content_on_disk(package.tree / path), series.content(path)
        if ours and theirs:
            # With no base, every difference between the two is shown as a conflict.
            known = former.files.get(path, "") == state.written.get(path)
            base = FileContent(former.read(path) if known else b"", path in state.executables)
            results[path], conflict = merged_content(base, ours, theirs)
            conflicts += [path] if conflict else []
    kept = set_aside(package, list(results), move=False)
    for path, content in results.items():
        write_file(package.tree / path, content.data, executable=content.executable)
    save_state(package.tree, _based_on(source, state, found.overtaken))
    reports = {
        "Merged the series' changes into": [path for path in results if path not in conflicts],
        "Resolve the conflict markers in": conflicts,
        "Left as you have them, since you or the series deleted them": [
            path for path in found.overtaken if path not in results
        ],
    }
    lines = [f"{what}:{listing(paths)}" for what, paths in reports.items() if paths]
    return lines + ([f"Your earlier versions are in {kept}."] if results else [])


def _former_source(source: PatchedSource, state: TreeState) -> PatchedSource:
    """What the tree was last made from, or as near to that as can still be had."""
    pinned = pinned_in(former_pristine(source.pristine, state) or source.pristine)
    added = {p: AddedFile(Path(p), "", text.encode("latin-1")) for p, text in state.added.items()}
    pristine = extended(pinned, added)
    series = [Patch(Path(name), text.encode("latin-1")) for name, text in state.patches.items()]
    with suppress(KilnError):
        return apply_series(pristine, series)
    return apply_series(pristine, ())


def _based_on(source: PatchedSource, state: TreeState, paths: list[str]) -> TreeState:
    """The state in which the edits to `paths` were made to the series' present versions."""
    written = {path: digest for path, digest in state.written.items() if path not in paths}
    return replace(
        state,
        written=written | {path: source.files[path] for path in paths if path in source.files},
        executables=state.executables.difference(paths) | source.executables.intersection(paths),
        pending={path: digests for path, digests in state.pending.items() if path not in paths},
    )
