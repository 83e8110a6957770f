"""Write third_party/pytorch/libraries.yaml, from which a release makes its lock files.

Run it in a checkout after changing a recipe's `requires`, or drivers/requirements.py. It uses the
network, and needs no build:

    PYTHONPATH=site_scons python checks/lock_libraries.py [--upgrade]
"""

import sys
from dataclasses import replace

import yaml

from drivers.requirements import LIBRARIES_ON_IOS
from torchkiln.declare.project import STOCK, Project
from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.embed.built import OwnPackages, outline_of, write_outline
from torchkiln.embed.destination import Destination
from torchkiln.embed.wheelhouse import WheelRequest, closure, resolve
from torchkiln.package.lock_files import LIBRARIES
from torchkiln.sources.store import Store
from torchkiln.sources.wheels import open_wheel
from torchkiln.support.files import digest_file
from torchkiln.support.scratch import scratch_folder

TOP = ("torch", "torchvision", "torchaudio", "transformers", "accelerate", "peft", "diffusers")
TOP += ("timm", "lightning", "sentence-transformers")
HEADING = """\
# What each library needs on iOS, for a release's lock files. A name with no pin is one of the
# release's own wheels. checks/lock_libraries.py writes this file.
"""
PHONE = Destination("iphoneos", "arm64", (17, 0, 0), DEFAULT_PYTHON)
# NumPy has no wheel for the simulator on x86-64.
PYTHONS = [DEFAULT_PYTHON, "3.14"]
OTHERS = [
    replace(PHONE, platform=platform, python=python)
    for python in PYTHONS
    for platform in ("iphoneos", "iphonesimulator")
][1:]


def outline(recipe, folder):
    """What a back end's wheel will require stands in its sources."""
    name = recipe.distribution.name.lower()
    if not recipe.backend:
        return outline_of(name, recipe, folder)
    about = Store().fetch(recipe.pin).read("PKG-INFO")
    return write_outline(folder, name, recipe.version, about)


def main():
    recipes = [each for each in Project(STOCK).recipes().values() if each.distribution]
    with scratch_folder() as scratch:
        ours = [open_wheel(outline(r, scratch)) for r in recipes]
        own = OwnPackages(optional=ours)
        request = WheelRequest(requirements=[*TOP, *LIBRARIES_ON_IOS], own=own)
        wheels = resolve(replace(request, upgrade="--upgrade" in sys.argv), PHONE)
    theirs = [each for each in wheels if each not in ours]
    native = [f"{w.name}=={w.version}" for w in theirs if not w.path.stem.endswith("-any")]
    for on in OTHERS:
        theirs += resolve(WheelRequest(requirements=native, dependencies=False), on)
    libraries, pins = {}, {}
    for name in TOP:
        # Hugging Face's libraries ask for torch only in an extra, and torch warns without NumPy.
        wanted = [name, "torch", *request.limits.usual]
        names, unmet = closure(wanted, wheels, PHONE, request.limits)
        assert not unmet, unmet
        libraries[name] = sorted(map(str, names))
    for wheel in sorted(theirs, key=lambda each: each.path.name.lower()):
        pin = pins.setdefault(str(wheel.name), {"version": str(wheel.version), "sha256": []})
        pin["sha256"] = sorted({*pin["sha256"], digest_file(wheel.path)})
    data = {"python": PYTHONS, "libraries": libraries, "pins": pins}
    text = yaml.safe_dump(data, default_flow_style=None, sort_keys=False, width=90)
    (STOCK / "third_party/pytorch" / LIBRARIES).write_text(HEADING + text)


if __name__ == "__main__":
    main()
