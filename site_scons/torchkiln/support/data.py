"""A file's content that is read in pieces and only when asked, so that it may be of any size."""

from __future__ import annotations

import base64
import hashlib
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import IO

from torchkiln.support.errors import KilnError

CHUNK = 1 << 20
#: Only code and metadata are ever read whole.
MAX_READ = 1 << 30


@dataclass(frozen=True)
class Data:
    """Bytes in memory, in a file or in an archive."""

    size: int
    chunks: Callable[[], Iterable[bytes]]
    where: object = ""

    @classmethod
    def of(cls, data: bytes) -> Data:
        return cls(len(data), lambda: [data])

    @classmethod
    def at(cls, path: str | Path) -> Data:
        def chunks() -> Iterator[bytes]:
            with open(path, "rb") as stream:
                yield from chunks_of(stream)

        return cls(Path(path).stat().st_size, chunks, path)

    @cached_property
    def _scan(self) -> tuple[bytes, str]:
        head, digest = b"", hashlib.sha256()
        for chunk in self.chunks():
            head = head or chunk[:8]
            digest.update(chunk)
        return head, spell_hash("sha256", digest.digest())

    @property
    def head(self) -> bytes:
        """The first eight bytes, which tell a binary's format."""
        return self._scan[0]

    @property
    def hash(self) -> str:
        return self._scan[1]

    def read(self) -> bytes:
        if self.size > MAX_READ:
            cause = f"it is code or metadata of over {MAX_READ:,} bytes"
            raise KilnError(self.where, cause, "keep so much data in a file of its own.")
        return b"".join(self.chunks())

    def write(self, path: Path) -> None:
        digest = hashlib.sha256()
        with open(path, "wb") as stream:
            for chunk in self.chunks():
                stream.write(chunk)
                digest.update(chunk)
        if spell_hash("sha256", digest.digest()) != self.hash:
            raise KilnError(self.where, "it changed while it was read", "run the command again.")


def chunks_of(stream: IO[bytes]) -> Iterator[bytes]:
    return iter(lambda: stream.read(CHUNK), b"")


def spell_hash(algorithm: str, digest: bytes) -> str:
    """As a wheel's RECORD does."""
    return f"{algorithm}={base64.urlsafe_b64encode(digest).rstrip(b'=').decode()}"
