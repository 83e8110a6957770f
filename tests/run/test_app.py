"""The layout of the app that `run` and `check` use. It needs no emulator."""

from types import SimpleNamespace

import pytest

from audit.containers import make_wheel
from embed.test_packing import LIBRARY, SCANNER
from package.miniature import DEVICE
from torchkiln.declare.variant import DEFAULT_PYTHON as PYTHON
from torchkiln.embed.options import EmbedOptions
from torchkiln.embed.wheelhouse import WheelRequest
from torchkiln.run.app import install_app
from torchkiln.support.files import walk, write_file
from torchkiln.support.programs import attempt
from torchkiln.toolchain.interpreter import installed_interpreter


def test_what_is_built_is_trimmed_and_packed_as_embed_does_it(tmp_path, monkeypatch):
    python = installed_interpreter(PYTHON) or pytest.skip(f"Python {PYTHON} is not installed")
    monkeypatch.setenv("TORCHKILN_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    dist = tmp_path / "dist/ios-device"
    metadata = {"lib-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: lib\nVersion: 1\n"}
    for name, data in {**LIBRARY, **metadata}.items():
        write_file(dist / "app_packages" / name, data)
    make_wheel(dist, SCANNER, "scan", requires=["lib"])
    parts = SimpleNamespace(
        folder=tmp_path, version=PYTHON, standard_library=tmp_path / "dist/none"
    )

    def printed(app, code):
        start = f"import sys; sys.path.insert(0, {str(app.packages)!r})\n"
        command = [python, "-I", "-S", "-B", f"-Xpycache_prefix={app.bytecode}", "-c", start + code]
        done = attempt(command)
        return (done.stdout + done.stderr).decode()

    options = EmbedOptions(pack=["lib"], leave_out=["lib/tests/**"])
    first = install_app(parts, tmp_path, DEVICE, WheelRequest(), options)
    app = install_app(parts, tmp_path, DEVICE, WheelRequest(requirements=["scan"]), options)
    assert "lib/sub/deep.py" not in walk(app.packages) and not (first.packages / "scan").exists()
    assert (app.packages / "lib/__packed__").samefile(first.packages / "lib/__packed__")
    assert printed(app, "import scan.part, lib.sub; print(scan.part.value)") == "5\n"
    assert "No module named 'lib.tests'" in printed(app, "import lib.tests")
    whole = install_app(parts, tmp_path, DEVICE, WheelRequest(), EmbedOptions(keep=["**"]))
    assert set(LIBRARY) < set(walk(whole.packages)) and not (whole.packages / "scan").exists()
    assert printed(whole, "import lib.tests.test_it as it; print(it.value)") == "4\n"
