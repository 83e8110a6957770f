"""Keeping the cache's folder in step with a server, and giving up on one that fails."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial

from torchkiln.cache import entry
from torchkiln.cache.address import parse_address
from torchkiln.cache.entry import Corrupt, Section
from torchkiln.cache.folder import LocalCache
from torchkiln.cache.outputs import BlobUnreadable, read_blob
from torchkiln.cache.server import CacheServer
from torchkiln.cache.statistics import CacheLog, Statistic
from torchkiln.support.http import ServerFault

_LOST = "the local cache lost an entry before it was sent"


class RemoteCache:
    """Downloads into the cache's folder, and uploads from it."""

    def __init__(self, url: str, folder: LocalCache, log: CacheLog, *, push: bool) -> None:
        self._server = CacheServer(parse_address(url))
        self.url = self._server.address.url
        self.unsent = ""  # why something that was to be pushed was not
        self._folder = folder
        self._log = log
        self._reading = True
        self._pushing = push
        self._lock = threading.Lock()
        self._uploads: queue.SimpleQueue[tuple[Section, str, bool] | None] = queue.SimpleQueue()
        self._uploader: threading.Thread | None = None
        self._sent_blobs: set[str] = set()

    def download_entry(self, key: str, allowed: Callable[[str], bool]) -> bool:
        """Copy an entry and its blobs into the folder. OSError is a fault of the folder."""
        with self._downloading():
            if not self._reading or (sealed := self._server.get("entries", key)) is None:
                return False
            members = entry.decode(key, sealed)
            if not all(allowed(member.path) for member in members):
                return False
            for member in members:
                if member.inline is None and not self._folder.has("blobs", member.digest):
                    store = partial(self._folder.write_blob, member)
                    if not self._server.request("GET", f"/cas/{member.digest}", sink=store):
                        return False
            self._folder.write("entries", key, [sealed])
            return True
        return False

    def get_manifest(self, key: str) -> bytes | None:
        with self._downloading():
            if self._reading and (sealed := self._server.get("notes", key)) is not None:
                return entry.unseal("notes", key, sealed)
        return None

    def lacks(self, section: Section, key: str) -> bool:
        """False too once pushing has stopped, as there is then nothing to do about it."""
        with self._downloading():
            return self._pushing and not self._server.has(section, key)
        return False

    @contextmanager
    def _downloading(self) -> Iterator[None]:
        try:
            yield
        except Corrupt as fault:
            self._log.corrupt(self.url, fault)
        except ServerFault as fault:
            self._reading = False
            self._give_up(fault, "without it")

    def upload(self, section: Section, key: str, *, replace: bool) -> None:
        """Send what the folder holds under `key`, in the background, if pushing is on."""
        if not self._pushing:
            return
        # If a limit on processes leaves no room for the thread, `close` does its work.
        with self._lock, suppress(RuntimeError):
            self._uploads.put((section, key, replace))
            if self._uploader is None:
                uploader = threading.Thread(target=self._drain, daemon=True)
                uploader.start()
                self._uploader = uploader

    def _drain(self) -> None:
        for job in iter(self._uploads.get, None):
            try:
                if self._pushing:
                    self._send(*job)
            except ServerFault as fault:
                # A server that is full or read-only may still have hits.
                self._give_up(fault, "without uploading")
            except (OSError, Corrupt, BlobUnreadable):
                self.unsent = self.unsent or _LOST  # The folder's readers report damage.

    def _send(self, section: Section, key: str, replace: bool) -> None:
        if not replace and self._server.has(section, key):
            return
        if (sealed := self._folder.read(section, key)) is None:
            raise FileNotFoundError(key)
        entry.unseal(section, key, sealed)
        # Blobs go first, so that no reader finds an entry without them.
        for member in entry.decode(key, sealed) if section == "entries" else ():
            if member.inline is None and member.digest not in self._sent_blobs:
                body = partial(read_blob, member, self._folder)
                self._server.request("PUT", f"/cas/{member.digest}", body=body, size=member.size)
                self._sent_blobs.add(member.digest)
        self._server.put(section, key, sealed)
        self._log.count(Statistic.UPLOADED, section == "entries")

    def close(self) -> None:
        with self._lock:
            self._uploads.put(None)
            (self._uploader.join if self._uploader else self._drain)()
            self._uploader = None
        self._server.pool.clear()

    def _give_up(self, fault: ServerFault, how: str) -> None:
        if self._pushing:
            self.unsent = f"the cache server {fault}"
        self._pushing = False
        message = f"the cache server {fault}. The build goes on {how}."
        self._log.warn_once("server", f"{self.url}: {message}")
