"""The signature at the end of a Mach-O image: making an ad-hoc one, and checking any."""

from __future__ import annotations

import hashlib
import struct
from collections.abc import Mapping
from typing import NamedTuple

from torchkiln.apple.edit import code_size, with_signature_room
from torchkiln.apple.macho import LC, FileType, Slice, malformed
from torchkiln.support.errors import KilnError

INFO_SLOT = 1
RESOURCES_SLOT = 3
_REQUIREMENTS_SLOT = 2
_CMS_SLOT = 0x10000
_TICKET_SLOT = 0x10002
_DIRECTORY_SLOTS = (0, *range(0x1000, 0x1005))
_FILE_SLOTS = {INFO_SLOT: "Info.plist", RESOURCES_SLOT: "_CodeSignature/CodeResources"}
_LAST_SPECIAL_SLOT = 16

_SUPERBLOB = 0xFADE0CC0
_DIRECTORY = 0xFADE0C02
_CMS = 0xFADE0B01
_NO_REQUIREMENTS = struct.pack(">III", 0xFADE0C01, 12, 0)
_NO_CMS = struct.pack(">II", _CMS, 8)

_AD_HOC = 0x2
_LINKER_SIGNED = 0x20000
_WITH_EXEC_SEGMENT = 0x20400
_SHA256 = 2
# By hash type: the algorithm, and how many of its bytes are kept.
_HASHES = {1: ("sha1", 20), _SHA256: ("sha256", 32), 3: ("sha256", 20), 4: ("sha384", 48)}

# Every kernel takes 4 KB pages, whatever its own page size.
_PAGE_SHIFT = 12

_COMMON_FIELDS = struct.Struct(">9I4B4x")
_LATER_FIELDS = struct.Struct(">20xQQQ")


class Signature(NamedTuple):
    """What one slice's verified signature says."""

    identifier: str
    cdhash: str
    ad_hoc: bool
    linker_signed: bool


def broken(where: object, cause: str) -> KilnError:
    return KilnError(where, cause, "finish every change first, then sign it again.")


def _code_directory(
    image: Slice, identifier: str, limit: int, special: list[bytes], pages: list[bytes]
) -> bytes:
    text = image.segment("__TEXT")
    if text is None:
        raise malformed(image.where, "it has no __TEXT segment")
    name = identifier.encode() + b"\0"
    name_offset = _COMMON_FIELDS.size + _LATER_FIELDS.size
    hash_offset = name_offset + len(name) + 32 * len(special)
    common = _COMMON_FIELDS.pack(
        *(_DIRECTORY, hash_offset + 32 * len(pages), _WITH_EXEC_SEGMENT, _AD_HOC),
        *(hash_offset, name_offset, len(special), len(pages), limit),
        *(32, _SHA256, 0, _PAGE_SHIFT),
    )
    later = _LATER_FIELDS.pack(text.offset, text.size, image.file_type == FileType.EXECUTE)
    return b"".join([common, later, name, *reversed(special), *pages])


def _superblob(directory: bytes) -> bytes:
    blobs = {0: directory, _REQUIREMENTS_SLOT: _NO_REQUIREMENTS, _CMS_SLOT: _NO_CMS}
    index, offset = b"", 12 + 8 * len(blobs)
    for slot, blob in blobs.items():
        index += struct.pack(">II", slot, offset)
        offset += len(blob)
    return struct.pack(">III", _SUPERBLOB, offset, len(blobs)) + index + b"".join(blobs.values())


def _page_hashes(code: memoryview, shift: int, hash_type: int) -> list[bytes]:
    algorithm, kept = _HASHES[hash_type]
    digest, page = getattr(hashlib, algorithm), 1 << shift
    return [digest(code[at : at + page]).digest()[:kept] for at in range(0, len(code), page)]


def sign_slice(image: Slice, identifier: str, files: Mapping[int, bytes] | None = None) -> bytes:
    """Return the image with an ad-hoc signature that also covers a bundle's `files`, by slot."""
    covered = {_REQUIREMENTS_SLOT: _NO_REQUIREMENTS, **(files or {})}
    special = [
        hashlib.sha256(covered[slot]).digest() if slot in covered else bytes(32)
        for slot in range(1, max(covered) + 1)
    ]
    limit = code_size(image)
    limit += -limit % 16

    def signature(pages: list[bytes]) -> bytes:
        return _superblob(_code_directory(image, identifier, limit, special, pages))

    # The headers state the signature's size and are themselves hashed, so measure it first.
    blank = [bytes(32)] * len(range(0, limit, 1 << _PAGE_SHIFT))
    code = with_signature_room(image, limit, len(signature(blank)))
    return b"".join([code, signature(_page_hashes(memoryview(code), _PAGE_SHIFT, _SHA256))])


def _blobs(image: Slice) -> dict[int, bytes]:
    data = bytes(image.data[code_size(image) :])
    magic, length, count = struct.unpack_from(">III", data)
    if magic != _SUPERBLOB or length > len(data) or count > 64:
        raise struct.error
    blobs, end = {}, 0
    for index in range(count):
        slot, offset = struct.unpack_from(">II", data, 12 + 8 * index)
        (size,) = struct.unpack_from(">4xI", data, offset)
        known = slot <= _LAST_SPECIAL_SLOT or slot in (*_DIRECTORY_SLOTS, _CMS_SLOT, _TICKET_SLOT)
        if size < 8 or offset + size > length or slot in blobs or not known:
            raise struct.error
        blobs[slot] = data[offset : offset + size]
        end = max(end, offset + size)
    # Eight bytes left over would be a part that the index has lost.
    if 0 not in blobs or length - end >= 8 or blobs.get(_CMS_SLOT, _NO_CMS)[:4] != _NO_CMS[:4]:
        raise struct.error
    return blobs


def _check_directory(
    image: Slice, directory: bytes, covered: Mapping[int, bytes], in_bundle: bool
) -> Signature:
    fields = _COMMON_FIELDS.unpack_from(directory)
    magic, _, version, flags, hash_offset, name_offset, specials, pages, limit = fields[:9]
    hash_size, hash_type, _, shift = fields[9:]
    if magic != _DIRECTORY or version >> 16 != 2 or hash_type not in _HASHES:
        raise struct.error
    algorithm, kept = _HASHES[hash_type]
    if hash_size != kept or shift not in (12, 14) or specials > _LAST_SPECIAL_SLOT:
        raise struct.error
    first_hash = hash_offset - specials * kept
    if not name_offset < first_hash <= len(directory) - (specials + pages) * kept:
        raise struct.error

    def recorded(index: int) -> bytes:
        return directory[hash_offset + index * kept : hash_offset + (index + 1) * kept]

    if in_bundle and flags & _LINKER_SIGNED:
        cause = "it has only the linker's signature, which does not cover the bundle"
        raise KilnError(image.where, cause, "sign the framework.")
    actual = _page_hashes(image.data[: code_size(image)], shift, hash_type)
    if limit != code_size(image) or pages != len(actual):
        raise broken(image.where, "its signature does not cover the whole binary")
    for page, digest in enumerate(actual):
        if digest != recorded(page):
            raise broken(image.where, f"the page at {page << shift:#x} changed after signing")
    for slot in range(1, _LAST_SPECIAL_SLOT + 1):
        if slot in _FILE_SLOTS and not in_bundle:
            continue
        expected = hashlib.new(algorithm, covered[slot]).digest() if slot in covered else bytes(48)
        if (recorded(-slot) if slot <= specials else bytes(kept)) != expected[:kept]:
            part = _FILE_SLOTS.get(slot, f"part {slot} of the signature")
            raise broken(image.where, f"{part} is not the one that was signed")
    return Signature(
        identifier=directory[name_offset:].split(b"\0")[0].decode(errors="backslashreplace"),
        cdhash=hashlib.new(algorithm, directory).hexdigest()[:40],
        ad_hoc=bool(flags & _AD_HOC),
        linker_signed=bool(flags & _LINKER_SIGNED),
    )


def verify_slice(image: Slice, files: Mapping[int, bytes] | None = None) -> Signature:
    """Check every hash in the image's signature. Certificates are not checked."""
    if image.first(LC.CODE_SIGNATURE) is None:
        raise KilnError(image.where, f"its {image.arch} code is not signed", "sign it.")
    try:
        blobs = _blobs(image)
        checked = [
            _check_directory(image, blobs[slot], {**blobs, **(files or {})}, bool(files))
            for slot in _DIRECTORY_SLOTS
            if slot in blobs
        ]
    except struct.error:
        raise broken(image.where, "its signature is damaged") from None
    # Alternate directories follow the SHA-1 one, and the system goes by the strongest.
    return checked[-1]
