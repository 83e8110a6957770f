"""Find the Python that the linux-host build is for, and install packages beside it."""

from __future__ import annotations

import os
import re
import shutil
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchkiln.sources.conda import FINISHED, make_environment, python_specs
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, remove, replacing, user_folder
from torchkiln.support.locks import locked
from torchkiln.support.programs import PIP, download_with

VARIABLE = "TORCHKILN_HOST_PYTHON"
# The PATH of an Xcode build phase may lack the folders of Homebrew and python.org.
_ON_A_MAC = ("/opt/homebrew/bin", "/usr/local/bin")


def find_interpreter(version: str) -> Path:
    """Return a Python `version` that has its headers, making one if the machine has none."""
    return installed_interpreter(version) or _make_interpreter(version)


def installed_interpreter(version: str) -> Path | None:
    """Look for it without running or downloading anything: every build asks."""
    if not re.fullmatch(r"3\.\d{1,2}", version):
        raise KilnError(f"python={version}", "this is not a Python version", "use python=3.13.")
    if named := _named_interpreter(version):
        return named
    for candidate in _candidates(version):
        real = candidate.resolve()
        if _is_version(real, version) and _has_headers(real):
            return real
    return None


def include_folder(interpreter: Path) -> Path:
    """Where the `Python.h` of an interpreter from `find_interpreter` is."""
    return interpreter.parent.parent / "include" / interpreter.name


def install_requirements(
    interpreter: Path,
    requirements: Sequence[str],
    platforms: Sequence[str] = (),
    *,
    dependencies: bool = True,
) -> Path:
    """Return a folder that holds `requirements`, for this machine or for other `platforms`.

    Only the first call needs the network.
    """
    depth = [] if dependencies else ["--no-deps"]
    facts = [str(interpreter.resolve()), *sorted(requirements), *platforms, *depth]
    key = digest_bytes("\n".join(facts).encode())
    folder = user_folder() / "packages" / key[:16]
    if folder.is_dir():
        return folder
    # Our own pip does the work, since a distribution's Python may come without one.
    pip = [*PIP, "--python", str(interpreter.absolute()), "install", "--only-binary", ":all:"]
    pip += [*depth, *(f"--platform={each}" for each in platforms)]
    with locked(folder):
        if not folder.is_dir():
            with replacing(folder) as scratch:
                scratch.mkdir()
                # Python compiles the few modules that get imported; pip would compile them all.
                pip += ["--no-compile", "--target", str(scratch), "--", *requirements]
                if requirements:
                    download_with("pip", pip, folder.parent)
    return folder


def _is_version(interpreter: Path, version: str) -> bool:
    return interpreter.name == f"python{version}" and os.access(interpreter, os.X_OK)


def _has_headers(interpreter: Path) -> bool:
    return (include_folder(interpreter) / "Python.h").is_file()


def _named_interpreter(version: str) -> Path | None:
    """The variable may list one interpreter for each version, separated as in PATH."""
    for entry in filter(None, os.environ.get(VARIABLE, "").split(os.pathsep)):
        real = Path(shutil.which(entry) or entry).expanduser().resolve()
        if not real.is_file() or not re.fullmatch(r"python3\.\d+", real.name):
            raise KilnError(
                VARIABLE,
                f"{entry} is not a python3.X program or a link to one",
                f"name one, such as PREFIX/bin/python{version}, or unset {VARIABLE}.",
            )
        if _is_version(real, version):
            if not _has_headers(real):
                raise KilnError(
                    VARIABLE,
                    f"{include_folder(real)} holds no Python.h",
                    f"install this Python's headers (python{version}-dev on Debian).",
                )
            return real
    return None


def _candidates(version: str) -> Iterator[Path]:
    program = f"python{version}"
    for folder in (*os.get_exec_path(), *(_ON_A_MAC if sys.platform == "darwin" else ())):
        yield Path(folder, program)
    pyenv = Path(os.environ.get("PYENV_ROOT") or Path.home() / ".pyenv")
    installed = pyenv.glob(f"versions/{version}.*/bin/{program}")
    yield from sorted(installed, key=_release_number, reverse=True)
    if (_own_prefix(version) / FINISHED).exists():
        yield _own_prefix(version) / "bin" / program


def _release_number(interpreter: Path) -> list[int]:
    return [int(number) for number in re.findall(r"\d+", interpreter.parent.parent.name)]


def _own_prefix(version: str) -> Path:
    return user_folder() / "interpreters" / f"python{version}"


def check_can_install(version: str) -> None:
    if not shutil.which("micromamba"):
        raise KilnError(
            f"python={version}",
            f"no python{version} with headers is on PATH or in pyenv",
            f"run `apt-get install python{version}-dev` or `pyenv install {version}`, "
            f"install micromamba, or set {VARIABLE} to the program's path.",
        )


def _make_interpreter(version: str) -> Path:
    check_can_install(version)
    prefix = _own_prefix(version)
    interpreter = prefix / "bin" / f"python{version}"
    if not _has_headers(interpreter):
        remove(prefix / FINISHED)
    make_environment(prefix, python_specs(version))
    return interpreter.resolve()
