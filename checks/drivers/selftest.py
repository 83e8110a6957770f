"""`./scons test`: lint, types, libc10 by each system and compiler, our own C++, then the tests."""

from __future__ import annotations

import importlib.util
import os
import shlex
import shutil
import sys
from pathlib import Path

from torchkiln.declare.project import Project
from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.patching.package import Package
from torchkiln.sources.environment import lock_of, prepare
from torchkiln.sources.store import Store
from torchkiln.support.errors import KilnError
from torchkiln.support.files import user_folder
from torchkiln.support.programs import build_command, call
from torchkiln.support.terminal import complain, say
from torchkiln.support.version import PROGRAM
from torchkiln.toolchain.discover import find_toolchain
from torchkiln.toolchain.interpreter import find_interpreter
from torchkiln.toolchain.llvm import Llvm, installed

_PHONE = "ios-device"
_BACKENDS = "examples/backends"
# These run again with the oldest libraries that pyproject.toml allows.
_USERS_OF_LIBRARIES = (
    *(f"tests/{name}" for name in ("declare", "sources", "audit", "cache", "package")),
    *(f"tests/graph/test_{name}.py" for name in ("sconscript", "options", "release")),
    "tests/embed/test_wheelhouse.py",
)


def run_tests(project: Project) -> int:
    if not (project.root / "tests").is_dir() or not (project.root / "site_scons").is_dir():
        raise KilnError(project.root, "torchkiln's tests are not here", "run this in a checkout.")
    if not all(map(importlib.util.find_spec, ("ruff", "mypy", "pytest", "hypothesis", "xdist"))):
        fix = f"use `{PROGRAM} test`, or run: pip install '.[test]'"
        raise KilnError(Path(sys.executable), "it lacks the test tools", fix)
    # Flet's differ only by their minimum OS and chip, which the tests try on small projects.
    apple = [
        n for n in project.variants() if project.variant(n).apple and not n.startswith("flet-")
    ]
    failed = []

    def attempt(shown: list[str], command: list[str], variables: dict[str, str]) -> None:
        line = shlex.join([*map("=".join, variables.items()), *shown])
        say(f"$ {line}")
        if call(command, cwd=project.root, env=os.environ | variables):
            failed.append(line)

    def run(*words: str) -> None:
        attempt([*words], [sys.executable, "-m", *words], {})

    def build(*words: str, root: Path = project.root, **variables: str) -> None:
        attempt([PROGRAM, *words], build_command(root, *words), variables)

    run("ruff", "check", ".")
    run("ruff", "format", "--check", ".")
    run("mypy")
    # Built first, so that the tests find the pins in the store and download nothing.
    for name in apple:
        build(f"variant={name}", "libc10")
    if llvm := _newer_llvm(project):
        # A project of its own, so that neither compiler's build replaces the other's.
        folder = project.root / f"build/llvm-{llvm.major}"
        folder.mkdir(parents=True, exist_ok=True)
        build(f"variant={_PHONE}", "libc10", root=folder, TORCHKILN_CLANG=llvm.clang)
    if sys.platform == "linux":
        build("emulator")
        find_interpreter(DEFAULT_PYTHON)
        folder = shutil.copytree(
            project.root / _BACKENDS, project.root / "build/backends", dirs_exist_ok=True
        )
        names = [file.stem for file in sorted(folder.glob("third_party/*.yaml"))]
        # The emulator needs apt anyway, and so this asks for no registry of crates.
        build(*names, root=folder, TORCHKILN_CRATES="debian")
        words = ["run", "--no-deps", *(f"--with={name}" for name in names), f"{folder}/check.py"]
        command = [sys.executable, "-P", "-m", "torchkiln", *words]
        attempt([PROGRAM, *words], command, {"TORCHKILN_PROJECT": str(folder)})
    build(f"variant={_PHONE}", "check-sources")
    for name, recipe in project.recipes().items():
        if recipe.pin and Package.of(project, name).every_patch():
            Store().fetch(recipe.pin)
    run("pytest", "-q", "-n", "auto")
    lowest = user_folder() / "python/lowest"
    prepare(lock_of(project.root, "lowest"), lowest)
    words = ["-m", "pytest", "-q", "-n", "auto", *_USERS_OF_LIBRARIES]
    attempt([f"{lowest}/bin/python", *words], [f"{lowest.resolve()}/bin/python", *words], {})
    if failed:
        complain(f"Failed: {'; '.join(failed)}")
    return int(bool(failed))


def _newer_llvm(project: Project) -> Llvm | None:
    """The newest that is installed, unless builds use that one anyway, or use Xcode."""
    usual = find_toolchain(project.variant(_PHONE), lambda path: "")
    newer = [] if usual.xcode else [llvm for llvm in installed() if llvm.major > usual.major]
    return max(newer, key=lambda llvm: llvm.major, default=None)
