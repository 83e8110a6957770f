"""The limits that keep pip to what iOS can have, and the user's choices that outrank them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, fields
from urllib.parse import unquote

from packaging.requirements import Requirement
from packaging.specifiers import SpecifierSet
from packaging.utils import canonicalize_name, parse_wheel_filename

from torchkiln.declare.document import read_document
from torchkiln.declare.project import Project


@dataclass(frozen=True)
class Limits:
    """What the recipes' limits.yaml files declare."""

    versions: Mapping[str, str]
    optional: tuple[str, ...]
    waived: Mapping[str, tuple[str, ...]]
    usual: tuple[str, ...]
    impossible: Mapping[str, str]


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


def choices_in(requirements: Iterable[str]) -> Iterator[tuple[str, SpecifierSet | None]]:
    """Each package whose release the user chooses: by versions, or as one file by place or hash.

    pip reports the requirements that mean nothing.
    """
    for text in requirements:
        with suppress(ValueError):
            if wheel := re.match(r"(?![^/@]*@).*\.whl\b", text):
                yield parse_wheel_filename(unquote(posixpath.basename(wheel[0])))[0], None
                continue
            needed = Requirement(re.split(r"\s--", text)[0])
            if needed.url or "--hash" in text:
                yield canonicalize_name(needed.name), None
            elif needed.specifier:
                yield canonicalize_name(needed.name), needed.specifier
