"""The one kind of error that users see."""

from __future__ import annotations

from collections.abc import Iterable


class KilnError(Exception):
    """A fault in the user's input or machine. It is printed without a traceback."""

    def __init__(self, where: object, cause: str, fix: str) -> None:
        super().__init__(f"{where}: {cause}\n  Fix: {fix}")
        self.where = str(where)
        self.cause = cause
        self.fix = fix


def suggest(word: str, choices: Iterable[str]) -> str:
    """Word the fix for a misspelt name: the nearest valid one, then all of them."""
    import difflib

    names = sorted(choices)
    nearest = difflib.get_close_matches(word, names, n=1, cutoff=0.4)
    listing = f"one of: {', '.join(names)}."
    return f"did you mean '{nearest[0]}'? Use {listing}" if nearest else f"use {listing}"
