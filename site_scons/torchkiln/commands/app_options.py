"""The options that `embed` and `run` share: which packages an app gets, and in which form."""

from __future__ import annotations

import os
import re
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Sequence
from pathlib import Path

from torchkiln.declare.project import Project
from torchkiln.embed.limits import read_limits
from torchkiln.embed.options import EmbedOptions, trimming_files
from torchkiln.embed.requirement_files import is_url
from torchkiln.embed.wheelhouse import WheelRequest
from torchkiln.support.errors import KilnError

_NAMED_URL = re.compile(r"([^/@]+@\s*)?(file:|[\w+]+://)")


def place(text: str) -> str:
    """A URL, or a path from here. A shell leaves the ~ of --name=~/file alone."""
    return text if is_url(text) else str(Path(os.path.expanduser(text)).absolute())


def add_list(
    parser: ArgumentParser, names: str, metavar: str, says: str, kind: Callable[[str], str] = str
) -> None:
    """An option that may be repeated."""
    parser.add_argument(
        *names.split(), action="append", default=[], type=kind, metavar=metavar, help=says
    )


def add_app_arguments(parser: ArgumentParser) -> None:
    add_list(parser, "-r --requirement", "FILE", "also install what this file lists", place)
    add_list(parser, "-f --find-links", "FOLDER", "also look for wheels here", place)
    parser.add_argument("--no-deps", action="store_true", help="install only what is named")
    parser.add_argument("--upgrade", action="store_true", help="resolve the requirements again")
    add_list(parser, "--keep", "PATTERN", "install these as files, neither left out nor packed")
    add_list(parser, "--leave-out", "PATTERN", "do not install these files")
    add_list(parser, "--pack", "PACKAGE", "pack it too, as it never opens or lists its .py files")
    parser.add_argument("--no-pack", action="store_true", help="install each module as a file")


def wheel_request(names: Sequence[str], given: Namespace, project: Project) -> WheelRequest:
    """`names` are requirements, and the paths or addresses of wheels."""
    local = [name for name in names if name.endswith(".whl") and not _NAMED_URL.match(name)]
    return WheelRequest(
        wheels=[Path(place(name)) for name in local],
        requirements=[name for name in names if name not in local],
        requirement_files=given.requirement,
        find_links=given.find_links,
        dependencies=not given.no_deps,
        upgrade=given.upgrade,
        limits=read_limits(project),
    )


def trimming_options(given: Namespace, project: Project) -> EmbedOptions:
    if given.pack and given.no_pack:
        raise KilnError("--pack", "--no-pack is given too", "leave one of them out.")
    return EmbedOptions(
        keep=tuple(given.keep),
        leave_out=tuple(given.leave_out),
        pack=tuple(given.pack),
        packing=not given.no_pack,
        trimming=trimming_files(project),
    )
