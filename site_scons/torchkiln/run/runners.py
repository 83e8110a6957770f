"""The ways to run what a variant has built, and the one place that chooses among them."""

from __future__ import annotations

import json
import os
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Protocol

from torchkiln.declare.project import Project
from torchkiln.declare.variant import DEFAULT_PYTHON, Variant
from torchkiln.embed.app import PACKAGES
from torchkiln.embed.embed import unpack
from torchkiln.embed.limits import read_limits
from torchkiln.embed.options import EmbedOptions
from torchkiln.embed.wheelhouse import WheelRequest, resolve
from torchkiln.run import simulator
from torchkiln.run.app import built_packages, destination_of, install_app
from torchkiln.run.devices import Device, devices_for
from torchkiln.run.launch import Emulator, Launch, open_emulator
from torchkiln.run.testbed import check_simulator, open_python
from torchkiln.support.errors import KilnError
from torchkiln.toolchain.interpreter import (
    find_interpreter,
    install_requirements,
    installed_interpreter,
)
from torchkiln.toolchain.simctl import choose_simulator


class VariantRunner(Protocol):
    """Runs one variant's binaries."""

    def program(self, executable: Path) -> Launch: ...

    def python(self, request: WheelRequest, options: EmbedOptions) -> Launch:
        """Python with what is built, and with `request`. A script, -c or -m follows it."""


@dataclass(frozen=True)
class OnThisMachine:
    """A desktop variant."""

    dist: Path
    version: str

    def program(self, executable: Path) -> Launch:
        return Launch((str(executable),), dict(os.environ))

    def python(self, request: WheelRequest, options: EmbedOptions) -> Launch:
        interpreter, wanted = find_interpreter(self.version), request.requirements
        path = [install_requirements(interpreter, wanted)] if wanted else []
        # -S hides any other build, and -B keeps bytecode out of what will be shipped.
        command: tuple[str, ...] = (str(self.dist / "bin/python"), "-B")
        if (self.dist / PACKAGES).is_dir():
            command, path = (str(interpreter), "-S", "-B"), [self.dist / PACKAGES, *path]
        return Launch(command, {**os.environ, "PYTHONPATH": os.pathsep.join(map(str, path))})


@dataclass(frozen=True)
class InEmulator:
    """An arm64 iOS variant on Linux. The `emulator` target must have been built."""

    project: Project
    variant: Variant
    device: Device
    version: str

    @property
    def emulator(self) -> Emulator:
        return open_emulator(self.project.root, self.variant.platform, self.device, self.version)

    def program(self, executable: Path) -> Launch:
        return self.emulator.program(executable)

    def python(self, request: WheelRequest, options: EmbedOptions) -> Launch:
        app = install_app(self.emulator.parts, self.project.root, self.variant, request, options)
        return self.emulator.python(app)


@dataclass(frozen=True)
class InSimulator:
    """A variant for Apple's simulator, on a Mac."""

    project: Project
    variant: Variant
    xcframework: str

    def program(self, executable: Path) -> Launch:
        oldest = destination_of(self.variant, DEFAULT_PYTHON).minimum
        chosen = choose_simulator(self.variant.arch, oldest)
        # --standalone needs no booted device.
        spawn = ("simctl", "spawn", "--standalone", f"--arch={self.variant.arch}", chosen.name)
        xcrun = shutil.which("xcrun") or "xcrun"
        return Launch((xcrun, *spawn, str(executable.absolute())), dict(os.environ))

    def python(self, request: WheelRequest, options: EmbedOptions) -> Launch:
        root, limits = self.project.root, read_limits(self.project)
        check_simulator(self.variant, self.xcframework)
        version = open_python(Path(self.xcframework), self.variant.arch).version
        on = destination_of(self.variant, version)
        own = built_packages(self.project, self.variant, on, request)
        work = root / "build" / self.variant.name / "apps/simulator"
        compiler = installed_interpreter(version)
        options = replace(options, compiler=str(compiler) if compiler else None)
        unpack(resolve(replace(request, own=own, limits=limits), on), version, options, work)
        testbed = root / "build/src" / simulator.TESTBED / "iOS/testbed"
        job = [str(testbed), os.path.abspath(self.xcframework), on.arch, on.minimum, str(work)]
        command = (sys.executable, "-P", "-m", simulator.__name__, json.dumps(job))
        return Launch(command, {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])})


def runner_for(
    project: Project, variant: Variant, dist: Path, python: str, device: str, xcframework: str
) -> VariantRunner | None:
    """None if this machine cannot run the variant. It downloads and starts nothing."""
    if sys.platform == "linux" and variant.ios and variant.arch == "arm64":
        return InEmulator(project, variant, devices_for(variant.platform, device)[0], python)
    if device:
        cause = "only iOS on arm64 is emulated, and only on Linux"
        raise KilnError(f"device={device}", cause, "leave it out.")
    if variant.apple and (sys.platform != "darwin" or variant.platform == "iphoneos"):
        return None
    if variant.ios:
        return InSimulator(project, variant, xcframework)
    return OnThisMachine(dist.absolute(), python)


def cannot_run(where: str) -> KilnError:
    fix = "use Linux, which emulates only iOS on arm64, or a Mac, which runs all but a device's."
    return KilnError(where, "this machine cannot run this variant", fix)
