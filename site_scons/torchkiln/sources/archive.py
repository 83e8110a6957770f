"""Read the regular files of a tar or zip archive that may be damaged or hostile."""

from __future__ import annotations

import bz2
import gzip
import io
import lzma
import stat
import tarfile
import zipfile
import zlib
from collections.abc import Callable, Generator, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple, cast

from torchkiln.support.data import CHUNK, Data, chunks_of
from torchkiln.support.errors import KilnError

MAX_MEMBERS = 500_000
MAX_UNPACKED_BYTES = 4 << 30
MAX_FILE_BYTES = 512 << 20
MAX_STREAMED_BYTES = 64 << 30
MAX_PATH_LENGTH = 1024
MAX_DEPTH = 64

_DECOMPRESSORS: dict[bytes, Callable[[IO[bytes]], io.BufferedIOBase]] = {
    b"\x1f\x8b": lambda raw: gzip.GzipFile(fileobj=raw),
    b"\xfd7": lzma.LZMAFile,
    b"BZ": bz2.BZ2File,
}
# What the standard library raises on damage. RuntimeError covers encryption, unknown
# compression methods and endless chains of tar headers.
_DAMAGE = (
    tarfile.TarError,
    zipfile.BadZipFile,
    lzma.LZMAError,
    zlib.error,
    EOFError,
    OSError,
    RuntimeError,
    ValueError,
)


class BadArchive(KilnError):
    """An archive that no recipe can use."""

    def __init__(self, archive: Path, cause: str) -> None:
        super().__init__(archive.name, cause, "get an intact copy of the archive.")


class Member(NamedTuple):
    """A regular file of an archive."""

    path: str
    executable: bool
    data: bytes


class _Header(NamedTuple):
    """What tar and zip both say of a member."""

    name: str
    size: int
    regular: bool
    mode: int
    read: Callable[[], bytes]


def members(archive: Path, wanted: Callable[[str], object]) -> Generator[Member]:
    """Yield the wanted regular files. Run to its end, it has checked the whole archive."""
    total = 0
    with _reading(archive), open(archive, "rb") as raw:
        for count, header in enumerate(_headers(archive, raw), 1):
            total += header.size
            if count > MAX_MEMBERS:
                raise BadArchive(archive, f"it has more than {MAX_MEMBERS:,} members")
            if total > MAX_UNPACKED_BYTES:
                raise _too_large(archive)
            path = _inside(archive, header.name)
            if not (header.regular and wanted(path)):
                continue
            if header.size > MAX_FILE_BYTES:
                raise BadArchive(archive, f"{path!r} is over {MAX_FILE_BYTES:,} bytes")
            yield Member(path, bool(header.mode & stat.S_IXUSR), header.read())


def zip_files(archive: Path) -> dict[str, Data]:
    """Its regular files, of any size. Each is inflated, and its checksum tested, as it is read."""
    with _reading(archive):
        zipped = zipfile.ZipFile(archive)  # It closes when its files are no longer referred to.

    def chunks(info: zipfile.ZipInfo) -> Iterator[bytes]:
        with _reading(archive), zipped.open(info) as stream:
            yield from chunks_of(stream)

    infos = zipped.infolist()
    if len(infos) > MAX_MEMBERS:
        raise BadArchive(archive, f"it has more than {MAX_MEMBERS:,} members")
    if sum(info.file_size for info in infos) > MAX_STREAMED_BYTES:
        cause = f"it unpacks to more than {MAX_STREAMED_BYTES:,} bytes"
        raise KilnError(archive.name, cause, "have the app download so much data instead.")
    paths = ((_inside(archive, info.filename), info) for info in infos)
    return {
        path: Data(info.file_size, partial(chunks, info), f"{archive}/{path}")
        for path, info in paths
        if _is_regular(info)
    }


@contextmanager
def _reading(archive: Path) -> Iterator[None]:
    try:
        yield
    except _DAMAGE as error:
        raise BadArchive(archive, f"it is corrupt or cut off ({error})") from None


def _is_regular(info: zipfile.ZipInfo) -> bool:
    kind = stat.S_IFMT(info.external_attr >> 16)
    return kind in (0, stat.S_IFREG) and not info.filename.endswith("/")


def _too_large(archive: Path) -> BadArchive:
    return BadArchive(archive, f"it unpacks to more than {MAX_UNPACKED_BYTES:,} bytes")


def _inside(archive: Path, name: str) -> str:
    parts = [part for part in name.split("/") if part not in ("", ".")]
    if len(name) > MAX_PATH_LENGTH or len(parts) > MAX_DEPTH:
        limits = f"{MAX_PATH_LENGTH} characters or {MAX_DEPTH} levels"
        raise BadArchive(archive, f"the path of member {name[:60]!r}... is over {limits}")
    if name.startswith("/") or ".." in parts:
        raise BadArchive(archive, f"member {name!r} leaves the tree")
    return "/".join(parts)


def _headers(archive: Path, raw: IO[bytes]) -> Iterator[_Header]:
    magic = raw.read(2)
    raw.seek(0)
    if magic == b"PK":
        return _zip_headers(raw)
    if magic in _DECOMPRESSORS:
        return _tar_headers(archive, _DECOMPRESSORS[magic](raw))
    raise BadArchive(archive, "it is not a zip archive, nor a tar compressed by gzip, xz or bzip2")


def _zip_headers(raw: IO[bytes]) -> Iterator[_Header]:
    with zipfile.ZipFile(raw) as zipped:

        def read(info: zipfile.ZipInfo) -> bytes:
            with zipped.open(info) as stream:
                # A bounded read, so that a member cannot inflate far past its stated size.
                return stream.read(info.file_size + 1)

        for info in zipped.infolist():
            mode, regular = info.external_attr >> 16, _is_regular(info)
            yield _Header(info.filename, info.file_size, regular, mode, partial(read, info))


class _BoundedStream:
    """Keeps tarfile from reading an extended header of any claimed size into memory."""

    def __init__(self, archive: Path, stream: io.BufferedIOBase) -> None:
        self._archive = archive
        self._stream = stream
        self.seek = stream.seek
        self.tell = stream.tell

    def read(self, size: int) -> bytes:
        if not 0 <= size <= CHUNK:
            raise BadArchive(self._archive, f"it has a header of more than {CHUNK:,} bytes")
        if self.tell() > MAX_UNPACKED_BYTES:
            raise _too_large(self._archive)
        return self._stream.read(size)


def _tar_headers(archive: Path, stream: io.BufferedIOBase) -> Iterator[_Header]:
    source = cast("IO[bytes]", _BoundedStream(archive, stream))
    with stream, tarfile.open(fileobj=source, mode="r:", encoding="utf-8") as tar:

        def read(info: tarfile.TarInfo) -> bytes:
            stream.seek(info.offset_data)
            data = stream.read(info.size)
            if info.issparse() or len(data) != info.size:
                raise BadArchive(archive, f"member {info.name!r} is sparse or cut off")
            return data

        for info in tar:
            if info.size < 0:
                raise BadArchive(archive, f"member {info.name!r} has a negative size")
            yield _Header(info.name, info.size, info.isreg(), info.mode, partial(read, info))
        # tarfile takes a damaged or missing header for the end. A true end is followed by
        # zeros only, and reading them makes the decompressor verify its checksum.
        padding = 0
        for chunk in chunks_of(source):
            if chunk.strip(b"\0"):
                raise tarfile.ReadError("a header is damaged")
            padding += len(chunk)
        if not padding:
            raise tarfile.ReadError("the end marker is missing")
