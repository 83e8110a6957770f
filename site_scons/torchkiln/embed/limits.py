"""The limits that keep pip to what iOS can have, and the user's choices that outrank them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from torchkiln.declare.document import read_document
from torchkiln.declare.project import Project
from torchkiln.embed.requirement_files import Directive


@dataclass(frozen=True)
class Limits:
    """What the recipes' limits.yaml files declare."""

    versions: Mapping[str, str]
    optional: tuple[str, ...]
    waived: Mapping[str, tuple[str, ...]]
    usual: tuple[str, ...]
    impossible: Mapping[str, str]


@dataclass(frozen=True)
class Choice:
    """What the user has said about which release of a package to take."""

    name: str
    # None if it is one file, named by its place or its hash.
    versions: SpecifierSet | None


def read_limits(project: Project) -> Limits:
    tops = [
        read_document(file).fields(*(each.name for each in fields(Limits)))
        for file in project.recipe_files("limits.yaml")
    ]
    versions, impossible = (
        {name: node.text() for top in tops for name, node in top.entries(key).items()}
        for key in ("versions", "impossible")
    )
    waived: dict[str, tuple[str, ...]] = {}
    for name, node in (entry for top in tops for entry in top.entries("waived").items()):
        waived[name] = (*waived.get(name, ()), *(each.text() for each in node.items()))
    optional, usual = (
        tuple(name for top in tops for name in top.texts(key)) for key in ("optional", "usual")
    )
    return Limits(versions, optional, waived, usual, impossible)


def choices_in(directives: Iterable[Directive]) -> Iterator[Choice]:
    """`directives` are expanded. pip reports those that mean nothing."""
    for text in (value for option, value in directives if not option):
        with suppress(ValueError):
            if wheel := re.match(r"[^@]*?\.whl\b", text):
                yield Choice(parse_wheel_filename(posixpath.basename(wheel[0]))[0], None)
                continue
            needed = Requirement(re.split(r"\s--", text)[0])
            if needed.url or "--hash" in text:
                yield Choice(canonicalize_name(needed.name), None)
            elif needed.specifier:
                yield Choice(canonicalize_name(needed.name), needed.specifier)
