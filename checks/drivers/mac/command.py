"""On a Mac, build and try all that needs one, go on after failures, and write one report.

The status is 0 if every step passed.
"""

from __future__ import annotations

import platform
from argparse import ArgumentParser, Namespace
from collections.abc import Sequence

from drivers.mac.bench import Bench
from drivers.mac.report import versions, write_report
from drivers.mac.steps import STEPS
from drivers.mac.trial import NOT_TRIED, PASSED, Result, attempt
from torchkiln.commands.grammar import add_variables, variables_in
from torchkiln.declare.project import Project
from torchkiln.plan.request import VARIABLES, Request
from torchkiln.support.errors import KilnError, suggest
from torchkiln.support.locks import locked
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.terminal import say

_VARIABLES = ("python", "python_xcframework", "identity")


def add_arguments(parser: ArgumentParser, action: str) -> None:
    parser.epilog = f"The steps are {', '.join(STEPS)}."
    says = "try only this step or group, such as mps.run or mps, and what it needs"
    parser.add_argument("steps", nargs="*", metavar="STEP", help=says)
    says = "report this step as usual, but leave it out of the status"
    parser.add_argument("--tolerate", action="append", default=[], metavar="STEP", help=says)
    add_variables(parser, _VARIABLES)


def _named(words: Sequence[str]) -> set[str]:
    groups = {name: {name, name.partition(".")[0]} for name in STEPS}
    known = set().union(*groups.values())
    for word in words:
        if word not in known:
            raise KilnError(word, "there is no such step", suggest(word, known))
    return {name for name in STEPS if groups[name].intersection(words)}


def _with_prerequisites(names: set[str]) -> list[str]:
    for name in reversed(STEPS):
        if name in names:
            names = names.union(STEPS[name].needs)
    return [name for name in STEPS if name in names]


def run(given: Namespace, project: Project) -> int:
    names, tolerated = _with_prerequisites(_named(given.steps or [*STEPS])), _named(given.tolerate)
    settings = variables_in(given, _VARIABLES).items()
    request = Request(**{name: VARIABLES[name].read(name, text) for name, text in settings})
    if (platform.system(), platform.machine()) != ("Darwin", "arm64"):
        cause = f"it needs a Mac with Apple silicon, and this is {platform.system()}"
        fix = "run it there, with an arm64 Python. Linux has `check`, which uses the emulator."
        raise KilnError("try-mac", f"{cause} on {platform.machine()}", fix)
    home = project.root / "build/try-mac"
    report = home / f"py{request.python}/report.md"
    results = {name: Result(NOT_TRIED, "the run ended before this step did") for name in names}
    # The apps are made elsewhere, since macOS may keep a simulator out of the user's own folders.
    with locked(home), scratch_folder() as scratch:
        bench, found = Bench(project, request, home, scratch.resolve()), versions(request.python)
        write_report(report, found, results)
        for number, name in enumerate(names, 1):
            say(f"[{number}/{len(names)}] {name}")
            results[name] = attempt(STEPS[name], results, bench, report.with_name(f"{name}.log"))
            say(f"    {results[name]}")
            write_report(report, found, results)
    others = {name for name in names if results[name].outcome != PASSED}
    say(f"{len(names) - len(others)} of {len(names)} steps passed. The report is {report}.")
    return 1 if others - tolerated else 0
