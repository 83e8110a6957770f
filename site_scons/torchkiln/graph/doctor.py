"""`./scons doctor`: what this machine has, what it lacks, and what to do about it."""

from __future__ import annotations

import os
import platform
import shutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from pathlib import Path

from torchkiln.cache.cache import Cache
from torchkiln.declare.project import Project
from torchkiln.declare.recipe import TreePath
from torchkiln.plan.compile import PYTHON_HEADERS
from torchkiln.plan.context import Context
from torchkiln.plan.plan import Plan, target_for
from torchkiln.plan.request import Request
from torchkiln.plan.xcframework_input import python_slice
from torchkiln.run.parts import describe_parts
from torchkiln.run.testbed import check_simulator
from torchkiln.sources.store import Store
from torchkiln.steps.ledger import Ledger
from torchkiln.steps.schedule import default_jobs, usable_cores, usable_memory
from torchkiln.steps.shell import Shell
from torchkiln.support.answer import answer, error_fields
from torchkiln.support.errors import KilnError
from torchkiln.support.redaction import Redactor
from torchkiln.support.terminal import say
from torchkiln.toolchain import preflight
from torchkiln.toolchain.interpreter import check_can_install, installed_interpreter

# Sources, objects, precompiled headers and the cache of one variant.
DISK_NEEDED = 5_000_000_000


class _Examination:
    """Prints each finding as it is made, and keeps it for the JSON form."""

    def __init__(self) -> None:
        self.checks: list[dict[str, object]] = []

    def show(self, title: str, text: object, error: KilnError | None = None) -> None:
        reason = f". {error.where}: {error.cause}. Fix: {error.fix}" if error else ""
        say(f"{title:<15} {text}{reason}")
        check = {"name": title, "ok": error is None, "detail": Redactor()(str(text))}
        self.checks.append({**check, "error": error_fields(error) if error else None})

    def report(self, title: str, check: Callable[[], object], verdict: str) -> bool:
        try:
            self.show(title, check())
        except KilnError as error:
            self.show(title, verdict, error)
            return False
        return True


def doctor(project: Project, request: Request, cache: Cache) -> int:
    """Fail only if the chosen variant cannot be built."""
    found, context = (
        _Examination(),
        Context(project, replace(request, fetch=False), Ledger(), Shell()),
    )
    chosen, xcframework = project.variant(request.variant), request.python_xcframework
    for title, text in _machine(project, cache):
        found.show(title, text)
    signer = partial(preflight.check_identity, request.identity)
    ready = found.report("Signing", signer, "cannot sign") or not chosen.apple
    if xcframework and chosen.apple:
        headers = partial(python_slice, Path(xcframework), chosen, request.python)
        ready &= found.report("Target Python", headers, "cannot be used")
    if chosen.platform == "iphonesimulator" and shutil.which("xcrun"):
        simulator = partial(check_simulator, chosen, xcframework)
        found.report("Simulator", simulator, "`check` cannot run")
    if sys.platform != "darwin":
        found.report("Emulator", partial(describe_parts, request.python), "`run` cannot start")
    for name in project.variants():
        tools = partial(_tools, context, name)
        ready &= found.report(name, tools, "cannot be built") or name != request.variant
    if ready:
        plan = Plan(context)
        for name in plan.optional:
            found.report(name, partial(_package, plan, name), "cannot be built")
    answer({"variant": request.variant, "ready": ready, "checks": found.checks})
    return int(not ready)


def _machine(project: Project, cache: Cache) -> Iterator[tuple[str, str]]:
    resources = f"{usable_cores()} cores, {usable_memory() / 1e9:.0f} GB of memory"
    yield "Machine", f"{platform.system()} {platform.machine()}, {resources}"
    yield "Jobs", f"{default_jobs()} at once"
    free = shutil.disk_usage(project.root).free
    warning = f"; a variant needs about {DISK_NEEDED / 1e9:.0f} GB" if free < DISK_NEEDED else ""
    yield "Disk", f"{free / 1e9:.0f} GB free{warning}"
    yield "Python", f"{platform.python_version()} at {sys.executable}"
    store, pins = Store(), [recipe.pin for recipe in project.recipes().values() if recipe.pin]
    missing = [pin.package for pin in pins if not store.find(pin)]
    yield "Store", f"{len(pins) - len(missing)} of {len(pins)} packages in {store.folder}"
    if missing:
        mirror = ["the mirror"] if os.environ.get("TORCHKILN_MIRROR") else []
        routes = [*mirror, *(["apt"] if shutil.which("apt-get") else []), "pip", "upstream"]
        yield "To fetch", f"{', '.join(missing)} (from {', '.join(routes)})"
    yield "Cache", cache.describe()


def _tools(context: Context, name: str) -> str:
    """The chosen variant is planned as a dry run would, which refuses what its build would."""
    request, variant = context.request, context.project.variant(name)
    target = target_for(context, variant)
    found = preflight.check_toolchain(variant, target.toolchain)
    if name == request.variant:
        plan = Plan(context)
        if variant.apple and not variant.selection:
            plan.binaries.tree_of(TreePath("", PYTHON_HEADERS, ""))
        plan.binaries.shipped()
    if variant.apple:
        return found
    if not (interpreter := installed_interpreter(request.python)):
        check_can_install(request.python)
    return f"{found}, Python {request.python}: {interpreter or 'micromamba will install it'}"


def _package(plan: Plan, name: str) -> str:
    """Planning a package finds the tools that it needs."""
    return f"{plan.package(name).version} can be built for {plan.target.variant.name}"
