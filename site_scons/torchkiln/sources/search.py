"""Try a pin's routes in order until one gives the wanted content."""

from __future__ import annotations

from collections.abc import Callable
from pathlib import Path

from torchkiln.declare.pin import Pin
from torchkiln.sources.apt import apt_route
from torchkiln.sources.archive import BadArchive
from torchkiln.sources.conda import conda_route
from torchkiln.sources.mirror import mirror_routes
from torchkiln.sources.pip import pip_route, sdist_route
from torchkiln.sources.route import Route
from torchkiln.sources.web import web_route
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove
from torchkiln.support.locks import locked

_ATTEMPTS = 2
# Given an archive and the package's folder in it, files the selection and returns its hash.
Admit = Callable[[Path, str], str]


def routes(pin: Pin, mirror: str | None, apt_state: Path, *, exported: bool) -> list[Route]:
    found = mirror_routes(mirror, pin, exported=exported) if mirror else []
    if pin.debian:
        found.append(apt_route(pin.debian, apt_state))
    if pin.wheel:
        found.append(pip_route(pin.wheel))
    if pin.sdist:
        found.append(sdist_route(pin.sdist))
    if pin.conda:
        found.append(conda_route(pin.conda))
    if pin.upstream:
        found.append(web_route("upstream", pin.upstream.url, pin.upstream.root))
    return found


def search(pin: Pin, wanted: str | None, found: list[Route], archives: Path, admit: Admit) -> str:
    """Return the first hash that a route gives and that is `wanted` (or any).

    Every kept archive is tried before any download, so a changed selection works offline.
    """
    outcomes: dict[Route, str | KilnError] = {}
    for downloading in (False, True):
        for route in found:
            with locked(route.folder(archives)):
                # Asked twice, as another thread may download it while this one waits for the lock.
                attempts = [] if route in outcomes else [_from_kept]
                for attempt in [*attempts, _from_new] if downloading else attempts:
                    outcome = attempt(route, archives, admit)
                    if isinstance(outcome, str) and wanted in (None, outcome):
                        return outcome
                    # That the content differs says more than that it cannot be downloaded again.
                    if outcome and (isinstance(outcome, str) or route not in outcomes):
                        outcomes[route] = outcome
    raise _failure(pin, [(route, outcomes[route]) for route in found])


def _from_kept(route: Route, archives: Path, admit: Admit) -> str | KilnError | None:
    try:
        return admit(archive, route.root) if (archive := route.kept(archives)) else None
    except BadArchive:
        remove(route.folder(archives))
        return None
    except KilnError as error:
        return error


def _from_new(route: Route, archives: Path, admit: Admit) -> str | KilnError | None:
    for _ in range(_ATTEMPTS):
        try:
            return admit(route.renew(archives), route.root)
        except BadArchive as error:
            remove(route.folder(archives))
            failure = error
        except KilnError as error:
            return error
    return failure


def _failure(pin: Pin, outcomes: list[tuple[Route, str | KilnError]]) -> KilnError:
    lines = [
        f"{route.name}: found sha256 {outcome}"
        if isinstance(outcome, str)
        else f"{route.name}: {outcome.where}: {outcome.cause}"
        for route, outcome in outcomes
    ]
    errors = [outcome for _, outcome in outcomes if isinstance(outcome, KilnError)]
    if len(errors) < len(outcomes):
        cause = f"{pin.package} {pin.version} does not match its pin, sha256 {pin.sha256}"
        fix = (
            "if you changed the recipe's version or files, put the found hash in it. "
            "If not, the source has changed: do not trust it."
        )
    else:
        cause = f"{pin.package} {pin.version} could not be fetched"
        fixes = [error.fix for error in errors] or ["give the recipe a place to fetch it from."]
        fix = " Or: ".join(dict.fromkeys(fixes))
    return KilnError(pin.recipe_file, "\n    ".join([cause, *lines]), fix)
