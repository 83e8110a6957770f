"""Which wheels and xcframeworks some variants give, worked out before anything is built."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from itertools import product
from typing import NamedTuple

from torchkiln.apple.xcframework import slices_of
from torchkiln.declare.project import Project
from torchkiln.package.revisions import wheel_version
from torchkiln.package.wheel_names import wheel_name
from torchkiln.support.errors import KilnError, suggest


class ReleaseChoice(NamedTuple):
    """What a release will hold."""

    wheels: Mapping[str, Sequence[str]]  # their names, by variant
    slices: Sequence[str]  # the variants that the xcframeworks join
    pod: str  # the name of their podspec


def choose(
    project: Project,
    names: Sequence[str],
    pythons: Sequence[str],
    *,
    xcframeworks: bool,
    slow: Sequence[str] = (),
) -> ReleaseChoice:
    offered = [name for name, recipe in project.recipes().items() if recipe.slow]
    for name in sorted({*slow}.difference(offered)):
        raise KilnError(f"--with {name}", "no slow package has this name", suggest(name, offered))
    recipes = [each for each in project.recipes().values() if not each.slow or each.name in slow]
    variants = [project.variant(name) for name in sorted(set(names))]
    kit = next((recipe.kit for recipe in recipes if recipe.kit), None)
    slices = [variant for variant in variants if variant.apple and kit and xcframeworks]
    wheels: dict[str, list[str]] = {}
    makers: dict[str, str] = {}
    for variant in variants:
        for python, recipe in product(pythons, recipes):
            if recipe.distribution and not variant.selection:
                version = wheel_version(project, recipe)
                wheel = wheel_name(recipe.distribution.name, version, variant, python)
                wheels.setdefault(variant.name, []).append(wheel)
                if makers.setdefault(wheel, variant.name) != variant.name:
                    cause = f"both {makers[wheel]} and {variant.name} make a wheel of this name"
                    raise KilnError(wheel, cause, "release each into its own folder, with --to.")
        if variant.name not in wheels and variant not in slices:
            why = "a small build has no wheel" if variant.selection else "no recipe makes a wheel"
            fix = "leave it out" + (", or allow xcframeworks." if variant.apple and kit else ".")
            raise KilnError(variant.name, f"it has nothing to release: {why}", fix)
    try:
        slices_of(slices)
    except KilnError as error:
        fix = "leave one out, or release the wheels alone with --no-xcframeworks."
        raise KilnError("xcframeworks", error.cause, fix) from None
    return ReleaseChoice(wheels, [variant.name for variant in slices], kit.pod if kit else "")
