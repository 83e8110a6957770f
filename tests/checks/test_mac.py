"""`try-mac`, with stand-ins for Xcode and for the builds. Nothing stands in for a GPU.

Where their behaviour comes from:
- The testbed's driver passes its last words to `python -m`, and builds in DerivedData: CPython's
  iOS/testbed/__main__.py. Its Xcode project is the real one, from the pin.
- A script phase runs in /bin/sh with PROJECT_DIR set: that project's own phases.
"""

import functools
import os
import re
import shutil
import subprocess
import sys
import tarfile
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from types import SimpleNamespace

import pytest

from apple.dylibs import snapshot, wrap
from apple.standins import StandIns
from apple.xcode import Xcode, runtime
from embed.fixtures import testbed  # noqa: F401
from torchkiln.apple import codesign
from torchkiln.commands.grammar import run_command
from torchkiln.declare.project import STOCK, Project
from torchkiln.declare.stock import stock_module
from torchkiln.graph.names import TARGETS
from torchkiln.plan.request import VARIABLES
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_file, write_file

apps, bench, command, simulator, steps = (
    stock_module(f"drivers.mac.{name}")
    for name in ("apps", "bench", "command", "simulator", "steps")
)
KILN = """
import os, pathlib
given = dict(word.split("=", 1) for word in sys.argv[1:] if "=" in word)
project = pathlib.Path(os.environ["TORCHKILN_PROJECT"])
print(*(file.read_text() for file in project.glob(f"variants/{given['variant']}.yaml")))
if set(os.environ.get("BROKEN", "nothing").split()) <= set(sys.argv):
    print(*(f"line {n}" for n in range(200)), os.environ.get("MY_TOKEN"), sep="\\n")
    sys.exit(2)
(project / "dist" / given["variant"]).mkdir(parents=True, exist_ok=True)
(project / "dist" / given["variant"] / "torch-1.whl").touch()
"""
PYTHON = """
import os
if "venv" in sys.argv:
    os.makedirs(sys.argv[-1] + "/bin")
    os.symlink(sys.argv[0], sys.argv[-1] + "/bin/python")
if "briefcase" in sys.argv:
    assert os.listdir("wheels") and os.path.isfile("tests/kilndemo.py")
"""
DRIVER = """
import os, pathlib, re, subprocess, sys
here = pathlib.Path(__file__).parent
project = (here / "iOSTestbed.xcodeproj/project.pbxproj").read_text()
target = re.search(r'isa = PBXNativeTarget;[^}]*product-type.application"', project)[0]
last = re.findall(r"[0-9A-F]{24}", re.search(r"buildPhases = [(](.*?)[)]", target, re.S)[1])[-1]
script = re.search(last + r' = {[^}]*shellScript = "(.*)";', project)[1].replace('\\\\"', '"')
subprocess.run(["sh", "-c", script], env={**os.environ, "PROJECT_DIR": here}, check=True)
(here / "DerivedData/Build/Products/Debug-iphonesimulator/iOSTestbed.app").mkdir(parents=True)
module, _, report = sys.argv[sys.argv.index("--") + 1 :]
assert (here / f"iOSTestbed/app/{module}.py").is_file()
if not os.environ.get("IDLE"):
    pathlib.Path(report).write_text('<testsuite><testcase name="a"/></testsuite>')
"""


class Mac:
    def __init__(self, folder, monkeypatch):
        self.root, self.xcode = folder / "my café $HOME", Xcode(folder / "Xcode.app")
        monkeypatch.setenv("PATH", self.xcode.on(os.environ["PATH"]))
        monkeypatch.setenv("TMPDIR", str(folder))
        self.tools = tools = StandIns(folder / "bin", monkeypatch)
        for name in ("pod", "codesign", "cargo", "rustc", "cmake", "git", "scons"):
            tools.add(name)
        programs = {"kiln": KILN, "python": PYTHON, "swift": "print([9.5, 1.0])"}
        for name, code in {**programs, "xcodebuild": "print('Xcode 27.0')"}.items():
            tools.add(name, code)
        monkeypatch.setattr(bench, "KILN", (str(tools.folder / "kiln"),))
        monkeypatch.setattr(bench, "find_interpreter", lambda _: tools.folder / "python")
        monkeypatch.setattr(apps, "STOCK", tools.folder)
        machine = SimpleNamespace(system=lambda: "Darwin", machine=lambda: "arm64")
        monkeypatch.setattr(command, "platform", machine)
        self.python = folder / "release/Python.xcframework"
        for name in ("bin/python", "lib/python3.13/os.py"):
            write_file(self.python / "ios-arm64_x86_64-simulator" / name, b"")

    def run(self, *words, own_python=True):
        python = [f"python_xcframework={self.python}"] * own_python
        return run_command("try-mac", [*words, *python], Project(self.root))

    @property
    def report(self):
        return (self.root / "build/try-mac/py3.13/report.md").read_text()

    @property
    def results(self):
        return dict(re.findall(r"(?m)^\| (\S+) \| (.*) \| \d+ \|$", self.report))

    def calls(self, name):
        return [call[1:] for call in self.tools.calls if call[0] == name]


@pytest.fixture
def mac(tmp_path, monkeypatch):
    return Mac(tmp_path, monkeypatch)


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac would build everything")
def test_anything_but_a_mac_is_refused_before_a_file_is_written(tmp_path):
    env = {**os.environ, "PYTHONPATH": STOCK / "site_scons", "TORCHKILN_PROJECT": tmp_path}
    words = [sys.executable, "-m", "torchkiln", "try-mac"]
    done = subprocess.run(words, env=env, capture_output=True, text=True)
    assert (done.returncode, done.stdout, list(tmp_path.iterdir())) == (2, "", [])
    assert done.stderr.startswith("try-mac: it needs a Mac with Apple silicon, and this is Linux")


@pytest.mark.parametrize("words", [["metl"], ["--tolerate", "metl"], ["python=three"]])
def test_bad_input_is_refused_at_once(mac, words):
    with pytest.raises(KilnError, match=r"did you mean 'metal'|python=three"):
        mac.run(*words)
    assert mac.tools.calls == []


def test_a_whole_run_tries_every_step(mac, testbed):  # noqa: F811
    own = shutil.copytree(testbed, mac.python.with_name("testbed"), copy_function=shutil.copyfile)
    (own / "__main__.py").write_text(DRIVER)
    assert mac.run() == 1
    assert list(mac.results) == list(steps.STEPS)
    # The stand-in builds no frameworks, and to sign none must not pass.
    others = {name: text.split(":")[0] for name, text in mac.results.items() if text != "passed"}
    assert others == {"keychain": "not tried"} | {f"{v}.codesign": "failed" for v in steps.VARIANTS}
    assert "| Xcode | Xcode 27.0 |" in mac.report
    assert "| macOS | unknown (" in mac.report or sys.platform == "darwin"

    for words in mac.calls("kiln"):
        settings = dict(word.split("=", 1) for word in words if re.match(r"\w+=", word))
        assert settings.keys() <= VARIABLES.keys()
        assert words[0] == "run" or {w for w in words if "=" not in w} <= {*TARGETS, "-k", "libc10"}
    assert mac.calls("scons") == [["embed", "--variant=ios-simulator", "--warn-only", "numpy"]]
    [verified] = mac.calls("codesign")
    assert verified[:3] == ["--verify", "--deep", "--strict"]
    ran = [call for call in mac.tools.calls if str(bench.SCRIPTS / "back_ends.py") in call]
    actions = [(call[0], call[call.index(str(bench.SCRIPTS / "back_ends.py")) + 1]) for call in ran]
    on_the_mac = [("python", name) for name in ("accelerate", "mps", "lower")]
    assert actions == [*on_the_mac, ("kiln", "metal"), ("kiln", "coreml")]
    for feature, name in (("mps", steps.MAC), ("metal", steps.SIMULATOR), ("coreml", steps.DEVICE)):
        side = Project(mac.root / "build/try-mac" / feature).variant(name)
        assert side.features == Project(STOCK).variant(name).features | {feature}
    assert "{metal: on}" in (mac.root / "build/try-mac/py3.13/metal.run.log").read_text()
    assert sorted(each.name for each in mac.root.iterdir()) == ["build", "dist"]


def test_it_goes_on_after_a_failure_and_shows_the_end_of_its_log(mac, monkeypatch):
    monkeypatch.setenv("BROKEN", "variant=ios-simulator all")
    monkeypatch.setenv("MY_TOKEN", "sesame-1234")
    assert mac.run("metal", "mps.run") == 1
    assert mac.results == {
        **dict.fromkeys(["xcode", "simulator", "mps.build", "mps.run", "metal.device"], "passed"),
        "metal.build": "failed: torchkiln: it exited with status 2",
        "metal.run": "not tried: it needs metal.build",
    }
    log = (mac.root / "build/try-mac/py3.13/metal.build.log").read_text()
    assert "line 0\n" in log and "line 0\n" not in mac.report
    assert "    line 199\n    ***\n" in mac.report and "sesame" not in log
    assert mac.run("metal", "--tolerate", "metal.build") == 1
    assert mac.run("metal", "--tolerate", "metal.build", "--tolerate", "metal.run") == 0
    assert mac.results["metal.build"].startswith("failed")


def test_what_this_mac_lacks_is_not_tried(mac, monkeypatch):
    mac.xcode.have(runtime("27.0", "iPhone 18", archs=["arm64"]))
    monkeypatch.setenv("PATH", mac.xcode.on(mac.tools.folder))
    (mac.tools.folder / "cargo").unlink()
    assert mac.run("ios-simulator-x86_64.examples", "ios-device.packages") == 1
    assert re.match("not tried: .*Variant universal", mac.results["ios-simulator-x86_64.examples"])
    assert mac.results["ios-device.packages"] == "not tried: install cargo"

    mac.xcode.write("state", "tools-only")
    before = mac.calls("kiln")
    assert mac.run("mps") == 1
    assert "Command Line Tools" in mac.results["xcode"]
    assert mac.calls("kiln") == before


def test_success_without_the_right_result_is_a_failure(mac, testbed, monkeypatch):  # noqa: F811
    own = shutil.copytree(testbed, mac.python.with_name("testbed"), copy_function=shutil.copyfile)
    (own / "__main__.py").write_text(DRIVER)
    monkeypatch.setenv("IDLE", "1")
    mac.tools.add("swift", "print([9.5, 0.0])")
    assert mac.run("swiftpm", "ios-simulator.embed") == 1
    assert mac.results["swiftpm"] == "failed: RunModel: it did not print [9.5, 1.0]"
    assert "without running the suite" in mac.results["ios-simulator.embed"]


def test_codesign_judges_a_copy_that_we_signed(mac, monkeypatch):
    monkeypatch.setattr(codesign, "_on_mac", lambda: False)
    built = wrap(mac.root / "dist/macos-arm64/Frameworks", platform="macosx", sign=False)
    before = snapshot(built)
    sealed = "open(sys.argv[-1] + '/Versions/Current/_CodeSignature/CodeResources')"
    for verdict, status in ((sealed, 0), ("sys.exit(1)", 1)):
        mac.tools.add("codesign", verdict)
        assert mac.run("macos-arm64.codesign") == status
    assert mac.calls("codesign")[0][:2] == ["--verify", "--strict"]
    assert snapshot(built) == before


def test_an_identity_that_left_an_ad_hoc_signature_fails(mac, monkeypatch):
    monkeypatch.setattr(codesign, "_on_mac", lambda: False)
    wrap(mac.root / "build/try-mac/keychain/dist/ios-device/Frameworks")
    assert mac.run("keychain", "identity=Apple Development: A $(B)") == 1
    assert "identity=Apple Development: A $(B)" in mac.calls("kiln")[0]
    assert mac.results["keychain"].endswith("it is signed ad hoc")


def test_a_program_that_hangs_is_ended_with_its_children(mac, monkeypatch):
    os.mkfifo(pipe := mac.tools.folder / "pipe")
    reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
    script = f"#!/bin/sh\necho started\n(echo child; sleep 60) > '{pipe}' &\nwait\n"
    write_file(mac.tools.folder / "kiln", script.encode(), executable=True)
    monkeypatch.setattr(bench, "BUILD_LIMIT", 1)
    assert mac.run("doctor", "simulator") == 1
    assert mac.results["doctor"] == "failed: torchkiln: it did not finish in 1 s"
    assert mac.results["simulator"] == "passed" and "    started\n" in mac.report
    assert (os.read(reader, 9), os.read(reader, 9)) == (b"child\n", b"")  # no writer is left
    os.close(reader)


def test_a_fault_of_ours_costs_one_step_and_an_interruption_leaves_the_report(mac, monkeypatch):
    def interrupt(_):
        raise KeyboardInterrupt

    for name, action in (("doctor", lambda _: 1 / 0), ("sdk", interrupt)):
        monkeypatch.setitem(steps.STEPS, name, steps.STEPS[name]._replace(action=action))
    with pytest.raises(KeyboardInterrupt):
        mac.run("doctor", "simulator", "sdk")
    assert [text.split(":")[0] for text in mac.results.values()] == [
        *("passed", "failed", "passed", "not tried")
    ]
    assert "Traceback" in mac.report


def test_the_simulators_python_is_downloaded_once_and_verified(mac, tmp_path, monkeypatch):
    archive = tmp_path / "served/3.13-b1/Python-3.13-iOS-support.b1.tar.gz"
    archive.parent.mkdir(parents=True)
    with tarfile.open(archive, "w:gz") as tar:
        tar.add(mac.python, mac.python.name)
    handler = functools.partial(SimpleHTTPRequestHandler, directory=tmp_path / "served")
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(simulator, "RELEASES", f"http://127.0.0.1:{server.server_port}")
        for digest, status in (("0" * 64, 1), (digest_file(archive), 0)):
            monkeypatch.setitem(simulator.PINS, "3.13", ("b1", digest))
            assert mac.run("simulator", own_python=False) == status
            assert ("its SHA-256 is" in mac.report) == bool(status)
            archive.unlink(missing_ok=True)
        server.shutdown()


def test_a_python_of_another_version_is_refused(mac):
    library = Path(*mac.python.glob("*/lib/python3.13"))
    library.rename(library.with_name("python3.14"))
    assert mac.run("simulator") == 1
    assert "it holds Python 3.14, not 3.13" in mac.results["simulator"]
