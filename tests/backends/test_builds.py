"""A package whose back end is a script of its own, so that no test needs an index.

They use the stock pins, which `./scons test` fetches. It also builds examples/backends.
"""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile
import zipfile

import pytest

from audit.containers import make_wheel
from graph.tiny import PACKAGE_FOLDER, diff
from torchkiln.declare.project import Project
from torchkiln.sources.store import Store
from torchkiln.support.files import walk, write_file
from torchkiln.toolchain.interpreter import installed_interpreter

BACKEND = """\
import os, platform, subprocess, sys, sysconfig, zipfile

def build_wheel(folder, settings):
    module = "small/_fast" + sysconfig.get_config_var("EXT_SUFFIX")
    exec(os.environ.get("SMALL_ALSO", ""))
    command = [*sysconfig.get_config_var("LDSHARED").split(), os.path.abspath("fast.c"), "-g"]
    subprocess.run([*command, "-I", sysconfig.get_path("include"), "-o", "out"], check=True)
    seen = (sys.platform, platform.machine(), sysconfig.get_platform(), settings, os.getcwd())
    with zipfile.ZipFile(f"{folder}/small-1.0-py3-none-any.whl", "w") as wheel:
        wheel.write(os.environ.get("SMALL_FILE", "out"), module)
        wheel.writestr("small/__init__.py", repr(seen))
        wheel.writestr("small-1.0.dist-info/licenses/LICENSE", "Free")
        wheel.write("PKG-INFO", "small-1.0.dist-info/METADATA")
    return "small-1.0-py3-none-any.whl"
"""
SOURCES = {
    "pyproject.toml": '[build-system]\nbuild-backend = "own"\nbackend-path = ["."]\n',
    "PKG-INFO": "Metadata-Version: 2.4\nName: small\nVersion: 1.0\nLicense-Expression: MIT\n",
    "own.py": BACKEND,
    "fast.c": "#include <Python.h>\n"
    "PyObject *PyInit__fast(void) { return PyUnicode_FromString(__FILE__); }\n",
}
FRAMEWORK = "packages/small/Frameworks/small._fast.framework"


def kiln(root, *words, status=0, **variables):
    env = {**os.environ, "PYTHONPATH": str(PACKAGE_FOLDER), "PIP_NO_INDEX": "1", **variables}
    command = [sys.executable, "-m", "torchkiln", *words]
    done = subprocess.run(command, cwd=root, env=env, capture_output=True, text=True)
    assert done.returncode == status and "Traceback" not in done.stdout, done.stdout + done.stderr
    return done.stdout + done.stderr


@pytest.fixture(scope="module")
def added(tmp_path_factory):
    root = tmp_path_factory.mktemp("added")
    if not (installed_interpreter("3.13") and Store().find(Project(root).recipes()["darwin"].pin)):
        pytest.skip("run `./scons test` first")
    links = tmp_path_factory.mktemp("links")
    with tarfile.open(links / "small-1.0.tar.gz", "w:gz") as archive:
        for name, text in SOURCES.items():
            info = tarfile.TarInfo(f"small-1.0/{name}")
            info.size = len(text)
            archive.addfile(info, io.BytesIO(text.encode()))
    make_wheel(links, {}, "binary_only", tag="py3-none-any")
    assert "variant=ios-device small" in kiln(root, "add", "Small", PIP_FIND_LINKS=str(links))
    return root, links


@pytest.fixture
def project(added, tmp_path):
    return shutil.copytree(added[0], tmp_path / "mon café")


def give(project, lines):
    with (project / "third_party/small.yaml").open("a") as recipe:
        recipe.write(lines)


def test_add_writes_a_few_pinned_lines_and_never_overwrites(added, project):
    before = (project / "third_party/small.yaml").read_text()
    recipe = Project(project).recipes()["small"]
    assert (recipe.version, recipe.licence, len(before.splitlines())) == ("1.0", "MIT", 8)
    assert Store().find(recipe.pin).read("own.py") == BACKEND.encode()
    assert "already builds small 1.0" in kiln(project, "add", "small")
    for word, cause in {
        "small==2.0": "it already builds small 1.0",
        "small>=1": "write NAME or NAME==VERSION",
        "numba": "it cannot work on iOS: it makes machine code",
        "binary-only": "no source archive of binary-only",
    }.items():
        assert cause in kiln(project, "add", word, status=2, PIP_FIND_LINKS=str(added[1]))
    assert walk(project / "third_party") == ["small.yaml"]
    assert (project / "third_party/small.yaml").read_text() == before


def test_it_is_a_target_like_the_others(project, tmp_path):
    give(project, "  settings: {colour: [red, dark green]}\n")
    said = kiln(project, "small")
    dist = project / "dist/ios-device"
    seen = ("ios", "arm64", "ios-17.0-arm64-iphoneos", {"colour": ["red", "dark green"]})
    assert (dist / "packages/small/app_packages/small/__init__.py").read_text() == repr(
        (*seen, "/build/sources")
    )
    assert "Audit dist/ios-device/packages/small" in said
    assert (dist / FRAMEWORK / "Licenses/LICENSE").read_text() == "Free"
    [wheel] = dist.glob("small-1.0+kiln.*-cp313-cp313-ios_17_0_arm64_iphoneos.whl")
    kiln(project, "audit", str(wheel))
    with zipfile.ZipFile(wheel) as archive:
        [sbom] = [name for name in archive.namelist() if "/sboms/" in name]
        assert "pkg:pypi/small@1.0" in json.dumps(json.loads(archive.read(sbom)))
    assert "Build small" not in kiln(project, "small")

    other = shutil.copytree(project / "third_party", tmp_path / "other/third_party").parent
    # All but the package itself comes from the cache.
    give(other, "  environment: {UNUSED: 1}\n")
    kiln(other, "small", "offline=1")
    assert (other / "dist/ios-device" / wheel.name).read_bytes() == wheel.read_bytes()

    edited = SOURCES["fast.c"].replace("__FILE__", '"patched"')
    write_file(
        project / "patches/small/0001-a.patch", diff("fast.c", SOURCES["fast.c"], edited).encode()
    )
    kiln(project, "small")
    assert b"patched" in (dist / FRAMEWORK / "small._fast").read_bytes()


@pytest.mark.parametrize(
    ("variable", "value", "cause"),
    [
        ("SMALL_FILE", "/bin/sh", "which is not for arm64 iphoneos"),
        (
            "SMALL_ALSO",
            "import socket; socket.getaddrinfo('localhost', 1)",
            "may not use the network",
        ),
        ("SMALL_ALSO", "import pip", "No module named 'pip'"),
        (
            "SMALL_ALSO",
            "open('fast.c', 'a').write('#include \"HEADER\"')",
            "belongs to this machine",
        ),
        (
            "SMALL_ALSO",
            "open('fast.c', 'a').write(f'char at[] = \"{os.getcwd()}\";')",
            "holds a path",
        ),
    ],
)
def test_nothing_of_this_machine_gets_in(project, tmp_path, variable, value, cause):
    (header := tmp_path / "leak.h").touch()
    give(
        project,
        f"  environment: {{{variable}: {json.dumps(value.replace('HEADER', str(header)))}}}\n",
    )
    assert cause in kiln(project, "small", status=2)
    assert not [*project.glob("dist/**/*.whl")]


def test_a_slow_package_is_built_only_by_its_name(tmp_path):
    from torchkiln.package.release_choice import choose

    def names(**how):
        choice = choose(
            Project(tmp_path), ["ios-device"], ["3.13", "3.14"], xcframeworks=False, **how
        )
        return [(w.split("-")[0], w.split("-")[2]) for w in choice.wheels["ios-device"]]

    assert {("torch", "cp313"), ("torch", "cp314"), ("regex", "cp314")} <= {*names()}
    assert {*names(slow=["scipy"])} - {*names()} == {("scipy", "cp313"), ("scipy", "cp314")}


def test_doctor_names_what_the_build_would_refuse(tmp_path):
    assert "no recipe pins its headers" in kiln(tmp_path, "doctor", "python=3.19", status=1)
    write_file(tmp_path / "bin/rustc", b"#!/bin/sh\n", executable=True)
    said = kiln(tmp_path, "doctor", "json=1", PATH=f"{tmp_path}/bin:{os.environ['PATH']}")
    checks = {each["name"]: each for each in json.JSONDecoder().raw_decode(said)[0]["checks"]}
    assert checks["regex"]["ok"] and "aarch64-apple-ios" in checks["safetensors"]["error"]["fix"]
