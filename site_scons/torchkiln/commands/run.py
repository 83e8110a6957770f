"""Run Python, or a Mach-O program, on the iOS binaries in dist/.

After these settings comes SCRIPT, -c CODE, -m MODULE or PROGRAM, and then its own arguments. Linux
emulates the device, and a Mac uses the simulator. The exit status is the program's.
"""

from __future__ import annotations

import os
import subprocess
import sys
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from torchkiln.apple.macho import is_macho
from torchkiln.commands import app_options
from torchkiln.declare.project import STOCK, Project
from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.embed.limits import read_limits
from torchkiln.plan.request import VARIABLES
from torchkiln.run.app import built_packages, destination_of
from torchkiln.run.devices import DEVICES
from torchkiln.run.footprint import read_limit, watched
from torchkiln.run.launch import platform_of_program
from torchkiln.run.parts import check_host
from torchkiln.run.runners import InEmulator, cannot_run, runner_for
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import build_command, start
from torchkiln.support.terminal import complain
from torchkiln.support.version import PROGRAM

# These, or the first operand, start the words that are the program's and not ours.
PROGRAM_OPTIONS = ("-c", "-m")


def add_arguments(parser: ArgumentParser, action: str) -> None:
    parser.usage = "%(prog)s [SETTING ...] (SCRIPT | -c CODE | -m MODULE | PROGRAM) [ARG ...]"
    add = parser.add_argument
    add("--variant", help="run dist/VARIANT (default: ios-device, or ios-simulator on a Mac)")
    add("--python", help=f"run what was built for this version (default: {DEFAULT_PYTHON})")
    add("--device", help=f"the processor: {' or '.join(DEVICES)} (default: the oldest that suits)")
    app_options.add_list(parser, "--with", "NAME", "also install this requirement or .whl file")
    app_options.add_app_arguments(parser)
    add("--memory", action="store_true", help="report the peak of memory, and what held it")
    add("--memory-json", action="store_true", help="report that as a line of JSON, in bytes")
    add("--memory-limit", metavar="SIZE", help="warn and kill as iOS does, as in 300MB")
    add("--python-xcframework", metavar="PATH", help="on a Mac, the Python to run")


def run(given: Namespace, project: Project) -> int:
    words: list[str] = given.program
    if words in ([], ["-c"], ["-m"]):
        fix = "name a script or a program, or give -c CODE or -m MODULE."
        raise KilnError(f"{PROGRAM} run", "there is nothing to run", fix)
    is_program = words[0] not in PROGRAM_OPTIONS and _is_program(Path(words[0]))
    limit = 0 if given.memory_limit is None else read_limit(given.memory_limit)
    measured = given.memory or given.memory_json or limit
    names = getattr(given, "with")
    usual = () if given.no_deps else read_limits(project).usual
    request = app_options.wheel_request([*usual, *names], given, project)
    options = app_options.trimming_options(given, project)
    if is_program and (names or given.requirement):
        cause = "it is a Mach-O program, which imports no Python packages"
        raise KilnError(words[0], cause, "leave out --with and --requirement.")
    usual_variant = "ios-simulator" if sys.platform == "darwin" else "ios-device"
    variant = project.variant(given.variant or usual_variant)
    if is_program and not given.variant and sys.platform != "darwin":
        variant = replace(variant, platform=platform_of_program(Path(words[0])))
    python = VARIABLES["python"].read("python", given.python or DEFAULT_PYTHON)
    dist = project.root / "dist" / variant.name
    xcframework = app_options.place(given.python_xcframework) if given.python_xcframework else ""
    runner = runner_for(project, variant, dist, python, given.device or "", xcframework)
    if runner is None:
        raise cannot_run(f"variant={variant.name}")
    if not variant.ios:
        raise KilnError(f"variant={variant.name}", "it is not for iOS", f"use {usual_variant}.")
    if isinstance(runner, InEmulator):
        check_host(python)
        if is_program:
            platform_of_program(Path(words[0]))
        else:
            built_packages(project, variant, destination_of(variant, python), request)
        # Only the emulator is brought up to date. The variant runs as it was last built.
        _build_emulator(project)
    elif measured:
        cause = "only the emulator, on Linux, measures it"
        raise KilnError("--memory", cause, "leave out the options for memory, and use Instruments.")
    launch = runner.program(Path(words[0])) if is_program else runner.python(request, options)
    if measured:
        launch = watched(launch, "json" if given.memory_json else "table", limit)
    elif isinstance(runner, InEmulator) and sys.stderr.isatty():
        launch = watched(launch, "line")
    # So the program has our terminal, and its status or signal is ours.
    command = [*launch.command, *(words[1:] if is_program else words)]
    os.execve(command[0], command, launch.environment)


def _is_program(file: Path) -> bool:
    if not file.is_file():
        raise KilnError(file, "there is no such script or program", "check the path.")
    with file.open("rb") as stream:
        magic = stream.read(8)
    if magic.startswith(b"\x7fELF"):
        raise KilnError(file, "it is a Linux program", "name one that is built for iOS.")
    return is_macho(magic)


def _build_emulator(project: Project) -> None:
    command = build_command(project.root, "-f", str(STOCK / "emulator/SConstruct"), "emulator")
    # Standard output is the program's alone.
    with start(command, cwd=project.root, stdout=subprocess.PIPE) as build:
        for line in build.stdout or ():
            if b"up to date" not in line:
                complain(os.fsdecode(line).rstrip())
    if build.returncode:
        raise KilnError("emulator", "it cannot be built", "correct what is reported above.")
