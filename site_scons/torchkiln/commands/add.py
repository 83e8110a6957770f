"""Write a pinned recipe for a package on the index, which its own back end then builds."""

from __future__ import annotations

import re
from argparse import ArgumentParser, Namespace

from packaging.utils import canonicalize_name

from torchkiln.backends.new_recipe import new_recipe
from torchkiln.commands.grammar import add_variables
from torchkiln.declare.document import NAME
from torchkiln.declare.pin_file import VERSION
from torchkiln.declare.project import Project
from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.embed.limits import read_limits
from torchkiln.graph.names import COMMANDS, TARGETS
from torchkiln.plan.request import VARIABLES
from torchkiln.sources.pip import newest_sdist
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file
from torchkiln.support.terminal import say
from torchkiln.support.version import PROGRAM
from torchkiln.toolchain.interpreter import find_interpreter


def add_arguments(parser: ArgumentParser, action: str) -> None:
    parser.add_argument("packages", nargs="+", metavar="NAME[==VERSION]")
    add_variables(parser, ["python"])


def run(given: Namespace, project: Project) -> int:
    python = VARIABLES["python"].read("python", given.python or DEFAULT_PYTHON)
    wanted = dict(map(_parse, given.packages))
    impossible = read_limits(project).impossible
    for name in sorted(wanted.keys() & impossible.keys()):
        raise KilnError(name, f"it cannot work on iOS: {impossible[name]}", "do without it.")
    names = [_add(project, name, version, python) for name, version in wanted.items()]
    other = f" python={python}" * (python != DEFAULT_PYTHON)
    say(f"Build with: {PROGRAM} variant=ios-device{other} {' '.join(names)}")
    return 0


def _parse(text: str) -> tuple[str, str]:
    if not (found := re.fullmatch(rf"({NAME}) *(?:== *({VERSION}))?", text.strip())):
        raise KilnError(text, "this is no package", "write NAME or NAME==VERSION.")
    return canonicalize_name(found[1]), found[2] or ""


def _add(project: Project, name: str, version: str, python: str) -> str:
    """Return the name of the target that builds it."""
    recipes = project.recipes()
    makers = {canonicalize_name(r.distribution.name): r for r in recipes.values() if r.distribution}
    if recipe := makers.get(canonicalize_name(name)):
        if version not in ("", recipe.version):
            fix = (
                f"give third_party/{recipe.file.name} that version, and then the hash that"
                f" `{PROGRAM} pin {recipe.name}` prints."
            )
            raise KilnError(recipe.file, f"it already builds {name} {recipe.version}", fix)
        say(f"{recipe.file} already builds {name} {recipe.version}.")
        return recipe.name if recipe.optional else "all"
    # A recipe of that name may pin only the package's headers.
    taken = {*recipes, *TARGETS, *COMMANDS, "local", "python"}
    taken.update(each.lower() for r in recipes.values() for each in (*r.binaries, *r.generators))
    file = project.root / "third_party" / f"{name}{'-python' * (name in taken)}.yaml"
    if file.exists() or file.is_symlink():
        raise KilnError(file, f"it exists, and does not build {name}", "rename it.")
    own = [maker for maker, recipe in makers.items() if recipe.kit]
    version = newest_sdist(name, version, python)
    write_file(file, new_recipe(name, version, file, find_interpreter(python), own).encode())
    say(f"Wrote {file.relative_to(project.root)}, which pins {name} {version}.")
    return file.stem
