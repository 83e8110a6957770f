"""Package the wheels in dist/ as Flet does, audit both apps, and run them in the emulator.

Build `wheel` or `wheels` for the three flet- variants, and `emulator`. Then, in the project:

    PYTHONPATH=site_scons python checks/flet_app.py [--python 3.X] [--no-acceptance] [NAME ...]

Each NAME is installed and imported, and the default is torch. With torch, the device's app also
runs the acceptance suite. pip uses the network for dependencies, and takes any other option.
"""

import argparse
import sys
from pathlib import Path

from drivers import flet_packaging as flet
from drivers.junit import read_junit
from drivers.requirements import RUNTIME
from torchkiln.audit.report import as_text
from torchkiln.declare.variant import DEFAULT_PYTHON, dist_name
from torchkiln.run.app_bundle import HostApp
from torchkiln.run.launch import open_emulator
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import call
from torchkiln.support.scratch import scratch_folder
from torchkiln.toolchain.interpreter import find_interpreter, install_requirements

VARIANTS = ("flet-device", "flet-simulator", "flet-simulator-x86_64")
APPS = {"iphoneos": [flet.DEVICE], "iphonesimulator": flet.SIMULATORS}
# The starts of the names of the acceptance checks that script a module.
_SCRIPTING = ("jit_", "deep_script_containers")
MODULES = {"pyyaml": "yaml"}


def wheel_folders(python):
    for variant in VARIANTS:
        dist = Path("dist", dist_name(variant, python))
        wheels = [*dist.glob("*.whl"), *dist.glob("packages/*/*.whl")]
        if not wheels:
            fix = f"run `./scons variant={variant} python={python} wheel`."
            raise KilnError(dist, "it has no wheel", fix)
        yield from {wheel.parent for wheel in wheels}


def accept(python, interpreter, report):
    """Only Flet's own index has NumPy for iOS 13, so Linux's judges the results."""
    wanted = [each for each in RUNTIME if each.startswith("numpy")]
    numpy = install_requirements(
        interpreter, wanted, ["manylinux_2_28_aarch64", "manylinux2014_aarch64"]
    )
    command = [*python.command, Path(__file__).with_name("acceptance.py"), "--junit", report]
    call(command, env={**python.environment, "PYTHONPATH": str(numpy)})
    cases = read_junit(report) if report.exists() else []
    failed = [case for case in cases if case.outcome == "failed"]
    scripting = [c for c in failed if c.name.startswith(_SCRIPTING) and "only bytecode" in c.detail]
    print("These script torch's modules, and must say why not:", *(c.name for c in scripting))
    return bool(scripting) and failed == scripting


def check(given, options, work):
    interpreter, passed = find_interpreter(given.python), True
    links = [f"--find-links={folder}" for folder in wheel_folders(given.python)]
    flet.install(interpreter, [*links, *options, *given.names], work)
    script = work / "main.py"
    script.write_text("".join(f"import {MODULES.get(name, name)}\n" for name in given.names))
    for platform, slices in APPS.items():
        app = HostApp(work / platform)
        frameworks = flet.lay_out(work, app.bundle, slices)
        if found := flet.faults(frameworks):
            print(as_text(found))
        python = flet.launch(open_emulator(Path.cwd(), platform, python=given.python), app)
        status = call([*python.command, script], env=python.environment)
        print(f"{platform}: {len(frameworks)} frameworks, {len(found)} errors, status {status}")
        passed &= not found and not status
        if platform == "iphoneos" and "torch" in given.names and given.acceptance:
            passed &= accept(python, interpreter, work / "acceptance.xml")
    return passed


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0], allow_abbrev=False)
    parser.add_argument("--python", default=DEFAULT_PYTHON, metavar="3.X")
    parser.add_argument("--no-acceptance", dest="acceptance", action="store_false")
    parser.add_argument("names", nargs="*", default=["torch"], metavar="NAME")
    try:
        with scratch_folder() as work:
            passed = check(*parser.parse_known_args(), work)
    except KilnError as error:
        return str(error)
    print("Passed." if passed else "Failed.")
    return int(not passed)


if __name__ == "__main__":
    sys.exit(main())
