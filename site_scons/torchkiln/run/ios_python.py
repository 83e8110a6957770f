"""The `ios-python` command.

`launch` refreshes the app and starts a fresh interpreter, because the library path and the
bytecode folder are fixed at start-up. In that interpreter, `run` applies the rules.
"""

from __future__ import annotations

import builtins
import linecache
import os
import runpy
import site
import sys
import types
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from torchkiln.run.app_bundle import HostApp, bundle_state, install
from torchkiln.run.ios_rules import SYSTEM_NAMES, enforce
from torchkiln.support.errors import KilnError, suggest

_USAGE = """\
usage: ios-python [--device iPhone|iPad] [OPTION...] (SCRIPT | -c CODE | -m MODULE) [ARG...]

Runs Python with the built packages under iOS's rules. OPTION is one of Python's own
-B, -O, -OO, -u, -v, -W ARG and -X ARG. Name extra packages in PYTHONPATH."""

_FLAGS = ("-B", "-O", "-OO", "-u", "-v")
_SECOND_STAGE = """import sys
sys.path.insert(0, sys.argv[1] + "/libexec")
from torchkiln.run.ios_python import run
del sys.path[0]
run(*sys.argv[1:])"""


def launch(arguments: list[str]) -> NoReturn:
    try:
        device, options, program = _parse(arguments)
        dist = Path(sys.prefix).resolve()
        app = _app(dist)
        _install(app, dist)
    except KilnError as error:
        print(error, file=sys.stderr)
        sys.exit(2)
    cache = f"pycache_prefix={app.bytecode}"
    python = os.path.realpath(sys.executable)
    command = [python, "-S", "-P", "-X", "utf8", "-X", cache, *options, "-c", _SECOND_STAGE]
    os.execve(python, [*command, str(dist), device, *program], _environment(app))


def run(dist: str, device: str, *program: str) -> None:
    enforce(app := _app(Path(dist)), device, bundle_state(app))
    run_as_main(*program)


def run_as_main(first: str, *rest: str) -> None:
    """Do what Python does with a script, or with -c or -m, and their arguments."""
    # -S keeps the interpreter's own packages out, but also skips these built-ins.
    site.setquit()
    site.sethelper()
    main = sys.modules["__main__"] = types.ModuleType("__main__")
    vars(main)["__builtins__"] = builtins
    if first == "-c":
        sys.argv = ["-c", *rest[1:]]
        sys.path.insert(0, "")
        linecache.cache.pop("<string>", None)  # Or tracebacks would quote the second stage.
        _execute(rest[0], "<string>", main)
    elif first == "-m":
        sys.argv = list(rest)
        sys.path.insert(0, os.getcwd())
        # What `python -m` calls: it reports a missing module in one line.
        vars(runpy)["_run_module_as_main"](rest[0])
    else:
        sys.argv = [first, *rest]
        sys.path.insert(0, os.path.dirname(os.path.realpath(first)))
        main.__file__ = os.path.abspath(first)
        _execute(Path(first).read_bytes(), main.__file__, main)


def _execute(source: str | bytes, name: str, main: types.ModuleType) -> None:
    # Inheriting this file's `__future__` import would turn the script's annotations into text.
    exec(compile(source, name, "exec", dont_inherit=True), vars(main))


def _app(dist: Path) -> HostApp:
    return HostApp(dist / "ios")


def _parse(arguments: list[str]) -> tuple[str, list[str], list[str]]:
    """Split the command line into the device, Python's options and the program."""
    device, options, rest = "iPhone", [], list(arguments)
    while rest and rest[0].startswith("-") and rest[0] not in ("-c", "-m"):
        word = rest.pop(0)
        if word in ("-h", "--help"):
            print(_USAGE)
            sys.exit(0)
        elif word == "--device" and rest:
            device = rest.pop(0)
        elif word in ("-W", "-X") and rest:
            options += [word, rest.pop(0)]
        elif word in _FLAGS or (word.startswith(("-W", "-X")) and word[2:]):
            options.append(word)
        else:
            raise KilnError("ios-python", f"{word} is unknown or lacks its value", _USAGE)
    if device not in SYSTEM_NAMES:
        raise KilnError("--device", f"there is no device '{device}'", suggest(device, SYSTEM_NAMES))
    if rest in ([], ["-c"], ["-m"]):
        raise KilnError("ios-python", "there is nothing to run", _USAGE)
    if rest[0] not in ("-c", "-m") and not os.path.isfile(rest[0]):
        raise KilnError(rest[0], "there is no such script", "check the path.")
    return device, options, rest


def _install(app: HostApp, dist: Path) -> None:
    if ":" in str(dist) or ";" in str(dist):
        raise KilnError(dist, "a library path cannot hold ':' or ';'", "move or rename the folder.")
    (listing,) = Path(site.getsitepackages()[0]).glob("torchkiln.pth")
    lines = listing.read_bytes().splitlines()
    folders = [(listing.parent / os.fsdecode(line)).resolve() for line in lines]
    for folder in folders:
        if not folder.is_dir():
            raise KilnError(folder, "this folder is missing", "build this variant again.")
    try:
        install(app, folders)
    except OSError as error:
        fix = "make the folder writable, and check that the disk has room."
        raise KilnError(app.root, f"the app cannot be laid out ({error})", fix) from None


def app_environment(app: HostApp, variables: Mapping[str, str]) -> dict[str, str]:
    # getpass reads these before it tries pwd, and an app cannot count on them.
    hidden = ("USER", "LOGNAME", "LNAME", "USERNAME")
    kept = {
        name: value
        for name, value in variables.items()
        if name not in hidden and not name.startswith("XDG_")
    }
    return kept | {"HOME": str(app.container), "TMPDIR": str(app.container / "tmp")}


def _environment(app: HostApp) -> dict[str, str]:
    libraries = filter(None, [str(app.libraries), os.environ.get("LD_LIBRARY_PATH")])
    return app_environment(app, os.environ) | {"LD_LIBRARY_PATH": os.pathsep.join(libraries)}
