"""The store of pristine sources, which all of a user's checkouts share."""

from __future__ import annotations

import os
from collections.abc import Callable
from functools import partial
from pathlib import Path

from torchkiln.declare.pin import Pin
from torchkiln.sources.pristine import DESCRIPTION, Pristine, load
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, remove, user_folder
from torchkiln.support.locks import locked


class Store:
    """Finds or fetches the files that a pin selects."""

    def __init__(self, folder: Path | None = None, mirror: str | None = None) -> None:
        self.folder = (folder or user_folder() / "store").absolute()
        self.mirror = os.environ.get("TORCHKILN_MIRROR") if mirror is None else mirror

    def find(self, pin: Pin) -> Pristine | None:
        """Return the pinned content if it is here. Never downloads."""
        entry = self._entry(pin.sha256)
        return load(entry, pin.sha256, pin) if os.path.exists(entry / _claim(pin)) else None

    def fingerprints(self, pin: Pin, look: Callable[[str], str]) -> list[str]:
        """Of the files that `find` goes by. There are none if the pin has not been fetched."""
        entry = self._entry(pin.sha256)
        paths = [f"{entry}/{name}" for name in (_claim(pin), *DESCRIPTION)]
        return list(map(look, paths)) if all(map(os.path.exists, paths)) else []

    def fetch(self, pin: Pin) -> Pristine:
        """Return the pinned content from the store, the mirror, apt or pip, or upstream."""
        while (found := self.find(pin)) is None:
            self._search(pin, pin.sha256)
        return found

    def measure(self, pin: Pin) -> str:
        """Return the hash that the selection has, whatever `pin.sha256` says, and store it."""
        return self._search(pin, None)

    def _entry(self, sha256: str) -> Path:
        return self.folder / "trees" / sha256

    def _search(self, pin: Pin, wanted: str | None) -> str:
        # Imported late: a null build has no time for tarfile and urllib3.
        from torchkiln.sources.search import routes, search

        try:
            with locked(self.folder / "scratch" / _claim(pin)):
                if wanted and self.find(pin):
                    return wanted
                found = routes(pin, self.mirror, self.folder / "apt", exported=wanted is not None)
                admit = partial(self._admit, pin)
                return search(pin, wanted, found, self.folder / "archives", admit)
        except OSError as error:
            fix = "free some space, or set TORCHKILN_HOME to a folder that you can write."
            raise KilnError(self.folder, f"{pin.package} cannot be stored ({error})", fix) from None

    def _admit(self, pin: Pin, archive: Path, root: str) -> str:
        """File the selection under the hash that it has, which only a matching pin finds."""
        from torchkiln.sources.selection import unpack
        from torchkiln.support.scratch import scratch_folder

        with scratch_folder(self.folder / "scratch") as scratch:
            sha256 = unpack(archive, root, pin, scratch)
            entry = self._entry(sha256)
            with locked(entry):
                if not load(entry, sha256):
                    remove(entry)
                    scratch.rename(entry)
                (entry / _claim(pin)).touch()
        return sha256


def _claim(pin: Pin) -> str:
    """Name the mark on an entry that says that this recipe was seen to select it.

    Without it, a recipe with a new version or new patterns but its old hash would build the
    old files here, and fail on every machine with an empty store.
    """
    recipe = (pin.version, pin.files, pin.exclude, pin.debian, pin.wheel, pin.upstream)
    text = ascii(recipe) + "".join(ascii(each) for each in (pin.sdist, pin.conda) if each)
    return f"recipe-{digest_bytes(text.encode())[:32]}"
