"""What a package's pyproject.toml says about building it."""

from __future__ import annotations

import json
import tomllib
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

from torchkiln.support.errors import KilnError

FILE = "pyproject.toml"
PROGRAM = Path(__file__).with_name("cross_python.py")


class BuildSystem(NamedTuple):
    """A back end, what it needs, and the tables of the tools that it uses."""

    backend: str
    path: Sequence[str]
    requires: Sequence[str]
    tools: dict[str, Any]

    def call(self, python: Path, hook: str, arguments: Sequence[object], answer: Path) -> list[str]:
        """The command that writes what a hook returns to the file `answer`, as JSON."""
        call = {"backend": self.backend, "path": self.path, "hook": hook, "arguments": arguments}
        return [str(python), "-P", str(PROGRAM), json.dumps(call | {"answer": str(answer)})]


def read_build_system(folder: Path, package: str) -> BuildSystem:
    """The defaults are those of PEP 517 and PEP 518."""
    if not any((folder / name).is_file() for name in (FILE, "setup.py")):
        cause = f"its sources have neither {FILE} nor setup.py"
        raise KilnError(package, cause, "correct the pin's root, or write its components.")
    try:
        top = tomllib.loads(
            (folder / FILE).read_text("utf-8-sig") if (folder / FILE).exists() else ""
        )
    except ValueError as error:
        raise KilnError(package, f"its {FILE} is not TOML: {error}", "patch it.") from None
    table = top.get("build-system", {})
    backend = table.get("build-backend", "setuptools.build_meta:__legacy__")
    requires = [*table.get("requires", []), *["setuptools"] * ("build-backend" not in table)]
    return BuildSystem(backend, table.get("backend-path", []), requires, top.get("tool", {}))
