"""An xcframework: its index, and each library against what the index says of it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

from torchkiln.apple.plists import read_plist
from torchkiln.audit.archives import check_archive, is_static
from torchkiln.audit.layout import Survey, survey_frameworks
from torchkiln.audit.rules import Rule
from torchkiln.audit.subject import IOS, Deployment, Subject, binary_at
from torchkiln.declare.platforms import platform_in_index

_NAMES = ("LibraryIdentifier", "LibraryPath", "SupportedPlatform")


def _entry_fault(entry: object) -> str | None:
    if not isinstance(entry, dict):
        return "an entry of AvailableLibraries is not a dictionary"
    for key in _NAMES:
        name = entry.get(key)
        if not isinstance(name, str) or not name.isprintable() or {"", ".."} & set(name.split("/")):
            return f"an entry's {key} is {name!r}"
    archs = entry.get("SupportedArchitectures")
    if not archs or not isinstance(archs, list) or not all(isinstance(a, str) for a in archs):
        return f"an entry's SupportedArchitectures is {archs!r}"
    if not isinstance(entry.get("SupportedPlatformVariant", ""), str):
        return "an entry's SupportedPlatformVariant is not a string"
    return None


def _survey_library(folder: Path, entry: Mapping[str, str], target: Deployment) -> Survey:
    home = folder / entry["LibraryIdentifier"]
    library = home / entry["LibraryPath"]
    code = library / library.stem if library.suffix == ".framework" else library
    symbols = entry.get("DebugSymbolsPath")
    if symbols and not (home / str(symbols)).is_dir():
        problem = "Info.plist lists it as DebugSymbolsPath, but it is not there"
        yield Rule.XCFRAMEWORK.at(home / str(symbols), problem)
    if (library / "Versions").is_dir() and not (library / "Versions/Current").is_symlink():
        # npm drops links. A build for iOS never opens this slice.
        problem = "it has lost its symbolic links, so it cannot be used or audited"
        yield Rule.XCFRAMEWORK.at(library, problem).as_warning(target.platform not in IOS)
    elif not code.is_file():
        yield Rule.XCFRAMEWORK.at(code, "Info.plist lists it, but it is not there")
    elif is_static(code):
        yield from check_archive(code, target, folder.parent)
    elif code == library:
        yield Subject([binary_at(code)], target=target)
    else:
        # Each framework comes in an xcframework of its own, so look for dependencies in those.
        others = sorted(folder.parent.glob(f"*.xcframework/{home.name}/*.framework"))
        dsyms = {library: home / str(symbols or "dSYMs")}
        for found in survey_frameworks([library], others):
            if isinstance(found, Subject):
                found = replace(found, target=target, container="xcframework", dsym_folders=dsyms)
            yield found


def survey_xcframework(folder: Path) -> Survey:
    index = folder / "Info.plist"
    info = read_plist(index)
    for key, expected in (("CFBundlePackageType", "XFWK"), ("XCFrameworkFormatVersion", "1.0")):
        if info.get(key) != expected:
            yield Rule.XCFRAMEWORK.at(index, f"{key} is {info.get(key)!r}, not {expected!r}")
    entries = info.get("AvailableLibraries")
    if not entries or not isinstance(entries, list):
        yield Rule.XCFRAMEWORK.at(index, "it lists no AvailableLibraries")
        return
    seen = set()
    for entry in entries:
        if fault := _entry_fault(entry):
            yield Rule.XCFRAMEWORK.at(index, fault)
            continue
        kind = entry["SupportedPlatform"], entry.get("SupportedPlatformVariant")
        if kind in seen:
            yield Rule.XCFRAMEWORK.at(index, f"two entries are for {' '.join(filter(None, kind))}")
        seen.add(kind)
        if platform := platform_in_index(*kind):
            archs = frozenset(entry["SupportedArchitectures"])
            yield from _survey_library(folder, entry, Deployment("its entry", platform, archs))
