"""Finding each dependency as dyld would."""

from __future__ import annotations

import os
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from torchkiln.apple.macho import DEPENDENCY_KINDS, LC, Slice
from torchkiln.audit.rules import Finding, Rule, some
from torchkiln.audit.subject import IOS, MachOFile, Subject, platform_of
from torchkiln.audit.system import is_system_path, system_lacks

PYTHON = "Python.framework"


class Dependency(NamedTuple):
    """One dependency of an image, and the shipped library that satisfies it, if any."""

    name: str
    kind: int
    binary: MachOFile | None
    image: Slice | None


class Dyld:
    """Loads a subject's binaries on paper. `links` holds every image that was reached."""

    def __init__(self, subject: Subject, provided: Sequence[str]) -> None:
        self.subject = subject
        self.provided = provided
        self.in_app = subject.program is not None
        everything = [*subject.neighbours, *subject.binaries]
        self._places = {os.path.realpath(binary.place): binary for binary in everything}
        self._inherited: dict[Slice, dict[str, None]] = {}
        self.links: dict[Slice, list[Dependency]] = {}
        self.owners: dict[Slice, MachOFile] = {}

        host = [str(folder) for folder in subject.assumed_rpaths]
        if program := subject.program:
            host += [path for image in program.slices for path in self._rpaths(program, image)]
        pending = [(binary, image, host) for binary in subject.binaries for image in binary.slices]
        while pending:
            pending += self._load(*pending.pop())

    def _expand(self, path: str, loader: MachOFile) -> str:
        anchor, slash, rest = path.partition("/")
        if anchor == "@loader_path":
            return f"{loader.place.parent}{slash}{rest}"
        if anchor == "@executable_path" and self.subject.program:
            return f"{self.subject.program.place.parent}{slash}{rest}"
        if anchor == "@executable_path" and self.subject.assumed_rpaths:
            return f"{self.subject.assumed_rpaths[0].parent}{slash}{rest}"
        return ""  # Any other path is one of the build machine's, even if it exists here.

    def _rpaths(self, binary: MachOFile, image: Slice) -> list[str]:
        return [folder for rpath in image.rpaths if (folder := self._expand(rpath, binary))]

    def _find(self, name: str, loader: MachOFile, rpaths: Sequence[str]) -> MachOFile | None:
        if name.startswith("@rpath/"):
            candidates = [folder + name.removeprefix("@rpath") for folder in rpaths]
        else:
            candidates = [self._expand(name, loader)]
        for candidate in filter(None, candidates):
            if found := self._places.get(os.path.realpath(candidate)):
                return found
        if self.subject.neighbours_preloaded and name.startswith("@rpath/"):
            for neighbour in (*self.subject.binaries, *self.subject.neighbours):
                if any(image.install_name == name for image in neighbour.slices):
                    return neighbour
        return None

    def _load(
        self, binary: MachOFile, image: Slice, inherited: Sequence[str]
    ) -> list[tuple[MachOFile, Slice, list[str]]]:
        """An image searches its own rpaths, then those of whatever loaded it."""
        known = self._inherited.setdefault(image, {})
        if image in self.links and known.keys() >= set(inherited):
            return []
        known.update(dict.fromkeys(inherited))
        rpaths = [*self._rpaths(binary, image), *known]
        self.owners[image] = binary
        self.links[image] = []
        for command in image.all(*DEPENDENCY_KINDS):
            found = self._find(command.text, binary, rpaths)
            match = found.slice_for(image.arch) if found else None
            self.links[image].append(Dependency(command.text, command.kind, found, match))
        return [(to.binary, to.image, rpaths) for to in self.links[image] if to.binary and to.image]

    def reachable(self, image: Slice, *kinds: int) -> list[Slice]:
        """The image, and all that it reaches through dependencies of these kinds."""
        found = [image]
        for each in found:
            for link in self.links[each]:
                if link.image and link.kind in kinds and link.image not in found:
                    found.append(link.image)
        return found

    def _is_provided(self, name: str) -> bool:
        # Swift's runtime is named through @rpath, and found in /usr/lib/swift.
        if name.startswith("@rpath/libswift"):
            return True
        provided = [*self.provided, *([] if self.in_app else [PYTHON])]
        return any(each == name or each in name.split("/") for each in provided)

    def check(self, image: Slice) -> Iterator[Finding]:
        platform, missing = platform_of(image), []
        for link in self.links[image]:
            name, optional = link.name, link.kind == LC.LOAD_WEAK_DYLIB
            if link.binary and link.binary.fault:
                yield Rule.MALFORMED.from_error(link.binary.fault)
            elif link.binary and not link.image:
                yield Rule.PLATFORM.at(image.where, f"its dependency {name} lacks {image.arch}")
            elif link.image:
                if (other := platform_of(link.image)) != platform:
                    problem = f"it is built for {platform}, but its dependency {name} for {other}"
                    yield Rule.PLATFORM.at(image.where, problem)
            elif is_system_path(name):
                if system_lacks(name, platform in IOS) and not optional:
                    yield Rule.MISSING_DEPENDENCY.at(image.where, f"{platform} offers no {name}")
            elif self._is_provided(name):
                continue
            elif not name.startswith("@"):
                problem = f"it loads {name}, outside the bundle"
                yield Rule.BUILD_PATH.at(image.where, problem).as_warning(optional)
            elif not optional:
                missing.append(name)
        if missing:
            problem = f"dyld would not find {some(missing)}"
            if required := self.subject.required:
                problem += f", unless that comes with {some(required)}, which the wheel requires"
            yield Rule.MISSING_DEPENDENCY.at(image.where, problem).as_warning(required)
