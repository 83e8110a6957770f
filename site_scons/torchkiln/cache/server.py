"""Our entries, manifests and blobs in the layout of Bazel's HTTP cache.

`/cas/SHA256` holds bytes under their own hash: a blob as it is, an entry or manifest deflated.
`/ac/NAME` points at one of the latter. It is a Bazel ActionResult with one output file,
because some servers refuse anything else there.
"""

from __future__ import annotations

import re
import zlib
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress

from urllib3 import BaseHTTPResponse, PoolManager
from urllib3.exceptions import ProtocolError

from torchkiln.cache.address import TIMEOUT_VARIABLE, TOKEN_VARIABLE, ServerAddress
from torchkiln.cache.entry import MAX_BYTES, Corrupt, Section
from torchkiln.support.files import digest_bytes
from torchkiln.support.http import (
    BLOCK,
    HEADERS,
    ServerFault,
    ServerTooSlow,
    Transfer,
    describe_status,
    pool_settings,
)

# Below this rate a 90 MB library takes over six minutes, and building it is the better bet.
_MIN_BYTES_PER_SECOND = 250_000
# This many requests in a row that each use a quarter of the timeout also count as too slow.
_SLOW_STREAK = 5
_IDLE_CONNECTIONS = 64
_MAX_POINTER = 1 << 16
# Found by pattern, as a server may add fields of its own around the one that we wrote.
_POINTER = re.compile(rb"\x0a\x09torchkiln\x12.\x0a\x40([0-9a-f]{64})", re.DOTALL)
_ADVICE = {
    **dict.fromkeys(range(300, 400), " (redirects are not followed; give the final URL)"),
    **dict.fromkeys((401, 403), f" (check {TOKEN_VARIABLE})"),
    413: " (raise its limit on the size of an upload)",
}


class CacheServer:
    """Its methods raise ServerFault, and Corrupt for bytes that are not what was asked for."""

    def __init__(self, address: ServerAddress) -> None:
        self.address = address
        self.pool = PoolManager(maxsize=_IDLE_CONNECTIONS, **pool_settings(address.timeout))
        self._slow_streak = 0

    def has(self, section: Section, key: str) -> bool:
        return self.request("HEAD", _pointer_path(section, key))

    def get(self, section: Section, key: str) -> bytes | None:
        """Return a sealed entry or manifest. The seal is the caller's to check."""
        pointer = self._read(_pointer_path(section, key), _MAX_POINTER)
        if pointer is None:
            return None
        found = _POINTER.search(pointer)
        if not found:
            raise Corrupt("points at nothing")
        digest = found[1].decode()
        packed = self._read(f"/cas/{digest}", MAX_BYTES[section])
        if packed is None:
            return None
        if digest_bytes(packed) != digest:
            raise Corrupt("fails its checksum")
        try:
            # Past the limit it is cut short, and so fails its seal.
            return zlib.decompressobj().decompress(packed, MAX_BYTES[section])
        except zlib.error:
            raise Corrupt("cannot be inflated") from None

    def put(self, section: Section, key: str, sealed: bytes) -> None:
        packed = zlib.compress(sealed, 1)
        digest = digest_bytes(packed)
        self._write(f"/cas/{digest}", packed)
        self._write(_pointer_path(section, key), _action_result(digest, len(packed)))

    def request(
        self,
        method: str,
        path: str,
        *,
        body: Callable[[], Iterable[bytes]] | None = None,
        size: int = 0,
        sink: Callable[[Iterator[bytes]], None] | None = None,
    ) -> bool:
        """Send `body`, or stream the answer to `sink`. False if the server has no such file."""
        url, timeout = self.address.url + path, self.address.timeout
        transfer = Transfer(timeout, _MIN_BYTES_PER_SECOND)
        headers = dict(HEADERS)
        if self.address.authorization:
            headers["Authorization"] = self.address.authorization
        if body:
            headers |= {"Content-Type": "application/octet-stream", "Content-Length": str(size)}

        def send() -> BaseHTTPResponse:
            chunks = transfer.metered(body()) if body else None
            # A redirect could lead the token to another host.
            return self.pool.urlopen(
                method, url, redirect=False, body=chunks, headers=headers, preload_content=False
            )

        def exchange() -> bool:
            response = None
            with suppress(ProtocolError):  # The server is free to close an idle connection.
                response = send()
            with response or send() as response:
                found = 200 <= response.status < 300
                if not found and (response.status != 404 or body):
                    said = describe_status(response.status) + _ADVICE.get(response.status, "")
                    raise ServerFault(f"answered {method} with {said}")
                if found and sink:
                    sink(transfer.body(response))
                next(transfer.body(response), None)  # Its end frees the connection for reuse.
                return found

        with suppress(ServerTooSlow):
            found = transfer.run(exchange)
            self._slow_streak = self._slow_streak + 1 if transfer.delay() > timeout / 4 else 0
            if self._slow_streak < _SLOW_STREAK:
                return found
        raise ServerFault(f"is too slow ({TIMEOUT_VARIABLE} is {timeout:g} seconds)")

    def _read(self, path: str, limit: int) -> bytes | None:
        data = bytearray()

        def collect(chunks: Iterator[bytes]) -> None:
            for chunk in chunks:
                data.extend(chunk)
                if len(data) > limit:
                    raise Corrupt(f"is larger than {limit} bytes")

        return bytes(data) if self.request("GET", path, sink=collect) else None

    def _write(self, path: str, data: bytes) -> None:
        starts = range(0, len(data), BLOCK)  # A transfer earns its time block by block.
        self.request(
            "PUT", path, body=lambda: (data[n : n + BLOCK] for n in starts), size=len(data)
        )


def _pointer_path(section: Section, key: str) -> str:
    return "/ac/" + digest_bytes(f"torchkiln-1 {section}/{key}".encode())


def _action_result(digest: str, size: int) -> bytes:
    """ActionResult{output_files(2): {path(1), digest(2): {hash(1), size_bytes(2)}}}"""
    reference = _field(1, digest.encode()) + b"\x10" + _varint(size)
    return _field(2, _field(1, b"torchkiln") + _field(2, reference))


def _field(number: int, data: bytes) -> bytes:
    return _varint(number << 3 | 2) + _varint(len(data)) + data


def _varint(value: int) -> bytes:
    return bytes([value]) if value < 0x80 else bytes([value & 0x7F | 0x80]) + _varint(value >> 7)
