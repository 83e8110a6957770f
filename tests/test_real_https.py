"""The patched torch.hub verifies HTTPS in a Python that has no certificate authorities.

An embedded one has none: beeware/Python-Apple-support#119. This needs no build, since torch.hub
downloads without the rest of torch.
"""

import os
import subprocess
from pathlib import Path

import pytest

from torchkiln.declare.project import STOCK, Project
from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.patching.package import Package
from torchkiln.sources.store import Store
from torchkiln.support.files import write_file
from torchkiln.toolchain.interpreter import find_interpreter


def test_the_regressions_of_downloads_pass(tmp_path):
    project, tests = Project(STOCK), STOCK / "checks/regressions"
    if not (pinned := Store().find(project.recipes()["pytorch"].pin)):
        pytest.skip("run `./scons libc10` first, as `./scons test` does")
    patched = Package.of(project, "pytorch").patched(pinned)
    files = {name: patched.read(f"torch/{name}") for name in ("hub.py", "_https.py")}
    files |= {"__init__.py": b"", "serialization.py": b"MAP_LOCATION = None"}
    for name, data in files.items():
        write_file(tmp_path / "torch" / name, data)
    # An app's urllib is not that of the oldest Python that runs torchkiln. pytest runs on both.
    command = [find_interpreter(DEFAULT_PYTHON), "-S", "-m", "pytest", "-c", os.devnull]
    command += ["--noconftest", "-p", "no:cacheprovider", f"--basetemp={tmp_path}/work"]
    command += [tests / "test_https.py", "-k", "not torchvision and not installed_certifi"]
    path = os.pathsep.join([str(tmp_path), str(Path(pytest.__file__).parents[1])])
    variables = {"PYTHONPATH": path, "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}
    done = subprocess.run(command, env=variables, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
