"""Exclusion between the threads and processes that share a store."""

from __future__ import annotations

import fcntl
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


@contextmanager
def locked(guarded: Path) -> Iterator[None]:
    """Wait for sole use of `guarded`. The kernel frees the lock of a killed process."""
    guarded.parent.mkdir(parents=True, exist_ok=True)
    with open(guarded.with_name(f"{guarded.name}.lock"), "ab") as stream:
        fcntl.flock(stream, fcntl.LOCK_EX)
        yield
