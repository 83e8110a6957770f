"""HTTP requests that end in bounded time, however the server behaves.

urllib3 is slow to load, so import this module only when there is a request to make.
"""

from __future__ import annotations

import ssl
import sys
import threading
import time
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, wait
from http.client import responses
from typing import Any, TypeVar

from urllib3 import BaseHTTPResponse
from urllib3.exceptions import HTTPError, IncompleteRead, LocationValueError

BLOCK = 1 << 16
HEADERS = {"User-Agent": "torchkiln"}
_MACOS_ROOTS = "/etc/ssl/cert.pem"
_Result = TypeVar("_Result")


class ServerFault(Exception):
    """The message completes "the server ...". It never quotes the server or a token."""


class ServerTooSlow(ServerFault):
    """The server has used up its time."""


class Transfer:
    """One request, which may take `timeout` seconds and one more for each `rate` bytes moved."""

    def __init__(self, timeout: float, rate: int) -> None:
        self._timeout = timeout
        self._rate = rate
        self._paid_until = time.monotonic()

    def delay(self) -> float:
        """Seconds spent that the bytes moved so far do not account for."""
        return time.monotonic() - self._paid_until

    def metered(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._time_left()
            self._paid_until += len(chunk) / self._rate
            yield chunk

    def body(self, response: BaseHTTPResponse) -> Iterator[bytes]:
        return self.metered(iter(lambda: response.read(BLOCK, decode_content=False), b""))

    def run(self, exchange: Callable[[], _Result]) -> _Result:
        """A fault of the network becomes ServerFault. Any other exception passes through."""
        outcome: Future[_Result] = Future()

        def work() -> None:
            try:
                outcome.set_result(exchange())
            except Exception as fault:
                outcome.set_exception(_explained(fault) if isinstance(fault, HTTPError) else fault)

        # A socket's timeout covers neither name lookup nor a server that drips its headers, so
        # the exchange runs in a thread that we can walk away from.
        try:
            threading.Thread(target=work, daemon=True).start()
        except RuntimeError:  # A limit on processes leaves no room for it.
            work()
        while not outcome.done():
            wait([outcome], self._time_left())
        return outcome.result()

    def _time_left(self) -> float:
        if (left := self._timeout - self.delay()) <= 0:
            raise ServerTooSlow("is too slow")
        return left


def pool_settings(timeout: float) -> dict[str, Any]:
    """A Python with no root certificates, as python.org's is when installed, gets macOS's."""
    paths = ssl.get_default_verify_paths()
    has_own = paths.cafile or paths.capath
    roots = _MACOS_ROOTS if sys.platform == "darwin" and not has_own else None
    return {"timeout": timeout, "retries": False, "ca_certs": roots}


def describe_status(status: int) -> str:
    return f"{status} {responses.get(status, '')}".rstrip()


def _explained(fault: BaseException) -> ServerFault:
    if isinstance(fault, LocationValueError):
        return ServerFault("cannot be reached (its address, or the proxy's, is not valid)")
    while cause := fault.__cause__ or fault.__context__:
        fault = cause
    match fault:
        case TimeoutError():
            return ServerTooSlow("is too slow")
        case ssl.SSLCertVerificationError(verify_message=why):
            fix = "SSL_CERT_FILE can name your authority's"
            return ServerFault(f"has a certificate that is not trusted ({why}; {fix})")
        case IncompleteRead():
            return ServerFault("hung up in the middle of a download")
        case OSError():
            return ServerFault(f"cannot be reached ({fault.strerror or type(fault).__name__})")
    return ServerFault(f"does not answer in HTTP ({type(fault).__name__})")
