"""Runs first in the emulated Python: it applies iOS's rules, and then starts the user's program."""

from __future__ import annotations

import _imp
import importlib.machinery
import os
import sys
import sysconfig
from pathlib import Path

from torchkiln.run.app_bundle import HostApp
from torchkiln.run.devices import DEVICES, Device
from torchkiln.run.ios_python import run_as_main
from torchkiln.run.ios_rules import enforce


def run(root: str, platform: str, device_name: str, state: str, *program: str) -> None:
    device, simulator = DEVICES[device_name], platform == "iphonesimulator"
    _take_ios_modules(platform)
    _answer_as_darwin(device, simulator)
    enforce(HostApp(Path(root)), device.kind, state, simulator=simulator)
    run_as_main(*program)


def _take_ios_modules(platform: str) -> None:
    """Linux's suffix stays too, for the standard library's own modules."""
    tag = f"{sys.implementation.cache_tag}-{platform}"
    suffixes = [f".{tag}.so", *_imp.extension_suffixes()]
    vars(_imp)["extension_suffixes"] = suffixes.copy
    importlib.machinery.EXTENSION_SUFFIXES[:] = suffixes
    multiarch = f"arm64-{platform}"
    sysconfig.get_config_vars().update(EXT_SUFFIX=suffixes[0], SOABI=tag, MULTIARCH=multiarch)
    vars(sys.implementation)["_multiarch"] = multiarch


def _answer_as_darwin(device: Device, simulator: bool) -> None:
    """A device gives its model as the machine, so a test for "arm64" fails there."""
    machine = "arm64" if simulator else device.model
    answer = os.uname_result(("Darwin", os.uname().nodename, "23.0.0", "Darwin Kernel", machine))
    vars(os)["uname"] = lambda: answer
