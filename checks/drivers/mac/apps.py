"""The steps that put the build in an app, in each way that the manual describes, and run it."""

from __future__ import annotations

import re
import shlex
import shutil
import sys
from pathlib import Path

from drivers.junit import count, read_junit
from drivers.mac import simulator
from drivers.mac.bench import SCRIPTS, Bench
from drivers.process import environment
from drivers.suites import CHECKS
from torchkiln.declare.project import STOCK
from torchkiln.run.simulator import TESTBED
from torchkiln.run.testbed import APP, clone_testbed, open_python
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file

EXAMPLES = STOCK / "examples"
_BRIEFCASE = ("briefcase==0.4.7", "transformers==5.27.1", STOCK / "third_party/torchkiln_nn")
_PHOTO = "build/src/torchvision/test/assets/encode_jpeg/grace_hopper_517x606.jpg"
_PHASE_ID = "70C4C1170000000000000001"
_PHASE = rf"""
    {_PHASE_ID} = {{
        isa = PBXShellScriptBuildPhase;
        alwaysOutOfDate = 1;
        buildActionMask = 2147483647;
        files = ();
        inputPaths = ("$(TARGET_BUILD_DIR)/$(INFOPLIST_PATH)");
        name = "torchkiln embed";
        outputPaths = ();
        runOnlyForDeploymentPostprocessing = 0;
        shellPath = /bin/sh;
        shellScript = "sh \"$PROJECT_DIR/embed.sh\"";
    }};"""
_APPS_PHASES = r"(?s)buildPhases = \([^)]*(?=\)(?:(?!buildPhases).)*product-type\.application\")"


def _add_last_phase(file: Path) -> None:
    text, found = re.subn(_APPS_PHASES, rf"\g<0>{_PHASE_ID},", file.read_text())
    if found != 1:
        raise KilnError(file, "it does not have one app", "use CPython's testbed for iOS.")
    write_file(file, text.replace("objects = {", f"objects = {{{_PHASE}", 1).encode())


def embed_in_xcode(bench: Bench) -> None:
    """`embed` is the last phase of the testbed's app, which Xcode then signs."""
    clone, device, root = bench.scratch / "embed", simulator.chosen(bench), bench.project.root
    pinned = root / "build/src" / TESTBED / "iOS/testbed"
    python = open_python(bench.xcframework, device.arch)
    clone_testbed(python, pinned, device.deployment_target, clone)
    _add_last_phase(clone / f"{APP}.xcodeproj/project.pbxproj")
    launcher = STOCK / "scons"
    program = launcher if launcher.is_file() else Path(sys.executable).with_name("torchkiln")
    # The audit only warns, since an app that holds XCTest is not fit for an upload.
    command = [str(program), "embed", "--variant=ios-simulator", "--warn-only", "numpy"]
    # The PATH is that of an Xcode which was started from the Dock.
    lines = ["export PATH=/usr/bin:/bin:/usr/sbin:/sbin", f"cd {shlex.quote(str(root))} &&"]
    write_file(clone / "embed.sh", "\n".join([*lines, shlex.join(command), ""]).encode())
    write_file(clone / APP / "app/acceptance.py", (CHECKS / "acceptance.py").read_bytes())
    report = clone / "acceptance.xml"
    suite = ("acceptance", "--junit", report)
    bench.run(sys.executable, clone, "run", "--verbose", "--simulator", str(device), "--", *suite)
    if not (report.is_file() and count(read_junit(report), "passed")):
        raise KilnError("xcodebuild", "it succeeded without running the suite", "read its output.")
    for app in bench.files(clone, f"DerivedData/Build/Products/*/{APP}.app"):
        bench.run("codesign", "--verify", "--deep", "--strict", "--verbose", app)


def _copy(bench: Bench, example: str) -> Path:
    """Without what the user has built in it."""
    built = shutil.ignore_patterns(".*", "build", "dist", "logs", "wheels", "resources")
    return shutil.copytree(EXAMPLES / example, bench.scratch / "examples" / example, ignore=built)


def swift_package(bench: Bench) -> None:
    package = _copy(bench, "swift")
    (bench.scratch / "dist").symlink_to(bench.project.root / "dist")  # where Package.swift looks
    said = bench.run("swift", "run", "RunModel", bench.scratch / "demo.ptl", cwd=package)
    if "[9.5, 1.0]" not in said:
        raise KilnError("RunModel", "it did not print [9.5, 1.0]", "read its output above.")


def pod(bench: Bench) -> None:
    """run_model checks its own results."""
    folder = _copy(bench, "libtorch")
    shutil.copyfile(SCRIPTS / "Podfile", folder / "Podfile")
    variables = {
        "POD_FOLDER": str(bench.project.root / "dist/xcframework"),
        "OLDEST_IOS": simulator.chosen(bench).deployment_target,
        "LANG": "en_US.UTF-8",
    }
    bench.run("pod", "install", cwd=folder, env=environment() | variables)
    build = ["xcodebuild", "-workspace", "RunModel.xcworkspace", "-scheme", "RunModel"]
    build += ["-configuration", "Release", "-derivedDataPath", "out", "ARCHS=arm64"]
    bench.run(*build, "-destination", "generic/platform=iOS Simulator", "build", cwd=folder)
    program = folder / "out/Build/Products/Release-iphonesimulator/RunModel.app/RunModel"
    bench.simulate(program, bench.scratch / "demo.ptl")


def briefcase(bench: Bench) -> None:
    app, python = _copy(bench, "briefcase"), bench.install("briefcase", *_BRIEFCASE)
    (app / "wheels").mkdir()
    for variant in ("ios-device", "ios-simulator"):
        for wheel in bench.files(bench.dist(variant), "*.whl"):
            shutil.copy(wheel, app / "wheels")
    write_file(app / "tests/kilndemo.py", (SCRIPTS / "sample_app.py").read_bytes())
    bench.run(python, app / "fetch_weights.py", bench.project.root / _PHOTO)
    options = ["--test", "--no-input", "--config", 'test_sources=["tests"]']
    options += ["--device", simulator.chosen(bench).name]
    bench.run(python, "-m", "briefcase", "run", "iOS", *options, cwd=app)
