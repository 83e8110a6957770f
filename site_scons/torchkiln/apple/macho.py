"""The headers of a Mach-O file: slices, load commands and the symbol table.

Wrapping, signing and the build's audit run after every link, so they read what they need here.
LIEF takes seconds to load and to parse the same files, and is kept for other people's binaries.
"""

from __future__ import annotations

import mmap
import re
import struct
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from pathlib import Path
from typing import NamedTuple

from torchkiln.declare.platforms import AUDITED
from torchkiln.support.errors import KilnError

HEADER_SIZE = 32
MAX_SLICES = 16
MAX_SYMBOL_LENGTH = 1 << 16
TWO_LEVEL = 0x80

# Larger files are mapped. Not all are, since a mapping keeps its file open.
_LARGEST_READ = 16 << 20
_THIN = b"\xcf\xfa\xed\xfe"
_THIN_32 = b"\xce\xfa\xed\xfe"
_FAT_ENTRIES = {
    b"\xca\xfe\xba\xbe": struct.Struct(">IIIII"),
    b"\xca\xfe\xba\xbf": struct.Struct(">IIQQI4x"),
}
_ARCHES = {0x0100000C: "arm64", 0x01000007: "x86_64"}
_ARCHES_32 = {7: "i386", 12: "armv7", 0x0200000C: "arm64_32"}
_PLATFORMS = {each.number: each.name for each in AUDITED.values()}
_ZERO_FILL_SECTIONS = (0x1, 0xC, 0x12)

Version = tuple[int, int, int]


class FileType(IntEnum):
    """The header's MH_ file types."""

    OBJECT = 1
    EXECUTE = 2
    DYLIB = 6
    BUNDLE = 8
    DSYM = 10


class LC(IntEnum):
    """The kinds of load command."""

    SYMTAB = 0x2
    DYSYMTAB = 0xB
    LOAD_DYLIB = 0xC
    ID_DYLIB = 0xD
    SEGMENT_64 = 0x19
    UUID = 0x1B
    CODE_SIGNATURE = 0x1D
    VERSION_MIN_MACOSX = 0x24
    VERSION_MIN_IPHONEOS = 0x25
    ENCRYPTION_INFO_64 = 0x2C
    BUILD_VERSION = 0x32
    LOAD_WEAK_DYLIB = 0x80000018
    RPATH = 0x8000001C
    REEXPORT_DYLIB = 0x8000001F
    DYLD_INFO_ONLY = 0x80000022
    LOAD_UPWARD_DYLIB = 0x80000023
    DYLD_EXPORTS_TRIE = 0x80000033
    DYLD_CHAINED_FIXUPS = 0x80000034


DEPENDENCY_KINDS = (LC.LOAD_DYLIB, LC.LOAD_WEAK_DYLIB, LC.REEXPORT_DYLIB, LC.LOAD_UPWARD_DYLIB)

# Checked on reading, so that no later access to a command's fields can run off its end.
_SMALLEST: dict[int, int] = {
    **dict.fromkeys((*DEPENDENCY_KINDS, LC.ID_DYLIB, LC.SYMTAB, LC.UUID), 24),
    **dict.fromkeys((LC.ENCRYPTION_INFO_64, LC.BUILD_VERSION), 24),
    **dict.fromkeys((LC.CODE_SIGNATURE, LC.DYLD_EXPORTS_TRIE, LC.DYLD_CHAINED_FIXUPS), 16),
    **dict.fromkeys((LC.VERSION_MIN_MACOSX, LC.VERSION_MIN_IPHONEOS, LC.RPATH), 16),
    LC.DYLD_INFO_ONLY: 48,
    LC.SEGMENT_64: 72,
    LC.DYSYMTAB: 80,
}


class LoadCommand(NamedTuple):
    """A load command."""

    kind: int
    raw: bytes

    def words(self, count: int) -> tuple[int, ...]:
        """The first 32-bit fields after the kind and size."""
        return struct.unpack_from(f"<{count}I", self.raw, 8)

    @property
    def text(self) -> str:
        """The path that a dylib or rpath command holds."""
        return self.raw[self.words(1)[0] :].split(b"\0")[0].decode(errors="backslashreplace")


class Segment(NamedTuple):
    """A segment and its sections."""

    name: str
    offset: int
    size: int
    section_names: tuple[str, ...]
    # Only of the sections that have bytes in the file.
    section_offsets: tuple[int, ...]
    # Each section's offset and size, in the order of the names.
    section_ranges: tuple[tuple[int, int], ...]

    @classmethod
    def of(cls, command: LoadCommand) -> Segment:
        name, offset, size, count = struct.unpack_from("<8x16s16xQQ8xI", command.raw)
        sections = [
            struct.unpack_from("<16s24xQI12xI", command.raw, 72 + 80 * i) for i in range(count)
        ]
        names = tuple(_padded_name(section[0]) for section in sections)
        filled = (
            start
            for _, length, start, flags in sections
            if length and start and flags & 0xFF not in _ZERO_FILL_SECTIONS
        )
        ranges = tuple((start, length) for _, length, start, _ in sections)
        return cls(_padded_name(name), offset, size, names, tuple(filled), ranges)


class Symbol(NamedTuple):
    """An entry of the symbol table."""

    # With its leading underscore.
    name: str
    description: int
    # Counting from 1, through all segments.
    section: int

    @property
    def weak_definition(self) -> bool:
        return bool(self.description & 0x80)

    @property
    def weak_reference(self) -> bool:
        return bool(self.description & 0x40)

    @property
    def ordinal(self) -> int:
        """Which dependency an import is bound to, counting from 1."""
        return self.description >> 8


class BuildVersion(NamedTuple):
    """The platform, deployment target and SDK that an image was linked for."""

    platform: str
    minimum: Version
    sdk: Version


@dataclass(frozen=True, eq=False)
class Slice:
    """One architecture's image."""

    where: str
    data: memoryview
    cpu: int
    subtype: int
    file_type: int
    flags: int
    commands: tuple[LoadCommand, ...]
    segments: tuple[Segment, ...]

    def all(self, *kinds: int) -> list[LoadCommand]:
        return [command for command in self.commands if command.kind in kinds]

    def first(self, *kinds: int) -> LoadCommand | None:
        return next(iter(self.all(*kinds)), None)

    def segment(self, name: str) -> Segment | None:
        return next((segment for segment in self.segments if segment.name == name), None)

    def selectors(self) -> set[str]:
        """The names of the Objective-C methods that it calls or defines."""
        found = set()
        for segment in self.segments:
            for name, (start, size) in zip(
                segment.section_names, segment.section_ranges, strict=True
            ):
                if name == "__objc_methname":
                    found.update(str(self.data[start : start + size], errors="replace").split("\0"))
        return found

    @property
    def arch(self) -> str:
        name = _ARCHES.get(self.cpu, f"cpu {self.cpu:#x}")
        return "arm64e" if name == "arm64" and self.subtype & 0xFF == 2 else name

    @property
    def install_name(self) -> str | None:
        command = self.first(LC.ID_DYLIB)
        return command.text if command else None

    @property
    def dependencies(self) -> list[str]:
        return [command.text for command in self.all(*DEPENDENCY_KINDS)]

    @property
    def rpaths(self) -> list[str]:
        return [command.text for command in self.all(LC.RPATH)]

    @property
    def build_version(self) -> BuildVersion | None:
        if command := self.first(LC.BUILD_VERSION):
            number, minimum, sdk = command.words(3)
            platform = _PLATFORMS.get(number, f"platform {number}")
        elif command := self.first(LC.VERSION_MIN_MACOSX, LC.VERSION_MIN_IPHONEOS):
            minimum, sdk = command.words(2)
            # Before LC_BUILD_VERSION, only the processor told the simulator from a device.
            ios = "iphonesimulator" if self.arch == "x86_64" else "iphoneos"
            platform = "macosx" if command.kind == LC.VERSION_MIN_MACOSX else ios
        else:
            return None
        return BuildVersion(platform, _unpack_version(minimum), _unpack_version(sdk))

    def imports(self) -> list[Symbol]:
        return self._symbols(group=2)

    def definitions(self) -> list[Symbol]:
        """The symbols that other files can link to."""
        return self._symbols(group=1)

    def _symbols(self, group: int) -> list[Symbol]:
        symtab, dysymtab = self.first(LC.SYMTAB), self.first(LC.DYSYMTAB)
        if not symtab or not dysymtab:
            return []
        table, total, strings, strings_size = symtab.words(4)
        first, count = dysymtab.words(6)[2 * group : 2 * group + 2]
        end_of_tables = max(table + 16 * total, strings + strings_size)
        if first + count > total or end_of_tables > len(self.data):
            raise malformed(self.where, "its symbol table runs past the end of the file")
        names = bytes(self.data[strings : strings + strings_size])
        entries = self.data[table + 16 * first : table + 16 * (first + count)]
        found = []
        for start, section, description in struct.iter_unpack("<IxBH8x", entries):
            end = names.find(b"\0", start, start + MAX_SYMBOL_LENGTH)
            if end < 0:
                raise malformed(self.where, "a symbol's name does not end")
            name = names[start:end].decode(errors="backslashreplace")
            found.append(Symbol(name, description, section))
        return found


def _padded_name(field: bytes) -> str:
    return field.rstrip(b"\0").decode(errors="replace")


def _unpack_version(packed: int) -> Version:
    return packed >> 16, packed >> 8 & 0xFF, packed & 0xFF


def format_version(version: Version) -> str:
    return ".".join(map(str, version if version[2] else version[:2]))


def parse_version(text: object) -> Version | None:
    """Read one to three integers with dots between them, which is all that Apple accepts."""
    if not isinstance(text, str) or not re.fullmatch(r"[0-9]{1,18}(\.[0-9]{1,18}){0,2}", text):
        return None
    major, minor, patch = (*map(int, text.split(".")), 0, 0)[:3]
    return major, minor, patch


def malformed(where: object, cause: str) -> KilnError:
    return KilnError(
        where, f"not a usable Mach-O file: {cause}", "build or download the binary again."
    )


@contextmanager
def _bounded(where: object) -> Iterator[None]:
    try:
        yield
    except struct.error:
        raise malformed(where, "its headers are cut short") from None


def is_macho(head: bytes) -> bool:
    """Judge by the first eight bytes. Java classes share the fat magic, with a larger count."""
    if head[:4] in _FAT_ENTRIES:
        return 0 < int.from_bytes(head[4:8]) <= MAX_SLICES
    return head[:4] in (_THIN, _THIN_32)


def is_archive(head: bytes) -> bool:
    return head[:8] == b"!<arch>\n"


def arch_if_32_bit(part: bytes | memoryview) -> str | None:
    """No current system runs such code, but old SDKs still carry it beside their 64-bit code."""
    if part[:4] != _THIN_32 or len(part) < HEADER_SIZE:
        return None
    return _ARCHES_32.get(int.from_bytes(part[4:8], "little"), "32-bit")


def parse_slice(data: bytes | bytearray | memoryview, where: object) -> Slice:
    view = memoryview(data)
    if view[:4] != _THIN:
        raise malformed(where, "it is 32-bit" if view[:4] == _THIN_32 else "wrong magic number")
    with _bounded(where):
        cpu, subtype, file_type, count, size, flags = struct.unpack_from("<4x6I4x", view)
        commands, offset, end = [], HEADER_SIZE, HEADER_SIZE + size
        if end > len(view):
            raise malformed(where, "its load commands run past the end of the file")
        for index in range(count):
            kind, length = struct.unpack_from("<II", view, offset)
            if length < _SMALLEST.get(kind, 8) or offset + length > end:
                raise malformed(where, f"load command {index} has an impossible size")
            commands.append(LoadCommand(kind, bytes(view[offset : offset + length])))
            offset += length
        segments = tuple(Segment.of(each) for each in commands if each.kind == LC.SEGMENT_64)
    for segment in segments:
        if segment.offset + segment.size > len(view):
            raise malformed(where, f"it is truncated inside segment {segment.name}")
    return Slice(str(where), view, cpu, subtype, file_type, flags, tuple(commands), segments)


def split_fat(data: bytes | mmap.mmap, where: object) -> list[memoryview]:
    """The parts of a fat file, which may be images or archives; any other file is one part."""
    entry = _FAT_ENTRIES.get(data[:4])
    if entry is None:
        return [memoryview(data)]
    if not is_macho(data[:8]):
        raise malformed(where, f"a fat file holds 1 to {MAX_SLICES} slices")
    parts = []
    for index in range(int.from_bytes(data[4:8])):
        with _bounded(where):
            _, _, offset, size, _ = entry.unpack_from(data, 8 + index * entry.size)
        if offset + size > len(data):
            raise malformed(where, f"it is truncated inside slice {index}")
        parts.append(memoryview(data)[offset : offset + size])
    return parts


def parse_slices(data: bytes | mmap.mmap, where: object) -> list[Slice]:
    return [parse_slice(part, where) for part in split_fat(data, where)]


def read_slices(path: Path) -> list[Slice]:
    try:
        if path.stat().st_size <= _LARGEST_READ:
            return parse_slices(path.read_bytes(), path)
        with path.open("rb") as stream:
            return parse_slices(mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ), path)
    except OSError as error:
        raise KilnError(path, f"cannot be read: {error.strerror}", "check the path.") from None


def join_slices(images: Sequence[bytes]) -> bytes:
    """The file that holds these thin images: the one itself, or a fat file of several."""
    if len(images) == 1:
        return images[0]
    page_shift = 14
    magic, entry = next(iter(_FAT_ENTRIES.items()))
    fat = bytearray(magic + len(images).to_bytes(4) + bytes(entry.size * len(images)))
    for index, image in enumerate(images):
        fat += bytes(-len(fat) % (1 << page_shift))
        cpu, subtype = struct.unpack_from("<II", image, 4)
        entry.pack_into(fat, 8 + index * entry.size, cpu, subtype, len(fat), len(image), page_shift)
        fat += image
    return bytes(fat)
