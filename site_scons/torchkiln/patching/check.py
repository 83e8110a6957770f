"""Try a series on another tree, such as a newer release, without changing that tree."""

from __future__ import annotations

import os
from pathlib import Path
from textwrap import indent

from torchkiln.patching.added import extended
from torchkiln.patching.overlay import AlreadyApplied, Overlay
from torchkiln.patching.package import Package
from torchkiln.sources.pristine import Pristine
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk


class _UnpackedTree(Pristine):
    """Any folder, as a tree to try patches on. Hashes and modes never decide whether one fits."""

    def read(self, path: str) -> bytes:
        file = self.folder / path
        if not file.is_file():
            raise KilnError(file, "this is not a regular file", "check against a complete tree.")
        return file.read_bytes()


def check_series(package: Package, folder: Path) -> bool:
    """Print how each patch fits, and return whether all is well.

    What fits of a failing patch is kept, so that later patches do not fail for its sake.
    """
    series, added, applying = package.series(), package.added(), 0
    if not folder.is_dir():
        fix = "name the top folder of an unpacked source tree."
        raise KilnError(folder, "this is not a folder", fix)
    tree = _UnpackedTree(folder, dict.fromkeys(walk(folder), ""), frozenset())
    overlay = Overlay(extended(tree, added))
    for patch in series:
        try:
            refusals = overlay.apply_what_fits(patch)[1]
        except KilnError as unreadable:
            refusals = [unreadable]
        if not refusals:
            print(f"applies         {patch.name}")
            applying += 1
        elif isinstance(refusals[0], AlreadyApplied):
            print(f"already applied {patch.name}")
        else:
            print(f"fails           {patch.name}")
            print(*(indent(f"{each.where}: {each.cause}", "    ") for each in refusals), sep="\n")
    taken = [each.file for path, each in added.items() if os.path.lexists(folder / path)]
    for file in taken:
        print(f"already there   {file}")
    print(f"{applying} of {len(series)} patches apply to {folder}.")
    return applying == len(series) and not taken
