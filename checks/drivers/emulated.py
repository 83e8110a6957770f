"""What the checks need to run an iOS variant's binaries on Linux."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from drivers.process import is_disruptive
from torchkiln.embed.limits import read_limits
from torchkiln.embed.options import EmbedOptions
from torchkiln.embed.wheelhouse import WheelRequest
from torchkiln.plan.plan import Plan
from torchkiln.run.app import install_app, precompile
from torchkiln.run.devices import Device, devices_for
from torchkiln.run.launch import Launch
from torchkiln.run.runners import InEmulator, VariantRunner, runner_for
from torchkiln.toolchain.interpreter import find_interpreter, install_requirements

_ARM64_LINUX = ("manylinux_2_28_aarch64", "manylinux_2_27_aarch64", "manylinux2014_aarch64")


def runner_of(plan: Plan) -> VariantRunner | None:
    target, request = plan.target, plan.context.request
    facts = (Path(target.dist), target.python, request.device, request.python_xcframework)
    return runner_for(plan.context.project, target.variant, *facts)


def is_emulated(plan: Plan) -> bool:
    return isinstance(runner_of(plan), InEmulator)


def app_request(plan: Plan, requirements: Sequence[str] = ()) -> WheelRequest:
    return WheelRequest(requirements=[*read_limits(plan.context.project).usual, *requirements])


def chosen_devices(plan: Plan) -> list[Device]:
    return devices_for(plan.target.variant.platform, plan.context.request.device)


def on_device(plan: Plan, device: Device) -> InEmulator:
    """A check that calls this must have `plan.emulator` among its steps."""
    return InEmulator(plan.context.project, plan.target.variant, device, plan.target.python)


def emulated_python(plan: Plan, device: Device, requirements: Sequence[str] = ()) -> Launch:
    """Python in an app with the built torch, its dependencies, NumPy and `requirements`."""
    return on_device(plan, device).python(app_request(plan, requirements), EmbedOptions())


def python_with_linux_packages(
    plan: Plan, requirements: Sequence[str], keep: Sequence[str] = ()
) -> Launch:
    """The built torch, beside arm64 Linux's builds of packages that iOS has none of.

    They judge torch or feed it, and link nothing of it. `keep` is as `embed` takes it.
    """
    emulator = on_device(plan, chosen_devices(plan)[0]).emulator
    alone = WheelRequest(dependencies=False)
    root, variant = plan.context.project.root, plan.target.variant
    app = install_app(emulator.parts, root, variant, alone, EmbedOptions(keep=keep))
    packages = install_requirements(
        find_interpreter(plan.target.python), requirements, _ARM64_LINUX
    )
    precompile(app, [packages], plan.target.python)
    python = emulator.python(app)
    wanted = {name: value for name, value in python.environment.items() if not is_disruptive(name)}
    return Launch(python.command, wanted | {"PYTHONPATH": str(packages)})
