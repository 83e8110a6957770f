"""Build the variants' wheels and xcframeworks, and gather them into a folder to publish.

The folder also gets SHA256SUMS, an index and lock files for pip, and a CycloneDX SBOM.
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from functools import partial
from pathlib import Path

from torchkiln.commands.grammar import add_variables, variables_in
from torchkiln.declare.project import RELEASES_FILE, Project
from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.package.provenance import provenance_of
from torchkiln.package.release_choice import ReleaseChoice, choose
from torchkiln.package.release_folder import CHECKSUMS, check_folder, write_folder
from torchkiln.package.revisions import claim_revision
from torchkiln.patching.edits import hand_edits
from torchkiln.patching.tree import listing
from torchkiln.plan.request import VARIABLES, Request
from torchkiln.plan.trees import SOURCES
from torchkiln.steps.ledger import STATE
from torchkiln.support.errors import KilnError
from torchkiln.support.locks import holding
from torchkiln.support.programs import build_command, call
from torchkiln.support.terminal import say, warn
from torchkiln.support.version import PROGRAM

_FOLDER = "dist/release"
_PASSED_ON = [name for name, variable in VARIABLES.items() if variable.released]
_USUAL = Request().slices


def add_arguments(parser: ArgumentParser, action: str) -> None:
    add = parser.add_argument
    add("variants", nargs="*", metavar="VARIANT", help=f"default: {' '.join(_USUAL)}")
    add("--variant", action="append", default=[], help="another way to name one")
    add("--to", metavar="FOLDER", help=f"where to gather it (default: {_FOLDER})")
    add("--with", action="append", default=[], metavar="PACKAGE", help="also this slow package")
    add("--no-xcframeworks", action="store_true", help="release the wheels alone")
    add(
        "--revision",
        default="",
        help="the number that ends the wheels' versions (default: the next)",
    )
    add("--python", help=f"the versions of CPython, such as 3.13,3.14 (default: {DEFAULT_PYTHON})")
    add_variables(parser, _PASSED_ON)


def run(given: Namespace, project: Project) -> int:
    if given.to == "":
        raise KilnError("--to", "it has no value", "name a folder, or leave it out.")
    folder = Path(os.path.expanduser(given.to)).absolute() if given.to else project.root / _FOLDER
    names = [*given.variants, *given.variant] or _USUAL
    versions = dict.fromkeys((given.python or DEFAULT_PYTHON).replace(",", " ").split() or [""])
    pythons = [VARIABLES["python"].read("python", each) for each in versions]
    if pythons[1:] and given.python_xcframework:
        fix = "leave it out, as recipes pin the headers."
        raise KilnError("python_xcframework=", "it holds only one version of Python", fix)
    slow = getattr(given, "with")
    chosen = partial(
        choose, project, names, pythons, xcframeworks=not given.no_xcframeworks, slow=slow
    )
    # What it refuses should take no revision, on which the wheels' names then depend.
    chosen()
    check_folder(folder)
    _refuse_hand_edits(project)
    declared = _declarations(project)
    (lock := project.root / STATE / "lock").parent.mkdir(parents=True, exist_ok=True)
    lock.touch()  # nothing may have been built yet
    with holding(lock):
        if revision := claim_revision(project, given.revision):
            say(f"These sources are revision {revision}. {RELEASES_FILE} says so: commit it.")
    choice = chosen()
    settings = [f"{name}={text}" for name, text in variables_in(given, _PASSED_ON).items()]
    if status := _build(project, choice, pythons, slow, settings):
        return status

    from torchkiln.package.release import gather

    # The build's own lock, so that none replaces a file between its hash and its copy.
    with holding(lock):
        _refuse_hand_edits(project)  # one may have been made during the build
        for name, now in _declarations(project).items():
            if now != declared[name]:
                cause = "its recipe, patches or files changed while the release was being built"
                raise KilnError(name, cause, "run the command again.")
        contents = gather(project, choice, given.release_url or "")
        others = write_folder(folder, contents)
    shown = given.to or os.path.relpath(folder)
    for name in filter(lambda name: name.endswith((".whl", ".zip")), contents):
        say(f"{(folder / name).stat().st_size / 1e6:8.1f} MB  {name}")
    say(f"Released {', '.join(sorted(set(names)))} in {shown}.")
    if others:
        warn(f"{shown} also holds files that {CHECKSUMS} does not list:{listing(others)}")
    return 0


def _refuse_hand_edits(project: Project) -> None:
    if edits := hand_edits(project):
        cause = f"a release is built from patches alone, and these have hand edits:{listing(edits)}"
        fix = (
            f"keep the edits with `{PROGRAM} patch refresh` or `{PROGRAM} patch new NAME`, "
            f"or drop them with `{PROGRAM} patch discard`."
        )
        raise KilnError(project.root / SOURCES, cause, fix)


def _declarations(project: Project) -> dict[str, object]:
    """All that the SBOM says of each package."""
    recipes = project.recipes().values()
    return {r.name: (r.file.read_bytes(), provenance_of(project, r.name)) for r in recipes}


def _build(
    project: Project,
    choice: ReleaseChoice,
    pythons: list[str],
    slow: list[str],
    settings: list[str],
) -> int:
    """Return the status of the first build that fails, which has said why."""
    builds = [
        [f"variant={n}", f"python={p}", "wheels", *slow] for n in choice.wheels for p in pythons
    ]
    if slices := choice.slices:
        builds.append([f"variant={slices[0]}", f"slices={','.join(slices)}", "xcframework"])
    for words in builds:
        say(f"Building {' '.join(words)}")
        if status := call(build_command(project.root, *words, *settings)):
            return status if status > 0 else 128 - status
    return 0
