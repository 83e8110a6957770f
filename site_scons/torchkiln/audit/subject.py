"""What the audit looks at: a set of binaries that will be loaded into one process."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Literal

from torchkiln.apple.bundle import Bundle
from torchkiln.apple.macho import Slice, Version, arch_if_32_bit, parse_slice, split_fat
from torchkiln.audit.rules import Finding
from torchkiln.support.errors import KilnError

IOS = ("iphoneos", "iphonesimulator")
ARCHS_64 = frozenset({"arm64", "arm64e", "x86_64"})


@dataclass(frozen=True)
class MachOFile:
    """A Mach-O file, read on first use."""

    path: Path
    # Where dyld will find it. A wheel's binaries move when they are installed.
    place: Path

    @cached_property
    def _parts(self) -> list[memoryview]:
        return split_fat(self.path.read_bytes(), self.path)

    @cached_property
    def _read(self) -> list[Slice] | KilnError:
        try:
            parts = [part for part in self._parts if not arch_if_32_bit(part)] or self._parts
            slices = [parse_slice(part, self.path) for part in parts]
            for image in slices:
                image.imports()  # Checks the bounds of the symbol table.
        except KilnError as error:
            return error
        except OSError as error:
            return KilnError(self.path, f"cannot be read: {error.strerror}", "check the path.")
        return slices

    @property
    def archs(self) -> set[str]:
        """Those of `slices`, and of the 32-bit slices that it leaves out."""
        old = map(arch_if_32_bit, self._parts if self.slices else ())
        return {*(image.arch for image in self.slices), *filter(None, old)}

    @property
    def platform(self) -> str | None:
        """With code for both devices and the simulator, it counts as for devices."""
        platforms = [platform_of(image) for image in self.slices]
        return "iphoneos" if "iphoneos" in platforms else next(iter(platforms), None)

    @property
    def fault(self) -> KilnError | None:
        return self._read if isinstance(self._read, KilnError) else None

    @property
    def slices(self) -> list[Slice]:
        return [] if isinstance(self._read, KilnError) else self._read

    def slice_for(self, arch: str) -> Slice | None:
        return next((image for image in self.slices if image.arch == arch), None)


@dataclass(frozen=True)
class Deployment:
    """What the container promises about every binary in it."""

    # For messages: "the app", "the wheel's tag".
    source: str
    platform: str
    archs: frozenset[str] = frozenset()
    minimum: Version | None = None
    # Install names of the libraries that the app can launch without.
    optional: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Subject:
    """The binaries of one process, and what surrounds them."""

    binaries: Sequence[MachOFile]
    frameworks: Sequence[Bundle] = ()
    # Libraries that the binaries may load, but that are not being audited.
    neighbours: Sequence[MachOFile] = ()
    target: Deployment | None = None
    # The app's executable. Without one, the app is yet to come, and will bring Python.
    program: MachOFile | None = None
    # The folders that such an app is expected to have among its rpaths.
    assumed_rpaths: Sequence[Path] = ()
    # Whether Python may load any library beforehand, so that dyld knows it by its install name.
    neighbours_preloaded: bool = False
    # Python packages that it requires but that were not named, and which may hold libraries.
    required: Sequence[str] = ()
    # Loose frameworks and those of an xcframework are signed by Xcode as it embeds them.
    container: Literal["app", "xcframework", None] = None
    # What was found while its files were being listed.
    findings: Sequence[Finding] = ()
    # By framework folder, where its debug symbols would be if not beside it.
    dsym_folders: Mapping[Path, Path] = field(default_factory=dict)

    @property
    def platform(self) -> str | None:
        if self.target:
            return self.target.platform
        return next((binary.platform for binary in self.binaries), None)


def binary_at(path: Path) -> MachOFile:
    return MachOFile(path, path.absolute())


def head_of(path: Path, size: int = 8) -> bytes:
    """A regular file's first bytes. Links, pipes and devices have none."""
    if path.is_symlink() or not path.is_file():
        return b""
    with path.open("rb") as stream:
        return stream.read(size)


def platform_of(image: Slice) -> str | None:
    build = image.build_version
    return build.platform if build else None
