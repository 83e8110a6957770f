"""The names of a variant's wheel and of its binaries. Every build imports this, so it is light."""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from torchkiln.declare.variant import Variant
from torchkiln.support.errors import KilnError, suggest

KINDS = ("library", "extension", "program")
_VERSION = r"(\d+!)?\d+(\.\d+)*((a|b|rc)\d+)?(\.post\d+)?(\.dev\d+)?(\+[a-z0-9]+(\.[a-z0-9]+)*)?"


@dataclass(frozen=True)
class Shipped:
    """A binary that a wheel holds."""

    # Below the folder of packages, with no suffix: demo/lib/libcore.
    path: str
    kind: str
    file: Path
    member: str = ""  # its name in the wheel, where its own back end chose that

    def __post_init__(self) -> None:
        if self.kind not in KINDS:
            raise KilnError(self.path, f"unknown kind '{self.kind}'", suggest(self.kind, KINDS))
        # CPython's packaging step cuts a framework's name at the first dot.
        if not re.fullmatch(r"[\w+-]+(/[\w+-]+)*", self.path):
            fix = "use a relative path with no dots, such as demo/lib/libcore."
            raise KilnError(self.path, "this is no path for a binary in a wheel", fix)


def _abi(python: str) -> str:
    if not re.fullmatch(r"3\.\d{1,2}", python):
        raise KilnError(f"python={python}", "this is not a Python version", "use python=3.13.")
    return python.replace(".", "")


def wheel_tag(variant: Variant, python: str) -> str:
    if variant.apple:
        major, minor, patch = (*map(int, variant.deployment_target.split(".")), 0, 0)[:3]
        # pip knows only X.Y for iOS and X.0 for macOS. Rounding down would promise too much.
        if variant.ios:
            platform = f"ios_{major}_{minor + bool(patch)}_{variant.arch}_{variant.platform}"
        else:
            platform = f"macosx_{major + bool(minor or patch)}_0_{variant.arch}"
    else:
        platform = f"linux_{variant.machine}"
    return f"cp{_abi(python)}-cp{_abi(python)}-{platform}"


def wheel_name(name: str, version: str, variant: Variant, python: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9]([A-Za-z0-9._-]*[A-Za-z0-9])?", name):
        raise KilnError(name, "this is no name for a wheel", "use letters, digits and ._- only.")
    if not re.fullmatch(_VERSION, version, re.ASCII):
        fix = "write it as 1.2.0, 1.2.0rc1 or 1.2.0+local."
        raise KilnError(name, f"pip does not write a version as '{version}'", fix)
    return f"{re.sub(r'[-_.]+', '_', name).lower()}-{version}-{wheel_tag(variant, python)}.whl"


def member_name(path: str, kind: str, variant: Variant, python: str) -> str:
    """A binary's path in the wheel."""
    if kind == "program":
        return path
    if kind == "library":
        # On iOS too it is .so: CPython's packaging step leaves any other name out of Frameworks/.
        return path + (".dylib" if variant.platform == "macosx" else ".so")
    systems = {"macosx": "darwin", "linux": f"{variant.machine}-linux-gnu"}
    system = systems.get(variant.platform, variant.platform)
    return f"{path}.cpython-{_abi(python)}-{system}.so"
