"""Packages of conda-forge, through micromamba as the machine has it set up."""

from __future__ import annotations

import os
import shutil
import tarfile
from collections.abc import Sequence
from pathlib import Path

from torchkiln.declare.pin import CondaSource
from torchkiln.sources.route import Route
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove, write_file
from torchkiln.support.locks import locked
from torchkiln.support.programs import download_with

# An environment cannot be moved, so it is made in place and marked when it is whole.
FINISHED = "torchkiln-finished"


def python_specs(version: str) -> list[str]:
    # Without the ABI, the solver is free to choose the free-threaded build.
    return [f"python={version}", f"python_abi={version}=*_cp{version.replace('.', '')}"]


def make_environment(prefix: Path, words: Sequence[str]) -> Path:
    """`words` are micromamba's options and packages. Only the first call needs the network."""
    if (prefix / FINISHED).exists():
        return prefix
    if not (micromamba := shutil.which("micromamba")):
        cause = f"it is needed to download {' '.join(w for w in words if w[0] != '-')}"
        raise KilnError("micromamba", cause, "install it, and put it on PATH.")
    with locked(prefix):
        if not (prefix / FINISHED).exists():
            remove(prefix)
            command = [micromamba, "create", "--yes", "--quiet", "--prefix", str(prefix)]
            command += ["--override-channels", "--channel", "conda-forge", *words]
            download_with("micromamba", command, prefix.parent)
            write_file(prefix / FINISHED, b"")
    return prefix


def conda_route(source: CondaSource) -> Route:
    def download(folder: Path) -> Path:
        words = [f"--platform={source.platform}", "--no-deps", source.package]
        prefix, archive = make_environment(folder.parent / "prefix", words), folder / "files.tar.gz"
        try:
            with tarfile.open(archive, "w:gz", dereference=True) as tar:
                tar.add(prefix / source.root, "files")
        except (FileNotFoundError, NotADirectoryError) as error:
            cause = f"it has no {os.path.relpath(error.filename, prefix)}, or only a broken link"
            raise KilnError(source.package, cause, "correct the recipe's root.") from None
        remove(prefix)
        return archive

    return Route("conda-forge", f"conda {' '.join(source)}", "files", download)
