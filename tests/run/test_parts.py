"""Setting up the parts, with real packages from an apt that only copies them."""

import os
import shutil
import subprocess

import pytest

from torchkiln.run import parts
from torchkiln.sources import apt
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file

pytestmark = pytest.mark.skipif(not shutil.which("dpkg-deb"), reason="the parts are Debian's")

APT = """#!/bin/sh
here=${0%/*}
case " $* " in
*" indextargets "*) echo "http://debian.invalid/debian/ Debian" ;;
*" download "*) echo "${*##*--}" >> "$here/downloads"; cp "$here"/*.deb . ;;
esac
"""


def write_package(folder, name, path):
    tree = folder / name
    control = f"Package: {name}\nVersion: 1\nArchitecture: all\nMaintainer: a\nDescription: a\n"
    write_file(tree / "DEBIAN/control", control.encode())
    write_file(tree / path, name.encode())
    (tree / "DEBIAN").chmod(0o755)
    subprocess.run(["dpkg-deb", "-Znone", "-b", tree, folder], check=True, capture_output=True)


@pytest.fixture
def archive(tmp_path, monkeypatch):
    folder = tmp_path / "archive"
    write_file(folder / "apt-get", APT.encode(), executable=True)
    write_package(folder, "qemu-user", "usr/bin/qemu-aarch64")
    write_package(folder, "python", "usr/bin/python3.13")
    monkeypatch.setenv("PATH", f"{folder}:{os.environ['PATH']}")
    monkeypatch.setenv("TORCHKILN_HOME", str(tmp_path / "my é home"))
    monkeypatch.setattr(parts, "ROOT_PACKAGES", ("python",))
    monkeypatch.setattr(apt, "KEYRING", folder / "apt-get")
    return folder


def test_the_parts_are_downloaded_once(archive):
    assert "The first `./scons run` downloads" in parts.describe_parts("3.13")
    found = parts.set_up_parts()
    assert (found.qemu.read_text(), found.python.read_text()) == ("qemu-user", "python")
    assert os.access(found.qemu, os.X_OK)
    assert parts.set_up_parts() == found
    assert len((archive / "downloads").read_text().splitlines()) == 1
    assert str(found.folder) in parts.describe_parts("3.13")


def test_a_set_up_that_fails_leaves_nothing_that_looks_complete(archive):
    (package,) = archive.glob("python_*.deb")
    whole = package.read_bytes()
    package.write_bytes(whole[:100])
    with pytest.raises(KilnError, match="dpkg-deb"):
        parts.set_up_parts()
    assert parts.installed_parts() is None
    package.write_bytes(whole)
    assert parts.set_up_parts().python.exists()


def test_packages_are_refused_without_debians_key(archive, monkeypatch):
    monkeypatch.setattr(apt, "KEYRING", archive / "no keyring")
    with pytest.raises(KilnError, match="no key for Debian"):
        parts.set_up_parts()
    assert not (archive / "downloads").exists()
