"""Download an archive from an address."""

from __future__ import annotations

from functools import partial
from pathlib import Path
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass

from urllib3 import PoolManager, ProxyManager, make_headers
from urllib3.util import parse_url

from torchkiln.sources.route import Route
from torchkiln.support.errors import KilnError
from torchkiln.support.http import HEADERS, ServerFault, Transfer, describe_status, pool_settings
from torchkiln.support.network import require_network

MAX_DOWNLOAD_BYTES = 1 << 30
_ATTEMPTS = 3
_REDIRECTS = 10
_TIMEOUT_SECONDS = 30
_MIN_BYTES_PER_SECOND = 5_000
_FIX = "check the address and the network."


def web_route(name: str, url: str, root: str) -> Route:
    return Route(name, url, root, partial(_download, url))


def file_name(url: str) -> str:
    """The last part of the address's path, made safe to create."""
    name = unquote(url.partition("#")[0].partition("?")[0]).rpartition("/")[2]
    return name if name.strip(".") and name.isprintable() else "archive"


def _download(url: str, folder: Path) -> Path:
    require_network(url)
    archive = folder / file_name(url)
    for _ in range(_ATTEMPTS):
        transfer = Transfer(_TIMEOUT_SECONDS, _MIN_BYTES_PER_SECOND)
        archive.unlink(missing_ok=True)  # An abandoned attempt may still have it open.
        try:
            return transfer.run(partial(_save, url, archive, transfer))
        except ServerFault as fault:
            cause = f"the server {fault}"
        except ValueError:  # Its text could quote the proxy's password.
            raise KilnError(url, "it, its proxy or a redirect is malformed", _FIX) from None
    raise KilnError(url, cause, _FIX)


def _pool_for(url: str) -> PoolManager:
    """urllib3 does not read the machine's proxy settings by itself."""
    target = parse_url(url)
    if target.scheme not in ("http", "https") or not target.netloc:
        raise KilnError(url, "it is not an http or https address", _FIX)
    how = {"headers": HEADERS, **pool_settings(_TIMEOUT_SECONDS)}
    address = getproxies().get(target.scheme)
    if not address or proxy_bypass(target.netloc):
        return PoolManager(**how)
    proxy = parse_url(address if "://" in address else f"http://{address}")
    login = make_headers(proxy_basic_auth=proxy.auth and unquote(proxy.auth))
    return ProxyManager(proxy.url, proxy_headers=login, **how)


def _save(url: str, archive: Path, transfer: Transfer) -> Path:
    too_large = KilnError(url, f"it is over {MAX_DOWNLOAD_BYTES:,} bytes", _FIX)
    # Redirects are followed here, because each address may have another proxy.
    for _ in range(_REDIRECTS + 1):
        with (
            _pool_for(url) as pool,
            pool.urlopen("GET", url, redirect=False, preload_content=False) as response,
        ):
            if location := response.get_redirect_location():
                url = urljoin(url, location)
                continue
            if response.status != 200:
                said = f"answered {describe_status(response.status)}"
                if response.status >= 500:
                    raise ServerFault(said)
                raise KilnError(url, f"the server {said}", _FIX)
            if (response.length_remaining or 0) > MAX_DOWNLOAD_BYTES:
                raise too_large
            with open(archive, "wb") as stream:
                for chunk in transfer.body(response):
                    stream.write(chunk)
                    if stream.tell() > MAX_DOWNLOAD_BYTES:
                        raise too_large
            return archive
    raise KilnError(url, f"it redirects more than {_REDIRECTS} times", _FIX)
