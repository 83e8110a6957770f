"""Download a wheel or a source archive with pip, as the machine has it set up."""

from __future__ import annotations

import sys
from functools import partial
from pathlib import Path

from torchkiln.declare.pin import SdistSource, WheelSource
from torchkiln.sources.route import Route
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import PIP, download_with

_FINDER = (sys.executable, "-P", str(Path(__file__).with_name("pip_sdist.py")))


def pip_route(source: WheelSource) -> Route:
    key = f"pip {source.requirement} {source.platform} {source.python}"
    return Route("pip", key, source.root, partial(_download, source))


def sdist_route(source: SdistSource) -> Route:
    def download(folder: Path) -> Path:
        download_with("pip", [*_FINDER, *source.requirement.split("==")], folder)
        return next(folder.iterdir())

    return Route("pip", f"sdist {source.requirement}", source.root, download)


def newest_sdist(name: str, version: str, python: str) -> str:
    """The version, as the index spells it, of the newest source archive that is for `python`."""
    return download_with("pip", [*_FINDER, name, version, python], Path.cwd()).split()[-1]


def _download(source: WheelSource, folder: Path) -> Path:
    command = [*PIP, "download", "--no-deps", "--only-binary", ":all:", "--dest", "."]
    command += [f"--platform={source.platform}", f"--python-version={source.python}"]
    download_with("pip", [*command, "--", source.requirement], folder)
    wheels = list(folder.glob("*.whl"))
    if len(wheels) != 1:
        raise KilnError(
            source.requirement,
            f"pip saved {len(wheels)} wheels, not one",
            "write the requirement as NAME==VERSION.",
        )
    return wheels[0]
