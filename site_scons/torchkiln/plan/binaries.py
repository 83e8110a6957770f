"""Works out everything that a binary is made from, for one target."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cached_property

from torchkiln.declare.recipe import SHIPPED_KINDS, Binary, Component, TreePath
from torchkiln.plan.compile import MODULE, PYTHON_HEADERS, Compiler
from torchkiln.plan.context import Context, Target
from torchkiln.plan.generate import generated_tree
from torchkiln.plan.grouping import Compiled
from torchkiln.plan.link import Linked, plan_archive, plan_link
from torchkiln.plan.python_headers import python_headers, python_symbols_step
from torchkiln.plan.source_lists import source_files
from torchkiln.plan.sysroot import open_headers, stubs_step
from torchkiln.plan.tree import Tree
from torchkiln.plan.trees import SourceTrees
from torchkiln.plan.twins import Twins
from torchkiln.steps.step import Step
from torchkiln.support.errors import KilnError, suggest
from torchkiln.support.globs import matcher


class Binaries:
    """The compiles, generators and links of one target, each planned when first asked for."""

    def __init__(
        self,
        context: Context,
        target: Target,
        trees: SourceTrees,
        host: Callable[[], Binaries] | None = None,
        twins: Twins | None = None,
    ) -> None:
        """`host` builds the tools that generators run. The host itself has none."""
        self._context, self._target, self._trees = context, target, trees
        self._host = host or (lambda: self)
        recipes = context.project.recipes().values()
        self.declared = {name: each for r in recipes for name, each in r.binaries.items()}
        self._optional = {r.name for r in recipes if r.optional}
        self._generators = {name: each for r in recipes for name, each in r.generators.items()}
        self._components = [(r.name, each) for r in recipes for each in r.components]
        sysroot = open_headers(trees) if target.open_sysroot else None
        self.compiler = Compiler(context, target, self.tree_of, sysroot, twins)
        self.twins = twins
        self._linked: dict[str, Linked] = {}
        self._begun: list[str] = []
        self.generated: dict[str, Tree] = {}
        self.compiled: dict[str, list[Compiled]] = {}

    def shipped(self, package: str = "") -> list[Linked]:
        """One package's binaries, or those of all that are not optional."""
        return [
            self.link(name)
            for name, binary in self.declared.items()
            if (binary.package == package if package else binary.package not in self._optional)
            and binary.kind in SHIPPED_KINDS
            and binary.condition.holds(self._target.traits)
        ]

    def tree_of(self, place: TreePath) -> Tree:
        name = place.tree
        if name in self._trees:
            return self._trees[name]
        if name not in self.generated:
            tree = self._generate(place)
            self.generated[name] = self._trees.generated.setdefault(tree.folder, tree)
        return self.generated[name]

    def link(self, name: str) -> Linked:
        binary = self.declared[name]
        if name in self._linked:
            return self._linked[name]
        if name in self._begun:
            cause = f"it needs itself: {' -> '.join([*self._begun, name])}"
            raise KilnError(binary.condition.where, cause, "remove one of these links or tools.")
        self._begun.append(name)
        below = [self._library(binary, other) for other in binary.links]
        objects, packages = self._objects(binary)
        traits = self._target.traits
        systems = tuple(dict.fromkeys(name for when, name in binary.system if when.holds(traits)))
        if binary.kind == "archive":
            objects |= _borrowed(binary, below, {each.name for _, each in self._components})
            packages = tuple(sorted({*packages, *(p for each in below for p in each.packages)}))
            systems = tuple(dict.fromkeys(s for each in below for s in each.systems)) + systems
        linked = self._linked[name] = Linked(binary, packages, objects, systems)
        crate = None
        if binary.crate:
            from torchkiln.plan.cargo import plan_crate

            parts = (self._context, self._target, self._trees, self.stubs)
            crate = plan_crate(*parts, binary, binary.crate)
            # First, so that its C libraries come after it.
            linked.objects, linked.crates = {"cargo:": [crate.step], **objects}, crate.listing
            linked.licences = {f"{binary.package}/{binary.name}-crates": crate.licences}
        if binary.kind == "archive":
            plan_archive(self._context, self._target, linked)
        else:
            python = self.python_symbols if binary.python and self._target.variant.apple else None
            plan_link(self._context, self._target, linked, below, self.stubs, python)
        linked.step.needs += (crate.accounts,) if crate else ()  # for all that holds the module
        self._begun.pop()
        return self._linked[name]

    def _library(self, user: Binary, name: str) -> Linked:
        library = self.declared[name]
        if library.kind != "library" or not library.condition.holds(self._target.traits):
            cause = f"it links {name}, which is not a library that this variant builds"
            raise KilnError(user.condition.where, cause, "remove it from 'links:'.")
        if library.package in self._optional and user.package not in self._optional:
            cause = f"it links {name}, which the default build leaves out"
            raise KilnError(user.condition.where, cause, "add 'optional: on' to this recipe too.")
        return self.link(name)

    def _objects(self, binary: Binary) -> tuple[dict[str, list[Step]], tuple[str, ...]]:
        objects: dict[str, list[Step]] = {}
        packages = {binary.package}
        taken: set[str] = set()
        # The linker keeps the first copy of an inline function, so the binary's own come first.
        for package, component in sorted(self._components, key=lambda c: c[0] != binary.package):
            if binary.name in component.into and component.settings.condition.holds(
                self._target.traits
            ):
                sources, name = self._sources(component, taken), component.name
                # Binaries share a component's objects, unless they differ in files or flags.
                if len(component.into) > 1 and (
                    sources != self._sources(component, set())
                    or MODULE in str(self.compiler.flatten(component.settings).flags)
                ):
                    name = f"{name}@{binary.name}"
                if name not in self.compiled:
                    own, module = component._replace(name=name), binary.path.split("/")[-1]
                    self.compiled[name] = self.compiler.compile(own, sources, module)
                objects[component.name] = [each.step for each in self.compiled[name]]
                places = (*component.sources, *self.compiler.flatten(component.settings).include)
                packages.update(place.tree for place in places if place.tree != package + ".local")
        has_code = taken or binary.crate or binary.kind in ("facade", "archive")
        if not has_code and self._context.request.fetch:
            cause = f"no source file goes into {binary.name}"
            raise KilnError(
                binary.condition.where, cause, f"give a component 'into: {binary.name}'."
            )
        return objects, tuple(sorted(packages & self._context.project.recipes().keys()))

    def _sources(self, component: Component, taken: set[str]) -> list[tuple[Tree, str]]:
        """A file belongs to the first component that names it."""
        excluded, sources = matcher(component.exclude), []
        for place in component.sources:
            tree = self.tree_of(place)
            for path in source_files(place, tree):
                if not excluded(path) and tree.path(path) not in taken:
                    taken.add(tree.path(path))
                    sources.append((tree, path))
        return sources

    def _generate(self, place: TreePath) -> Tree:
        if place.tree == PYTHON_HEADERS:
            return python_headers(self._context, self._target.for_configure, self._trees)
        if place.tree.endswith(".local"):
            folder = f"third_party/{place.tree.removesuffix('.local')}/"
            raise KilnError(place.where, f"there is no folder {folder}", "put the file there.")
        if place.tree not in self._generators:
            names = [*self._context.project.recipes(), *self._generators, PYTHON_HEADERS, "local"]
            raise KilnError(place.where, f"unknown tree {place.tree!r}", suggest(place.tree, names))
        generator = self._generators[place.tree]
        tools = {name: self._host().link(name).step for name in generator.tools}
        return generated_tree(self._context, self._target, generator, self._source_tree, tools)

    def _source_tree(self, place: TreePath) -> Tree:
        if place.tree not in self._trees:
            fix = "name a file of a package, or one under local:."
            raise KilnError(place.where, f"a generator cannot read from {place.tree!r}", fix)
        return self._trees[place.tree]

    @cached_property
    def stubs(self) -> Step | None:
        target = self._target
        needed = target.variant.apple and not target.toolchain.xcode
        return stubs_step(self._context, target, self._trees) if needed else None

    @cached_property
    def python_symbols(self) -> Step:
        headers = self.tree_of(TreePath("", PYTHON_HEADERS, ""))
        return python_symbols_step(self._context, self._target, headers)


def _borrowed(archive: Binary, below: Sequence[Linked], known: set[str]) -> dict[str, list[Step]]:
    for pattern in archive.borrows:
        if not any(map(matcher([pattern]), known)):
            cause = f"it borrows {pattern!r}, which matches no component"
            raise KilnError(archive.condition.where, cause, suggest(pattern, known))
    wanted = matcher(archive.borrows)
    return {name: steps for each in below for name, steps in each.objects.items() if wanted(name)}
