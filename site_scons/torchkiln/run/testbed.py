"""CPython's testbed: the Xcode project that runs Python in a simulator.

A Python.xcframework has its standard library either in each slice, or once in a lib/ of its own
with a script that completes it for a slice. Each layout needs a testbed of its own age.
"""

from __future__ import annotations

import re
from dataclasses import dataclass
from pathlib import Path

from torchkiln.apple.macho import parse_version
from torchkiln.apple.plists import dump_plist, read_plist
from torchkiln.declare.variant import Variant
from torchkiln.embed.destination import python_in
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove, walk, write_file
from torchkiln.toolchain.simctl import choose_simulator

# The testbed has these names written in.
APP = "iOSTestbed"
_XCFRAMEWORK = "Python.xcframework"
_SLICE = "ios-arm64_x86_64-simulator"
_PROJECT = f"{APP}.xcodeproj/project.pbxproj"
_PLIST, _MAIN = f"{APP}/{APP}-Info.plist", f"{APP}/main.m"
_INSTALLER = "build/utils.sh"
_LEFT_OUT = re.compile(r"(Python\.xcframework|DerivedData|[^/]*\.xcresult)(/|$)")
_UNPACK = "unpack a whole release for iOS, and name the Python.xcframework in it."
_SCENE_DELEGATE = b"""
@interface KilnSceneDelegate : UIResponder <UIWindowSceneDelegate>
@property(nonatomic, strong) UIWindow *window;
@end
@implementation KilnSceneDelegate
@end
"""


@dataclass(frozen=True)
class SimulatorPython:
    """A Python.xcframework that can run in a simulator."""

    folder: Path
    version: str
    testbed: Path | None  # the one that came with it


def open_python(xcframework: Path, arch: str) -> SimulatorPython:
    folder = xcframework.resolve()
    shared = (folder / "lib").is_dir()
    library = "lib" if shared else f"{_SLICE}/lib"
    needed = [f"{_SLICE}/bin", library, *([f"{_SLICE}/lib-{arch}", _INSTALLER] if shared else [])]
    if missing := [name for name in needed if not (folder / name).exists()]:
        raise KilnError(xcframework, f"it has no {missing[0]}, which a simulator needs", _UNPACK)
    if not (version := python_in(folder / library)):
        raise KilnError(xcframework, f"its {library} holds no single standard library", _UNPACK)
    testbed = folder.with_name("testbed")
    if _is_testbed(testbed):
        uses_installer = _INSTALLER.encode() in (testbed / _PROJECT).read_bytes()
        if (folder / _INSTALLER).is_file() if uses_installer else not shared:
            return SimulatorPython(folder, version, testbed)
    if shared:
        cause = "only the testbed that came with it can run it, and that is not beside it"
        raise KilnError(xcframework, cause, _UNPACK)
    return SimulatorPython(folder, version, None)


def clone_testbed(
    python: SimulatorPython, pinned: Path, deployment_target: str, clone: Path
) -> None:
    """The testbed's own `clone` needs Python 3.12, and would copy read-only modes."""
    testbed = python.testbed or pinned
    if not _is_testbed(testbed):
        raise KilnError(testbed, "it is not CPython's iOS testbed", "name its iOS/testbed folder.")
    remove(clone)
    for name in walk(testbed):
        if not _LEFT_OUT.match(name):
            write_file(clone / name, (testbed / name).read_bytes())
    (clone / _XCFRAMEWORK).symlink_to(python.folder)
    # Testbeds ask for iOS 12 or 13, which Xcode 27 refuses.
    setting = f"IPHONEOS_DEPLOYMENT_TARGET = {deployment_target};".encode()
    project = (clone / _PROJECT).read_bytes()
    write_file(clone / _PROJECT, re.sub(rb"IPHONEOS_DEPLOYMENT_TARGET = [^;]*;", setting, project))
    _add_scene_delegate(clone)


def _add_scene_delegate(clone: Path) -> None:
    """iOS ends an app that has none at launch, if it was built with the SDK of iOS 27."""
    info = read_plist(clone / _PLIST)
    if "UISceneDelegateClassName" in repr(info):
        return
    scene = {"UISceneConfigurationName": "Main", "UISceneDelegateClassName": "KilnSceneDelegate"}
    info["UIApplicationSceneManifest"] = {
        "UIApplicationSupportsMultipleScenes": False,
        "UISceneConfigurations": {"UIWindowSceneSessionRoleApplication": [scene]},
    }
    write_file(clone / _PLIST, dump_plist(info))
    write_file(clone / _MAIN, (clone / _MAIN).read_bytes() + _SCENE_DELEGATE)


def _is_testbed(folder: Path) -> bool:
    return all((folder / name).is_file() for name in ("__main__.py", _PROJECT, _PLIST, _MAIN))


def check_simulator(variant: Variant, python_xcframework: str) -> str:
    simulator = choose_simulator(
        variant.arch, parse_version(variant.deployment_target) or (0, 0, 0)
    )
    if not python_xcframework:
        fix = "add python_xcframework=PATH/Python.xcframework."
        raise KilnError(f"variant={variant.name}", "the simulator needs a Python to run", fix)
    python = open_python(Path(python_xcframework), variant.arch)
    testbed = python.testbed or "the pinned testbed"
    return f"{simulator.name} with iOS {simulator.system}, in {testbed}"
