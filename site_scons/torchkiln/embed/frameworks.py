"""Making and signing an app's frameworks, and mending those of CPython's packaging step."""

from __future__ import annotations

import os
import shutil
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from torchkiln.apple.codesign import sign_framework, verify_framework
from torchkiln.apple.edit import unsigned_form
from torchkiln.apple.framework import BUNDLE_ID, write_framework
from torchkiln.apple.macho import Slice, parse_version, read_slices
from torchkiln.apple.plists import dump_plist, read_plist
from torchkiln.apple.privacy import MANIFEST, privacy_manifest
from torchkiln.audit.dyld import PYTHON
from torchkiln.embed.app import IosApp
from torchkiln.embed.repair import Module, image_for, place_module
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk, write_file


def stock_modules(app: IosApp, ours: Collection[str]) -> Iterator[Module]:
    """`ours` are paths from the app's root that embedding owns, or is about to."""
    for folder in sorted(app.folder.glob("Frameworks/*.framework")):
        name, origin = folder.stem, f"{folder.stem}.origin"
        needed = {"Info.plist", name, origin}
        files = {each for each in walk(folder) if not each.startswith("_CodeSignature/")}
        # With any other file it is someone's own work, which making it again would lose.
        if f"Frameworks/{folder.name}" in ours or files - {MANIFEST} != needed:
            continue
        if folder.is_symlink() or any(each.is_symlink() for each in folder.iterdir()):
            continue
        marker = (folder / origin).read_text(errors="replace").strip()
        if not marker.endswith(".fwork"):
            continue
        image = image_for(app.destination, (folder / name).read_bytes(), str(folder / name))
        if image is None:
            raise KilnError(folder / name, "it is no library or module", "remove it.")
        stated = read_plist(folder / "Info.plist").get("CFBundleShortVersionString")
        version = str(stated) if parse_version(stated) else "1.0"
        path = f"{marker.removesuffix('.fwork')}.so"
        resources = {each: (folder / each).read_bytes() for each in files - {name, origin}}
        yield place_module(app, name, path, image, version, marker, resources)


def _write(module: Module, fresh: Path, scratch: Path) -> None:
    """Write the unsigned framework, with the publisher's files and their other plist keys."""
    write_file(scratch / "binary", bytes(module.image.data))
    write_framework(module.framework, scratch / "binary", fresh, {})
    ours = read_plist(fresh / "Info.plist")
    for name, data in module.resources.items():
        if (data or name != MANIFEST) and not name.startswith("_CodeSignature/"):
            write_file(fresh / name, data)
    theirs = read_plist(fresh / "Info.plist")
    # A framework that came whole may look itself up by its own bundle id.
    whole = not module.framework.origin and theirs.get("CFBundleExecutable") == fresh.stem
    if whole and BUNDLE_ID.fullmatch(str(theirs.get("CFBundleIdentifier", ""))):
        del ours["CFBundleIdentifier"]
    write_file(fresh / "Info.plist", dump_plist(theirs | ours))


def _matches(installed: Path, fresh: Path, image: Slice) -> bool:
    """Whether a framework is validly signed, and otherwise the same as an unsigned one."""
    names = [name for name in walk(installed) if not name.startswith("_CodeSignature/")]
    if names != walk(fresh):
        return False
    names.remove(installed.stem)
    try:
        verify_framework(installed)
        present = [unsigned_form(each) for each in read_slices(installed / installed.stem)]
    except KilnError:
        return False
    same = all((installed / name).read_bytes() == (fresh / name).read_bytes() for name in names)
    return same and present == [unsigned_form(image)]


def stage_frameworks(
    app: IosApp,
    modules: Sequence[Module],
    as_built: Mapping[str, Path],
    identity: str,
    sign_all: bool,
    scratch: Path,
) -> list[Path]:
    """Make and sign, in `scratch`, each framework that the app lacks or has otherwise.

    Those in `as_built`, by their folders' names, are taken as they are.
    """
    staged = []
    for module in modules:
        installed, image = app.folder / module.home, module.image
        fresh = scratch / installed.name
        if installed.name in as_built:
            staged.append(as_built[installed.name])
            continue
        try:
            _write(module, fresh, scratch)
            if sign_all or not _matches(installed, fresh, image):
                sign_framework(fresh, identity)
                staged.append(fresh)
        except KilnError as error:
            where = image.where if error.where.startswith(str(scratch)) else error.where
            raise KilnError(where, error.cause, error.fix) from None
    return staged + _stage_python(app, identity, scratch)


def _stage_python(app: IosApp, identity: str, scratch: Path) -> list[Path]:
    """CPython calls stat, and so needs a privacy manifest, but its framework comes without."""
    installed = app.folder / "Frameworks" / PYTHON
    if not (installed / "Python").is_file() or os.path.lexists(installed / MANIFEST):
        return []
    if any(each.is_symlink() for each in (installed, *installed.rglob("*"))):
        return []
    fresh = Path(shutil.copytree(installed, scratch / PYTHON, symlinks=True))
    write_file(fresh / MANIFEST, privacy_manifest(installed / "Python"))
    sign_framework(fresh, identity)
    return [fresh]
