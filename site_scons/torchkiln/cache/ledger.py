"""What one run has counted and has already warned about."""

from __future__ import annotations

import threading
from collections import Counter
from collections.abc import Callable

from torchkiln.cache.entry import Corrupt
from torchkiln.cache.statistics import Event


class Ledger:
    def __init__(self, warn: Callable[[str], None]) -> None:
        self._warn = warn
        self._lock = threading.Lock()
        self._counts: Counter[Event] = Counter()
        self._warned: set[str] = set()

    def count(self, event: Event, times: int = 1) -> None:
        with self._lock:
            self._counts[event] += times

    def take_counts(self) -> Counter[Event]:
        with self._lock:
            counts, self._counts = +self._counts, Counter()
        return counts

    def warn_once(self, topic: str, message: str) -> None:
        with self._lock:
            first = topic not in self._warned
            self._warned.add(topic)
        if first:
            self._warn(message)

    def corrupt(self, where: object, fault: Corrupt) -> None:
        self.count(Event.CORRUPT)
        self.warn_once(
            "corrupt",
            f"{where}: a cache entry is corrupt (it {fault}). "
            "It and any others like it will be rebuilt.",
        )
