"""The command line and environment that run a Mach-O program, or an app's Python, under qemu."""

from __future__ import annotations

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchkiln.apple.macho import LC, FileType, read_slices
from torchkiln.declare.platforms import IPHONE, SIMULATOR
from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.run.app_bundle import HostApp, bundle_state
from torchkiln.run.devices import Device, devices_for
from torchkiln.run.ios_python import app_environment
from torchkiln.run.parts import LOADER, RUNTIME, START, Parts, set_up_parts
from torchkiln.support.errors import KilnError
from torchkiln.support.version import PROGRAM

# As LC_BUILD_VERSION numbers them.
_PLATFORMS = {each.name: each.number for each in (IPHONE, SIMULATOR)}
_FOR_THE_HOST = ("LD_", "QEMU_", "OPENBLAS_", "GLIBC_TUNABLES", "PYTHONHOME", "PYTHONPATH")
_NOT_INHERITED = (*_FOR_THE_HOST, "TORCHKILN_MEMORY")
_PACKAGE_PARENT = Path(__file__).parents[2]
_STARTUP = """import sys
sys.path.insert(0, sys.argv[1])
from torchkiln.run.startup import run
del sys.path[0]
run(*sys.argv[2:])"""


def platform_of_program(path: Path) -> str:
    """The platform to run it on. What the loader would refuse at once is worded here."""
    image = next((each for each in read_slices(path) if each.arch == "arm64"), None)
    built = image.build_version if image else None
    if image is None or built is None or built.platform not in _PLATFORMS:
        fix = "build it for ios-device or ios-simulator."
        raise KilnError(path, "it is not built for iOS on arm64", fix)
    if image.file_type != FileType.EXECUTE:
        raise KilnError(path, "it is not a program", "name a program that links against it.")
    if not image.first(LC.CODE_SIGNATURE):
        fix = "link it with -Wl,-adhoc_codesign."
        raise KilnError(path, "it is not signed, and iOS runs only signed code", fix)
    return built.platform


@dataclass(frozen=True)
class Launch:
    """How to start a program. Its own arguments go after `command`."""

    command: tuple[str, ...]
    environment: Mapping[str, str]


@dataclass(frozen=True)
class Emulator:
    """One device or simulator, ready to run programs."""

    parts: Parts
    runtime: Path  # the folder with the loader and the stand-ins
    platform: str
    device: Device

    def program(self, executable: Path) -> Launch:
        # dyld follows links before it works out @executable_path.
        command = [*self._linux(self.runtime.absolute() / START), str(executable)]
        return Launch(tuple(command), self._environment(executable.resolve()))

    def python(self, app: HostApp) -> Launch:
        """Follow `command` with a script, or with -c or -m."""
        command = [*self._linux(self.parts.python), "-S", "-P", "-X", "utf8", "-X", "faulthandler"]
        command += ["-X", f"pycache_prefix={app.bytecode}", "-X", f"cpu_count={self.device.cores}"]
        command += ["-c", _STARTUP, str(_PACKAGE_PARENT)]
        # Looking at every file of the bundle takes ten times as long in the emulator.
        command += [str(app.root), self.platform, self.device.name, bundle_state(app)]
        return Launch(tuple(command), app_environment(app, self._environment(app.executable)))

    def _linux(self, program: Path) -> list[str]:
        """glibc's loader is run by name, so that no path of the program's is redirected."""
        libraries = self.parts.libraries
        folders = [self.runtime.absolute(), libraries]
        folders += [libraries / "openblas-pthread", libraries / "openblas64-pthread"]
        for folder in folders:
            if any(character in str(folder) for character in ":;$"):
                cause = "a library path cannot hold ':', ';' or '$'"
                raise KilnError(folder, cause, "move or rename the folder.")
        return [
            *(str(self.parts.qemu), "-cpu", self.device.qemu_cpu),
            *(str(libraries / "ld-linux-aarch64.so.1"), "--inhibit-cache"),
            *("--library-path", ":".join(map(str, folders)), "--preload", LOADER, str(program)),
        ]

    def _environment(self, executable: Path) -> dict[str, str]:
        kept = {k: value for k, value in os.environ.items() if not k.startswith(_NOT_INHERITED)}
        return kept | {
            "TORCHKILN_DEVICE": self.device.name,
            "TORCHKILN_PLATFORM": str(_PLATFORMS[self.platform]),
            "TORCHKILN_EXECUTABLE": str(executable),
            "TORCHKILN_STAND_INS": str(self.runtime.absolute()),
            # It would otherwise choose by the core's name, and take SVE for granted.
            "OPENBLAS_CORETYPE": "ARMV8",
            # Debian's serial build would need no setting, but two callers at once corrupt it.
            "OPENBLAS_NUM_THREADS": "1",
        }


def open_emulator(
    root: Path, platform: str, device: Device | None = None, python: str = DEFAULT_PYTHON
) -> Emulator:
    """The emulator of the project at `root`, whose `emulator` target must have been built."""
    if not (root / RUNTIME / START).is_file():
        raise KilnError(root / RUNTIME, "the emulator is not built", f"run `{PROGRAM} emulator`.")
    device = device or devices_for(platform)[0]
    return Emulator(set_up_parts(python), root / RUNTIME, platform, device)
