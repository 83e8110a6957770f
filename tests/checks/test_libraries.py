"""How the libraries' runs are compared, and that the docs and the sample app follow the pins."""

import json
import math
import os
import re
import sys
import tomllib
import zipfile

import pytest
from packaging.requirements import Requirement

from drivers import libraries, requirements
from drivers.junit import read_junit
from torchkiln.declare.project import STOCK, Project
from torchkiln.run.launch import Launch
from torchkiln.support.programs import run

RESULT = {"ids": [1, 2], "text": "a", "numbers": [[0.0, 500.0]]}
SCRIPT = """
import json, os, pathlib, sys
side, folder, *names = sys.argv[1:]
library = lambda function: function
@library
def first(): return 1
@library
def last(): return 1 if side == "official" else {last}
pathlib.Path(folder, side).mkdir()
for name in names:
    record = json.dumps(dict(result=globals()[name](), seconds=1))
    pathlib.Path(folder, side, name + ".json").write_text(record)
"""


def pins(*lists):
    parsed = [Requirement(text) for each in lists for text in each]
    return {each.name: str(each.specifier).removeprefix("==") for each in parsed if each.specifier}


PINNED = pins(
    requirements.LIBRARIES,
    requirements.LIBRARIES_ON_TORCH,
    requirements.OFFICIAL_ON_TORCH,
    requirements.OFFICIAL,
)


def table_rows():
    page = (STOCK / "docs/packages.md").read_text(encoding="utf-8")
    lines = page.split("\n## ")[1].splitlines()
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in lines if line[:1] == "|"]
    return rows[2:]


def test_the_table_has_the_pinned_versions():
    listed = {name: version for name, version, *_ in table_rows()}
    assert listed == {name: PINNED.get(name) for name in listed}
    assert pins(requirements.LIBRARIES_ON_IOS).items() <= PINNED.items()


def test_the_official_builds_have_the_versions_of_our_recipes():
    built = {name: recipe.version for name, recipe in Project(STOCK).recipes().items()}
    names = ("regex", "safetensors", "sentencepiece", "tokenizers", "torchaudio", "torchvision")
    assert [built[name] for name in names] == [PINNED[name] for name in names]


def test_the_table_names_every_check_and_no_other():
    named = [name for row in table_rows() for name in re.findall(r"`([^`]+)`", row[-1])]
    assert sorted(named) == sorted(libraries.library_names())


def test_the_sample_app_uses_the_versions_that_are_checked():
    project = tomllib.loads((STOCK / "examples/briefcase/pyproject.toml").read_text())
    used = pins(project["tool"]["briefcase"]["app"]["kilndemo"]["iOS"]["requires"])
    # The index has no iOS wheel of the NumPy that is used on Linux.
    shared = (used.keys() & PINNED.keys()) - {"numpy"}
    assert {"transformers", "peft"} <= shared
    assert {name: used[name] for name in shared} == {name: PINNED[name] for name in shared}


@pytest.mark.parametrize(
    ("ours", "complaint"),
    [
        ({"result": RESULT}, ""),
        ({"result": RESULT | {"numbers": [[0.0009, 500.4]]}}, ""),
        ({"result": RESULT | {"numbers": [[0.0011, 500.0]]}}, "x.numbers[0][0] is 0.0011"),
        ({"result": RESULT | {"numbers": [[0.0, 500.6]]}}, "x.numbers[0][1] is 500.6"),
        ({"result": RESULT | {"numbers": [[math.nan, 500.0]]}}, "is nan"),
        ({"result": RESULT | {"ids": [1, 3]}}, "x.ids[1] is 3, and officially 2"),
        ({"result": RESULT | {"ids": [1]}}, "x.ids is [1]"),
        ({"result": RESULT | {"text": "b"}}, "x.text is 'b'"),
        ({"result": {"ids": [1, 2]}}, "x is {"),
        ({"error": "ImportError"}, "ours: ImportError"),
    ],
)
def test_a_difference_is_named(tmp_path, ours, complaint):
    for side, record in (("official", {"result": RESULT}), ("ours", ours)):
        (tmp_path / side).mkdir()
        (tmp_path / side / "x.json").write_text(json.dumps(record | {"seconds": 1}))
    case = libraries.judge(tmp_path, "x")
    assert case.outcome == ("failed" if complaint else "passed")
    assert complaint in case.detail


@pytest.mark.parametrize(
    ("last", "emulated", "expected"),
    [
        ("1 + ('HF_HOME' in os.environ)", False, {}),
        ("int(os.environ['HF_HUB_OFFLINE'])", True, {}),
        ("2", False, {"last": "failed"}),
        ("os._exit(0)", False, {"last": "failed"}),
        ("os._exit(3)", False, {"last": "failed", "ours": "failed"}),
    ],
)
def test_the_report_holds_every_library(tmp_path, monkeypatch, last, emulated, expected):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT.format(last=last))
    monkeypatch.setattr(libraries, "SCRIPT", script)
    python = Launch((sys.executable,), {**os.environ, "HF_HOME": str(tmp_path)})
    passed = libraries.run_libraries(python, python, script, tmp_path, emulated=emulated)
    assert passed is ("failed" not in expected.values())
    outcomes = {case.name: case.outcome for case in read_junit(tmp_path / "libraries.xml")}
    assert outcomes == dict.fromkeys(libraries.library_names(), "passed") | expected


@pytest.mark.skipif(sys.platform != "linux", reason="ios-python is for Linux")
def test_our_wheels_come_before_other_builds(dist, tmp_path, monkeypatch):
    (tmp_path / "index").mkdir()
    (tmp_path / "index/regex.py").write_text("origin = 'index'")
    monkeypatch.setattr(libraries, "install_requirements", lambda *_, **__: tmp_path / "index")
    for name in ("regex-1-cp313-cp313", "regex-1-cp314-cp314", "torch-1-cp313-cp313"):
        with zipfile.ZipFile(dist / f"{name}-linux_x86_64.whl", "w") as wheel:
            wheel.writestr("regex.py", f"origin = {name!r}")
    python = libraries.host_python(dist, "3.13", tmp_path / "unpacked")
    code = "import regex; print(regex.origin)"
    assert run([*python.command, "-c", code], env=python.environment) == b"regex-1-cp313-cp313\n"


@pytest.mark.skipif(sys.platform != "linux", reason="ios-python is for Linux")
def test_caches_move_before_any_import_and_only_on_ios(dist, monkeypatch):
    monkeypatch.delenv("XDG_CACHE_HOME", raising=False)
    name = "torch_caches.pth"
    (dist / "site-packages" / name).write_bytes((STOCK / "third_party/pytorch" / name).read_bytes())
    show = "import os; print(os.environ.get('XDG_CACHE_HOME'))"
    moved = os.fsdecode(run([dist / "bin/ios-python", "-c", show]))
    assert moved == f"{dist}/ios/container/Library/Caches\n"
    kernels = show.replace("XDG_CACHE_HOME", "USE_HUB_KERNELS")
    assert run([dist / "bin/ios-python", "-c", kernels]) == b"0\n"
    add = f"import site; site.addsitedir({str(dist / 'site-packages')!r}); "
    assert run([dist / "bin/python", "-c", add + show]) == b"None\n"
