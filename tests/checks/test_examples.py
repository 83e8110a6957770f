"""What is known of the examples before anything is built."""

import sys
import tomllib
from types import SimpleNamespace

import pytest
import yaml
from packaging.requirements import Requirement

from apple.xcode import Xcode, runtime
from drivers.targets import plan_examples
from torchkiln.declare.project import STOCK, Project
from torchkiln.plan.request import Request
from torchkiln.run import runners
from torchkiln.support.errors import KilnError


def test_a_simulator_for_arm64_alone_is_noticed_before_the_build(tmp_path, monkeypatch):
    """XcodesOrg/XcodesApp#724: from Xcode 26, the usual simulator runs only arm64."""
    xcode = Xcode(tmp_path / "Xcode.app")
    monkeypatch.setenv("PATH", str(xcode.folder), prepend=":")
    monkeypatch.setattr(runners, "sys", SimpleNamespace(**vars(sys) | {"platform": "darwin"}))

    def steps(name):
        project = Project(STOCK)
        plan = SimpleNamespace(
            context=SimpleNamespace(project=project, request=Request(name)),
            target=SimpleNamespace(variant=project.variant(name), dist="dist", python="3.13"),
            kits=SimpleNamespace(step=str, toolchain_step="toolchain"),
        )
        return plan_examples("check-examples", plan).steps

    assert steps("ios-simulator-x86_64")
    xcode.have(runtime("26.0", "iPhone 17", archs=["arm64"]))
    assert steps("ios-simulator")
    with pytest.raises(KilnError, match=r"(?s)on x86_64.*-architectureVariant universal"):
        steps("ios-simulator-x86_64")


def test_the_sample_app_pins_the_releases_that_the_lock_files_do():
    """NumPy 2.6.0 has wheels for iOS, whose hashes are in third_party/pytorch/libraries.yaml."""
    pins = yaml.safe_load((STOCK / "third_party/pytorch/libraries.yaml").read_bytes())["pins"]
    app = tomllib.loads((STOCK / "examples/briefcase/pyproject.toml").read_text())
    wanted = map(Requirement, app["tool"]["briefcase"]["app"]["kilndemo"]["iOS"]["requires"])
    ranges = {each.name: each.specifier for each in wanted if each.name in pins}
    assert ranges["numpy"] == f"=={pins['numpy']['version']}"
    assert [name for name in ranges if pins[name]["version"] not in ranges[name]] == []
