"""Checks that build examples/libtorch from packaged files alone, and run what can run."""

from __future__ import annotations

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from drivers import emulated
from drivers.process import environment
from torchkiln.apple.macho import parse_version
from torchkiln.declare.project import STOCK
from torchkiln.embed.options import EmbedOptions
from torchkiln.embed.wheelhouse import WheelRequest
from torchkiln.package.zips import unzip_folder
from torchkiln.plan.kits import LITE, SHARED, STATIC, Kits
from torchkiln.plan.link import system_flags
from torchkiln.plan.plan import Plan
from torchkiln.run.launch import Launch
from torchkiln.run.runners import InSimulator
from torchkiln.steps.step import Step
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import run
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.terminal import say
from torchkiln.toolchain.simctl import choose_simulator

_NAME = "check-examples"
_EXAMPLES = STOCK / "examples/libtorch"


def _forms(plan: Plan) -> tuple[Kits, Sequence[str]]:
    if plan.kits is None:
        raise KilnError(_NAME, "no recipe has a 'kit:'", "run it in a project that builds PyTorch.")
    return plan.kits, [LITE] if plan.target.variant.selection else [SHARED, STATIC]


def needs_of_examples(plan: Plan) -> list[Step]:
    kits, forms = _forms(plan)
    if not shutil.which("cmake"):
        raise KilnError(_NAME, "cmake is not installed", "install it, and make too.")
    if isinstance(emulated.runner_of(plan), InSimulator):
        # From Xcode 26 the usual simulator runs only arm64. Say so before the build.
        variant = plan.target.variant
        choose_simulator(variant.arch, parse_version(variant.deployment_target) or (0, 0, 0))
    emulator = plan.emulator if emulated.is_emulated(plan) else []
    return [*(kits.step(form) for form in forms), kits.toolchain_step, *emulator]


def can_make_models(plan: Plan) -> bool:
    """Whether the built torch can run here, to export the model that run_model loads."""
    target = plan.target
    return not target.variant.selection and (emulated.is_emulated(plan) or not target.variant.apple)


def _make_model(plan: Plan, folder: Path) -> None:
    runner = emulated.runner_of(plan)
    assert runner is not None
    request = emulated.app_request(plan) if plan.target.variant.ios else WheelRequest()
    python = runner.python(request, EmbedOptions())
    run([*python.command, _EXAMPLES / "make_models.py", folder, "demo"], env=python.environment)


def _launches(plan: Plan, program: Path) -> dict[str, Launch]:
    """Each way in which this machine can run the program, by a label for its output."""
    if emulated.is_emulated(plan):
        devices = emulated.chosen_devices(plan)
        return {f"{d.name}: ": emulated.on_device(plan, d).program(program) for d in devices}
    return {"": runner.program(program)} if (runner := emulated.runner_of(plan)) else {}


def check_examples(plan: Plan, jobs: int) -> None:
    kits, forms = _forms(plan)
    variant = plan.target.variant
    with scratch_folder() as outside:
        # Each program, with the arguments of each of its runs.
        runs: dict[str, list[list[Path]]] = {"run_model": [], "train": [[]]}
        if variant.selection:
            runs = {"verify_model": [[Path(model)] for model in variant.selection.models]}
        elif can_make_models(plan):
            _make_model(plan, outside)
            runs["run_model"] = [[outside / "demo.ptl"]]
        source = shutil.copytree(_EXAMPLES, Path(outside, "source"))
        for form in forms:
            # A copy, which shows that the folder can be moved.
            name = kits.kit.name + form
            kit = shutil.copytree(kits.step(form).folder or "", Path(outside, name))
            build, toolchain = Path(outside, f"build{form}"), kits.toolchain_step.target
            options = [f"-DTorch_DIR={kit}/share/cmake/Torch", "-DCMAKE_BUILD_TYPE=MinSizeRel"]
            options.append(f"-DCMAKE_TOOLCHAIN_FILE={os.path.abspath(toolchain)}")
            # iOS runs only signed code, and no linker signs for a device unless it is asked.
            signed = {"LDFLAGS": "-Wl,-adhoc_codesign"} if emulated.is_emulated(plan) else {}
            run(["cmake", "-S", source, "-B", build, *options], env=environment() | signed)
            _run("cmake", "--build", build, "-j", str(jobs), "--target", *runs)
            for program, arguments in runs.items():
                size = (build / program).stat().st_size
                say(f"{program} links against {name}: {size / 1e6:.2f} MB")
                for label, launch in _launches(plan, build / program).items():
                    for words in arguments:
                        output = run([*launch.command, *words], env=launch.environment)
                        say(label + output.decode(errors="replace").rstrip())


def needs_of_xcframework(plan: Plan) -> list[Step]:
    _forms(plan)
    joined = plan.xcframeworks
    return [joined.last, *(need for kits in joined.kits for need in kits.cross.needs)]


def check_xcframework(plan: Plan, jobs: int) -> None:
    """Link as Xcode does, for each architecture, with nothing but what the zips hold."""
    joined = plan.xcframeworks
    with scratch_folder() as outside:
        for packed in joined.zips:
            unzip_folder(Path(packed.target), Path(outside))
        work = []
        for each in joined.slices:
            for kits in joined.kits_of(each):
                name = kits.kit.name
                static = Path(outside, Path(joined.static.folder or "").name, each.identifier)
                systems = system_flags(kits.libraries(joined.static_form)[0].systems)
                forms = {"static": (static, ["-force_load", f"{static}/{name}.a", *systems])}
                if joined.dynamic:
                    *found, headers = (
                        Path(outside, Path(step.folder or "").name, each.identifier)
                        for step in joined.dynamic
                    )
                    flags = [f"-F{folder}" for folder in found] + [f"{headers}/{name}_headers.a"]
                    flags += [word for one in joined.frameworks for word in ("-framework", one)]
                    forms["dynamic"] = (headers, flags)
                programs = ["run_model", "train"] if joined.dynamic else ["run_model"]
                work += [(kits, p, form, *forms[form]) for p in programs for form in forms]
        with ThreadPoolExecutor(jobs) as pool:
            for line in pool.map(lambda job: _link(*job), work):
                say(line)


def _link(kits: Kits, program: str, form: str, folder: Path, flags: Sequence[str]) -> str:
    cross, variant = kits.cross, kits.target.variant
    output = folder / f"{program}-{variant.arch}"
    command = [kits.target.toolchain.clang, "-isysroot", cross.sysroot, *cross.link]
    command += cross.compile["c++"]
    command += ["-std=gnu++17", f"-I{folder}/Headers", f"{_EXAMPLES}/{program}.cpp"]
    _run(*command, *flags, "-o", output)
    size = output.stat().st_size
    return f"{program} links against {folder.name} for {variant.arch}, {form}: {size / 1e6:.2f} MB"


def _run(*command: str | Path) -> str:
    return run(command, env=environment()).decode(errors="replace")
