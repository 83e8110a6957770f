"""`./scons pin`: print the hash of what recipes select, or export it for a mirror."""

from __future__ import annotations

import argparse
from pathlib import Path
from typing import TYPE_CHECKING

from torchkiln.declare.pin import Pin
from torchkiln.errors import KilnError, suggest
from torchkiln.sources.mirror import export
from torchkiln.sources.store import Store

if TYPE_CHECKING:
    from torchkiln.declare.project import Project


def measure(pin: Pin) -> str:
    """Return the hash of the selection, and leave its content in the user's store."""
    return Store().measure(pin)


def main(argv: list[str], project: Project) -> int:
    parser = argparse.ArgumentParser(
        prog="./scons pin", description="Print the hash of the files that a recipe selects."
    )
    parser.add_argument("packages", nargs="*", metavar="PACKAGE", help="default: all of them")
    parser.add_argument(
        "--export",
        type=Path,
        metavar="FOLDER",
        help="instead, write the pinned files there as archives for TORCHKILN_MIRROR",
    )
    arguments = parser.parse_args(argv)
    recipes = project.recipes()
    for name in arguments.packages:
        if name not in recipes:
            raise KilnError(name, "no recipe has this name", suggest(name, recipes))
    for name in arguments.packages or [name for name in recipes if recipes[name].pin]:
        pin = recipes[name].pinned()
        print(_export(pin, arguments.export) if arguments.export else _report(pin), flush=True)
    return 0


def _report(pin: Pin) -> str:
    found = measure(pin)
    verdict = "as pinned" if found == pin.sha256 else f"differs from {pin.recipe_file}"
    return f"{found}  {pin.package} ({verdict})"


def _export(pin: Pin, folder: Path) -> Path:
    pristine = Store().fetch(pin)
    try:
        return export(pin, pristine, folder)
    except OSError as error:
        raise KilnError(
            folder, f"it cannot be written ({error.strerror})", "export to another folder."
        ) from None
