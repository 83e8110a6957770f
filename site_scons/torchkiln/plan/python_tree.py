"""The Python tree: app_packages for an Apple app, or site-packages and launchers on Linux."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Sequence
from pathlib import Path

from torchkiln.apple.framework import Framework
from torchkiln.declare.recipe import Recipe
from torchkiln.package.revisions import wheel_version
from torchkiln.package.wheel_names import Shipped
from torchkiln.plan.binaries import Binaries
from torchkiln.plan.context import Context, Target
from torchkiln.plan.copies import Copies
from torchkiln.plan.frameworks import licence_files
from torchkiln.plan.link import Linked, framework_around, framework_of, installed_path
from torchkiln.plan.python_headers import interpreter_for
from torchkiln.plan.trees import SourceTrees
from torchkiln.plan.version_file import build_facts
from torchkiln.steps.folders import Content, Link, fill
from torchkiln.steps.step import Kind, Step
from torchkiln.support.errors import KilnError
from torchkiln.support.redaction import Redactor


class PackageFiles(ABC):
    """One distribution's Python files and metadata, and what a step that takes them depends on."""

    package: str  # its recipe
    name: str
    version: str
    info: str  # its .dist-info folder
    trees: SourceTrees
    linked: list[Linked]  # the binaries that we link for it
    links: list[str]  # the libraries that its binaries load
    crates: dict[str, str]  # each Rust module's list of crates
    needs: tuple[Step, ...]
    inputs: tuple[str, ...]
    settings: tuple[str, ...]

    @abstractmethod
    def contents(self) -> dict[str, Content]: ...

    def found_binaries(self) -> list[Shipped]:
        """Those that are known only once `needs` have run."""
        return []

    def sign_steps(self, home: Target) -> list[Step]:
        """What makes signed frameworks of those."""
        return []


class PureFiles(PackageFiles):
    """Those that a recipe's `distribution:` lists."""

    def __init__(
        self,
        context: Context,
        target: Target,
        trees: SourceTrees,
        binaries: Binaries,
        recipe: Recipe,
    ) -> None:
        assert recipe.distribution is not None
        self.name, self.version = recipe.distribution.name, wheel_version(context.project, recipe)
        self.package, self.trees = recipe.name, trees
        self.linked = binaries.shipped(recipe.name)
        if recipe is context.project.main_recipe():
            recipes = context.project.recipes()
            self.linked += [
                each
                for each in binaries.shipped()
                if not recipes[each.binary.package].distribution
                if not (target.variant.ios and each.binary.kind == "program")
            ]
        self.links = list(dict.fromkeys(n for each in self.linked for n in each.binary.links))
        self.crates = {each.binary.name: each.crates for each in self.linked if each.crates}
        packages = sorted({recipe.name, *(p for each in self.linked for p in each.packages)})
        info = self.info = f"{self.name}-{self.version}.dist-info"
        licences = licence_files(context, trees, packages)
        licences |= {name: path for each in self.linked for name, path in each.licences.items()}
        of_crates = [each.step for each in self.linked if each.licences]
        self._licences = {f"{info}/licenses/{name}": Path(path) for name, path in licences.items()}
        self._metadata = (f"{info}/METADATA", _metadata(recipe, self.version, list(licences)))
        self._copies = copies = Copies(target, binaries, recipe.distribution.copies)
        sources = (trees[package].step for package in packages)
        self.needs = tuple(dict.fromkeys([*sources, *copies.needs, *of_crates]))
        self.inputs = (*licences.values(), *copies.inputs)
        self._recipe_file, self._version_file = recipe.file, recipe.distribution.version_file
        self._facts = ""
        if self._version_file:
            steps = [*self.needs, *(each.step for each in self.linked)]
            self._facts = f"__version__ = {self.version!r}\n"
            self._facts += build_facts(context, target, trees, recipe.name, steps)
        facts = (self._version_file, self._facts)
        self.settings = (*self._licences, *self._metadata, *facts, *copies.settings)

    def contents(self) -> dict[str, Content]:
        metadata = {self._metadata[0]: self._metadata[1].encode()}
        contents = {**self._licences, **self._copies.contents(), **metadata}
        if self._version_file:  # Here and not in a generator, which every patch would then rerun.
            if not isinstance(copied := contents.get(self._version_file), Path):
                cause = f"no 'copy:' gives its version_file, {self._version_file}"
                raise KilnError(self._recipe_file, cause, "name a file that the wheel holds.")
            contents[self._version_file] = copied.read_bytes() + f"\n{self._facts}".encode()
        return contents


def _metadata(recipe: Recipe, version: str, licences: Sequence[str]) -> str:
    """No Requires-Python: the tag says it, and older pips test it against the wrong Python."""
    assert recipe.distribution is not None
    if any("://" in each and Redactor().would_leak(each) for each in recipe.distribution.requires):
        cause = "one of its 'requires' holds a user, password or token, which a wheel would publish"
        raise KilnError(recipe.file, cause, "give the address alone.")
    fields = [
        ("Metadata-Version", "2.4"),
        ("Name", recipe.distribution.name),
        ("Version", version),
        ("Summary", recipe.distribution.summary),
        ("License", " ".join(recipe.licence.split())),
        *(("License-File", name) for name in licences),
        *(("Requires-Dist", requirement) for requirement in recipe.distribution.requires),
    ]
    return "".join(f"{name}: {value}\n" for name, value in fields)


def _stand_in(linked: Linked, target: Target) -> Content:
    """The binary itself, or what leads to its framework."""
    if not target.variant.apple or linked.binary.kind == "program":
        return Path(linked.step.target)
    return _pointer(framework_of(linked.binary, target, "0"), linked.binary.path, target)


def _pointer(framework: Framework, place: str, target: Target) -> Content:
    path = f"Frameworks/{framework.name}.framework/{framework.binary_path}"
    if target.variant.ios:
        return f"{path}\n".encode()
    return Link("../" * (1 + place.count("/")) + path)


def python_tree_step(
    target: Target, pure: Sequence[PackageFiles], shipped: Sequence[Linked]
) -> Step:
    name = "app_packages" if target.variant.apple else "site-packages"
    folder = f"{target.dist}/{name}"
    stand_ins = {installed_path(each.binary, target): _stand_in(each, target) for each in shipped}
    paths = [installed_path(each.binary, target).casefold() for each in shipped]
    for each, path in zip(shipped, paths, strict=True):
        if paths.count(path) > 1:
            cause = f"another binary also has the path {each.binary.path}"
            raise KilnError(each.binary.condition.where, cause, "give each its own.")
    copied = [each.step for each in shipped if Path(each.step.target) in stand_ins.values()]

    def write() -> None:
        contents: dict[str, Content] = {}
        for each in pure:
            own = each.contents()
            for binary in each.found_binaries():
                framework = framework_around(binary, target.variant, "0")
                name = (framework.origin or binary.member).removeprefix("app_packages/")
                own[name] = _pointer(framework, binary.path, target)
            contents |= own
            if target.variant.ios:  # `embed` and `run` tell the distributions apart by it.
                names = [*own, *(installed_path(e.binary, target) for e in each.linked)]
                contents[f"{each.info}/RECORD"] = _listing(names)
        fill(folder, contents | stand_ins)

    return Step(
        Kind.INSTALL,
        name,
        f"{target.accounts}/{name}.files",
        write,
        settings=(
            repr(stand_ins),
            *(word for each in pure for word in each.settings),
        ),
        inputs=(*(path for each in pure for path in each.inputs), *(s.target for s in copied)),
        needs=(*(need for each in pure for need in each.needs), *copied),
        folder=folder,
        shared=True,
        reported=True,
        seconds=1,
    )


def _listing(names: Sequence[str]) -> bytes:
    """A RECORD with no hashes, which would make the tree wait for the binaries."""
    return "".join(f'"{name}",,\n' for name in sorted(n.replace('"', '""') for n in names)).encode()


def launchers_step(context: Context, target: Target, packages: Step) -> Step:
    from torchkiln.run.launchers import IOS_PYTHON_SOURCES, write_launchers
    from torchkiln.toolchain.interpreter import install_requirements

    interpreter = interpreter_for(context, target) or Path(f"python{target.python}")
    dist, wanted = target.dist, context.project.host_packages()
    copies = [source.relative_to(IOS_PYTHON_SOURCES[0].parent) for source in IOS_PYTHON_SOURCES]

    def write() -> None:
        write_launchers(Path(dist), interpreter, install_requirements(interpreter, wanted))

    return Step(
        Kind.INSTALL,
        "bin/python and bin/ios-python",
        f"{dist}/bin/ios-python",
        write,
        settings=(str(interpreter), *wanted),
        inputs=tuple(map(str, IOS_PYTHON_SOURCES)),
        needs=(packages,),
        outputs=(
            f"{dist}/bin/python",
            f"{dist}/pyvenv.cfg",
            f"{dist}/lib/{interpreter.name}/site-packages/torchkiln.pth",
            f"{dist}/lib/{interpreter.name}/site-packages/bytecode.pth",
            *(f"{dist}/libexec/torchkiln/{name}" for name in copies),
        ),
        seconds=10,
    )
