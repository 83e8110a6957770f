"""Edit, extend, list and check a package's series of patches."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from torchkiln.declare.project import Project
from torchkiln.patching.check import check_series
from torchkiln.patching.checkout import Checkout, open_checkout
from torchkiln.patching.edits import discard_edits, keep_edits
from torchkiln.patching.git import user_identity
from torchkiln.patching.merge import merge_edits
from torchkiln.patching.message import Message, message_of, slug, title
from torchkiln.patching.overlay import apply_series
from torchkiln.patching.package import Package
from torchkiln.patching.page import changes_page
from torchkiln.patching.refresh import refresh
from torchkiln.patching.save import save, save_uncommitted
from torchkiln.patching.tree import DEFAULT_PACKAGE, tree_status
from torchkiln.sources.pristine import Pristine
from torchkiln.sources.store import Store
from torchkiln.support.errors import KilnError, suggest
from torchkiln.support.files import PARTIAL
from torchkiln.support.locks import locked

ACTIONS = {
    "open": "make edit/PACKAGE a git checkout with one commit for each patch",
    "save": "write that checkout's commits back as the series",
    "new": "make a patch of hand edits in build/src/PACKAGE or uncommitted ones in edit/PACKAGE",
    "refresh": "fold the hand edits in build/src/PACKAGE into an existing patch or added file",
    "merge": "join those hand edits with what the series has changed in the same files since",
    "discard": "drop the hand edits in build/src/PACKAGE",
    "check": "report how each patch fits another source tree",
    "list": "show each patch with its group, subject and files, and each added file",
    "page": "print every package's changes, by group, as a page of Markdown",
}


def add_arguments(parser: ArgumentParser, action: str) -> None:
    add = parser.add_argument
    if action == "new":
        add("name", metavar="NAME", help="what it does, as in guard-fork")
        add("-m", "--message", default="", metavar="WHY")
        add("--from", dest="origin", choices=("tree", "checkout"), help="when both have edits")
    elif action == "refresh":
        which = "its number or name; default: the last that touches an edited file, or the last"
        add("name", nargs="?", metavar="NAME", help=which)
    elif action == "check":
        add("tree", metavar="TREE")
    if action != "page":
        add("package", nargs="?", metavar="PACKAGE", help=f"default: {DEFAULT_PACKAGE}")


def run(arguments: Namespace, project: Project) -> int:
    if arguments.action == "page":
        print(changes_page(project), end="")
        return 0
    recipes = project.recipes()
    if arguments.action == "refresh" and arguments.package is None and arguments.name in recipes:
        arguments.name, arguments.package = None, arguments.name
    name = DEFAULT_PACKAGE if arguments.package is None else arguments.package
    if name not in recipes:
        raise KilnError(name, "no recipe has this name", suggest(name, recipes))
    package = Package.of(project, name)
    if arguments.action == "list":
        return _list(package)
    if arguments.action == "check":
        return 0 if check_series(package, Path(os.path.expanduser(arguments.tree))) else 1
    pristine = package.base(Store().fetch(recipes[name].pinned()))
    with locked(package.tree.with_name(f"{name}.editing")):
        for stray in package.own_folder.glob(f"*.patch{PARTIAL}"):  # From a killed run.
            stray.unlink()
        print(*_edit(arguments, package, pristine), sep="\n")
    return 0


def _edit(arguments: Namespace, package: Package, pristine: Pristine) -> list[str]:
    if arguments.action == "open":
        return open_checkout(package, pristine)
    if arguments.action == "save":
        return save(package, pristine)
    if arguments.action == "new":
        return _new(arguments, package, pristine)
    source = apply_series(pristine, package.series())
    if arguments.action == "refresh":
        return refresh(package, source, arguments.name)
    return (merge_edits if arguments.action == "merge" else discard_edits)(package, source)


def _new(arguments: Namespace, package: Package, pristine: Pristine) -> list[str]:
    name = slug(arguments.name)
    if not name or "/" in arguments.name:
        fix = "say in a few words what it does, as in guard-fork."
        raise KilnError(repr(arguments.name), "this cannot name a patch", fix)
    text = f"{title(arguments.name)}\n\n{arguments.message}".strip()
    message = Message(user_identity(package.root), text)
    checkout = Checkout(package.checkout)
    in_checkout = arguments.origin != "tree" and checkout.is_open and checkout.uncommitted()
    if arguments.origin != "checkout":
        source = apply_series(pristine, package.series())
        if tree_status(source, package.tree).by_hand:
            if in_checkout:
                cause = f"both this tree and {checkout.folder} have edits"
                raise KilnError(package.tree, cause, "add `--from tree` or `--from checkout`.")
            return keep_edits(package, source, name, message)
    if in_checkout:
        return save_uncommitted(package, pristine, name, message)
    raise KilnError(
        package.checkout if arguments.origin == "checkout" else package.tree,
        "there are no edits to make a patch of",
        f"edit files in {package.tree} after a build, or in {package.checkout} after "
        f"{package.command('open')}. Commits there are written by {package.command('save')}.",
    )


def _list(package: Package) -> int:
    def group(name: str) -> str:
        return f"[{name}, left out]" if name in package.left_out else f"[{name}]"

    series, added = package.every_patch(), package.every_added_file()
    for patch in series:
        origin = "" if patch.file.parent == package.own_folder else f" (from {patch.file.parent})"
        print(f"{patch.name}{origin}: {message_of(patch).subject} {group(patch.group)}")
        print(*(f"    {path}" for path in patch.diff().paths), sep="\n")
    for path, each in added.items():
        print(f"Added from {each.file} {group(each.group)}\n    {path}")
    if not series:
        print(f"{package.name} has no patches in {package.own_folder}.")
    return 0
