"""The lazy targets of the optional packages."""

from __future__ import annotations

from collections.abc import Sequence
from functools import partial

from torchkiln.graph.build import Build, LazyAlias
from torchkiln.graph.names import TARGETS
from torchkiln.graph.pipeline import (
    Nodes,
    binaries,
    codesign,
    declare,
    dsym,
    framework,
    steps_of,
)
from torchkiln.package.revisions import wheel_version
from torchkiln.package.wheel_names import wheel_name
from torchkiln.plan.python_tree import python_tree_step
from torchkiln.plan.reports import audit_step, manifest_step
from torchkiln.plan.trees import SOURCES
from torchkiln.steps.step import Kind
from torchkiln.support.errors import KilnError


def package(build: Build, name: str) -> Nodes:
    """An optional package: its frameworks, Python tree, manifest and audit, and its wheel."""
    plan = build.plan
    pure, home = plan.package(name), plan.home_of(name)
    own = binaries(build, *(each.binary.name for each in pure.linked)) if pure.linked else []
    signed = codesign(build, framework(build, own)) + declare(build, pure.sign_steps(home))
    tree = python_tree_step(home, [pure], pure.linked)
    results = [*steps_of([*signed, *dsym(build, own)]), tree]
    listed = (plan.trees, results, build.graph.nodes, pure.crates)
    steps = [manifest_step(build.context, home, *listed), plan.wheel_of(pure)]
    if signed:
        below = _libraries_below(build, pure.links)
        owners = {plan.binaries.declared[each].package for each in below} - {name}
        for other in owners.intersection(plan.optional):
            build.alias(other)
        named = (node for each in sorted(below) for node in build.env.Alias(each)[0].sources)
        loaded = [step for step in steps_of([*signed, *named]) if step.kind == Kind.SIGN]
        steps.append(audit_step(home, loaded, [*loaded, steps[0]]))
    nodes = declare(build, steps)
    build.env.Requires(nodes[1], nodes[0])  # as for the default build's wheels
    return nodes


def _libraries_below(build: Build, names: Sequence[str]) -> set[str]:
    declared = build.plan.binaries.declared
    return {*names}.union(*(_libraries_below(build, declared[name].links) for name in names))


def optional_packages(build: Build, together: str) -> None:
    """Make each a lazy target of its own name, and `together` a target of every wheel."""
    plan, target = build.plan, build.plan.target
    for name in plan.optional:
        recipe = build.context.project.recipes()[name]
        assert recipe.distribution is not None
        if name in TARGETS:
            cause = f"'{name}' names both this package and one of torchkiln's targets"
            raise KilnError(recipe.file, cause, "rename the file.")
        version = wheel_version(build.context.project, recipe)
        wheel = wheel_name(recipe.distribution.name, version, target.variant, target.python)
        under = (plan.home_of(name).dist, f"{target.dist}/{wheel}", f"{SOURCES}/{name}")
        build.lazy[name] = LazyAlias(partial(package, build, name), under)
        for binary in recipe.binaries.keys() - {name, *TARGETS}:
            build.lazy[binary] = LazyAlias(partial(_plan_only, build, name))
    recipes = build.context.project.recipes()
    everything = ("wheel", *(name for name in plan.optional if not recipes[name].slow))
    build.lazy[together] = LazyAlias(lambda: list(filter(None, map(build.alias, everything))))


def _plan_only(build: Build, name: str) -> Nodes:
    """Planning a package gives each of its binaries an alias."""
    build.alias(name)
    return []
