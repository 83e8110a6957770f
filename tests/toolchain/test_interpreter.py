import sys
import zipfile
from pathlib import Path
from types import SimpleNamespace

import pytest

from torchkiln.support.errors import KilnError
from torchkiln.toolchain import interpreter
from torchkiln.toolchain.interpreter import VARIABLE, find_interpreter, install_requirements


@pytest.fixture(autouse=True)
def bare_machine(tmp_path, monkeypatch):
    for name in ("PATH", "PYENV_ROOT", "TORCHKILN_HOME"):
        monkeypatch.setenv(name, str(tmp_path / name))
    monkeypatch.delenv(VARIABLE, raising=False)
    monkeypatch.setattr(interpreter, "_ON_A_MAC", [f"{tmp_path}{f}" for f in interpreter._ON_A_MAC])


def install(prefix, version, headers=True):
    program = prefix / f"bin/python{version}"
    program.parent.mkdir(parents=True)
    program.touch(0o755)
    if headers:
        (prefix / f"include/python{version}").mkdir(parents=True)
        (prefix / f"include/python{version}/Python.h").touch()
    return program


def test_takes_the_newest_release_that_has_headers(tmp_path):
    versions = tmp_path / "PYENV_ROOT/versions"
    install(versions / "3.13.9", "3.13")
    newest = install(versions / "3.13.10", "3.13")
    install(versions / "3.13.11", "3.13", headers=False)
    assert find_interpreter("3.13") == newest


def test_the_variable_names_one_for_each_version(tmp_path, monkeypatch):
    install(tmp_path / "PYENV_ROOT/versions/3.13.0", "3.13")
    old, new = install(tmp_path / "a b", "3.13"), install(tmp_path / "é", "3.14")
    monkeypatch.setenv("TORCHKILN_HOST_PYTHON", f"{new}:{old}")
    assert (find_interpreter("3.13"), find_interpreter("3.14")) == (old, new)


def test_a_build_phase_finds_homebrews_python(tmp_path, monkeypatch):
    """SwiftLint's README: the PATH of an Xcode build phase has no /opt/homebrew/bin."""
    real = install(tmp_path / "Cellar/Python.framework/Versions/3.13", "3.13")
    (tmp_path / "opt/homebrew/bin").mkdir(parents=True)
    (tmp_path / "opt/homebrew/bin/python3.13").symlink_to(real)
    for system, found in (("linux", None), ("darwin", real)):
        monkeypatch.setattr(interpreter, "sys", SimpleNamespace(platform=system))
        assert interpreter.installed_interpreter("3.13") == found


def test_refusals(tmp_path, monkeypatch):
    with pytest.raises(KilnError, match="not a Python version"):
        find_interpreter("3")
    with pytest.raises(KilnError, match=r"pyenv install 3\.13"):
        find_interpreter("3.13")
    monkeypatch.setenv(VARIABLE, str(install(tmp_path / "bare", "3.13", headers=False)))
    with pytest.raises(KilnError, match=r"holds no Python\.h"):
        find_interpreter("3.13")
    monkeypatch.setenv(VARIABLE, str(tmp_path / "absent"))
    with pytest.raises(KilnError, match=r"is not a python3\.X program"):
        find_interpreter("3.13")


def test_requirements_are_installed_once_and_a_failure_leaves_nothing(tmp_path, monkeypatch):
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path))
    python = Path(sys.executable)
    with pytest.raises(KilnError, match="kilnsample"):
        install_requirements(python, ["kilnsample==1"])
    assert not [path for path in (tmp_path / "TORCHKILN_HOME/packages").iterdir() if path.is_dir()]
    wheel = tmp_path / "kilnsample-1-py3-none-any.whl"
    with zipfile.ZipFile(wheel, "w") as archive:
        archive.writestr("kilnsample.py", "value = 1")
        info = "kilnsample-1.dist-info"
        archive.writestr(f"{info}/METADATA", "Metadata-Version: 2.1\nName: kilnsample\nVersion: 1")
        archive.writestr(f"{info}/WHEEL", "Wheel-Version: 1.0\nRoot-Is-Purelib: true")
        archive.writestr(f"{info}/RECORD", "")
    folder = install_requirements(python, ["kilnsample==1"])
    assert (folder / "kilnsample.py").read_text() == "value = 1"
    wheel.unlink()
    assert install_requirements(python, ["kilnsample==1"]) == folder
