"""What a step last read and wrote. Each is its own file, written as the step ends."""

from __future__ import annotations

import json
import os
from collections.abc import Callable, Sequence
from dataclasses import asdict, dataclass, replace
from functools import cached_property

from torchkiln.support.files import digest_bytes, remove, write_file

FORMAT = 2
_BEGUN = "begun"
_FAILED = "failed"  # the key in the record of a step that failed
_WIDTH = 64


@dataclass(frozen=True)
class Snapshot:
    """Files and their digests as two long strings, which load and compare far faster than pairs."""

    names: str
    digests: str

    @classmethod
    def of(cls, paths: Sequence[str], digest: Callable[[str], str]) -> Snapshot:
        return cls("\0".join(paths), "".join(map(digest, paths)))

    @cached_property
    def paths(self) -> list[str]:
        return self.names.split("\0") if self.names else []

    def pairs(self) -> dict[str, str]:
        return {p: self.digests[i * _WIDTH : (i + 1) * _WIDTH] for i, p in enumerate(self.paths)}

    def differences(self, digest: Callable[[str], str]) -> list[str]:
        if "".join(map(digest, self.paths)) == self.digests:
            return []
        return [path for path, then in self.pairs().items() if digest(path) != then]


@dataclass(frozen=True)
class Record:
    """What a step read and wrote when it last finished."""

    settings: str
    inputs: Snapshot
    read: Snapshot
    probed: list[str]
    shadows: list[str]
    outputs: Snapshot
    key: str
    manifest: str  # the key of its lists of headers, if it discovers what it reads
    seconds: float  # of CPU time
    borrowed: Sequence[str] = ()  # those of its outputs that are hand edits, and so not its own


class Records:
    """The records of a project. That of a step under way is renamed, and so not trusted."""

    def __init__(self, folder: str) -> None:
        self._folder = folder
        self._loaded: dict[str, Record | None] = {}

    def get(self, target: str) -> Record | None:
        if target not in self._loaded:
            self._loaded[target] = self._load(self.file(target))
        return self._loaded[target]

    def made(self, target: str) -> dict[str, str]:
        """The hash of each file that the step wrote when it last finished."""
        record = self.latest(target)
        return {path: now.lower() for path, now in record.outputs.pairs().items()} if record else {}

    def latest(self, target: str) -> Record | None:
        """Its record, even if it has been withdrawn."""
        return self.get(target) or self._load(self.file(target, _BEGUN))

    def unfinished(self, target: str) -> bool:
        return os.path.exists(self.file(target, _BEGUN))

    def killed(self, target: str) -> bool:
        """Whether it stopped with no chance to say which files it has left."""
        record = self.latest(target)
        return self.unfinished(target) and not (record and record.key == _FAILED)

    def begin(self, target: str) -> None:
        if self.get(target):
            os.replace(self.file(target), self.file(target, _BEGUN))
        elif record := self.latest(target):
            self._write(self.file(target, _BEGUN), replace(record, key=""))
        elif not self.unfinished(target):
            write_file(self.file(target, _BEGUN), b"")
        self._loaded[target] = None

    def abandon(self, target: str, left: Snapshot) -> None:
        """Remember which files a failed step has left, with nothing to make them look current."""
        nothing = Snapshot("", "")
        record = Record("", nothing, nothing, [], [], left, _FAILED, "", 0)
        self._write(self.file(target, _BEGUN), record)

    def put(self, target: str, record: Record) -> None:
        self._write(self.file(target), record)
        remove(self.file(target, _BEGUN))
        self._loaded[target] = record

    def drop(self, target: str) -> None:
        remove(self.file(target))
        remove(self.file(target, _BEGUN))
        self._loaded[target] = None

    def file(self, target: str, suffix: str = "json") -> str:
        return f"{self._folder}/{digest_bytes(os.fsencode(target))[:32]}.{suffix}"

    def _write(self, file: str, record: Record) -> None:
        write_file(file, json.dumps({"format": FORMAT, **vars(record)}, default=asdict).encode())

    def _load(self, file: str) -> Record | None:
        try:
            with open(file, "rb") as stream:
                fields = json.load(stream)
            if fields.pop("format") != FORMAT:
                return None
            for name in ("inputs", "read", "outputs"):
                fields[name] = Snapshot(**fields[name])
            return Record(**fields)
        except (OSError, ValueError, KeyError, TypeError, AttributeError):
            return None  # as good as never built
