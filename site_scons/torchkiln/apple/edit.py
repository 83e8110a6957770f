"""Changing an image's load commands in the room that its linker left after them.

Nothing else moves, so code, fixups and the UUID stay as they were linked.
"""

from __future__ import annotations

import struct
from collections.abc import Mapping, Sequence

from torchkiln.apple.macho import (
    DEPENDENCY_KINDS,
    HEADER_SIZE,
    LC,
    FileType,
    LoadCommand,
    Segment,
    Slice,
    malformed,
    parse_slice,
)
from torchkiln.declare.platforms import SIMULATOR
from torchkiln.support.errors import KilnError

_PAGE = 0x4000
# LC_FUNCTION_STARTS, LC_DATA_IN_CODE and LC_SOURCE_VERSION, which only debugging tools read.
_NOTES = (0x26, 0x29, 0x2A)
_NO_REEXPORTED_DYLIBS = 0x100000


class HeaderFull(KilnError):
    """The new load commands do not fit in the room before the image's first section."""


def _with_commands(image: Slice, commands: Sequence[LoadCommand], length: int) -> bytearray:
    """The first `length` bytes of the image, zero-filled if need be, under new commands."""
    table = b"".join(command.raw for command in commands)
    starts = [start for segment in image.segments for start in segment.section_offsets]
    starts += [segment.offset for segment in image.segments if segment.offset and segment.size]
    room = min([*starts, length]) - HEADER_SIZE
    if len(table) > room:
        raise HeaderFull(
            image.where,
            f"its header is {len(table) - room} bytes too small for the new load commands",
            "link it again with -Wl,-headerpad_max_install_names.",
        )
    data = bytearray(image.data[:length])
    data += bytes(length - len(data))
    used = min(room, max(len(table), sum(len(command.raw) for command in image.commands)))
    data[HEADER_SIZE : HEADER_SIZE + used] = table.ljust(used, b"\0")
    struct.pack_into("<II", data, 16, len(commands), len(table))
    return data


def _path_command(kind: int, fields: bytes, path: str) -> LoadCommand:
    start = 12 + len(fields)
    text = path.encode() + b"\0"
    text += bytes(-(start + len(text)) % 8)
    return LoadCommand(kind, struct.pack("<III", kind, start + len(text), start) + fields + text)


def _renamed(command: LoadCommand, path: str) -> LoadCommand:
    return _path_command(command.kind, command.raw[12 : max(24, command.words(1)[0])], path)


def code_size(image: Slice) -> int:
    """Where the image ends, not counting its signature."""
    linkedit = image.segment("__LINKEDIT")
    if linkedit is None or linkedit.offset + linkedit.size != len(image.data):
        raise malformed(image.where, "it does not end with its __LINKEDIT segment")
    command = image.first(LC.CODE_SIGNATURE)
    if command is None:
        return len(image.data)
    offset, size = command.words(2)
    if offset < linkedit.offset or offset + size != len(image.data):
        raise malformed(image.where, "its signature does not end the file")
    return offset


def _ending_at(image: Slice, end: int) -> list[LoadCommand]:
    """The commands without the signature's, with __LINKEDIT stretched or cut to `end`."""
    commands = []
    for command in image.commands:
        if command.kind == LC.SEGMENT_64 and (segment := Segment.of(command)).name == "__LINKEDIT":
            size = end - segment.offset
            raw = bytearray(command.raw)
            struct.pack_into("<QQQ", raw, 32, size + -size % _PAGE, segment.offset, size)
            commands.append(LoadCommand(command.kind, bytes(raw)))
        elif command.kind != LC.CODE_SIGNATURE:
            commands.append(command)
    return commands


def with_signature_room(image: Slice, offset: int, size: int) -> bytearray:
    """The bytes before `offset`, with headers that announce a signature of `size` there."""
    signature = LoadCommand(
        LC.CODE_SIGNATURE, struct.pack("<4I", LC.CODE_SIGNATURE, 16, offset, size)
    )
    end = code_size(image)
    data = _with_commands(image, [*_ending_at(image, offset + size), signature], end)
    data += bytes(offset - end)
    return data


def unsigned_form(image: Slice) -> bytearray:
    """Bytes that are equal for two images that differ only in their signatures."""
    end = code_size(image)
    return with_signature_room(image, end + -end % 16, 0)


def without_notes(image: Slice) -> Slice:
    """Make room in the header by dropping what dyld never reads. The result is unsigned."""
    end = code_size(image)
    commands = []
    for command in _ending_at(image, end):
        if command.kind == LC.BUILD_VERSION:  # It ends with a list of the tools that were used.
            raw = struct.pack("<6I", command.kind, 24, *command.words(3), 0)
            commands.append(LoadCommand(command.kind, raw))
        elif command.kind not in _NOTES:
            commands.append(command)
    return parse_slice(_with_commands(image, commands, end), image.where)


def relink(
    image: Slice,
    *,
    install_name: str | None = None,
    dependencies: Mapping[str, str] | None = None,
    rpaths: Sequence[str] | None = None,
) -> Slice:
    """Rename the image and its dependencies, and replace its rpaths. The result is unsigned.

    An install name turns an MH_BUNDLE into an MH_DYLIB: the two differ in nothing else that
    dyld reads, provided that the bundle takes no symbol from the program that loads it.
    """
    end = code_size(image)
    commands = []
    for command in _ending_at(image, end):
        if command.kind == LC.ID_DYLIB and install_name:
            commands.append(_renamed(command, install_name))
        elif command.kind in DEPENDENCY_KINDS and dependencies and command.text in dependencies:
            commands.append(_renamed(command, dependencies[command.text]))
        elif command.kind != LC.RPATH or rpaths is None:
            commands.append(command)
    commands += [_path_command(LC.RPATH, b"", path) for path in rpaths or ()]
    if install_name and image.install_name is None:
        commands.append(_path_command(LC.ID_DYLIB, struct.pack("<III", 1, 0, 0), install_name))
    data = _with_commands(image, commands, end)
    if install_name and image.file_type == FileType.BUNDLE:
        struct.pack_into("<I", data, 12, FileType.DYLIB)
        struct.pack_into("<I", data, 24, image.flags | _NO_REEXPORTED_DYLIBS)
    return parse_slice(data, image.where)


def for_simulator(data: bytes, where: str) -> bytes:
    """A device's object file, with the simulator as its platform."""
    edited, offset = bytearray(data), HEADER_SIZE
    for command in parse_slice(memoryview(data), where).commands:
        if command.kind == LC.BUILD_VERSION:
            # Clang raises the minimum only here, and still compiles for the one that it was given.
            minimum = max(command.words(2)[1], SIMULATOR.first_arm64 << 16)
            struct.pack_into("<II", edited, offset + 8, SIMULATOR.number, minimum)
        offset += len(command.raw)
    return bytes(edited)
