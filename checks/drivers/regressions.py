"""check-regressions: the tests in `regressions/`, on the built torch and under iOS's rules."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from drivers import emulated, requirements, suites
from drivers.process import environment, is_disruptive, launcher
from drivers.references import TODAY, run_script
from drivers.targets import Check, judged, needs
from torchkiln.plan.plan import Plan
from torchkiln.run.launch import Launch
from torchkiln.support.files import remove
from torchkiln.support.programs import call
from torchkiln.support.terminal import say
from torchkiln.toolchain.interpreter import find_interpreter, install_requirements

TESTS = suites.CHECKS / "regressions"
#: Their tests are skipped unless they have been built.
_OPTIONAL = ("torchvision", "torchaudio", "sentencepiece", "torchkiln_nn")


def plan_regressions(name: str, plan: Plan) -> Check:
    steps = needs(name, plan)
    built = [n for n in _OPTIONAL if n in plan.optional and Path(plan.home_of(n).dist).is_dir()]
    return Check(["all", *built], steps, judged(name, plan, partial(_check, built)))


def _check(optional: Sequence[str], plan: Plan, reports: Path, jobs: int) -> bool:
    maker = TESTS / "make_models.py"
    sources = [maker, *sorted(TESTS.glob("todays_*.py"))]
    files = TODAY.kept("models", sources, lambda folder: _make_models(maker, folder))
    if not emulated.is_emulated(plan):
        return _pytest(_host_python(plan, optional), files, reports / "regressions.xml")
    passed = []
    for device in emulated.chosen_devices(plan):
        python = emulated.emulated_python(plan, device, [requirements.PYTEST, *optional])
        say(f"Emulating the {device.name}")
        variables = {k: value for k, value in python.environment.items() if not is_disruptive(k)}
        report = reports / f"regressions-{device.name}.xml"
        passed.append(_pytest(Launch(python.command, variables), files, report))
    return all(passed)


def _make_models(maker: Path, folder: Path) -> None:
    folder.mkdir()
    run_script(TODAY.python(), maker, folder)


def _host_python(plan: Plan, optional: Sequence[str]) -> Launch:
    built = [Path(plan.home_of(name).dist, "site-packages") for name in optional]
    tools = install_requirements(find_interpreter(plan.target.python), requirements.REGRESSIONS)
    program = launcher(Path(plan.target.dist), "ios-python")
    return Launch((str(program),), environment(*built, tools))


def _pytest(python: Launch, files: Path, report: Path) -> bool:
    remove(report)
    # An empty configuration, or pytest would take that of the project above.
    options = ["-c", os.devnull, f"--rootdir={TESTS}", f"--confcutdir={TESTS}", "-q", "-rfEs"]
    options += ["-p", "no:cacheprovider", "--tb=short", f"--junitxml={report.absolute()}"]
    variables = {**python.environment, "TODAYS_FILES": str(files)}
    return not call([*python.command, "-m", "pytest", *options, str(TESTS)], env=variables)
