"""Making libraries and modules loadable from frameworks, by changing only their load commands."""

from __future__ import annotations

import posixpath
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from itertools import product
from string import ascii_lowercase

from torchkiln.apple.edit import HeaderFull, relink, unsigned_form, without_notes
from torchkiln.apple.framework import Framework
from torchkiln.apple.macho import (
    TWO_LEVEL,
    FileType,
    Slice,
    arch_if_32_bit,
    format_version,
    parse_slice,
    split_fat,
)
from torchkiln.audit.rules import some
from torchkiln.audit.system import is_system_path
from torchkiln.embed.app import IosApp
from torchkiln.embed.destination import Destination
from torchkiln.support.data import Data
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes
from torchkiln.support.globs import matcher

_MAIN_EXECUTABLE = 0xFF
_LASTING_RPATHS = ("@executable_path/Frameworks", "@loader_path/..")
_PYTHON = "@rpath/Python.framework/Python"


@dataclass(frozen=True)
class Module:
    """An extension module or shared library, and the framework that it will be."""

    # Where its package had it and its copies, from the app's root, each with its marker if any.
    places: dict[str, str | None]
    framework: Framework
    image: Slice
    # The publisher's files for the framework, such as a privacy manifest.
    resources: Mapping[str, bytes]

    @property
    def path(self) -> str:
        return next(iter(self.places))

    @property
    def home(self) -> str:
        return f"Frameworks/{self.framework.name}.framework"

    @property
    def markers(self) -> dict[str, Data]:
        binary = Data.of(f"{self.home}/{self.framework.name}\n".encode())
        return dict.fromkeys(filter(None, self.places.values()), binary)

    def named(self, name: str) -> Module:
        return replace(self, framework=replace(self.framework, name=name))


def image_for(on: Destination, data: bytes, where: str) -> Slice | None:
    """The library or module in a thin or fat file, or None if the file is a program."""
    # Older fat files have 32-bit slices too.
    for image in [parse_slice(p, where) for p in split_fat(data, where) if not arch_if_32_bit(p)]:
        if image.file_type not in (FileType.DYLIB, FileType.BUNDLE):
            return None
        build = image.build_version
        if build and (image.arch, build.platform) == (on.arch, on.platform):
            return image
    cause = f"it has no code for {on.arch} {on.platform}"
    raise KilnError(where, cause, "use the build for this platform and architecture.")


def place_module(
    app: IosApp,
    name: str,
    path: str,
    image: Slice,
    version: str,
    marker: str | None,
    resources: Mapping[str, bytes],
) -> Module:
    build = image.build_version
    assert build  # image_for chose it by that.
    minimum = format_version(build.minimum)
    framework = Framework(name, app.bundle_id, version, build.platform, minimum, marker)
    return Module({path: marker}, framework, image, resources)


def _meant(dependency: str, loader: Module, modules: Sequence[Module]) -> Module | None:
    """The shipped library that a name led to where the package was built, if that is certain."""
    if is_system_path(dependency):
        return None
    spelled = [dependency]
    if dependency.startswith("@rpath/"):
        spelled = [rpath + dependency.removeprefix("@rpath") for rpath in loader.image.rpaths]
    home = posixpath.dirname(loader.path)
    places = [posixpath.normpath(name.replace("@loader_path", home, 1)) for name in spelled]
    base = posixpath.basename(dependency)
    for candidates in (
        [each for each in modules if each.framework.install_name == dependency],
        [each for place in places for each in modules if place in each.places][:1],
        [each for each in modules if each.image.install_name == dependency],
        [each for each in modules if base in map(posixpath.basename, each.places)],
    ):
        if len(candidates) == 1:
            return candidates[0]
    return None


def _check_convertible(image: Slice) -> None:
    if image.file_type == FileType.BUNDLE and image.flags & TWO_LEVEL:
        borrowed = [each.name for each in image.imports() if each.ordinal == _MAIN_EXECUTABLE]
        if borrowed:
            cause = f"it is a bundle that takes {some(borrowed)} from the program that loads it"
            raise KilnError(image.where, cause, "link it with -dynamiclib, to Python.framework.")


def _install_names(module: Module, linked_to: bool) -> Iterator[str | None]:
    """The names that it could go by, best first. None keeps the one that it has."""
    # Python opens a module by its path. A new name would only use up room in its header.
    if linked_to or not (module.image.install_name and module.path.endswith(".so")):
        yield module.framework.install_name
    if module.framework.origin:
        yield from [None] * bool(module.image.install_name)
        # dyld finds a library by the name that its loader has for it. This is the shortest own one.
        yield digest_bytes(module.framework.name.encode())[:7]


def _relinked(module: Module, renaming: Mapping[str, str], linked_to: bool) -> Slice:
    """Give up what the app can do without until the header, with a signature, has room."""
    rpaths = [
        rpath
        for rpath in dict.fromkeys(module.image.rpaths)
        if rpath in _LASTING_RPATHS or is_system_path(rpath)
    ]

    def attempt(image: Slice, name: str | None) -> Slice:
        image = relink(image, install_name=name, dependencies=renaming, rpaths=rpaths)
        unsigned_form(image)
        return image

    names = list(_install_names(module, linked_to))
    for name in names:
        with suppress(HeaderFull):
            return attempt(module.image, name)
    return attempt(without_notes(module.image), names[-1])


def repair(modules: Sequence[Module], stock: Sequence[Module], python: str) -> list[Module]:
    """Each module as its framework needs it. What cannot be mended, the audit reports.

    `stock` are modules already in the app, whose frameworks cannot be renamed.
    """
    everything = [*modules, *stock]
    owners: dict[str, Module] = {}
    for module in everything:
        _check_convertible(module.image)
        if (owner := owners.setdefault(module.framework.bundle_id.lower(), module)) is not module:
            cause = f"both it and {owner.image.where} would be {module.framework.bundle_id}"
            raise KilnError(module.image.where, cause, "drop one of them with --leave-out.")
    pythons = matcher(
        [f"**/Python.framework/{{,Versions/{python}/}}Python", f"**/libpython{python}.dylib"]
    )
    links = [
        {
            name: each.path
            for name in module.image.dependencies
            if (each := _meant(name, module, everything))
        }
        for module in everything
    ]
    linked_to = {path for each in links for path in each.values()}
    renamable = {each.path for each in modules if each.framework.origin}
    taken = {each.framework.name.lower() for each in everything}
    short_names = (a + b for a, b in product(ascii_lowercase, repeat=2) if a + b not in taken)
    while True:
        names = {each.path: each.framework.install_name for each in everything}
        repaired = []
        try:
            for module, linked in zip(everything, links, strict=True):
                renaming = dict.fromkeys(filter(pythons, module.image.dependencies), _PYTHON)
                renaming |= {name: names[path] for name, path in linked.items()}
                image = _relinked(module, renaming, module.path in linked_to)
                repaired.append(replace(module, image=image))
            return repaired
        except HeaderFull:
            # A framework's name stands twice in each command that loads it, so shorten those.
            if not (long := renamable.intersection(linked.values())):
                raise
            renamable -= long
            everything = [
                each.named(next(short_names, each.framework.name)) if each.path in long else each
                for each in everything
            ]
