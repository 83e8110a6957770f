"""What one variant can be made of. The SConstruct chooses from it, through the Builders."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from itertools import permutations
from typing import TYPE_CHECKING

from torchkiln.apple.framework import Framework
from torchkiln.declare.groups import SERIES_FILE
from torchkiln.declare.variant import Variant, host_variant
from torchkiln.plan.binaries import Binaries
from torchkiln.plan.context import Context, Target
from torchkiln.plan.frameworks import framework_step, licence_files
from torchkiln.plan.grouping import Compiled
from torchkiln.plan.kits import Kits
from torchkiln.plan.link import Linked, framework_of
from torchkiln.plan.python_tree import PackageFiles, PureFiles
from torchkiln.plan.trees import SourceTrees
from torchkiln.plan.twins import Twins, are_twins
from torchkiln.steps.step import Step
from torchkiln.support.errors import KilnError
from torchkiln.toolchain.discover import find_toolchain, install_with_apt
from torchkiln.toolchain.llvm import MissingToolError

if TYPE_CHECKING:
    from torchkiln.plan.xcframeworks import Xcframeworks


class Plan:
    """A variant's target, trees, binaries and kits, and those of the variants that it borrows."""

    def __init__(self, context: Context) -> None:
        self.context = context
        self._binaries: dict[Variant, Binaries] = {}
        self._wheels: dict[str, Step] = {}
        self.targets: list[Target] = []  # the chosen one, other slices and the host
        self.target = target_for(context, context.project.variant(context.request.variant))
        self.trees = SourceTrees(context)
        self.binaries = self._binaries_of(self.target)
        self.kits = self._kits_of(self.target)
        if (selection := self.target.variant.selection) and not self.kits:
            cause = "no recipe has a lite runtime to select operators for"
            raise KilnError(selection.where, cause, "remove this line.")

    @cached_property
    def distributions(self) -> list[PackageFiles]:
        recipes = self.context.project.recipes().values()
        return [self.package(r.name) for r in recipes if r.distribution and not r.optional]

    @property
    def optional(self) -> list[str]:
        """The packages that are built only on request. A selection has no Python, and so none."""
        recipes = () if self.target.variant.selection else self.context.project.recipes().values()
        return [recipe.name for recipe in recipes if recipe.optional]

    def package(self, name: str) -> PackageFiles:
        recipe = self.context.project.recipes()[name]
        parts = (self.context, self.target, self.trees, self.binaries, recipe)
        if not recipe.backend:
            return PureFiles(*parts)
        from torchkiln.plan.backend_package import BackendPackage

        return BackendPackage(*parts)

    def wheel_of(self, pure: PackageFiles) -> Step:
        from torchkiln.plan.wheels import wheel_step

        if pure.package not in self._wheels:
            below = list(map(self.binaries.link, pure.links))
            parts = (self.context, self.target, pure, below, self.kits)
            self._wheels[pure.package] = wheel_step(*parts)
        return self._wheels[pure.package]

    def home_of(self, package: str) -> Target:
        """The target, with the folders that this package's results go to."""
        return replace(self.target, package=package) if package in self.optional else self.target

    @cached_property
    def wheels(self) -> list[Step]:
        return [] if self.target.variant.selection else list(map(self.wheel_of, self.distributions))

    def framework(self, linked: Linked) -> tuple[Framework, Step]:
        target, binary = self.target, linked.binary
        version = self.context.project.recipes()[binary.package].version
        framework = framework_of(binary, target, version)
        return framework, framework_step(
            framework,
            target.python_work if binary.python else target.work,
            linked.step.target,
            {**licence_files(self.context, self.trees, linked.packages), **linked.licences},
            (linked.step, *(self.trees[package].step for package in linked.packages)),
        )

    @cached_property
    def xcframeworks(self) -> Xcframeworks:
        from torchkiln.apple.xcframework import slices_of
        from torchkiln.plan.xcframeworks import Xcframeworks

        context = self.context
        variants = [context.project.variant(name) for name in context.request.slices]
        slices_of(variants)  # refuses a mismatch before any toolchain is looked for
        targets = [target_for(context, variant) for variant in variants]
        kits = [self._kits_of(target) for target in targets]
        licence = next(each.licence for each in context.project.recipes().values() if each.kit)
        joined = Xcframeworks(context, list(filter(None, kits)), licence)
        for target, device in permutations(targets, 2):
            binaries = self._binaries_of(target)
            if binaries.twins and are_twins(target.variant, device.variant):
                binaries.twins.follow(device, binaries.compiled)
        return joined

    @cached_property
    def emulator(self) -> list[Step]:
        from torchkiln.plan.emulator import emulator_steps

        return emulator_steps(self.context, self.target, self.trees)

    def _binaries_of(self, target: Target) -> Binaries:
        def host() -> Binaries:
            known = self._binaries.get(host_variant())
            return known or self._binaries_of(target_for(self.context, host_variant()))

        if target.variant not in self._binaries:
            self.targets.append(target)
            context, twins = self.context, None
            # Xcode has an SDK for each, and a launcher's compiles cost this machine little.
            local = target.open_sysroot and not context.request.launcher
            if local and target.variant.platform == "iphonesimulator":
                twins = Twins(context, target, self._compiles_of)
            self._binaries[target.variant] = Binaries(context, target, self.trees, host, twins)
        return self._binaries[target.variant]

    def _compiles_of(self, target: Target) -> dict[str, list[Compiled]]:
        binaries = self._binaries_of(target)
        binaries.shipped()
        return binaries.compiled

    def _kits_of(self, target: Target) -> Kits | None:
        for recipe in self.context.project.recipes().values():
            if recipe.kit:
                return Kits(self.context, target, self.trees, self._binaries_of(target), recipe)
        return None


def target_for(context: Context, variant: Variant) -> Target:
    digest = context.ledger.digests.__getitem__
    sdk = "" if variant == host_variant() else context.request.sdk
    try:
        toolchain = find_toolchain(variant, digest, sdk)
    except MissingToolError as missing:
        if not context.request.fetch or not install_with_apt(missing.packages):
            raise
        toolchain = find_toolchain(variant, digest, sdk)
    target = Target(variant, toolchain, context.request.python)
    if toolchain.sdk:
        context.ledger.digests.folders[target.sdk_name] = toolchain.sdk
    _check_features(context, target)
    _check_groups(context)
    return target


def _check_groups(context: Context) -> None:
    project, python = context.project, context.request.python
    for name in sorted(project.left_out):
        first = project.groups[name].for_python
        if first and int(python.partition(".")[2]) >= int(first.partition(".")[2]):
            cause = f"it leaves out the group {name!r}, which python={python} needs"
            fix = "keep that group, or build for an earlier Python."
            raise KilnError(project.root / SERIES_FILE, cause, fix)


def _check_features(context: Context, target: Target) -> None:
    for recipe in context.project.recipes().values():
        for name in sorted(target.variant.features & recipe.features.keys()):
            if lacking := recipe.features[name].requires.when - target.traits:
                wrong = sorted(lacking - {"xcode", "apple-sdk"})
                cause = f"it requires {wrong[0]}" if wrong else "the open sysroot lacks its headers"
                apple = "build on a Mac with Xcode" + " or with sdk=" * ("xcode" not in lacking)
                other = "choose another variant" if wrong else apple
                fix = f"{other}, or set '{name}: off' under 'features:' in the variant."
                raise KilnError(f"variant={target.variant.name}, feature {name}", cause, fix)
