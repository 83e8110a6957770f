"""The .fwork files through which Python on iOS finds the framework of each extension module."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchkiln.apple.bundle import Bundle
from torchkiln.audit.rules import Finding, Rule
from torchkiln.audit.subject import head_of

_MARKER_LIMIT = 4096
_TAG = re.compile(r"(?:cpython-(\d+[a-z]*)|abi3)(?:-([\w-]+))?")


def is_foreign(name: str, platform: str, python: str | None) -> bool:
    """Whether Python would pass over a module of this file name. `python` is like 313."""
    tag = _TAG.fullmatch(Path(name).stem.rpartition(".")[2])
    if not tag:
        return False
    return tag[2] not in (None, platform) or bool(python and tag[1] not in (None, python))


def _line_of(path: Path) -> str:
    return head_of(path, _MARKER_LIMIT).decode(errors="replace").strip()


def _has_moved(origin: str, marker: str, framework: str) -> bool:
    """Whether `marker` is that of the framework's own module, below another folder of packages.

    CPython and Flet name a framework as its module. Of any other, only `origin` tells the module.
    """
    was, now = (f"/{Path(p).parent}/{Path(p).name.partition('.')[0]}" for p in (origin, marker))
    module = f"/{framework.replace('.', '/')}"
    return now.endswith(module) or (not was.endswith(module) and Path(was).name == Path(now).name)


def _python_of(root: Path, bundles: Sequence[Bundle]) -> str | None:
    """The standard library's folder names the version, and failing that Python's plist."""
    versions = [path.name.removeprefix("python") for path in root.glob("python/lib/python3.*/")]
    if len(versions) != 1:
        pythons = [each for each in bundles if each.folder.name == "Python.framework"]
        versions = [str(each.info.get("CFBundleShortVersionString")) for each in pythons]
    found = re.match(r"3\.(\d+t?)", versions[0]) if versions else None
    return f"3{found[1]}" if found else None


def check_markers(
    root: Path, names: Sequence[str], bundles: Sequence[Bundle], platform: str
) -> Iterator[Finding]:
    binaries = {bundle.binary.relative_to(root).as_posix(): bundle for bundle in bundles}
    markers = {name: _line_of(root / name) for name in names if name.endswith(".fwork")}
    python = _python_of(root, bundles)
    for name, destination in markers.items():
        if is_foreign(name, platform, python):
            which = f"Python 3.{python[1:]}" if python else "Python"
            yield Rule.MARKER.at(root / name, f"{which} on {platform} does not look for this name")
        elif destination not in binaries:
            yield Rule.MARKER.at(root / name, f"it points at {destination!r}, which is not there")
        elif not (root / f"{destination}.origin").is_file():
            yield Rule.MARKER.at(root / name, f"{destination}.origin is missing")
    for destination, bundle in binaries.items():
        origin = root / f"{destination}.origin"
        if origin.is_file() and markers.get(stated := _line_of(origin)) != destination:
            # An import never reads .origin. It fails only if the module has lost its own marker.
            others = (name for name in markers if markers[name] == destination)
            harmless = any(_has_moved(stated, name, bundle.binary.name) for name in others)
            problem = f"no marker at {stated!r} points back here"
            yield Rule.MARKER.at(origin, problem).as_warning(harmless)
