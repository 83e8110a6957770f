"""Packages wheels as `flet build` does for iOS, with LLVM's tools in place of Xcode's.

The steps are those of flet-dev/serious-python 4.5: package_command.dart, sitecustomize.dart,
sync_site_packages.sh, xcframework_utils.sh and Package.swift.
"""

from __future__ import annotations

import os
import plistlib
import shutil
from collections.abc import Sequence
from pathlib import Path

import pip

from torchkiln.apple.codesign import sign_framework
from torchkiln.audit.audit import audit_paths
from torchkiln.audit.rules import Finding, Rule, errors
from torchkiln.run.app_bundle import HostApp, make_container
from torchkiln.run.launch import Emulator, Launch
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove, walk, write_file
from torchkiln.support.programs import run
from torchkiln.toolchain.llvm import find_llvm

DEVICE, SIMULATORS = "arm64-iphoneos", ("arm64-iphonesimulator", "x86_64-iphonesimulator")
MINIMUM = "13.0"
# SwiftPM puts the packages here, but each .origin names the place that CocoaPods would choose.
PACKAGES = "serious_python_darwin_serious_python_darwin.bundle/site-packages"
_ORIGINS = "Frameworks/serious_python_darwin.framework/python.bundle/site-packages"
_DELETED = (".py", ".c", ".h", ".cpp", ".hpp", ".typed", ".pyi", ".pxd", ".pyx", ".a", ".pdb")
_DELETED_ON_PHONES = (*_DELETED, ".exe", ".dll")
# sys.platform stays the host's. Flet copies the file that the first call reads to another name.
_SITECUSTOMIZE = """\
import collections, platform, sys, sysconfig
sysconfig.get_config_vars()
platform.system = lambda: "iOS"
sysconfig.get_platform = lambda: "ios-{minimum}-{slice}"
Version = collections.namedtuple("Version", "system release model is_simulator")
platform.ios_ver = lambda: Version("iOS", "{minimum}", "iPhone", "simulator" in "{slice}")
sys.implementation._multiarch = "{slice}".replace("-", "_")
"""
# A Flet app links every framework, so their initialisers run before Python does. Here Python is
# running, but a call through ctypes leaves them no thread state. No .pth file is run.
_LAUNCH = """\
import ctypes, glob, os, runpy, sys
bundle, dlopen = os.path.dirname(sys.executable), ctypes.CDLL(None).dlopen
dlopen.restype = ctypes.c_void_p
for name in sorted(glob.glob("*.framework", root_dir=f"{bundle}/Frameworks")):
    path = f"{bundle}/Frameworks/{name}/{name.removesuffix('.framework')}"
    dlopen(os.fsencode(path), os.RTLD_NOW) or ctypes.CDLL(path)  # The second says what is wrong.
sys.path.insert(0, f"{bundle}/{sys.argv[1]}")
del sys.argv[:2]
runpy.run_path(sys.argv[0], run_name="__main__")
"""


def install(python: Path, requirements: Sequence[str], work: Path) -> None:
    """Fill a folder of `work` for each slice. As in Flet, a requirement may be an option of pip."""
    for each in (DEVICE, *SIMULATORS):
        target, custom = work / each, work / f"{each}-site"
        text = _SITECUSTOMIZE.format(minimum=MINIMUM, slice=each)
        write_file(custom / "sitecustomize.py", text.encode())
        command = [str(python), f"{pip.__path__[0]}/__pip-runner__.py", "install", "--upgrade"]
        command += ["--disable-pip-version-check", "--only-binary", ":all:"]
        # Flet lets pip compile too, and then deletes what that made.
        command += ["--no-compile", "--target", str(target), *requirements]
        variables = {"PYTHONPATH": str(custom), "PYTHONNOUSERSITE": "1"}
        run(command, f"build or name a wheel for {each}.", env=os.environ | variables)
    _check_alike(work)
    # Only the device's folder reaches an app. A file that does not compile stops Flet.
    run([python, "-m", "compileall", "-q", "-b", work / DEVICE])
    for name in walk(work / DEVICE):
        if name.endswith(_DELETED_ON_PHONES) or {"bin", "__pycache__"} & {*name.split("/")}:
            remove(work / DEVICE / name)
    for folder, _, _ in os.walk(work / DEVICE, topdown=False):
        if not os.listdir(folder):
            os.rmdir(folder)


def _check_alike(work: Path) -> None:
    """The simulator runs the device's Python files."""
    for name in walk(work / DEVICE):
        for other in (work / each / name for each in SIMULATORS if name.endswith(".py")):
            if not other.is_file() or other.read_bytes() != (work / DEVICE / name).read_bytes():
                raise KilnError(other, "it is not as for the device", "build all from one source.")


def _binaries(folder: Path) -> dict[str, Path]:
    names = (name for name in walk(folder) if name.endswith((".so", ".dylib")))
    return {name.partition(".")[0]: folder / name for name in names}


def lay_out(work: Path, bundle: Path, slices: Sequence[str]) -> list[Path]:
    """Put what `install` left into an app for these slices, and return its new frameworks."""
    llvm, frameworks = find_llvm(), []
    binaries = {each: _binaries(work / each) for each in (DEVICE, *slices)}
    shutil.copytree(work / DEVICE, bundle / PACKAGES, copy_function=os.link)
    for stem, file in binaries[DEVICE].items():
        name = stem.replace("/", ".")
        place = f"{name}.framework/{name}"
        binary = bundle / "Frameworks" / place
        if lacking := [each for each in slices if stem not in binaries[each]]:
            raise KilnError(file, f"{lacking[0]} has no such binary", "build all from one source.")
        remove(bundle / PACKAGES / file.relative_to(work / DEVICE))
        write_file(bundle / PACKAGES / f"{stem}.fwork", f"Frameworks/{place}\n".encode())
        write_file(f"{binary}.origin", f"{_ORIGINS}/{stem}.fwork\n".encode())
        parts = [binaries[each][stem] for each in slices]
        if len(parts) > 1:
            run([llvm.tool("llvm-lipo"), "-create", *parts, "-output", binary])
        else:
            shutil.copy(parts[0], binary)
        # Since 4.3.2 Flet also renames dependencies. Our wheels must do without that.
        run([llvm.tool("llvm-install-name-tool"), "-id", f"@rpath/{place}", binary])
        write_file(binary.with_name("Info.plist"), _info(name))
        sign_framework(binary.parent)
        frameworks.append(binary.parent)
    return frameworks


def _info(name: str) -> bytes:
    """It is the same for the simulator."""
    info = {
        "CFBundleName": name,
        "CFBundleExecutable": name,
        "CFBundleIdentifier": f"org.python.{name.replace('_', '-').lstrip('-')}",
        "CFBundlePackageType": "FMWK",
        "CFBundleShortVersionString": "1.0",
        "CFBundleSupportedPlatforms": ["iPhoneOS"],
        "CFBundleVersion": "1",
        "MinimumOSVersion": MINIMUM,
    }
    return plistlib.dumps(info)


def faults(frameworks: Sequence[Path]) -> list[Finding]:
    """The audit's errors, but for the privacy manifests, which Flet takes from no wheel."""
    found = errors(audit_paths(frameworks, quick=False))
    return [each for each in found if each.rule != Rule.PRIVACY_MANIFEST.label]


def launch(emulator: Emulator, app: HostApp) -> Launch:
    """Python in an app that `lay_out` has filled. A script follows it."""
    write_file(app.executable, b"")
    make_container(app)
    python = emulator.python(app)
    return Launch((*python.command, "-c", _LAUNCH, PACKAGES), python.environment)
