"""The cache's folder: SECTION/ab/abcd..., where a file's modification time is its last use.

There is no lock. Every file appears by rename and is verified when read, so the worst that
a race, a killed writer or a power cut leaves is a miss.
"""

from __future__ import annotations

import hashlib
import os
import re
import stat
import time
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from torchkiln.cache.entry import HASH, MAX_BYTES, SECTIONS, CachedFile, Corrupt, Section
from torchkiln.support.files import PARTIAL, replacing, walk

_STORED_NAME = re.compile(rf"{HASH.pattern}(\.[0-9a-f]{{16}}{re.escape(PARTIAL)})?")
# A scratch file that has not grown for this long belongs to a writer that was killed.
_ABANDONED_SECONDS = 3600


def verified(chunks: Iterable[bytes], digest: str, size: int) -> Iterator[bytes]:
    """Pass `chunks` on, and raise before the end if they are not the blob named."""
    checksum = hashlib.sha256()
    for chunk in chunks:
        size -= len(chunk)
        if size < 0:
            break
        checksum.update(chunk)
        yield chunk
    if size or checksum.hexdigest() != digest:
        raise Corrupt(f"has a file, {digest[:12]}, that fails its checksum")


class StoredFile(NamedTuple):
    """A file in the cache's folder."""

    section: Section
    path: str
    size: int
    used: float

    @property
    def partial(self) -> bool:
        return self.path.endswith(PARTIAL)


class LocalCache:
    """Its methods let OSError through; the caller decides what a fault costs."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def path(self, section: Section, name: str) -> Path:
        if not HASH.fullmatch(name):
            raise ValueError(f"a cache key is 64 lowercase hexadecimal digits, not {name!r}")
        return Path(f"{self.root}/{section}/{name[:2]}/{name}")

    def has(self, section: Section, name: str) -> bool:
        return os.path.isfile(self.path(section, name))

    def read(self, section: Section, name: str) -> bytes | None:
        try:
            with open(self.path(section, name), "rb") as stream:
                if os.fstat(stream.fileno()).st_size > MAX_BYTES[section]:
                    raise Corrupt(f"is larger than {MAX_BYTES[section] >> 20} MiB")
                data = stream.read()
        except FileNotFoundError:
            return None
        self.touch(section, name)
        return data

    def write(self, section: Section, name: str, chunks: Iterable[bytes]) -> None:
        with replacing(self.path(section, name), shared=True) as new, open(new, "xb") as stream:
            stream.writelines(chunks)

    def write_blob(self, member: CachedFile, chunks: Iterable[bytes]) -> None:
        self.write("blobs", member.digest, verified(chunks, member.digest, member.size))

    def touch(self, section: Section, name: str) -> None:
        with suppress(OSError):  # A read-only cache still serves hits.
            os.utime(self.path(section, name))

    def discard(self, section: Section, name: str) -> None:
        with suppress(OSError):
            self.path(section, name).unlink()

    def contents(self) -> list[StoredFile]:
        """List our own files only: `cache=DIR` may name a folder that holds others."""
        found = []
        for section in SECTIONS:
            for name in walk(self.root / section):
                shard, _, base = name.partition("/")
                path = f"{self.root}/{section}/{name}"
                with suppress(FileNotFoundError):
                    if _STORED_NAME.fullmatch(base) and shard == base[:2]:
                        status = os.lstat(path)
                        if stat.S_ISREG(status.st_mode):
                            found.append(StoredFile(section, path, status.st_size, status.st_mtime))
        return found

    def prune(self, cap: int) -> list[StoredFile]:
        """Remove abandoned scratch files, then the least recently used until `cap` holds."""
        contents = self.contents()
        deadline = time.time() - _ABANDONED_SECONDS
        doomed = [item for item in contents if item.partial and item.used < deadline]
        whole = [item for item in contents if not item.partial]
        excess = sum(item.size for item in whole) - cap
        for item in sorted(whole, key=lambda item: item.used):
            if excess <= 0:
                break
            doomed.append(item)
            excess -= item.size
        return _delete(doomed)

    def clear(self) -> list[StoredFile]:
        return _delete(self.contents())


def _delete(items: list[StoredFile]) -> list[StoredFile]:
    for item in items:
        Path(item.path).unlink(missing_ok=True)
    return items
