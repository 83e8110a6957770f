"""Where a package's code came from, in words that are the same on every machine."""

from __future__ import annotations

from typing import NamedTuple
from urllib.parse import urlsplit

from torchkiln.declare.project import Project
from torchkiln.declare.recipe import ADDED
from torchkiln.declare.security import Security
from torchkiln.patching.litter import is_litter
from torchkiln.patching.package import Package
from torchkiln.support.files import digest_bytes, digest_file, walk


class Provenance(NamedTuple):
    """A package's version, licence, pin and patches."""

    name: str
    version: str
    licence: str
    security: Security
    sha256: str  # the pin; without one, a hash of the files in the recipe's folder
    url: str = ""
    routes: tuple[tuple[str, str], ...] = ()  # other places that hold the pinned files, by kind
    patches: tuple[tuple[str, str], ...] = ()  # paths and hashes: added files, then the series


def provenance_of(project: Project, name: str) -> Provenance:
    recipe = project.recipes()[name]
    known = (name, recipe.version, " ".join(recipe.licence.split()), recipe.security)
    if not (pin := recipe.pin):
        paths = [path for path in walk(recipe.folder) if not is_litter(path)]
        listing = "".join(f"{digest_file(recipe.folder / path)}  {path}\n" for path in paths)
        return Provenance(*known, digest_bytes(listing.encode(errors="surrogateescape")))
    routes = [("debian", f"{pin.debian.package} {pin.debian.version}")] if pin.debian else []
    routes += [("wheel", pin.wheel.requirement)] if pin.wheel else []
    routes += [("sdist", pin.sdist.requirement)] if pin.sdist else []
    routes += [("conda", pin.conda.package)] if pin.conda else []
    routes += [("build", each) for each in recipe.backend.requires] if recipe.backend else []
    package = Package.of(project, name)
    added = package.added().items()
    changes = {f"third_party/{name}/{ADDED}/{each.group}/{path}": each.data for path, each in added}
    changes |= {f"patches/{name}/{patch.name}": patch.data for patch in package.series()}
    patches = tuple((path, digest_bytes(data)) for path, data in changes.items())
    url = _publishable(pin.upstream.url) if pin.upstream else ""
    return Provenance(*known, pin.sha256, url, tuple(routes), patches)


def _publishable(url: str) -> str:
    """A file: address is a path of this machine, and a password or a query may be a secret."""
    try:
        parts = urlsplit(url)
    except ValueError:
        return ""
    if parts.scheme not in ("http", "https"):
        return ""
    return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
