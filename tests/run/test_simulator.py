"""The layouts of Python.xcframework are those of `create_xcframework` in CPython's
Apple/__main__.py, and of iOS/README.rst before it. The old testbed is the real one, from the pin.
"""

import json
import os
import plistlib
import re
import subprocess
import sys
from types import SimpleNamespace

import pytest

from apple.standins import StandIns
from apple.xcode import Xcode
from embed.fixtures import isolated  # noqa: F401
from package.miniature import DEVICE, SIMULATOR, torch_wheel
from torchkiln.declare.project import Project
from torchkiln.embed.options import EmbedOptions
from torchkiln.embed.wheelhouse import WheelRequest
from torchkiln.run import runners
from torchkiln.run.simulator import run_in_simulator
from torchkiln.run.testbed import clone_testbed, open_python
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove, write_file

SLICE = "ios-arm64_x86_64-simulator"
PLIST, MAIN = "iOSTestbed/iOSTestbed-Info.plist", "iOSTestbed/main.m"
PROJECT = "iOSTestbed.xcodeproj/project.pbxproj"
# Apple/testbed's driver passes on xcodebuild's status, which is 65 for any failure. Its app runs
# the first argument as a module, in app/, with app/ and app_packages/ on the path.
DRIVER = b"""
import os, pathlib, subprocess, sys
app = pathlib.Path(__file__).parent / "iOSTestbed"
print("driver", app, *sys.argv[1:], sep="|", flush=True)
command = [sys.executable, "-S", "-m", *sys.argv[sys.argv.index("--") + 1 :]]
env = {**os.environ, "PYTHONPATH": str(app / "app_packages")}
sys.exit(65 if subprocess.call(command, cwd=app / "app", env=env) else 0)
"""
SETTINGS = b"""
shellScript = "source $PROJECT_DIR/Python.xcframework/build/utils.sh";
IPHONEOS_DEPLOYMENT_TARGET = 13.0;
"""


@pytest.fixture(autouse=True)
def xcode(tmp_path, monkeypatch):
    xcode = Xcode(tmp_path / "Xcode.app")
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setenv("PATH", xcode.on(os.environ["PATH"]))
    return xcode


@pytest.fixture
def old_python(tmp_path):
    python = tmp_path / "b9/Python.xcframework"
    for folder in ("bin", "lib/python3.13/lib-dynload"):
        (python / SLICE / folder).mkdir(parents=True)
    return python


@pytest.fixture
def python(tmp_path):
    python = tmp_path / "b13/Python.xcframework"
    for folder in ("bin", "lib", "lib-arm64/python3.13/lib-dynload"):
        (python / SLICE / folder).mkdir(parents=True)
    (python / SLICE / "lib/libpython3.13.dylib").symlink_to("../Python.framework/Python")
    write_file(python / "lib/python3.13/os.py", b"")
    write_file(python / "build/utils.sh", b"")
    write_file(python.with_name("testbed") / "__main__.py", DRIVER)
    write_file(python.with_name("testbed") / PROJECT, SETTINGS)
    write_file(python.with_name("testbed") / PLIST, plistlib.dumps({}))
    write_file(python.with_name("testbed") / MAIN, b"")
    (python.with_name("testbed") / "Python.xcframework").symlink_to("../Python.xcframework")
    return python


@pytest.fixture
def run(tmp_path, python):
    def run(*arguments, python=python, testbed=tmp_path, work="work", cwd=tmp_path):
        write_file(tmp_path / work / "app_packages/numpy/__init__.py", b"N = 5")
        facts = ("arm64", (17, 0, 0), tmp_path / work)
        return run_in_simulator(testbed, python, *facts, list(map(str, arguments)), cwd)

    return run


def deployment_targets(clone):
    return set(re.findall(r"IPHONEOS_DEPLOYMENT_TARGET = (.*);", (clone / PROJECT).read_text()))


def test_the_old_layout_runs_in_the_pinned_testbed(tmp_path, run, old_python, testbed, monkeypatch):
    tools = StandIns(tmp_path / "bin", monkeypatch)
    tools.add("xcodebuild", "sys.exit(65)")
    clone = tmp_path / "work/testbed"
    write_file(clone / "iOSTestbed/app_packages/stale.py", b"")
    write_file(tmp_path / "acceptance.py", b"import torch\n")
    assert run(tmp_path / "acceptance.py", python=old_python, testbed=testbed) == 65
    [call] = tools.calls
    assert call[1:8] == [
        *("test", "-project", str(clone / "iOSTestbed.xcodeproj"), "-scheme", "iOSTestbed"),
        *("-destination", "platform=iOS Simulator,name=iPhone 18,OS=27.0,arch=arm64"),
    ]
    assert (deployment_targets(testbed), deployment_targets(clone)) == ({"12.0"}, {"17.0"})
    app = clone / "iOSTestbed"
    [module] = plistlib.loads((app / "iOSTestbed-Info.plist").read_bytes())["TestArgs"]
    assert (app / f"app/{module}.py").is_file()
    assert (app / "app/acceptance.py").read_bytes() == b"import torch\n"
    assert (app / "app_packages/numpy/__init__.py").exists()
    assert not (app / "app_packages/stale.py").exists()
    assert (clone / "Python.xcframework").resolve() == old_python

    tools.add("xcodebuild")
    with pytest.raises(KilnError, match="without running the program"):
        run("-c", "pass", python=old_python, testbed=testbed)


def test_the_app_gets_one_scene_delegate(tmp_path, old_python, testbed):
    """beeware/toga#4695: built with the SDK of iOS 27, an app without one is ended at launch.

    CPython's Platforms/Apple/testbed names its own by the same keys.
    """
    clone, again, python = tmp_path / "clone", tmp_path / "again", open_python(old_python, "arm64")
    clone_testbed(python, testbed, "17.0", clone)
    before, info = (plistlib.loads((each / PLIST).read_bytes()) for each in (testbed, clone))
    assert before.pop("UIApplicationSceneManifest")["UISceneConfigurations"] == {}
    scenes = info.pop("UIApplicationSceneManifest")["UISceneConfigurations"]
    assert info == before
    [scene] = scenes["UIWindowSceneSessionRoleApplication"]
    name, code = scene["UISceneDelegateClassName"], (clone / MAIN).read_text()
    assert code.startswith((testbed / MAIN).read_text())
    assert f"@interface {name} : UIResponder <UIWindowSceneDelegate>" in code
    assert f"@implementation {name}\n" in code
    assert "main.m in Sources" in (clone / PROJECT).read_text()

    clone_testbed(python, clone, "17.0", again)
    assert all((again / f).read_bytes() == (clone / f).read_bytes() for f in (PLIST, MAIN))


def test_the_new_layout_runs_in_its_own_testbed(tmp_path, run, python, capfd):
    write_file(python.with_name("testbed") / "DerivedData/large", b"")
    assert run("-c", "import numpy; print('N is', numpy.N)") == 0
    output, clone = capfd.readouterr().out, tmp_path / "work/testbed"
    assert "|run|--simulator|iPhone 18,OS=27.0,arch=arm64|--|" in output
    assert "N is 5" in output
    assert deployment_targets(clone) == {"17.0"}
    assert deployment_targets(python.with_name("testbed")) == {"13.0"}
    assert not (clone / "DerivedData").exists()


@pytest.mark.parametrize("how", ["script", "-m", "-c"])
def test_a_program_gets_its_arguments_its_folder_and_its_status(tmp_path, run, capfd, how):
    code = "import json, sys, near\nprint(json.dumps([__name__, open('data').read(), *sys.argv]))"
    code += "\nsys.exit(near.STATUS)"
    files = {"my script.py": code, "module.py": code, "near.py": "STATUS = 7", "data": "read"}
    for name, text in files.items():
        write_file(tmp_path / "mon café" / name, text.encode())
    program = {"script": ["my script.py"], "-m": ["-m", "module"], "-c": ["-c", code]}[how]
    arguments = ["a b", "", "$(HOME) 'é\"", "--"]
    assert run(*program, *arguments, cwd=tmp_path / "mon café") == 7
    name, data, _, *given = json.loads(capfd.readouterr().out.splitlines()[-1])
    assert (name, data, given) == ("__main__", "read", arguments)


@pytest.mark.parametrize(
    ("code", "status"),
    [("1 / 0", 1), ("raise SystemExit('no')", 1), ("import os; os._exit(9)", 65)],
)
def test_a_program_that_breaks_fails(run, code, status):
    assert run("-c", code) == status


def test_a_mac_runs_the_build_in_the_simulator(tmp_path, python, monkeypatch):
    torch_wheel(tmp_path, SIMULATOR)
    monkeypatch.setattr(runners, "sys", SimpleNamespace(**vars(sys) | {"platform": "darwin"}))
    facts = (tmp_path / "dist/ios-simulator", "3.13", "", str(python))
    assert runners.runner_for(Project(tmp_path), DEVICE, *facts) is None
    runner = runners.runner_for(Project(tmp_path), SIMULATOR, *facts)
    launch = runner.python(WheelRequest(), EmbedOptions())
    code = "import functorch; raise SystemExit(7)"
    assert subprocess.call([*launch.command, "-c", code], env=launch.environment) == 7
    module = "testbed/iOSTestbed/app_packages/torch/_C.cpython-313-iphonesimulator.so"
    assert (tmp_path / "build/ios-simulator/apps/simulator" / module).is_file()
    remove(tmp_path / "build/ios-simulator/apps/simulator/app_packages")
    done = subprocess.run([*launch.command, "-c", ""], env=launch.environment, capture_output=True)
    assert done.returncode == 2 and b"Fix:" in done.stderr, done.stderr


def test_the_testbed_is_kept_out_of_a_spaced_path(run, capfd):
    assert run("-c", "pass", work="my work") == 0
    assert " " not in capfd.readouterr().out.split("|")[1]


def test_bad_input_is_refused(tmp_path, run, python, old_python, xcode):
    def refused(message, *arguments, **options):
        with pytest.raises(KilnError, match=message):
            run(*(arguments or ["-c", "pass"]), **options)

    refused("no such script", tmp_path / "absent.py")
    refused("give a script, -c CODE or -m MODULE", "-m")
    refused("not CPython's iOS testbed", python=old_python)
    refused(f"no {SLICE}/bin", python=tmp_path)
    xcode.write("state", "tools-only")
    refused("only the Command Line Tools")
    write_file(python.with_name("testbed") / PROJECT, b"a project from before the new layout")
    refused("only the testbed that came with it")
    remove(python / SLICE / "lib-arm64")
    refused("lib-arm64")
