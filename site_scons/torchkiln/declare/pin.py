"""What a recipe pins: the content, and the places that may hold it."""

from __future__ import annotations

from dataclasses import dataclass
from typing import NamedTuple

from torchkiln.support.globs import matcher


class DebianSource(NamedTuple):
    """A Debian source package. Any Debian revision of the upstream `version` will do."""

    package: str
    version: str
    suites: tuple[str, ...]
    part: str = "orig"  # "orig" or "debian": which of its archives holds the files
    root: str = "*"  # the folder in the archive that is the package; may be a pattern, or "."


class WheelSource(NamedTuple):
    """A wheel that pip can download. The selected files are the same on every platform."""

    requirement: str
    platform: str = "any"
    python: str = "3.13"
    root: str = "."


class SdistSource(NamedTuple):
    """A source archive on the index that pip uses."""

    requirement: str
    root: str = "*"


class CondaSource(NamedTuple):
    """A folder of a package on conda-forge."""

    package: str  # NAME=VERSION, and perhaps =BUILD
    platform: str
    root: str


class UpstreamSource(NamedTuple):
    """An archive that the package's authors publish."""

    url: str
    root: str = "*"


@dataclass(frozen=True)
class Pin:
    """The files of a package, by their hash."""

    package: str
    version: str
    sha256: str  # over the paths and bytes of the selected files, not over an archive
    files: tuple[str, ...]
    exclude: tuple[str, ...]
    recipe_file: str  # for error messages
    debian: DebianSource | None = None
    wheel: WheelSource | None = None
    upstream: UpstreamSource | None = None
    sdist: SdistSource | None = None
    conda: CondaSource | None = None

    def leaves_out(self, path: str) -> str:
        """The key by which a path is not selected. Empty if it is."""
        if not matcher(self.files)(path):
            return "files"
        return "exclude" if matcher(self.exclude)(path) else ""
