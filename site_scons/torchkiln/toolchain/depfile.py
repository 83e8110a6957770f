"""Reads the list of files that the compiler or linker opened."""

from __future__ import annotations

import os
import re
from functools import cache

_WORD = re.compile(r"(?:\\[ #]|[^ \t\r\n])+")
_PROBE = re.compile(rb"__has_include(?:_next)?\s*\(\s*[<\"]([^>\"\n]+)")


def parse_depfile(text: str) -> list[str]:
    """The prerequisites of the first rule."""
    rule = text.replace("\\\n", " ").partition("\n")[0].partition(": ")[2]
    return [re.sub(r"\\([ #])", r"\1", word).replace("$$", "$") for word in _WORD.findall(rule)]


def files_read(depfile: str, sdk: str) -> list[str]:
    """Project files by relative path. The toolchain's identity stands for its own headers."""
    with open(depfile, "rb") as stream:
        paths = parse_depfile(os.fsdecode(stream.read()))
    root = os.getcwd()
    own = [p for p in paths if "/lib/clang/" not in p and not (sdk and p.startswith(sdk))]
    return sorted({_normal(path, root) for path in own})


@cache
def _normal(path: str, root: str) -> str:
    path = path.removeprefix(f"{root}/")
    # In the system's paths, `..` may follow a link.
    return os.path.realpath(path) if path.startswith("/") else os.path.normpath(path)


@cache
def probed_names(path: str, digest: str) -> frozenset[str]:
    """The headers whose presence a file tests. `digest` keeps the memory of this honest."""
    with open(path, "rb") as stream:
        found = _PROBE.findall(stream.read())
    return frozenset(os.fsdecode(name).rpartition("/")[2] for name in found)
