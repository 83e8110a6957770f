"""HTTP requests that end in bounded time, however the server behaves.

This uses http.client and not urllib, which opens a connection for each request and would
carry the token across a redirect.
"""

from __future__ import annotations

import http.client
import queue
import ssl
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from contextlib import suppress
from dataclasses import dataclass, field
from http import HTTPStatus

from torchkiln.cache.address import TIMEOUT_VARIABLE, TOKEN_VARIABLE, Address

# Below this rate a 90 MB library takes over six minutes, and building it is the better bet.
MIN_BYTES_PER_SECOND = 250_000
# This many requests in a row that each use a quarter of the timeout also count as too slow.
_SLOW_STREAK = 5
_BLOCK = 1 << 16

Body = Callable[[], Iterable[bytes]]
Sink = Callable[[Iterator[bytes]], None]


class ServerFault(Exception):
    """The message completes "the server ...". It never quotes the server or the token."""


class _SinkFault(Exception):
    """Carries an OSError of our own disk past the handlers for those of the network."""

    def __init__(self, fault: OSError) -> None:
        self.fault = fault


@dataclass
class _Progress:
    started: float = field(default_factory=time.monotonic)
    moved: int = 0
    abandoned: bool = False

    def delay(self) -> float:
        """Seconds spent that the bytes moved so far do not account for."""
        return time.monotonic() - self.started - self.moved / MIN_BYTES_PER_SECOND

    def count(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            if self.abandoned:
                raise TimeoutError
            self.moved += len(chunk)
            yield chunk


@dataclass(frozen=True)
class _Request:
    method: str
    path: str
    body: Body | None = None
    size: int = 0
    sink: Sink | None = None


class Transport:
    def __init__(self, address: Address) -> None:
        self._address = address
        self._idle: queue.SimpleQueue[http.client.HTTPConnection] = queue.SimpleQueue()
        self._lock = threading.Lock()
        self._tls: ssl.SSLContext | None = None
        self._slow_streak = 0

    def get(self, path: str, sink: Sink) -> bool:
        """Stream the body to `sink`, whose exceptions pass through. False if there is none."""
        return self._perform(_Request("GET", path, sink=sink))

    def exists(self, path: str) -> bool:
        return self._perform(_Request("HEAD", path))

    def put(self, path: str, body: Body, size: int) -> None:
        self._perform(_Request("PUT", path, body, size))

    def close(self) -> None:
        with suppress(queue.Empty):
            while True:
                self._idle.get_nowait().close()

    def _perform(self, request: _Request) -> bool:
        # A socket's timeout covers neither name lookup nor a server that drips bytes, so the
        # exchange runs in a thread that we can walk away from.
        progress = _Progress()
        outcome: Future[bool] = Future()

        def run() -> None:
            try:
                outcome.set_result(self._exchange(request, progress))
            except Exception as fault:
                outcome.set_exception(fault)

        threading.Thread(target=run, daemon=True).start()
        timeout = self._address.timeout
        while not wait([outcome], timeout - progress.delay()).done:
            if progress.delay() >= timeout:
                progress.abandoned = True
                raise ServerFault(self._too_slow())
        with self._lock:
            self._slow_streak = self._slow_streak + 1 if progress.delay() > timeout / 4 else 0
            if self._slow_streak >= _SLOW_STREAK:
                raise ServerFault(self._too_slow())
        try:
            return outcome.result()
        except _SinkFault as carried:
            raise carried.fault from None
        except (OSError, http.client.HTTPException) as fault:
            raise ServerFault(self._explain(fault)) from None

    def _exchange(self, request: _Request, progress: _Progress) -> bool:
        connection, response = self._send(request, progress)
        try:
            found = 200 <= response.status < 300
            if not found and (response.status != 404 or request.method == "PUT"):
                raise ServerFault(_refusal(request.method, response.status))
            if found and request.sink:
                try:
                    request.sink(self._receive(response, progress))
                except OSError as fault:
                    raise _SinkFault(fault) from None
            response.read(_BLOCK)
        except BaseException:
            response.close()
            connection.close()
            raise
        if response.isclosed():
            self._idle.put(connection)
        else:
            response.close()
            connection.close()
        return found

    def _send(
        self, request: _Request, progress: _Progress
    ) -> tuple[http.client.HTTPConnection, http.client.HTTPResponse]:
        # The server may have closed an idle connection; that is no fault of its own.
        with suppress(queue.Empty, ConnectionError, ssl.SSLError):
            connection = self._idle.get_nowait()
            return connection, self._ask(connection, request, progress)
        connection = self._connect()
        return connection, self._ask(connection, request, progress)

    def _ask(
        self, connection: http.client.HTTPConnection, request: _Request, progress: _Progress
    ) -> http.client.HTTPResponse:
        headers = {"User-Agent": "torchkiln"}
        if self._address.authorization:
            headers["Authorization"] = self._address.authorization
        if request.body:
            headers["Content-Type"] = "application/octet-stream"
            headers["Content-Length"] = str(request.size)
        try:
            connection.request(request.method, self._address.prefix + request.path, None, headers)
            # A server that refuses an upload may hang up on it, and its answer says why.
            with suppress(ConnectionError, ssl.SSLEOFError):
                for chunk in progress.count(request.body() if request.body else ()):
                    connection.send(chunk)
            return connection.getresponse()
        except BaseException:
            connection.close()
            raise

    def _connect(self) -> http.client.HTTPConnection:
        host, port, timeout = self._address.host, self._address.port, self._address.timeout
        if not self._address.secure:
            return http.client.HTTPConnection(host, port, timeout=timeout)
        with self._lock:
            self._tls = self._tls or ssl.create_default_context()
        return http.client.HTTPSConnection(host, port, timeout=timeout, context=self._tls)

    def _receive(self, response: http.client.HTTPResponse, progress: _Progress) -> Iterator[bytes]:
        try:
            yield from progress.count(iter(lambda: response.read(_BLOCK), b""))
        except (OSError, http.client.HTTPException) as fault:
            raise ServerFault(self._explain(fault)) from None
        if response.length:
            raise ServerFault("hung up in the middle of a download")

    def _explain(self, fault: Exception) -> str:
        if isinstance(fault, TimeoutError):
            return self._too_slow()
        if isinstance(fault, ssl.SSLCertVerificationError):
            return (
                f"has a certificate that is not trusted ({fault.verify_message}; "
                "SSL_CERT_FILE can name your authority's)"
            )
        if isinstance(fault, OSError):
            return f"cannot be reached ({fault.strerror or type(fault).__name__})"
        return f"does not answer in HTTP ({type(fault).__name__})"

    def _too_slow(self) -> str:
        return f"is too slow ({TIMEOUT_VARIABLE} is {self._address.timeout:g} seconds)"


def _refusal(method: str, status: int) -> str:
    text = f"answered {method} with {status}"
    with suppress(ValueError):
        text += f" {HTTPStatus(status).phrase}"
    if 300 <= status < 400:
        return f"{text} (redirects are not followed; give the final URL)"
    if status in (401, 403):
        return f"{text} (check {TOKEN_VARIABLE})"
    if status == 413:
        return f"{text} (raise its limit on the size of an upload)"
    return text
