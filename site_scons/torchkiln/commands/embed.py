"""Install the build in dist/ and any other wheels into an iOS app, then audit the app.

Binaries become signed frameworks, and Python files are precompiled.
"""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from dataclasses import replace
from pathlib import Path

from torchkiln.apple.codesign import AD_HOC
from torchkiln.apple.macho import parse_version
from torchkiln.audit.audit import audit_paths
from torchkiln.audit.report import as_text
from torchkiln.audit.rules import errors, some
from torchkiln.commands import app_options
from torchkiln.declare.project import Project
from torchkiln.embed.app import IosApp, check_stray_frameworks, open_app
from torchkiln.embed.built import OwnPackages, dist_of, main_name, own_packages
from torchkiln.embed.bytecode import find_compiler
from torchkiln.embed.embed import embed
from torchkiln.embed.limits import choices_in
from torchkiln.embed.sizes import size_table
from torchkiln.embed.wheelhouse import WheelRequest, resolve
from torchkiln.support.errors import KilnError
from torchkiln.support.terminal import say
from torchkiln.support.version import PROGRAM

# What Xcode tells a build phase.
_APP_VARIABLE = "CODESIGNING_FOLDER_PATH"
_IDENTITY_VARIABLE = "EXPANDED_CODE_SIGN_IDENTITY"
_PIP_LISTS = ("constraint", "index-url", "extra-index-url")
#: The manual's name for leaving the build out.
_NO_BUILD = "--no-torch"


def add_arguments(parser: ArgumentParser, action: str) -> None:
    add, add_list = parser.add_argument, app_options.add_list
    says = "the .app (in Xcode, the one being built), a .whl file, or a requirement"
    add("names", nargs="*", metavar="NAME", help=says)
    app_options.add_app_arguments(parser)
    add_list(parser, "-c --constraint", "FILE", "a constraints file", app_options.place)
    add_list(parser, "-i --index-url", "URL", "use this index in place of pip's own")
    add_list(parser, "--extra-index-url", "URL", "use this index too")
    add("--no-index", action="store_true", help="use no index")
    add("--pre", action="store_true", help="also take pre-releases")
    add("--variant", help="take the build in dist/VARIANT (default: the one that fits the app)")
    add(_NO_BUILD, dest="no_build", action="store_true", help="take no build from dist/")
    add("--identity", help="sign as this (default: Xcode's identity, else ad hoc)")
    add("--python", metavar="3.X", help="the app's Python (default: the one in python/lib)")
    add("--compile-with", metavar="PROGRAM", help="the Python of that version that precompiles")
    add("--no-compile", action="store_true", help="do not precompile")
    add("--warn-only", action="store_true", help="succeed even if the audit finds errors")


def _usual_variant(app: IosApp) -> str:
    if app.destination.platform == "iphoneos":
        return "ios-device"
    return "ios-simulator" if app.destination.arch == "arm64" else "ios-simulator-x86_64"


def _the_build(project: Project, typed: str | None, app: IosApp) -> OwnPackages:
    on, names = app.destination, list(project.variants())
    if typed is not None:
        # As a shell completes it, or in another letter case.
        typed = typed.strip().rstrip("/").removeprefix("dist/")
        alike = [name for name in names if name.lower() == typed.lower()]
        names = [project.variant(alike[0] if len(alike) == 1 else typed).name]
    built = [project.variant(n) for n in names if dist_of(project, n, on.python).is_dir()]
    found = {each.name: own_packages(project, each, on) for each in built if each.ios}
    fitting = [name for name in found if found[name].default]
    # A build for an older iOS fits too, and may use less of the processor.
    oldest = {each.name: parse_version(each.deployment_target) or () for each in built}
    fitting = [name for name in fitting if oldest[name] == max(map(oldest.__getitem__, fitting))]
    if len(fitting) > 1:
        cause = f"several builds fit the app: {some(fitting)}"
        raise KilnError(project.root / "dist", cause, "choose with --variant.")
    if not fitting:
        cause = f"it has no build for {on}" + "".join(f"\n    not {name}" for name in found)
        build = f"{PROGRAM} variant={_usual_variant(app) if typed is None else names[0]}"
        fix = f"run `{build} python={on.python}`, and give the app a deployment target no older."
        raise KilnError(project.root / "dist", cause, fix)
    return found[fitting[0]]


def _own(project: Project, given: Namespace, request: WheelRequest, app: IosApp) -> OwnPackages:
    """The whole default build, unless the user does without it or names another of its wheel."""
    main = main_name(project)
    choices = choices_in([*map(str, request.wheels), *request.requirements])
    if not (given.no_build or (main, None) in choices):
        return _the_build(project, given.variant, app)
    if given.variant is not None:
        cause = f"it chooses a build, but {_NO_BUILD} or a {main} wheel is given too"
        raise KilnError("--variant", cause, "leave one of them out.")
    if (usual := _usual_variant(app)) not in project.variants():
        return OwnPackages()
    return own_packages(project, project.variant(usual), app.destination).without_default(main)


def run(given: Namespace, project: Project) -> int:
    in_xcode = os.environ.get(_APP_VARIABLE)
    apps = [name for name in given.names if Path(name).suffix.lower() == ".app"]
    if len(apps) > 1 or not (apps or in_xcode):
        raise KilnError("embed", "it needs one app to embed in", "name exactly one .app.")
    app = open_app(Path(apps[0] if apps else str(in_xcode)), given.python)
    request = app_options.wheel_request([n for n in given.names if n not in apps], given, project)
    own = _own(project, given, request, app)
    if given.no_compile and (given.compile_with or given.pack):
        option = "--pack" if given.pack else "--compile-with"
        raise KilnError(option, "--no-compile is given too", "leave one of them out.")
    python = app.destination.python
    options = replace(
        app_options.trimming_options(given, project),
        identity=given.identity or os.environ.get(_IDENTITY_VARIABLE) or AD_HOC,
        compiler=None if given.no_compile else find_compiler(python, given.compile_with),
    )
    for_pip = [
        (f"--{name}", each) for name in _PIP_LISTS for each in vars(given)[name.replace("-", "_")]
    ]
    for_pip += [("--no-index", "")] * given.no_index + [("--pre", "")] * given.pre
    resolved = resolve(replace(request, options=for_pip, own=own), app.destination)
    changes = embed(app, resolved, options)
    packages = ", ".join(f"{wheel.name} {wheel.version}" for wheel in resolved)
    say(f"Embedded in {app.folder.name}: {packages or 'no wheels'}.")
    say(
        f"Frameworks signed: {changes.frameworks}. Files written: {changes.written}, "
        f"compiled: {changes.compiled}, removed: {changes.removed}."
    )
    say(size_table(app.folder))
    if not in_xcode and (app.folder / "_CodeSignature").exists() and any(vars(changes).values()):
        say("The app's own signature no longer covers it: sign the app again.")
    findings = audit_paths([app.folder], app_seal=False, quick=False)
    findings += check_stray_frameworks(app)
    # Xcode lists the lines that start so among the build's issues.
    prefix = ("warning: " if given.warn_only else "error: ") if in_xcode else ""
    say(as_text(findings, prefix))
    return 1 if errors(findings) and not given.warn_only else 0
