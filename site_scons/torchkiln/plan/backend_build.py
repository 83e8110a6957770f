"""The step that runs a package's own back end. It is one step, since the back end is not ours."""

from __future__ import annotations

import json
import os
import re
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from torchkiln.backends.crossing import MORE_HEADERS, Crossing
from torchkiln.backends.pyproject import read_build_system
from torchkiln.declare.recipe import Recipe, TreePath
from torchkiln.package.wheel_names import wheel_tag
from torchkiln.plan.binaries import Binaries
from torchkiln.plan.cargo import LockedCrates, vendored_crates
from torchkiln.plan.compile import PYTHON_HEADERS
from torchkiln.plan.compiler import launcher_variables
from torchkiln.plan.context import Context, Target, whole_sdk
from torchkiln.plan.copies import Copies
from torchkiln.plan.link import Linked
from torchkiln.plan.sysroot import CrossFlags, cross_flags
from torchkiln.plan.trees import SourceTrees
from torchkiln.sources.crates import offline_options
from torchkiln.sources.wheels import name_in
from torchkiln.steps.command import Command
from torchkiln.steps.folders import Content, Link, fill
from torchkiln.steps.step import Kind, Step
from torchkiln.support.errors import KilnError, suggest
from torchkiln.support.files import write_file
from torchkiln.support.programs import ProgramError
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.version import PROGRAM
from torchkiln.toolchain.interpreter import (
    check_can_install,
    find_interpreter,
    install_requirements,
    installed_interpreter,
)
from torchkiln.toolchain.rust import find_rust, rust_target

# What they do shapes the result, as a compiler's flags do.
_CODE = [f"torchkiln.backends.{name}" for name in ("compiler", "cross_python", "crossing")]
# Requirements whose headers and archives differ by platform. The compiler gets the target's.
_BY_TARGET = ("numpy",)


class BackendBuild:
    """Plans and runs one package's build. Its step's folder holds the wheel, unpacked."""

    def __init__(
        self,
        context: Context,
        target: Target,
        trees: SourceTrees,
        binaries: Binaries,
        recipe: Recipe,
    ) -> None:
        assert recipe.backend is not None
        self._context, self._target, self._trees, self._binaries = context, target, trees, binaries
        self._name, self._backend, self._slow = recipe.name, recipe.backend, recipe.slow
        self.work = f"{target.python_work}/backend/{recipe.name}"
        self.used_crates = f"{self.work}/crates.used"
        if not installed_interpreter(target.python):
            check_can_install(target.python)
        self._tree, where = trees[recipe.name], recipe.backend.where
        self._headers = binaries.tree_of(TreePath(where, PYTHON_HEADERS, ""))
        self._python = [binaries.python_symbols] if target.variant.apple else []
        self._pinned = [each for each in self._backend.requires if "==" in each]
        per_target = _BY_TARGET if target.variant.apple else ()
        self._by_target = [each for each in self._pinned if name_in(each) in per_target]
        self._copies, self.libraries = self._own_packages()
        self.vendored: LockedCrates | None = None
        if self._backend.cargo:
            self._rust = find_rust(target.variant, where)
            facts = (self._tree, self._backend.cargo, recipe.name, where)
            self.vendored = vendored_crates(context, self._rust, *facts)
        self.step = self._plan()

    def _own_packages(self) -> tuple[Copies, list[Linked]]:
        """A requirement with no version is a recipe whose kit stands in for its package."""
        recipes = self._context.project.recipes().values()
        offered = {r.distribution.name: r for r in recipes if r.distribution and r.kit}
        copies, libraries = [], []
        for name in (each for each in self._backend.requires if each not in self._pinned):
            if name not in offered or not (kit := offered[name].kit):
                fix = f"write it as {name}==VERSION, or {suggest(name, offered)}"
                raise KilnError(self._backend.where, f"{name} has no version", fix)
            copies += [each._replace(to=f"{name}/{each.to}") for each in kit.copies]
            copies += kit.for_builds
            shipped = self._binaries.shipped(offered[name].name)
            libraries += [each for each in shipped if each.binary.kind == "library"]
        return Copies(self._target, self._binaries, copies), libraries

    def _flags(self, root: str) -> CrossFlags:
        variant = self._target.variant
        cross = cross_flags(self._target, self._trees, self._binaries.stubs, root)
        link = [flag for flag in cross.link if flag != "--driver-mode=g++"]
        link += [f"{'' if variant.ios else '-Wl,@'}{root}{step.target}" for step in self._python]
        flags = {name: [*given, *variant.flags] for name, given in cross.compile.items()}
        return CrossFlags(cross.sysroot, flags, link, cross.needs)

    def _plan(self) -> Step:
        target, ledger, tree = self._target, self._context.ledger, self._tree
        cross, crates = self._flags(""), self.vendored and self.vendored.crates
        others = (self._headers.step, *self._python, *cross.needs)
        return Step(
            Kind.BUILD,
            self._name,
            f"{self.work}/wheel.files",
            self._run,
            settings=(
                *(target.toolchain.linker_identity, whole_sdk(ledger, target.toolchain)),
                *(ledger.code.digest_of_only(_CODE), wheel_tag(target.variant, target.python)),
                repr((self._backend._replace(where=""), self._by_target, cross.compile)),
                *(flag for flag in cross.link if not flag.startswith("--ld-path")),
                *((self._rust.version, crates.digest) if crates else ()),
                *(ledger.digests[str(file)] for file in sorted(MORE_HEADERS.glob("*.h"))),
                *self._copies.settings,
            ),
            commands=(Command(("python", "build_wheel")),),
            inputs=(
                *map(tree.path, tree.files or ()),
                *(step.target for step in others),
                *(*self._copies.inputs, *(each.exports for each in self.libraries)),
            ),
            needs=(tree.step, *others, *self._copies.needs, *(e.step for e in self.libraries)),
            outputs=(self.used_crates,) if self._backend.cargo else (),
            folder=f"{self.work}/wheel",
            cached=True,
            seconds=1000 if self._slow else 30,
        )

    def _moves(self, interpreter: Path, packages: Path) -> dict[Path, Path]:
        """Where there is no wheel for iOS, the Mac's has headers with the same sizes and types."""
        variant, moves = self._target.variant, {}
        platforms = [f"ios_99_0_{variant.arch}_{variant.platform}"] * variant.ios
        platforms += [f"macosx_99_0_{variant.arch}"]
        for each in self._by_target:
            theirs = install_requirements(interpreter, [each], platforms, dependencies=False)
            moves[packages / name_in(each)] = theirs / name_in(each)
        return moves

    def _run(self) -> None:
        context, target, tree = self._context, self._target, self._tree
        interpreter, root = find_interpreter(target.python), Path.cwd()
        packages = install_requirements(interpreter, self._pinned, dependencies=False)
        crates = self.vendored and self.vendored.crates
        inputs = [root / "build", root / "build/src", packages]
        inputs += [crates.folder, self._rust.sysroot] if crates else []
        with scratch_folder() as scratch:
            top, cross = scratch.resolve(), self._flags(f"{root}/")
            if not re.fullmatch(r"[\w./+-]+", str(top), re.ASCII):
                cause = "back ends cannot work in a folder with such characters in its path"
                raise KilnError(top, cause, "set TMPDIR to a folder such as /tmp.")
            aim = (target.variant, target.python, target.toolchain, *cross[:3])
            moves = self._moves(interpreter, packages)
            crossing = Crossing(top, *aim, context.request.launcher, inputs, moves)
            sources: dict[str, Content] = {p: Path(tree.path(p)) for p in tree.files or ()}
            fill(str(top / "sources"), {**sources, **(crates.overlay if crates else {})})
            fill(str(crossing.site), self._own_files())
            env = crossing.lay_out(interpreter, root / self._headers.folder, packages)
            env |= crossing.for_cargo(self._rust, crates.folder / "vendor", env) if crates else {}
            env |= dict(self._backend.environment)
            if context.request.launcher:
                own = {"CCACHE_BASEDIR": str(top), "HOME": str(Path.home())}
                env = launcher_variables() | env | own
            wheel = self._call_backend(crossing, env)
            crossing.check_headers(self._name)
            if self.vendored:
                self._list_crates(top / "sources", self.vendored)
            fill(f"{self.work}/wheel", _unpacked(wheel, [top, *inputs, interpreter.parents[1]]))

    def _own_files(self) -> dict[str, Content]:
        files = {name: Path(str(file)) for name, file in self._copies.contents().items()}
        for each in self.libraries:
            files[each.binary.path + Path(each.step.target).suffix] = Path(each.step.target)
        return {name: Link(str(file.absolute())) for name, file in files.items()}

    def _call_backend(self, crossing: Crossing, env: Mapping[str, str]) -> Path:
        top = crossing.folder
        system = read_build_system(top / "sources", self._name)
        settings = {name: list(values) for name, values in self._backend.settings}
        # Each would otherwise choose a folder with a random name, which __FILE__ then holds.
        names = set(map(name_in, self._pinned))
        if "meson-python" in names and crossing.variant.apple:
            ours = [f"--cross-file={crossing.meson_file}", "--wrap-mode=nodownload"]
            settings["setup-args"] = [*ours, *settings.get("setup-args", [])]
        if names & {"meson-python", "scikit-build-core"}:
            settings["build-dir"] = [f"{top}/build"]
        given = {name: values if values[1:] else values[0] for name, values in settings.items()}
        (top / "wheel").mkdir()
        command = system.call(
            crossing.interpreter, "build_wheel", [f"{top}/wheel", given], top / "answer"
        )
        # With no listener, the shell would take all that a back end says for a launcher's warning.
        how: dict[str, Any] = {"launched": bool(self._context.request.launcher), "listener": len}
        try:
            self._context.shell.run(command, cwd=top / "sources", env=env, **how)
        except ProgramError as error:
            cause = f"{system.backend} could not build {self._name}:\n{error.output}"
            fix = f"correct it under 'backend:', or with `{PROGRAM} patch open {self._name}`."
            raise KilnError(self._backend.where, cause, fix) from None
        return top / "wheel" / str(json.loads((top / "answer").read_bytes()))

    def _list_crates(self, sources: Path, vendored: LockedCrates) -> None:
        """The back end chooses the features, so this lists each crate that any would need."""
        assert vendored.crates
        cargo = [self._rust.program("cargo"), *offline_options(vendored.crates.folder / "vendor")]
        cargo += ["tree", "--edges=normal,no-proc-macro", "--prefix=none", "--all-features"]
        cargo += ["--package", vendored.package, "--target", rust_target(self._target.variant)]
        env = {"RUSTC": self._rust.program("rustc"), "CARGO_HOME": f"{sources.parent}/home"}
        lines = self._context.shell.run(cargo, cwd=sources / vendored.top, env=env)
        write_file(self.used_crates, b"\n".join(re.findall(rb"(?m)^\S+ v\S+", lines)))


def _unpacked(wheel: Path, private: Sequence[Path]) -> dict[str, Content]:
    """A build may record where it ran, as SciPy's __config__.py does. A binary must not."""
    paths = b"|".join(re.escape(os.fsencode(each)) for each in private if len(each.parts) > 3)
    with zipfile.ZipFile(wheel) as archive:
        files = {name: archive.read(name) for name in archive.namelist() if name[-1] != "/"}
    for name, data in files.items():
        if ".." in name.split("/") or name.startswith("/"):
            raise KilnError(wheel.name, f"it holds {name}", "patch the package's build.")
        if b"\0" in data and (found := re.search(b"(%s)[ -~]*" % paths, data)):
            cause = f"its {name} holds a path of this machine, {os.fsdecode(found[0])}"
            raise KilnError(wheel.name, cause, "patch the package to leave that path out.")
    return {name: re.sub(paths, b"/build", data) for name, data in files.items()}
