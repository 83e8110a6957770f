"""Keep hand edits in the patched tree as a patch, or drop them."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from itertools import count
from pathlib import Path

from torchkiln.declare.project import Project
from torchkiln.patching.message import Message
from torchkiln.patching.numbering import LAST_NUMBER
from torchkiln.patching.overlay import FileChanges, Overlay, PatchedSource, apply_series
from torchkiln.patching.package import Package
from torchkiln.patching.save import patch_of
from torchkiln.patching.tree import (
    content_on_disk,
    listing,
    prune,
    require_current_base,
    sync_tree,
    tree_status,
    update_tree,
)
from torchkiln.sources.store import Store
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file


def hand_edits(project: Project) -> list[str]:
    """PACKAGE/path for each file of a patched tree that a build would take as edited by hand."""
    found = []
    for name, recipe in project.recipes().items():
        package = Package.of(project, name)
        if recipe.pin and package.tree.is_dir():
            source = package.patched(Store().fetch(recipe.pin))
            found += [f"{name}/{path}" for path in tree_status(source, package.tree).edited]
    return found


def edits_to_keep(package: Package, source: PatchedSource) -> FileChanges:
    found = tree_status(source, package.tree)
    require_current_base(package.tree, found.overtaken)
    return {path: content_on_disk(package.tree / path) for path in found.by_hand}


def keep_edits(package: Package, source: PatchedSource, name: str, message: Message) -> list[str]:
    edits, series = edits_to_keep(package, source), source.series
    every = package.every_patch()
    number = every[-1].number + 1 if every else 1
    if number > LAST_NUMBER:
        raise KilnError(every[-1].file, "no number follows this patch's", "give it a lower one.")
    file = package.own_folder / f"{number:04}-{name}.patch"
    patch = patch_of(edits, message.header(), file, Overlay(source), package.tree)
    write_file(file, patch.data)
    # The tree's state must learn now that these bytes are a patch's, before any further edit.
    sync_tree(apply_series(source.pristine, [*series, patch]), package.tree)
    return [f"Added {file.name}, which changes:{listing(list(edits))}"]


def set_aside(package: Package, paths: Sequence[str], *, move: bool) -> Path:
    """A folder for each time, so that a second does not destroy what the first kept."""
    top = package.tree.with_name(f"{package.name}.discarded")
    kept = next(top / str(n) for n in count(1) if not (top / str(n)).exists())
    for path in paths:
        (kept / path).parent.mkdir(parents=True, exist_ok=True)
        if move:
            os.replace(package.tree / path, kept / path)
            prune(package.tree, path)
        else:
            shutil.copy(package.tree / path, kept / path)
    return kept


def discard_edits(package: Package, source: PatchedSource) -> list[str]:
    found = tree_status(source, package.tree)
    if not found.by_hand:
        return [f"{package.tree} has no hand edits."]
    kept = set_aside(package, found.edited, move=True)
    update_tree(source, package.tree, tree_status(source, package.tree))
    copies = [f"Your versions are in {kept}."] if found.edited else []
    return [f"Dropped the edits to:{listing(found.by_hand)}", *copies]
