"""`check-examples`: builds examples/libtorch from packaged files alone, and runs what can run."""

from __future__ import annotations

import os
import shutil
import subprocess
import tempfile
from collections.abc import Sequence
from pathlib import Path

from torchkiln.declare.project import STOCK
from torchkiln.errors import KilnError
from torchkiln.graph.progress import say
from torchkiln.host.process import describe_exit, environment, launcher
from torchkiln.plan.kits import LITE, SHARED, STATIC, Kits
from torchkiln.plan.plan import EVERYTHING, Plan
from torchkiln.steps.step import Step

NAME = "check-examples"
_EXAMPLES = STOCK / "examples/libtorch"


def _forms(plan: Plan) -> tuple[Kits, Sequence[str]]:
    if plan.kits is None:
        raise KilnError(NAME, "no recipe has a 'kit:'", "run it in a project that builds PyTorch.")
    return plan.kits, [LITE] if plan.target.variant.selection else [SHARED, STATIC]


def needs_of_examples(plan: Plan) -> list[Step]:
    kits, forms = _forms(plan)
    if not shutil.which("cmake"):
        raise KilnError(NAME, "cmake is not installed", "install it, and make too.")
    models = [] if plan.target.variant.apple else plan.aliases[EVERYTHING]
    return [*(kits.step(form) for form in forms), kits.toolchain_step, *models]


def check_examples(plan: Plan, jobs: int) -> None:
    kits, forms = _forms(plan)
    variant = plan.target.variant
    with tempfile.TemporaryDirectory(prefix="torchkiln examples ") as outside:
        models = Path(outside)
        if variant.selection:
            runs = {"verify_model": list(variant.selection.models)}
        else:
            runs = {"run_model": [models / "demo.ptl"], "train": []}
            if not variant.apple:
                python = launcher(Path(plan.target.dist), "python")
                _run(python, "-B", _EXAMPLES / "make_models.py", models)
        source = shutil.copytree(_EXAMPLES, Path(outside, "source"))
        for form in forms:
            # A copy, which shows that the folder can be moved.
            name = kits.kit.name + form
            kit = shutil.copytree(kits.step(form).folder or "", Path(outside, name))
            build, toolchain = Path(outside, f"build{form}"), kits.toolchain_step.target
            options = [f"-DTorch_DIR={kit}/share/cmake/Torch", "-DCMAKE_BUILD_TYPE=MinSizeRel"]
            options.append(f"-DCMAKE_TOOLCHAIN_FILE={os.path.abspath(toolchain)}")
            _run("cmake", "-S", source, "-B", build, *options)
            _run("cmake", "--build", build, "-j", str(jobs), "--target", *runs)
            for program, files in runs.items():
                size = (build / program).stat().st_size
                say(f"{program} links against {name}: {size / 1e6:.2f} MB")
                for arguments in [] if variant.apple else [[file] for file in files] or [[]]:
                    say(_run(build / program, *arguments).rstrip())


def _run(*command: str | Path) -> str:
    done = subprocess.run(
        command, env=environment(), stdout=subprocess.PIPE, stderr=subprocess.STDOUT, check=False
    )
    output = done.stdout.decode(errors="replace")
    if done.returncode:
        cause = f"it {describe_exit(done.returncode)}:\n{output}"
        raise KilnError(Path(command[0]).name, cause, "correct what it reports.")
    return output
