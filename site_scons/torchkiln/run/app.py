"""Lays a built variant and other wheels out as an app for the emulator."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from torchkiln.apple.macho import parse_version
from torchkiln.declare.project import Project
from torchkiln.declare.variant import Variant
from torchkiln.embed.app import PACKAGES, IosApp
from torchkiln.embed.built import BuiltPackage, OwnPackages, dist_of, own_packages
from torchkiln.embed.destination import Destination
from torchkiln.embed.embed import embed
from torchkiln.embed.limits import read_limits
from torchkiln.embed.options import EmbedOptions, trimming_files
from torchkiln.embed.reuse import CODE
from torchkiln.embed.wheelhouse import WheelRequest, resolve
from torchkiln.run.app_bundle import HostApp, bundle_state, make_container, source_state
from torchkiln.run.parts import Parts
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, remove, walk, write_file, write_if_changed
from torchkiln.support.locks import locked
from torchkiln.support.programs import attempt
from torchkiln.support.terminal import complain
from torchkiln.support.version import PROGRAM
from torchkiln.toolchain.interpreter import installed_interpreter

_BUNDLE_ID = "org.torchkiln.host"


def destination_of(variant: Variant, python: str) -> Destination:
    minimum = parse_version(variant.deployment_target)
    assert minimum is not None
    return Destination(variant.platform, variant.arch, minimum, python)


def install_app(
    parts: Parts,
    root: Path,
    variant: Variant,
    request: WheelRequest,
    options: EmbedOptions | None = None,
) -> HostApp:
    """Return an app with what the project at `root` has built, its dependencies, and `request`.

    Each request has an app of its own, so that runs with different ones can overlap.
    """
    project, on = Project(root), destination_of(variant, parts.version)
    compiler = installed_interpreter(on.python)
    options = replace(options or EmbedOptions(), trimming=trimming_files(project), as_built=True)
    named = (request.wheels, request.requirements, request.requirement_files, request.find_links)
    facts = [request.dependencies, *(sorted(map(str, each)) for each in named)]
    name = "-".join(digest_bytes(ascii(each).encode())[:8] for each in ((options, on), facts))
    apps = root.resolve() / "build" / variant.name / "apps"
    app = HostApp(apps / name, apps / "bytecode")
    with locked(app.root):
        own = built_packages(project, variant, on, request)
        wheels = resolve(replace(request, own=own, limits=read_limits(project)), on)
        paths = [*(wheel.path for wheel in wheels), *options.trimming]
        files = [(str(path), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
        built = {w.path.parents[1] for w in wheels if isinstance(w, BuiltPackage)}
        folders = [*CODE, *(each / n for each in sorted(built) for n in ("Frameworks", PACKAGES))]
        outdated = [isinstance(each, BuiltPackage) and each.outdated for each in wheels]
        state = [str(parts.folder), *map(source_state, folders), files, outdated, bool(compiler)]
        sources = digest_bytes(ascii(state).encode())
        if _stamp(app)[1:] != [bundle_state(app)]:
            # It is new, or a run has written to it, or the last installation was cut short.
            remove(app.stamp)
            _start_from_a_sibling(app)
        if _stamp(app)[:1] != [sources]:
            complain(f"Installing dist/{variant.name} in an app")
            write_if_changed(app.executable, b"")
            options = replace(options, compiler=str(compiler) if compiler else None)
            embed(IosApp(app.bundle, _BUNDLE_ID, on), wheels, options)
            _share_bytecode(app)
            done = app.bytecode / f"{parts.folder.name}-{on.python}.done"
            if compiler and not done.exists():
                precompile(app, [parts.standard_library], on.python)
                write_file(done, b"")
            write_file(app.stamp, f"{sources} {bundle_state(app)}".encode())
        make_container(app)
    return app


def built_packages(
    project: Project, variant: Variant, on: Destination, request: WheelRequest
) -> OwnPackages:
    """Without dependencies, optional packages run even where the default build is not there."""
    if variant.selection:
        raise KilnError(variant.name, "a lite runtime has no Python", "name a program.")
    own = own_packages(project, variant, on)
    if not (own.default or (own.optional and request.requirements and not request.dependencies)):
        fix = f"run `{PROGRAM} variant={variant.name} python={on.python}`."
        raise KilnError(dist_of(project, variant.name, on.python), "it has not been built", fix)
    return own


def _stamp(app: HostApp) -> list[str]:
    """What the app was last laid out from, and what that left in its bundle."""
    with suppress(OSError, ValueError):
        return app.stamp.read_text().split()
    return []


def _start_from_a_sibling(app: HostApp) -> None:
    """Link to the files of the latest app with the same options. Embedding never edits a file."""
    stamps = app.root.parent.glob(f"{app.root.name.partition('-')[0]}-*/{app.stamp.name}")
    with suppress(OSError, ValueError):
        other = HostApp(max(stamps, key=lambda stamp: stamp.stat().st_mtime_ns).parent)
        remove(app.bundle)
        shutil.copytree(other.bundle, app.bundle, copy_function=os.link)
        if _stamp(other)[1:] == [bundle_state(app)]:
            return
    remove(app.bundle)


def _share_bytecode(app: HostApp) -> None:
    """The emulated Python looks for all bytecode below one folder, and not in __pycache__."""
    for name in walk(app.packages):
        if "__pycache__/" in name:
            place = app.packages / name.replace("__pycache__/", "")
            data = (app.packages / name).read_bytes()
            write_if_changed(app.bytecode / place.relative_to(place.anchor), data)


def precompile(app: HostApp, folders: Sequence[Path], python: str) -> None:
    """Without a Python of the same version here, the emulated one compiles what it imports."""
    if interpreter := installed_interpreter(python):
        command = [str(interpreter), "-S", "-P", "-m", "compileall", "-qq", "-j0"]
        # Its workers inherit the variable, but would not inherit the same as an -X option.
        variables = {"PYTHONPYCACHEPREFIX": str(app.bytecode), "PYTHONUTF8": "1"}
        # Its status is no fault: packages ship templates, and code for other versions of Python.
        attempt([*command, *folders], env=variables)
