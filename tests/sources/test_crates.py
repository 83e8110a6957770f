"""The choice of Debian's crates, and source archives from pip's index."""

import tomllib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from sources.samples import hash_of, tar_of
from torchkiln.declare.pin import Pin, SdistSource
from torchkiln.sources.debian_crates import _CrateIndex, compatible_series, relax
from torchkiln.sources.store import Store
from torchkiln.sources.workspace import Workspace
from torchkiln.support.errors import KilnError

# In the form of sid's Packages file, where a package provides a name for each series and feature.
INDEX = """\
Package: librust-rand-dev
Provides: librust-rand+default-dev (= 0.10.1-1), librust-rand-0.10-dev (= 0.10.1-1)
Depends: librust-gone-dev | librust-rand-core-0.10+default-dev (>= 0.10.0-~~), libc6-dev

Package: gcc
Depends: librust-unrelated-dev

Package: librust-rand-core-dev
Provides: librust-rand-core-0.10+default-dev (= 0.10.0-1)

Package: librust-pyo3-0.28-dev
Provides: librust-pyo3-dev (= 0.28.3-1)

Package: librust-pyo3-dev

Package: librust-unrelated-dev
"""
MANIFEST = b"""\xef\xbb\xbf[package]\r
name = "mine"\r
[dependencies]
rand = "0.9"
python = { package = "pyo3", version = "=0.28.2", features = ["abi3"] }
[dev-dependencies]
criterion = "0.6"
[target.'cfg(target_os = "macos")'.dependencies]
objc2 = "0.6"
"""


def test_the_same_series_is_preferred_and_its_needs_are_followed():
    files = {"Cargo.toml": MANIFEST, "Cargo.lock": b"version = 4\n"}
    workspace, index = Workspace(files, files.get, "Cargo.toml", "here"), _CrateIndex(INDEX)
    assert "Cargo.lock" in workspace.overlay()
    packages = index.closure(relax(workspace, index.providers))
    assert packages == ["librust-pyo3-0.28-dev", "librust-rand-core-dev", "librust-rand-dev"]
    assert list(workspace.overlay()) == ["Cargo.toml"]
    manifest = tomllib.loads(workspace.overlay()["Cargo.toml"].decode())
    assert manifest["dependencies"] == {
        "rand": {"version": "*"},
        "python": {"package": "pyo3", "version": "0.28", "features": ["abi3"]},
    }
    assert "dev-dependencies" not in manifest
    assert list(manifest["target"].values()) == [{"dependencies": {}}]


@settings(derandomize=True, max_examples=60)
@given(
    st.sampled_from(["", "^", "~", "=", "= "]), st.lists(st.integers(0, 30), min_size=3, max_size=3)
)
def test_a_series_ends_at_the_first_number_that_is_not_zero(sign, numbers):
    last = next((index for index, number in enumerate(numbers) if number), 2)
    expected = ".".join(map(str, numbers[: last + 1]))
    assert compatible_series(sign + ".".join(map(str, numbers))) == expected


def test_a_source_archive_is_fetched_without_running_its_code(tmp_path, monkeypatch):
    files = {"setup.py": f"open({str(tmp_path / 'ran')!r}, 'w')\n".encode()}
    (tmp_path / "index").mkdir()
    (tmp_path / "index/thing-1.0.tar.gz").write_bytes(tar_of(files))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", str(tmp_path / "index"))

    def fetch(version):
        source = SdistSource(f"thing=={version}")
        pin = Pin("thing", version, hash_of(files), ("**",), (), "thing.yaml", sdist=source)
        return Store(tmp_path / "store", "").fetch(pin)

    assert list(fetch("1.0").files) == ["setup.py"]
    assert not (tmp_path / "ran").exists()
    with pytest.raises(KilnError, match=r"no source archive of thing 2\.0"):
        fetch("2.0")


@pytest.mark.parametrize(
    "line",
    [
        'dependencies = ["rand"]',
        "dependencies.rand = 0.9",
        "dependencies.rand = { path = 1 }",
        'target = "ios"',
        "workspace = true",
        'patch.crates-io = "mine"',
    ],
)
def test_a_manifest_of_the_wrong_shape_is_a_message(line):
    files = {"Cargo.toml": f'package.name = "mine"\n{line}\n'.encode()}
    with pytest.raises(KilnError, match=r"in Cargo\.toml, .* wrong type"):
        Workspace(files, files.get, "Cargo.toml", "here")
