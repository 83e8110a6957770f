"""./scons and .ci/run, in a copy of the checkout whose `torchkiln` only reports how it was run."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from torchkiln.sources.environment import PURPOSES, lock_of
from torchkiln.support.files import digest_file

ROOT = Path(__file__).parent.parent
REPORT = """
import importlib.util, json, os, sys
from torchkiln.support.files import user_folder
print(json.dumps({
    "arguments": sys.argv[1:], "cwd": os.getcwd(), "prefix": sys.prefix,
    "project": os.environ["TORCHKILN_PROJECT"],
    "user_folder": str(user_folder()), "mirror": os.environ.get("TORCHKILN_MIRROR"),
    "has": [name for name in ("kiln_a", "kiln_b", "kiln_t") if importlib.util.find_spec(name)],
}))
sys.exit(7 if "fail" in sys.argv else 0)
"""
# Installing pip takes seconds, so most tests replace `venv` with one whose pip is this.
QUICK_PIP = """
import pathlib, re, sys
for name in re.findall(r"(?m)^(\\w+)==", pathlib.Path(sys.argv[-1]).read_text("utf-8")):
    if name == "absent":
        sys.exit("No matching distribution")
    (pathlib.Path(__file__).parent / f"{name}.py").touch()
"""
QUICK_VENV = f"""
from torchkiln.support import programs
real_call = programs.call
def call(command, **options):
    if "venv" not in command:
        return real_call(command, **options)
    status = real_call([*command, "--without-pip"], **options)
    next(command[-1].glob("lib/*/site-packages")).joinpath("pip.py").write_text({QUICK_PIP!r})
    return status
programs.call = call
"""


class Checkout:
    def __init__(self, folder):
        self.caller = folder
        self.root = folder / "my café $HOME"
        self.package = self.root / "site_scons/torchkiln"
        (self.package / "sources").mkdir(parents=True)
        needed = "__init__ sources/__init__ sources/environment"
        shutil.copytree(ROOT / "site_scons/torchkiln/support", self.package / "support")
        for name in needed.split():
            shutil.copy(ROOT / f"site_scons/torchkiln/{name}.py", self.package / f"{name}.py")
        (self.package / "__main__.py").write_text(REPORT)
        (self.package / "sources/__init__.py").write_text(QUICK_VENV)
        shutil.copy(ROOT / "scons", self.root)
        self.declare("kiln_a")
        self.environment = {
            "PATH": os.defpath,
            "HOME": str(folder / "a home"),
            "TORCHKILN_PYTHON": sys.executable,
            "PIP_CONFIG_FILE": os.devnull,
            "PIP_NO_INDEX": "1",
        }

    def declare(self, dependency, comment="", digest="0" * 64):
        (self.root / "locks").mkdir(exist_ok=True)
        for purpose, names in (("build", [dependency]), ("test", [dependency, "kiln_t"])):
            lines = (f"# For {name}\r\n{name}==1 --hash=sha256:{digest}\r\n" for name in names)
            (self.root / f"locks/{purpose}.txt").write_text("".join(lines))
        (self.root / "pyproject.toml").write_text(
            f'\ufeff[project] # {comment}\r\ndependencies = ["{dependency}"]\r\n'
            '[project.optional-dependencies]\r\ntest = ["kiln_t"]\r\n'
        )

    def start(self, *arguments, program=None):
        return subprocess.Popen(
            [program or self.root / "scons", *arguments],
            cwd=self.caller,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def run(self, *arguments, status=0, program=None):
        process = self.start(*arguments, program=program)
        output, errors = process.communicate()
        assert process.returncode == status, errors
        assert "Traceback" not in errors
        return {**json.loads(output or "{}"), "errors": errors, "set_up": "Setting up" in errors}


@pytest.fixture
def checkout(tmp_path):
    return Checkout(tmp_path.resolve())


def script(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)


def only_on_path(folder, *programs):
    folder.mkdir(exist_ok=True)
    for name in programs:
        (folder / name).symlink_to(shutil.which(name))
    return str(folder)


def test_real_venv_and_pip_set_up_once_with_the_locked_release_and_bytes(checkout, tmp_path):
    (checkout.package / "sources/__init__.py").write_text("")
    for number, module in ((2, "kiln_b"), (1, "kiln_a")):
        with zipfile.ZipFile(file := tmp_path / f"kiln_a-{number}-py3-none-any.whl", "w") as wheel:
            wheel.writestr(f"{module}.py", "")
            info, about = f"kiln_a-{number}.dist-info", f"Name: kiln_a\nVersion: {number}\n"
            wheel.writestr(f"{info}/METADATA", f"Metadata-Version: 2.1\n{about}")
            wheel.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n")
            wheel.writestr(f"{info}/RECORD", "")
    checkout.environment["PIP_FIND_LINKS"] = tmp_path.as_uri()
    assert "DO NOT MATCH THE HASHES" in checkout.run(status=2)["errors"]
    checkout.declare("kiln_a", digest=digest_file(file))
    arguments = ['identity=A B\'s "$x" *', "", "-j2"]
    first = checkout.run(*arguments)
    assert (first["arguments"], first["project"]) == (arguments, str(checkout.root))
    assert first["cwd"] == str(checkout.caller)
    assert first["set_up"]
    assert first["has"] == ["kiln_a"]
    assert checkout.run("fail", status=7)["errors"] == ""


@pytest.mark.parametrize(
    ("variable", "value", "expected"),
    [
        ("TORCHKILN_HOME", "", "a home/"),
        ("TORCHKILN_HOME", "relative", "relative/"),
        ("TORCHKILN_HOME", "~/kiln", "a home/kiln/"),
        ("XDG_CACHE_HOME", "{}/a home/xdg", "a home/"),
    ],
)
def test_the_user_folder_is_the_one_python_computes(checkout, variable, value, expected):
    checkout.environment[variable] = value.format(checkout.caller)
    report = checkout.run()
    assert Path(report["prefix"]).parent.parent == Path(report["user_folder"])
    assert report["prefix"].startswith(f"{checkout.caller}/{expected}")


def test_runs_through_a_link_with_the_callers_mirror(checkout):
    (checkout.caller / "kiln").symlink_to(f"{checkout.root.name}/scons")
    checkout.environment["TORCHKILN_MIRROR"] = "archives"
    report = checkout.run(program="./kiln")
    assert report["project"] == str(checkout.root)
    assert report["mirror"] == str(checkout.caller / "archives")


def test_the_environment_follows_the_dependencies_only(checkout):
    assert checkout.run("variant=test")["has"] == ["kiln_a"]
    assert checkout.run("-j2", "test")["has"] == ["kiln_a", "kiln_t"]
    checkout.declare("kiln_a", comment="reworded")
    assert not checkout.run()["set_up"]
    checkout.declare("kiln_b")
    assert checkout.run()["has"] == ["kiln_b"]


@pytest.mark.parametrize("lost", ["ready", "bin/python"])
def test_a_half_made_environment_is_redone(checkout, lost):
    prefix = Path(checkout.run()["prefix"])
    (prefix / lost).unlink()
    (prefix / "leftover").touch()
    assert checkout.run()["has"] == ["kiln_a"]
    assert not (prefix / "leftover").exists()


@pytest.mark.parametrize("option", ["-n", "-Qn", "--dry-run", "-q"])
def test_a_dry_run_installs_nothing(checkout, option):
    assert "a dry run installs nothing" in checkout.run(option, status=2)["errors"]
    assert not (checkout.caller / "a home").exists()
    checkout.run()
    assert checkout.run(option, "test")["has"] == ["kiln_a"]


@pytest.mark.parametrize("words", [["offline=on"], ["run", "--offline", "x.py"], []])
def test_offline_it_installs_nothing(checkout, words):
    checkout.environment["TORCHKILN_OFFLINE"] = "" if words else "1"
    assert "torchkiln is offline" in checkout.run(*words, status=2)["errors"]
    checkout.environment["TORCHKILN_OFFLINE"] = ""
    assert checkout.run("offline=0")["set_up"]
    assert checkout.run(*words)["has"] == ["kiln_a"]


def test_a_lock_that_does_not_fit_the_dependencies_is_refused(checkout):
    checkout.run()
    file = checkout.root / "pyproject.toml"
    file.write_text(file.read_text().replace("kiln_a", "kiln_a>=2"))
    assert "tools/lock.py" in checkout.run(status=2)["errors"]


@pytest.mark.parametrize("purpose", PURPOSES)
def test_our_locks_fit_and_hold_only_releases_and_hashes(purpose):
    text = lock_of(ROOT, purpose).read_text()
    assert re.fullmatch(r"(# .*\n)+([\w-]+==[\w.]+( \\\n +--hash=sha256:\w{64})+\n)+", text)
    assert "\npip==" in text


def test_a_module_where_the_user_stands_is_not_imported(checkout):
    (checkout.caller / "json.py").write_text("raise SystemExit(9)")
    assert checkout.run()["has"] == ["kiln_a"]


def test_runs_at_once_set_up_once(checkout):
    results = [process.communicate() for process in [checkout.start() for _ in range(3)]]
    assert [json.loads(output)["has"] for output, _ in results] == [["kiln_a"]] * 3
    assert sum("Setting up" in errors for _, errors in results) == 1


def test_a_failed_install_is_reported_every_time(checkout):
    checkout.declare("absent")
    for _ in range(2):
        assert "install the packages of locks/build.txt\n  Fix:" in checkout.run(status=2)["errors"]


@pytest.mark.parametrize("text", ["[project", "[project]", "[project]\ndependencies = 'a'"])
def test_a_bad_pyproject_is_named(checkout, text):
    (checkout.root / "pyproject.toml").write_text(text)
    assert checkout.run(status=2)["errors"].startswith("pyproject.toml: ")


def test_an_old_python_is_passed_over(checkout, tmp_path):
    del checkout.environment["TORCHKILN_PYTHON"]
    checkout.environment["PATH"] = only_on_path(tmp_path / "bin", "uname", "cat", "cksum")
    script(tmp_path / "bin/python3", "exit 1")
    assert "no Python 3.11 or newer" in checkout.run(status=2)["errors"]
    script(tmp_path / "bin/python3.12", f'exec "{sys.executable}" "$@"')
    assert checkout.run()["has"] == ["kiln_a"]


def test_a_build_phase_finds_homebrews_python(checkout, tmp_path):
    """SwiftLint's README: the PATH of an Xcode build phase has no /opt/homebrew/bin."""
    del checkout.environment["TORCHKILN_PYTHON"]
    checkout.environment["PATH"] = only_on_path(tmp_path / "bin", "cat", "cksum")
    script(tmp_path / "bin/uname", "echo Darwin")
    script(tmp_path / "bin/python3", "exit 1")  # Apple's is 3.9
    launcher = checkout.root / "scons"
    moved = re.sub("/opt/homebrew/|/usr/local/", rf"{tmp_path}\g<0>", launcher.read_text())
    launcher.write_text(moved)
    assert "no Python 3.11 or newer" in checkout.run(status=2)["errors"]
    (tmp_path / "opt/homebrew").mkdir(parents=True)
    script(tmp_path / "opt/homebrew/bin/python3.13", f'exec "{sys.executable}" "$@"')
    assert checkout.run()["has"] == ["kiln_a"]


@pytest.mark.parametrize("absent", [[], ["cmake", "lld-19", "clang-22", "distcc"]])
def test_ci_installs_only_what_is_missing_then_tests(tmp_path, absent):
    path = only_on_path(tmp_path / "bin", "dirname", "env")
    programs = {name: name for name in ("python3", "git", "make", "cmake", "openssl", "ccache")}
    programs |= {"rustup": "rustup", "rustc": "rustc", "actionlint": "actionlint"}
    programs |= {"nginx-light": "nginx", "distcc": "distccd"}
    for llvm in (19, 22):
        names = {"clang": "clang++", "lld": "ld64.lld", "llvm": "llvm-otool"}
        programs |= {f"{package}-{llvm}": f"{name}-{llvm}" for package, name in names.items()}
    present = [program for package, program in programs.items() if package not in absent]
    for name in present:
        script(tmp_path / "bin" / name, "")
    script(tmp_path / "bin/id", "echo 0")
    script(tmp_path / "bin/apt-get", 'echo "apt-get $*"')
    script(tmp_path / "scons", 'echo "scons $* $TORCHKILN_NO_SKIPS"; exit 3')
    (tmp_path / ".ci").mkdir()
    shutil.copy(ROOT / ".ci/run", tmp_path / ".ci")
    done = subprocess.run(
        [tmp_path / ".ci/run"], env={"PATH": path}, capture_output=True, text=True
    )
    *commands, last = done.stdout.splitlines()
    assert (last, done.returncode) == ("scons test 1", 3)
    # These are looked for at fixed places, which this machine may not have.
    fixed = ("ca-certificates", "libc++-22-dev")
    asked = [word for line in commands[1:] for word in line.split()[5:]]
    assert [package for package in asked if package not in fixed] == absent


def test_in_ci_only_a_test_that_needs_a_mac_may_be_skipped(tmp_path):
    shutil.copy(ROOT / "tests/conftest.py", tmp_path)
    (tmp_path / "test_whole.py").write_text("import pytest\npytest.importorskip('absent')\n")
    (tmp_path / "test_some.py").write_text(
        "import pytest\n"
        "@pytest.mark.mac\ndef test_mac(): pytest.skip()\n"
        "@pytest.mark.xfail\ndef test_known(): assert False\n"
        "@pytest.mark.skip\ndef test_marked(): pass\n"
        "def test_tool(): pytest.skip('no tool')\n"
    )
    command = [sys.executable, "-m", "pytest", "-q", "--continue-on-collection-errors"]
    env = {"TORCHKILN_NO_SKIPS": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert "1 failed, 1 skipped, 1 xfailed" in done.stdout and "2 errors" in done.stdout
