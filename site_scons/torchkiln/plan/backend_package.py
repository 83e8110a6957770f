"""A package that its own back end builds. What it holds is known only once that has run."""

from __future__ import annotations

import re
from pathlib import Path

from torchkiln.apple.framework import write_framework
from torchkiln.backends.results import FILES, shipped_in, sort_results
from torchkiln.declare.recipe import Recipe
from torchkiln.package.revisions import wheel_version
from torchkiln.package.wheel_names import Shipped
from torchkiln.plan.backend_build import BackendBuild
from torchkiln.plan.binaries import Binaries
from torchkiln.plan.cargo import accounts_step
from torchkiln.plan.context import Context, Target
from torchkiln.plan.frameworks import licence_files, signer_of
from torchkiln.plan.link import framework_around
from torchkiln.plan.python_tree import PackageFiles
from torchkiln.plan.trees import SourceTrees
from torchkiln.steps.folders import Content, contents_of, fill
from torchkiln.steps.step import Kind, Step
from torchkiln.support.files import remove

_LICENCE = re.compile(r"(?i)licenses/.*|(licen[cs]e|copying|notice)[^/]*")


class BackendPackage(PackageFiles):
    """Its files and binaries, and the step that makes its signed frameworks."""

    def __init__(
        self,
        context: Context,
        target: Target,
        trees: SourceTrees,
        binaries: Binaries,
        recipe: Recipe,
    ) -> None:
        assert recipe.distribution is not None
        build = BackendBuild(context, target, trees, binaries, recipe)
        self.name, self.version = recipe.distribution.name, wheel_version(context.project, recipe)
        self.package, self.trees, self.linked, self.crates = recipe.name, trees, [], {}
        self.info = f"{self.name}-{self.version}.dist-info"
        self.links = [each.binary.name for each in build.libraries]
        self._context, self._recipe, self._folder = context, recipe, Path(build.work, "results")
        licences, needs = licence_files(context, trees, [recipe.name]), [build.step]
        if build.vendored:
            needs.append(accounts_step(recipe.name, build.vendored, build.step, build.used_crates))
            self.crates = {recipe.name: needs[-1].target}
            licences["crates"] = needs[-1].outputs[0]

        def sort() -> None:
            facts = (target.variant, target.python, recipe.name, self.info, self.version)
            ours = {f"{FILES}/{self.info}/licenses/{n}": Path(p) for n, p in licences.items()}
            fill(str(self._folder), ours | sort_results(Path(build.work, "wheel"), *facts))

        step = Step(
            Kind.SELECT,
            f"the files of {recipe.name}",
            f"{self._folder}.files",
            sort,
            settings=(self.info, *licences),
            inputs=(build.step.target, *licences.values()),
            needs=tuple(needs),
            folder=str(self._folder),
        )
        self.needs, self.inputs, self.settings = (step,), (step.target,), ()

    def contents(self) -> dict[str, Content]:
        return contents_of(self._folder / FILES)

    def found_binaries(self) -> list[Shipped]:
        return shipped_in(self._folder)

    def sign_steps(self, home: Target) -> list[Step]:
        variant, identity = home.variant, self._context.request.identity
        folder, info = f"{home.dist}/Frameworks", self._folder / FILES / self.info

        def sign() -> None:
            from torchkiln.apple.codesign import sign_framework

            licences = {
                name.removeprefix("licenses/"): info / name
                for name in filter(_LICENCE.fullmatch, contents_of(info))
            }
            remove(folder)
            Path(folder).mkdir(parents=True)
            for binary in self.found_binaries():
                framework = framework_around(binary, variant, self._recipe.version)
                place = Path(folder, f"{framework.name}.framework")
                write_framework(framework, binary.file, place, licences)
                sign_framework(place, identity)

        settings, keys = signer_of(identity)
        step = Step(
            Kind.SIGN,
            f"the frameworks of {self.package}",
            f"{home.stamps}/Frameworks.codesign",
            sign,
            settings=(*settings, variant.bundle_id_prefix, variant.deployment_target),
            inputs=(*self.inputs, *keys),
            needs=self.needs,
            folder=folder,
            reported=True,
            seconds=1,
        )
        return [step] if variant.apple else []
