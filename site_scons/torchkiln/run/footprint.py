"""Asks the emulator to watch the memory that iOS would count. emulator/loader measures it."""

from __future__ import annotations

import ctypes
import re
from typing import Literal

from torchkiln.run.launch import Launch
from torchkiln.support.errors import KilnError

Form = Literal["line", "table", "json"]
_UNITS = {"mb": 10**6, "gb": 10**9, "mib": 2**20, "gib": 2**30}
_PR_SET_THP_DISABLE = 41


def read_limit(text: str) -> int:
    found = re.fullmatch(r"(\d{1,6}(?:\.\d+)?) ?([mg]i?b)", text.lower())
    if not found or not (limit := int(float(found[1]) * _UNITS[found[2]])):
        fix = "give a positive number of MB, GB, MiB or GiB, such as 300MB."
        raise KilnError(f"memory-limit={text}", "it is not a size", fix)
    return limit


def watched(launch: Launch, form: Form, limit: int = 0) -> Launch:
    """The same run, which ends its standard error with a report. This process must start it."""
    # With huge pages, touching one byte could count as 2 MB. qemu refuses this call, but inherits.
    ctypes.CDLL(None).prctl(_PR_SET_THP_DISABLE, *map(ctypes.c_ulong, (1, 0, 0, 0)))
    settings = {"TORCHKILN_MEMORY": form, "TORCHKILN_MEMORY_LIMIT": str(limit)}
    return Launch(launch.command, {**launch.environment, **settings})
