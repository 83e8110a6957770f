"""What every way of getting an archive has in common."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Route:
    name: str  # for messages
    key: str  # equal for routes that lead to the same archive
    root: str
    download: Callable[[Path], Path]  # given an empty folder, returns the archive put there
