"""One variant's cache entries as a single tar file, to carry between machines.

The first member lists the rest, which are named SECTION/HASH. No name in an archive is ever
used as a path: it selects a section and a key, and the bytes are checked against that key.
"""

from __future__ import annotations

import io
import os
import re
import tarfile
from collections.abc import Iterable
from pathlib import Path
from typing import IO, NamedTuple, cast

from torchkiln.cache import entry, limit
from torchkiln.cache.cache import Cache
from torchkiln.cache.entry import MAX_BYTES, Corrupt, Section
from torchkiln.cache.folder import LocalCache, verified
from torchkiln.support.data import chunks_of
from torchkiln.support.errors import KilnError
from torchkiln.support.files import replacing
from torchkiln.support.version import PROGRAM

MAX_ITEMS = 200_000
_LISTING = "torchkiln-cache-1"
_LINE = re.compile(r"(blobs|entries|notes)/([0-9a-f]{64}) ([0-9]{1,10})")
_MAX_LISTING = MAX_ITEMS * 84
_END = bytes(2 * tarfile.BLOCKSIZE)
_REBUILD = "remove the variant's folder under build/, build it again with this cache, and export."


class ArchiveItem(NamedTuple):
    """A file of the cache, as an archive lists it."""

    section: Section
    key: str
    size: int

    @property
    def name(self) -> str:
        return f"{self.section}/{self.key}"


class _PlainHeader(tarfile.TarInfo):
    """Refuses long names, sparse maps and extended headers, which tarfile reads without limit."""

    def _proc_member(self, tar: tarfile.TarFile) -> object:  # tarfile's hook for subclasses
        if self.type != tarfile.REGTYPE or self.size < 0:
            raise Corrupt(f"has {self.name!r}, which is not a plain file")
        return super()._proc_member(tar)  # type: ignore[misc]


def export_entries(cache: Cache, keys: Iterable[str], notes: Iterable[str], archive: Path) -> None:
    """Write exactly these entries, their blobs and these manifests. Equal ones give equal bytes."""
    folder = _folder_of(cache)
    if os.path.lexists(archive) and not _is_export(archive):
        raise KilnError(archive, "this is in the way, and is no cache archive", "move it away.")
    items = _gather(folder, keys, notes)
    listing = "".join(f"{item.name} {item.size}\n" for item in items).encode()
    with replacing(archive) as scratch, tarfile.open(scratch, "w") as tar:
        _add(tar, _LISTING, len(listing), io.BytesIO(listing))
        for item in items:
            with open(folder.path(item.section, item.key), "rb") as stream:
                _check_stored(folder, item, stream)
                stream.seek(0)
                _add(tar, item.name, item.size, stream)
        scratch.chmod(0o644)


def import_entries(cache: Cache, archive: Path) -> list[ArchiveItem]:
    """Verify the whole archive, then add it to the cache. A bad one adds nothing."""
    folder = _folder_of(cache)
    if not archive.is_file():
        fix = "name the .cache.tar file that cache-export wrote."
        raise KilnError(archive, "there is no such regular file", fix)
    try:
        with tarfile.open(archive, "r:", tarinfo=_PlainHeader) as tar:
            items = _read_listing(tar)
            if (size := sum(item.size for item in items)) > cache.cap:
                held, cap = limit.format_size(size), limit.format_size(cache.cap)
                cause = f"it holds {held}, more than the cache's cap of {cap}"
                raise KilnError(archive, cause, f"raise {limit.VARIABLE}.")
            _verify(tar, items)
            _store(tar, items, folder, cache.cap)
    except (Corrupt, tarfile.TarError) as fault:
        cause = f"it {fault}" if isinstance(fault, Corrupt) else str(fault)
        fix = f"fetch it again, unzipped, or make one with {PROGRAM} variant=NAME cache-export."
        raise KilnError(archive, f"this is not a sound cache archive: {cause}", fix) from None
    return items


def _folder_of(cache: Cache) -> LocalCache:
    if cache.folder is None:
        raise KilnError("cache=off", "there is no cache to use", "drop cache=off.")
    return cache.folder


def _is_export(archive: Path) -> bool:
    if archive.is_symlink() or not archive.is_file():
        return False
    with open(archive, "rb") as stream:
        return stream.read(len(_LISTING)) == _LISTING.encode()


def _check(item: ArchiveItem, stream: IO[bytes]) -> dict[ArchiveItem, str]:
    """Raise unless `stream` holds `item`. Return the blobs that it needs, with their paths."""
    if item.section == "blobs":
        for _ in verified(chunks_of(stream), item.key, item.size):
            pass
        return {}
    sealed = stream.read(min(item.size, MAX_BYTES[item.section]) + 1)
    if len(sealed) != item.size or item.size > MAX_BYTES[item.section]:
        raise Corrupt("has the wrong size")
    entry.unseal(item.section, item.key, sealed)
    members = entry.decode(item.key, sealed) if item.section == "entries" else []
    return {ArchiveItem("blobs", m.digest, m.size): m.path for m in members if m.inline is None}


def _check_stored(
    folder: LocalCache, item: ArchiveItem, stream: IO[bytes]
) -> dict[ArchiveItem, str]:
    try:
        return _check(item, stream)
    except Corrupt as fault:
        folder.discard(item.section, item.key)
        cause = f"this cache entry is corrupt (it {fault}) and has been removed"
        raise KilnError(folder.path(item.section, item.key), cause, _REBUILD) from None


def _gather(folder: LocalCache, keys: Iterable[str], notes: Iterable[str]) -> list[ArchiveItem]:
    labels: dict[tuple[Section, str], str] = {("entries", key): f"entry {key}" for key in keys}
    labels |= {("notes", key): f"manifest {key}" for key in notes}
    items = set()
    for section, key in [name for name in labels if folder.has(*name)]:
        item = ArchiveItem(section, key, folder.path(section, key).stat().st_size)
        with open(folder.path(section, key), "rb") as stream:
            blobs = _check_stored(folder, item, stream)
        items |= {item, *blobs}
        labels |= {("blobs", blob.key): f"{path} of entry {key}" for blob, path in blobs.items()}
    if missing := sorted(label for name, label in labels.items() if not folder.has(*name)):
        more = f" and {len(missing) - 5} more" if len(missing) > 5 else ""
        fix = f"raise {limit.VARIABLE} if they were pruned; {_REBUILD}"
        raise KilnError(folder.root, f"the cache lacks {', '.join(missing[:5])}{more}", fix)
    return sorted(items)


def _add(tar: tarfile.TarFile, name: str, size: int, stream: IO[bytes]) -> None:
    header = tarfile.TarInfo(name)
    header.size = size
    tar.addfile(header, stream)


def _next(tar: tarfile.TarFile, name: str) -> tarfile.TarInfo:
    if (header := tar.next()) is None or header.name != name:
        raise Corrupt(f"lacks {name}, or has it out of place")
    return header


def _open(tar: tarfile.TarFile, header: tarfile.TarInfo) -> IO[bytes]:
    return cast("IO[bytes]", tar.extractfile(header))  # Only what is no plain file gives None.


def _read_listing(tar: tarfile.TarFile) -> list[ArchiveItem]:
    header = _next(tar, _LISTING)
    lines = _open(tar, header).read(_MAX_LISTING).decode("ascii", errors="replace").splitlines()
    if header.size > _MAX_LISTING or len(lines) > MAX_ITEMS:
        raise Corrupt(f"lists more than {MAX_ITEMS} items")
    items = []
    for line in lines:
        if not (found := _LINE.fullmatch(line)):
            raise Corrupt(f"lists {line[:100]!r}, which is no cache item")
        item = ArchiveItem(cast("Section", found[1]), found[2], int(found[3]))
        if item.size > MAX_BYTES[item.section]:
            raise Corrupt(f"lists {item.name}, which is over {MAX_BYTES[item.section] >> 20} MiB")
        items.append(item)
    return items


def _verify(tar: tarfile.TarFile, items: list[ArchiveItem]) -> None:
    needed: set[ArchiveItem] = set()
    for item in items:
        if (header := _next(tar, item.name)).size != item.size:
            raise Corrupt(f"has the wrong size for {item.name}")
        needed.update(_check(item, _open(tar, header)))
    if needed != {item for item in items if item.section == "blobs"}:
        raise Corrupt("does not hold exactly the files that its entries name")
    # tarfile takes a damaged or missing header for the end.
    tar.fileobj.seek(tar.offset)
    if tar.fileobj.read(len(_END)) != _END:
        raise Corrupt("does not end after the items that it lists")


def _store(tar: tarfile.TarFile, items: list[ArchiveItem], folder: LocalCache, cap: int) -> None:
    try:
        for item, header in zip(items, tar.getmembers()[1:], strict=True):
            # Checked again, as the archive may have changed since it was verified.
            _check(item, _open(tar, header))
            folder.write(item.section, item.key, chunks_of(_open(tar, header)))
        folder.prune(cap)
    except OSError as fault:
        fix = "repair the folder, or choose another with cache=DIR."
        raise KilnError(folder.root, f"cannot write to the cache: {fault.strerror}", fix) from None
