"""The targets of checks/targets.yaml, which run the built torch wherever this machine can."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from drivers import emulated, examples, libraries, packages, requirements, suites
from drivers.kernel_choice import check_kernel_choice
from drivers.upstream import UpstreamRun
from drivers.upstream_plan import read_plan
from torchkiln.embed.options import EmbedOptions
from torchkiln.embed.wheelhouse import WheelRequest
from torchkiln.plan.plan import Plan
from torchkiln.run.devices import OLDEST
from torchkiln.run.launch import Launch
from torchkiln.run.parts import check_host
from torchkiln.run.runners import cannot_run
from torchkiln.run.simulator import TESTBED
from torchkiln.run.testbed import check_simulator
from torchkiln.steps.step import Step
from torchkiln.support.errors import KilnError
from torchkiln.support.terminal import say
from torchkiln.toolchain.interpreter import find_interpreter

_PHOTO = "test/assets/encode_jpeg/grace_hopper_517x606.jpg"
#: Takes the plan, the folder for reports and the number of jobs, and says whether all passed.
Suite = Callable[[Plan, Path, int], bool]


@dataclass(frozen=True)
class Check:
    """What must be built for a check, by name and by step, and how it runs with so many jobs."""

    targets: Sequence[str]
    steps: Sequence[Step]
    run: Callable[[int], None]


def plan_acceptance(name: str, plan: Plan) -> Check:
    steps = needs(name, plan, on_mac=True)
    return Check(["all"], steps, judged(name, plan, _run_acceptance))


def plan_upstream(name: str, plan: Plan) -> Check:
    steps = [*needs(name, plan), *([] if emulated.is_emulated(plan) else _fixtures(plan))]
    return Check(["all"], steps, judged(name, plan, _run_upstream))


def plan_transformers(name: str, plan: Plan) -> Check:
    targets = ["all", *(requirements.FOR_TRANSFORMERS if emulated.is_emulated(plan) else ())]
    return Check(targets, needs(name, plan), judged(name, plan, _run_transformers))


def plan_libraries(name: str, plan: Plan) -> Check:
    slow = requirements.SLOW if emulated.is_emulated(plan) else ()
    return Check(["all", "wheels", *slow], needs(name, plan), judged(name, plan, _run_libraries))


def plan_packages(name: str, plan: Plan) -> Check:
    if plan.target.variant.apple:
        where = f"variant={plan.target.variant.name} {name}"
        raise KilnError(where, "these tests need a desktop", "use variant=linux-host.")
    return Check(["all", *packages.TESTED], [], judged(name, plan, packages.check_packages))


def plan_examples(name: str, plan: Plan) -> Check:
    models = ["all"] if examples.can_make_models(plan) else []
    return Check(models, examples.needs_of_examples(plan), partial(examples.check_examples, plan))


def plan_xcframework(name: str, plan: Plan) -> Check:
    return Check([], examples.needs_of_xcframework(plan), partial(examples.check_xcframework, plan))


def needs(name: str, plan: Plan, *, on_mac: bool = False) -> list[Step]:
    """What runs the built Python. Refuse before the build, rather than after an hour of it."""
    variant = plan.target.variant
    where = f"variant={variant.name} {name}"
    if variant.selection:
        raise KilnError(where, "a lite runtime has no Python", "use check-examples.")
    if emulated.is_emulated(plan):
        check_host(plan.target.python)
        return plan.emulator
    if variant.apple and not on_mac:
        raise KilnError(
            where, "this check runs only on Linux", "use linux-host or ios-device there."
        )
    if not emulated.runner_of(plan):
        raise cannot_run(where)
    if not variant.ios:
        if variant.apple and plan.context.request.fetch:
            find_interpreter(plan.target.python)
        return []
    check_simulator(variant, plan.context.request.python_xcframework)
    return [plan.trees[TESTBED].step]


def _fixtures(plan: Plan) -> list[Step]:
    declared = plan.binaries.declared
    return [plan.binaries.link(name).step for name in declared if declared[name].kind == "fixture"]


def judged(name: str, plan: Plan, suite: Suite) -> Callable[[int], None]:
    def run(jobs: int) -> None:
        reports = Path(plan.target.python_work, "reports")
        if not suite(plan, reports, jobs):
            raise KilnError(name, "some checks failed", f"read the lines above, and {reports}.")
        say(f"{name} passed. Its reports are in {reports}.")

    return run


def _run_acceptance(plan: Plan, reports: Path, jobs: int) -> bool:
    target = plan.target
    if emulated.is_emulated(plan):
        results = [
            suites.run_acceptance_emulated(emulated.emulated_python(plan, each), each.name, reports)
            for each in emulated.chosen_devices(plan)
        ]
        newer = [each for each in emulated.chosen_devices(plan) if each != OLDEST]
        return all([*results, *(check_kernel_choice(plan, each, reports) for each in newer)])
    if target.variant.apple and (runner := emulated.runner_of(plan)):
        if target.variant.ios:
            return suites.run_in_simulator(
                runner.python(emulated.app_request(plan), EmbedOptions())
            )
        request = WheelRequest(requirements=requirements.ACCEPTANCE)
        return suites.run_acceptance_on_mac(runner.python(request, EmbedOptions()), reports)
    return suites.run_acceptance(Path(target.dist), target.python, reports)


def _python(plan: Plan, launcher: str, wanted: Sequence[str]) -> Launch:
    if emulated.is_emulated(plan):
        # PyTorch's tests import its test framework and open its files, which an app does without.
        return emulated.python_with_linux_packages(plan, wanted, keep=("**",))
    return suites.host_python(Path(plan.target.dist), launcher, plan.target.python, wanted)


def _app_python(plan: Plan, wanted: Sequence[str]) -> Launch:
    return emulated.emulated_python(plan, emulated.chosen_devices(plan)[0], wanted)


def _run_transformers(plan: Plan, reports: Path, jobs: int) -> bool:
    if emulated.is_emulated(plan):
        python = _app_python(plan, requirements.TRANSFORMERS_ON_IOS)
        return suites.run_transformers(python, reports, train=False)
    return suites.run_transformers(_python(plan, "ios-python", requirements.TRANSFORMERS), reports)


def _run_libraries(plan: Plan, reports: Path, jobs: int) -> bool:
    target, on_ios = plan.target, emulated.is_emulated(plan)
    if on_ios:
        ours = _app_python(plan, requirements.LIBRARIES_ON_IOS)
    else:
        unpacked = reports / "libraries-wheels"
        ours = libraries.host_python(Path(target.dist), target.python, unpacked)
    say("Setting up an official torch; the first time, this downloads it")
    photo = Path(plan.trees["torchvision"].path(_PHOTO))
    return libraries.run_libraries(
        libraries.official_python(), ours, photo, reports, emulated=on_ios
    )


def _run_upstream(plan: Plan, reports: Path, jobs: int) -> bool:
    """All of some files on Linux, and in the emulator a sample of those that differ on arm64."""
    target, on_ios = plan.target, emulated.is_emulated(plan)
    device = f"-{emulated.chosen_devices(plan)[0].name}" if on_ios else ""
    built = ("Frameworks", "app_packages") if on_ios else ("site-packages",)
    packages = requirements.UPSTREAM_ON_IOS if on_ios else requirements.UPSTREAM
    run = UpstreamRun(
        python=_python(plan, "python", packages),
        driver=suites.CHECKS / "upstream_driver.py",
        built=[Path(target.dist, name) for name in built],
        tests=Path(plan.trees["pytorch"].path("test")),
        folder=reports.absolute() / f"upstream{device}",
        fixtures=None if on_ios else Path(target.work, "link").absolute(),
    )
    listing = suites.CHECKS / ("upstream_ios.yaml" if on_ios else "upstream.yaml")
    return run.check(read_plan(listing, target.python), jobs)
