"""Keeping the cache's folder in step with a server, and giving up on one that fails."""

from __future__ import annotations

import queue
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from torchkiln.cache import entry
from torchkiln.cache.entry import Corrupt, Shelf
from torchkiln.cache.folder import Folder
from torchkiln.cache.ledger import Ledger
from torchkiln.cache.outputs import BlobUnreadable
from torchkiln.cache.server import Server
from torchkiln.cache.statistics import Event
from torchkiln.cache.transport import ServerFault


class Remote:
    def __init__(self, server: Server, folder: Folder, ledger: Ledger, *, push: bool) -> None:
        self._server = server
        self._folder = folder
        self._ledger = ledger
        self._reading = True
        self._pushing = push
        self._lock = threading.Lock()
        self._uploads: queue.SimpleQueue[tuple[Shelf, str, bool] | None] = queue.SimpleQueue()
        self._uploader: threading.Thread | None = None
        self._sent_blobs: set[str] = set()

    def download_entry(self, key: str, allowed: Callable[[str], bool]) -> bool:
        """Copy an entry and its blobs into the folder. OSError is a fault of the folder."""
        with self._downloading():
            sealed = self._server.get("entries", key) if self._reading else None
            if sealed is None:
                return False
            members = entry.decode(key, sealed)
            if not all(allowed(member.path) for member in members):
                return False
            for member in members:
                if member.inline is not None or self._folder.has("blobs", member.digest):
                    continue
                if not self._server.get_blob(member, self._folder):
                    return False
            self._folder.write("entries", key, [sealed])
            return True
        return False

    def get_note(self, key: str) -> bytes | None:
        with self._downloading():
            if self._reading and (sealed := self._server.get("notes", key)) is not None:
                return entry.unseal("notes", key, sealed)
        return None

    @contextmanager
    def _downloading(self) -> Iterator[None]:
        try:
            yield
        except Corrupt as fault:
            self._ledger.corrupt(self._server.address, fault)
        except ServerFault as fault:
            self._reading = self._pushing = False
            self._give_up(fault, "without it")

    def upload(self, shelf: Shelf, key: str, *, replace: bool) -> None:
        """Send what the folder holds under `key`, in the background, if pushing is on."""
        if not self._pushing:
            return
        with self._lock:
            self._uploads.put((shelf, key, replace))
            if self._uploader is None:
                self._uploader = threading.Thread(target=self._drain, daemon=True)
                self._uploader.start()

    def _drain(self) -> None:
        for job in iter(self._uploads.get, None):
            try:
                # What the folder has lost since is not sent; its readers report damage.
                with suppress(OSError, Corrupt, BlobUnreadable):
                    if self._pushing:
                        self._send(*job)
            except ServerFault as fault:
                # A server that is full or read-only may still have hits.
                self._pushing = False
                self._give_up(fault, "without uploading")

    def _send(self, shelf: Shelf, key: str, replace: bool) -> None:
        if not replace and self._server.has(shelf, key):
            return
        sealed = self._folder.read(shelf, key)
        if sealed is None:
            return
        if shelf == "notes":
            entry.unseal(shelf, key, sealed)
            self._server.put(shelf, key, sealed)
            return
        # Blobs go first, so that no reader finds an entry without them.
        for member in entry.decode(key, sealed):
            if member.inline is None and member.digest not in self._sent_blobs:
                self._server.put_blob(member, self._folder)
                self._sent_blobs.add(member.digest)
        self._server.put(shelf, key, sealed)
        self._ledger.count(Event.UPLOADED)

    def close(self) -> None:
        with self._lock:
            if self._uploader:
                self._uploads.put(None)
                self._uploader.join()
                self._uploader = None
        self._server.close()

    def _give_up(self, fault: ServerFault, how: str) -> None:
        self._ledger.warn_once(
            "server", f"{self._server.address}: the cache server {fault}. The build goes on {how}."
        )
