"""Runs the longest work first. SCons has no priorities, so every ready step waits here instead."""

from __future__ import annotations

import heapq
import itertools
import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from torchkiln.steps.step import Step

# The largest compile peaks at about 2 GB.
MEMORY_PER_JOB = 2_500_000_000


def usable_memory() -> int:
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):  # a container's limit
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return memory


def usable_cores() -> int:
    affinity = getattr(os, "sched_getaffinity", None)
    return len(affinity(0)) if affinity else os.cpu_count() or 1


def default_jobs() -> int:
    return max(1, min(usable_cores(), usable_memory() // MEMORY_PER_JOB))


def priorities(steps: Sequence[Step], seconds: Mapping[Step, float]) -> dict[Step, float]:
    """The longest chain of work that starts with each step. `steps` come after their needs."""
    chain = dict.fromkeys(steps, 0.0)
    for step in reversed(steps):
        chain[step] += seconds.get(step, 0)
        for need in step.needs:
            chain[need] = max(chain[need], chain[step])
    return chain


class Gate:
    def __init__(self, slots: int) -> None:
        self._free = list(range(slots))
        self._waiting: list[tuple[float, int, list[int], threading.Event]] = []
        self._arrivals = itertools.count()
        self._lock = threading.Lock()

    @contextmanager
    def slot(self, priority: float) -> Iterator[int]:
        given: list[int] = []
        turn = threading.Event()
        with self._lock:
            heapq.heappush(self._waiting, (-priority, next(self._arrivals), given, turn))
            self._admit()
        turn.wait()
        try:
            yield given[0]
        finally:
            with self._lock:
                self._free.append(given[0])
                self._admit()

    def _admit(self) -> None:
        while self._free and self._waiting:
            _, _, given, turn = heapq.heappop(self._waiting)
            given.append(self._free.pop())
            turn.set()
