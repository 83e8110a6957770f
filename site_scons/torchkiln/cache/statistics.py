"""Running totals of what a cache folder has done, over all the builds that used it."""

from __future__ import annotations

import fcntl
import os
from collections import Counter
from enum import Enum
from pathlib import Path

FILE = "torchkiln-statistics"
_MAX_BYTES = 4096


class Event(Enum):
    HIT = "Hits"
    REMOTE_HIT = "Hits from a server"
    MISS = "Misses"
    STORED = "Stored"
    UPLOADED = "Uploaded"
    CORRUPT = "Corrupt"
    PRUNED = "Files pruned"


def read(root: Path) -> Counter[Event]:
    try:
        with open(root / FILE, "rb") as stream:
            fcntl.flock(stream, fcntl.LOCK_SH)
            return _parse(stream.read(_MAX_BYTES))
    except FileNotFoundError:
        return Counter()


def add(root: Path, counts: Counter[Event]) -> None:
    root.mkdir(parents=True, exist_ok=True)
    with open(os.open(root / FILE, os.O_RDWR | os.O_CREAT, 0o666), "r+b") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        totals = _parse(stream.read(_MAX_BYTES)) + counts
        stream.seek(0)
        stream.write("".join(f"{event.name} {totals[event]}\n" for event in Event).encode())
        stream.truncate()


def _parse(data: bytes) -> Counter[Event]:
    """A damaged line counts as zero: no build depends on these numbers."""
    counts: Counter[Event] = Counter()
    for line in data.decode("ascii", errors="replace").splitlines():
        name, _, number = line.partition(" ")
        if name in Event.__members__ and number.isdigit():
            counts[Event[name]] = int(number)
    return counts
