"""Resolving with the wheels in dist/, and within the limits that iOS sets."""

from dataclasses import replace

import pytest

from audit.containers import make_wheel
from embed.test_wheelhouse import IPHONE, PURE, names, without_pip
from package.miniature import DEVICE
from torchkiln.declare.project import Project
from torchkiln.embed.built import own_packages
from torchkiln.embed.limits import read_limits
from torchkiln.embed.wheelhouse import WheelRequest, resolve
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file

RECIPE = """
version: "1.0"
licence: MIT
optional: on
distribution: {name: Native, summary: A package that we build, requires: [base], copy: []}
"""


@pytest.fixture
def ask(tmp_path):
    """A request, in a project that has a recipe for `native` and whose index is a folder."""
    write_file(tmp_path / "my kiln é/third_party/native.yaml", RECIPE.encode())
    make_wheel(tmp_path / "index", {}, "base", tag=PURE)
    make_wheel(tmp_path / "index", {}, "top", tag=PURE, requires=["native"])

    def request(*requirements):
        own = own_packages(Project(tmp_path / "my kiln é", None), DEVICE, IPHONE)
        return WheelRequest([], requirements, [], [tmp_path / "index"], own=own)

    return request


def test_a_built_wheel_is_preferred_where_it_is_needed_and_followed_when_rebuilt(
    tmp_path, ask, monkeypatch
):
    dist = tmp_path / "my kiln é/dist/ios-device"
    built = make_wheel(dist, {}, "native", requires=["base"])
    make_wheel(dist, {}, "unasked")
    write_file(dist / "stray-1.0-py3-none-any.whl", b"no zip")
    make_wheel(tmp_path / "index", {}, "native", "2.0")
    assert names(ask("top", "native>1")) == ["native 2.0", "top 1.0"]
    assert names(ask("top")) == ["base 1.0", "native 1.0", "top 1.0"]
    without_pip(monkeypatch)
    make_wheel(dist, {"native.py": b"rebuilt"}, "native", requires=["base"])
    assert resolve(ask("top"), IPHONE)[1].path == built
    for change in (lambda: make_wheel(dist, {}, "native", requires=["more"]), built.unlink):
        change()
        with pytest.raises(KilnError, match="cannot run it"):
            names(ask("top"))


def test_a_wheel_that_is_not_built_is_named_unless_someone_else_has_built_it(tmp_path, ask):
    make_wheel(tmp_path / "index", {}, "native", "0.1", tag=PURE)
    with pytest.raises(KilnError, match=r"(?s)native: .*variant=ios-device python=3\.13 wheels"):
        names(ask("top"))
    make_wheel(tmp_path / "index", {}, "native", "0.9")
    assert names(ask("top")) == ["native 0.9", "top 1.0"]


def test_a_dependency_is_waived_only_for_those_that_work_without_it(tmp_path):
    for name, requires in [("peft", ["psutil"]), ("monitor", ["psutil"]), ("psutil", [])]:
        make_wheel(tmp_path, {}, name, tag=PURE, requires=requires)
    request = WheelRequest([], ["peft"], [], [tmp_path])
    assert names(request) == ["peft 1.0"]
    for other in ("monitor", "psutil"):
        assert "psutil 1.0" in names(replace(request, requirements=["peft", other]))


def test_a_set_that_closes_is_found_with_no_options(tmp_path):
    needs = ["numpy>=1.17", "final>=1", "hf-xet; platform_machine == 'arm64'"]
    for name, version, requires in [
        ("typer", "0.5", needs),
        ("typer", "99.0", []),
        *(("numpy", "2.0rc1", []), ("final", "1.0", []), ("final", "2.0rc1", [])),
    ]:
        make_wheel(tmp_path, {}, name, version, PURE, requires)
    request = WheelRequest([], ["typer"], [], [tmp_path])
    simulator = replace(IPHONE, platform="iphonesimulator")
    assert names(request, simulator) == ["final 1.0", "numpy 2.0rc1", "typer 0.5"]
    assert names(replace(request, requirements=["typer>6"])) == ["typer 99.0"]
    make_wheel(tmp_path, {}, "eager", tag=PURE, requires=["typer>6"])
    with pytest.raises(KilnError, match="holds typer to <"):
        names(replace(request, requirements=["eager"]))


def test_the_limits_of_every_recipe_apply(tmp_path):
    (tmp_path / "third_party/numpy").mkdir(parents=True)
    (tmp_path / "third_party/numpy/limits.yaml").write_text("waived:\n  peft: [tqdm]\n")
    assert read_limits(Project(tmp_path)).waived["peft"] == ("tqdm", "psutil")
