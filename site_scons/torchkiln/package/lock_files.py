"""A release's lock files: for each library on top, every wheel that it needs on iOS, by hash.

pip judges a requirement's conditions by the machine that it runs on. Left to resolve for iOS, it
goes back to whichever old release asks for nothing that iOS lacks.
"""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import parse_wheel_filename

from torchkiln.declare.document import read_document
from torchkiln.declare.project import Project

LIBRARIES = "libraries.yaml"
_HEADING = """\
# {name}, and all that it needs on iOS with Python {python}. Give pip these options too:
#   --no-deps --extra-index-url RELEASE/simple/
"""


def lock_files(project: Project, wheels: Mapping[Path, str]) -> dict[str, bytes]:
    """By their names in the release. `wheels` are the release's, each with its SHA-256."""
    files = {}
    for file in project.recipe_files(LIBRARIES):
        top = read_document(file).fields("python", "libraries", "pins")
        pythons = top.texts("python")
        abis = {f"cp{each.replace('.', '')}" for each in pythons}
        pins = {}
        for name, node in top.entries("pins").items():
            pin = node.fields("version", "sha256")
            pins[name] = (pin["version"].text(), [*pin.texts("sha256")])
        ours: dict[str, list[str]] = defaultdict(list)
        for wheel, digest in sorted(wheels.items()):
            name, version, _, (tag, *_) = parse_wheel_filename(wheel.name)
            if tag.platform.startswith("ios_") and tag.abi in abis:
                ours[name].append(digest)
                pins[name] = (str(version), ours[name])
        for library, node in top.entries("libraries").items():
            names = [each.text() for each in node.items()]
            # Otherwise this release lacks one of the wheels that the library needs.
            if ours and pins.keys() >= {*names}:
                lines = (_line(name, *pins[name]) for name in names)
                text = _HEADING.format(name=library, python=" or ".join(pythons)) + "".join(lines)
                files[f"requirements-{library}.txt"] = text.encode()
    return files


def _line(name: str, version: str, digests: list[str]) -> str:
    hashes = (f"--hash=sha256:{digest}" for digest in sorted(digests))
    return " \\\n    ".join([f"{name}=={version}", *hashes]) + "\n"
