"""The app that packages are embedded in."""

from __future__ import annotations

import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from torchkiln.apple.bundle import open_bundle
from torchkiln.apple.framework import BUNDLE_ID
from torchkiln.apple.plists import read_plist
from torchkiln.audit.layout import app_target
from torchkiln.audit.rules import Finding, Rule
from torchkiln.audit.subject import IOS, binary_at
from torchkiln.embed.destination import Destination, python_in
from torchkiln.support.errors import KilnError

PACKAGES = "app_packages"
# Each version up to the app's yields ten wheel tags.
_MAX_IOS_VERSION = 99


@dataclass(frozen=True)
class IosApp:
    """An app's folder, and the Python that it runs."""

    folder: Path
    bundle_id: str
    destination: Destination


def _micro_version(app: Path, python: str) -> int:
    """Of CPython's plist, only the long version string has all three numbers."""
    plist = app / "Frameworks/Python.framework/Info.plist"
    stated = read_plist(plist).get("CFBundleLongVersionString") if plist.is_file() else ""
    found = re.match(rf"{re.escape(python)}\.(\d\d?)", str(stated))
    return int(found[1]) if found else 0


def check_stray_frameworks(app: IosApp) -> Iterator[Finding]:
    """An upload takes every folder named .framework for a bundle, wherever it lies."""
    for folder in sorted(app.folder.rglob("*.framework")):
        if folder.is_dir() and folder.parent != app.folder / "Frameworks":
            try:
                open_bundle(folder)
            except KilnError as error:
                cause = f"it is named as a framework, but {Path(error.where).name}: {error.cause}"
                yield Rule.PLIST_KEY.from_error(KilnError(folder, cause, "remove or rename it."))


def open_app(folder: Path, python: str | None = None) -> IosApp:
    if folder.is_dir() and not any((folder / name).exists() for name in ("Info.plist", "Contents")):
        fix = "in Xcode, add $(TARGET_BUILD_DIR)/$(INFOPLIST_PATH) to the phase's input files."
        raise KilnError(folder, "it has no Info.plist yet", fix)
    bundle = open_bundle(folder)
    program = binary_at(bundle.binary)
    if program.fault:
        raise program.fault
    target = app_target(bundle, program)
    if target is None or target.minimum is None or target.platform not in IOS:
        fix = "for a Mac app, install the macOS wheel with `pip install --target`."
        raise KilnError(folder, "it is not an iOS app", fix)
    if max(target.minimum) > _MAX_IOS_VERSION:
        cause = "MinimumOSVersion is no version of iOS"
        raise KilnError(bundle.info_path, cause, "set it to the app's deployment target.")
    if len(target.archs) != 1:
        cause = f"it is built for {' and '.join(sorted(target.archs))}, and a wheel is for one"
        raise KilnError(bundle.binary, cause, "build it with ONLY_ACTIVE_ARCH=YES or ARCHS=arm64.")
    if not BUNDLE_ID.fullmatch(bundle.identifier):
        cause = f"Apple refuses the bundle id '{bundle.identifier}'"
        raise KilnError(bundle.info_path, cause, "use only letters, digits, '.' and '-'.")
    for name in (PACKAGES, "Frameworks"):
        if (folder / name).is_symlink():
            raise KilnError(folder / name, "it is a link", "make it a folder of the app.")
    version = re.fullmatch(
        r"(3\.\d\d?)(?:\.(\d\d?))?", python or python_in(folder / "python/lib") or ""
    )
    if version is None and python:
        raise KilnError(f"--python {python}", "this is no version of Python", "write it as 3.13.")
    if version is None:
        fix = "copy the standard library to python/lib first, or pass --python 3.13."
        raise KilnError(folder, "its version of Python is not known", fix)
    micro = int(version[2] or _micro_version(folder, version[1]))
    destination = Destination(target.platform, min(target.archs), target.minimum, version[1], micro)
    return IosApp(folder, bundle.identifier, destination)
