"""A recipe: one package's pin, and what is generated, compiled and linked from it."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from torchkiln.declare.groups import Group
from torchkiln.declare.pin import Pin
from torchkiln.declare.security import UNDECLARED, Security
from torchkiln.support.errors import KilnError

# The kinds that go into the Python tree, and then those that do not.
SHIPPED_KINDS = ("library", "extension", "program")
BINARY_KINDS = (*SHIPPED_KINDS, "tool", "fixture", "facade", "archive")
ADDED = "added"  # in a recipe's folder: GROUP/PATH for each file that joins the pinned ones


class Condition(NamedTuple):
    """The traits that a variant must have, and those that it must not."""

    where: str
    when: frozenset[str]
    unless: frozenset[str]

    def holds(self, traits: frozenset[str]) -> bool:
        return self.when <= traits and not self.unless & traits


class TreePath(NamedTuple):
    """A path in a tree. A tree is a package, a generator's output, or a recipe's own folder."""

    where: str
    tree: str
    path: str


class Settings(NamedTuple):
    """Compiler settings that apply where `condition` holds."""

    condition: Condition
    use: tuple[str, ...]
    include: tuple[TreePath, ...]
    defines: tuple[str, ...]
    flags: tuple[str, ...]
    cases: tuple[Settings, ...]
    undefine: tuple[str, ...] = ()  # macros that end with each file of a unity group


class Component(NamedTuple):
    """Source files that are compiled alike."""

    name: str
    into: tuple[str, ...]
    settings: Settings
    sources: tuple[TreePath, ...]
    exclude: tuple[str, ...]
    optimize: str
    precompile: TreePath | None
    group: int
    alone: tuple[str, ...]
    seconds: float


class GeneratorAction(NamedTuple):
    """One command, template or text of a generator."""

    condition: Condition
    run: tuple[str, ...]
    template: str
    write: str
    to: str


class Generator(NamedTuple):
    """Actions that write a tree of generated files."""

    name: str
    inputs: tuple[TreePath, ...]
    selects: bool  # it also reads the variant's choice of operators
    tools: tuple[str, ...]
    values: tuple[tuple[Condition, Mapping[str, str]], ...]
    actions: tuple[GeneratorAction, ...]
    seconds: float
    where: str


class Crate(NamedTuple):
    """The Rust code of a binary, which cargo compiles."""

    where: str
    manifest: str  # its Cargo.toml, in the package's tree
    features: tuple[str, ...]
    supplied: tuple[str, ...]  # C libraries that components give, by their crates' `links` keys


class Binary(NamedTuple):
    """A library, module, program or archive to link."""

    name: str
    package: str
    condition: Condition
    kind: str  # one of BINARY_KINDS
    path: str  # in the Python tree, without a suffix
    links: tuple[str, ...]
    system: tuple[tuple[Condition, str], ...]
    python: bool
    hide: tuple[str, ...]
    borrows: tuple[str, ...]  # an archive takes these components of the libraries that it links
    crate: Crate | None = None


class Copy(NamedTuple):
    """Files for the Python tree or a kit."""

    condition: Condition
    source: TreePath
    files: tuple[str, ...]
    exclude: tuple[str, ...]
    to: str


class Distribution(NamedTuple):
    """The Python distribution that a recipe makes."""

    name: str
    summary: str
    requires: tuple[str, ...]
    copies: tuple[Copy, ...]
    version_file: str = ""  # the copied module that is to say which build this is
    local_version: bool = False  # the wheel's version names torchkiln's, and the project's revision


class Kit(NamedTuple):
    """What C++ users get: headers and CMake files, with the libraries in one of three forms."""

    where: str
    name: str
    pod: str
    shared: tuple[str, ...]
    static: str
    lite: str
    include_path: tuple[str, ...]  # folders below include/ that the headers also search
    copies: tuple[Copy, ...]
    in_wheels: str  # where a desktop wheel holds the shared form; empty if it does not
    for_builds: tuple[
        Copy, ...
    ] = ()  # with the kit, these stand for its package in another's build


class Backend(NamedTuple):
    """What a package's own build is given."""

    where: str
    requires: tuple[str, ...]  # NAME==VERSION, or the name of a distribution that has a kit
    settings: tuple[tuple[str, tuple[str, ...]], ...]
    environment: tuple[tuple[str, str], ...]
    cargo: str  # its Cargo.toml, if it has Rust in it


class Feature(NamedTuple):
    """A switch that a variant can set."""

    description: str
    default: bool
    requires: Condition


@dataclass(frozen=True)
class Recipe:
    """One package, as its file declares it."""

    name: str
    file: Path
    version: str
    pin: Pin | None  # without one, the sources are the files in `folder`
    licence: str
    licence_files: tuple[str, ...]
    features: Mapping[str, Feature]
    settings: Mapping[str, Settings]
    generators: Mapping[str, Generator]
    components: tuple[Component, ...]
    binaries: Mapping[str, Binary]
    distribution: Distribution | None
    kit: Kit | None
    optional: bool = False  # it is built only when it is named, or by `wheels`
    groups: Mapping[str, Group] = field(default_factory=dict)
    security: Security = UNDECLARED
    backend: Backend | None = None
    slow: bool = False  # `wheels` leaves it out

    @property
    def folder(self) -> Path:
        """Files of our own that belong with the recipe, which it names as `local:PATH`."""
        return self.file.with_suffix("")

    def pinned(self) -> Pin:
        if self.pin is None:
            raise KilnError(self.file, "it has no pin", f"edit the files in {self.folder} instead.")
        return self.pin


def local_tree(package: str) -> str:
    return f"{package}.local"
