"""Moving a step's files between the build folder and the cache's folder."""

from __future__ import annotations

import os
import stat
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack
from pathlib import Path

from torchkiln.cache.entry import MAX_BYTES, CachedFile, Corrupt, folders_of, link_digest
from torchkiln.cache.folder import LocalCache, verified
from torchkiln.support.data import chunks_of
from torchkiln.support.files import digest_bytes, digest_file, replacing

_INLINE_FILE = 1 << 20
_INLINE_TOTAL = MAX_BYTES["entries"] // 2


class OutputChanged(Exception):
    """A file was edited or removed after its step hashed it."""


class BlobUnreadable(Exception):
    """Sets a fault in reading the cache apart from one in writing the build's files."""

    def __init__(self, digest: str, fault: OSError | Corrupt) -> None:
        super().__init__(digest, fault)
        self.digest = digest
        self.fault = fault


def describe(files: Mapping[str, str]) -> list[CachedFile]:
    """Read and check the small files. `store_blobs` checks the others as it copies them."""
    members = []
    room = _INLINE_TOTAL
    for path, digest in sorted(files.items()):
        try:
            member = _describe(path, digest, min(room, _INLINE_FILE))
        except OSError:
            raise OutputChanged(path) from None
        room -= len(member.inline or b"")
        members.append(member)
    return members


def _describe(path: str, digest: str, inline_limit: int) -> CachedFile:
    status = os.lstat(path)
    if stat.S_ISLNK(status.st_mode):
        target = os.fsencode(os.readlink(path))
        if link_digest(target) == digest:
            return CachedFile(path, "link", digest, len(target), target)
    elif stat.S_ISREG(status.st_mode):
        data = Path(path).read_bytes() if status.st_size <= inline_limit else None
        if data is None or digest_bytes(data) == digest:
            size = status.st_size if data is None else len(data)
            executable = status.st_mode & stat.S_IXUSR
            return CachedFile(path, "executable" if executable else "file", digest, size, data)
    raise OutputChanged(path)


def store_blobs(members: list[CachedFile], folder: LocalCache, stored: set[str]) -> None:
    """Write each blob but those that this run has `stored`, as a library is before its framework.

    That costs little more than checking one that is there would, and mends it if it is damaged.
    """
    for member in members:
        if member.inline is None and not (
            member.digest in stored and folder.has("blobs", member.digest)
        ):
            folder.write("blobs", member.digest, _read_output(member))
            stored.add(member.digest)


def _read_output(member: CachedFile) -> Iterator[bytes]:
    try:
        with open(member.path, "rb") as stream:
            yield from verified(chunks_of(stream), member.digest, member.size)
    except (OSError, Corrupt):
        raise OutputChanged(member.path) from None


def can_write(members: list[CachedFile], allowed: Callable[[str], bool]) -> bool:
    """False for a foreign path, or an older result with a folder for a file, or the reverse.

    Running the step clears that up. A link among the step's own outputs is never written
    through, but the user may make a folder above them, such as build/, a link.
    """
    paths = [member.path for member in members]
    if not all(map(allowed, paths)):
        return False
    for folder in folders_of(paths):
        if os.path.lexists(folder) and not os.path.isdir(folder):
            return False
        if os.path.islink(folder) and allowed(folder):
            return False
    return not any(os.path.isdir(path) and not os.path.islink(path) for path in paths)


def is_in_place(member: CachedFile) -> bool:
    try:
        status = os.lstat(member.path)
        if member.kind == "link":
            return os.fsencode(os.readlink(member.path)) == member.inline
        return (
            stat.S_ISREG(status.st_mode)
            and status.st_size == member.size
            and bool(status.st_mode & stat.S_IXUSR) == (member.kind == "executable")
            and digest_file(member.path) == member.digest
        )
    except OSError:
        return False


def write_out(members: list[CachedFile], folder: LocalCache) -> None:
    """Replace no file until all are written and verified beside their places."""
    with ExitStack() as renames:
        for member in members:
            scratch = renames.enter_context(replacing(member.path))
            if member.kind == "link":
                scratch.symlink_to(os.fsdecode(member.inline or b""))
                continue
            with open(scratch, "wb") as stream:
                inline = member.inline
                stream.writelines(read_blob(member, folder) if inline is None else [inline])
            scratch.chmod(0o755 if member.kind == "executable" else 0o644)


def read_blob(member: CachedFile, folder: LocalCache) -> Iterator[bytes]:
    try:
        with open(folder.path("blobs", member.digest), "rb") as stream:
            yield from verified(chunks_of(stream), member.digest, member.size)
    except (OSError, Corrupt) as fault:
        raise BlobUnreadable(member.digest, fault) from None
