"""Writes the recipe of a package on the index, for its own back end to build."""

from __future__ import annotations

import json
import re
import shutil
import textwrap
from collections.abc import Collection, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from packaging.metadata import RawMetadata, parse_email
from packaging.utils import canonicalize_name

from torchkiln.backends.pyproject import BuildSystem, read_build_system
from torchkiln.declare.pin import Pin, SdistSource
from torchkiln.sources.store import Store
from torchkiln.sources.wheels import name_in
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import PIP, download_with, run
from torchkiln.support.scratch import scratch_folder
from torchkiln.toolchain.interpreter import install_requirements

# A back end asks for these only where PATH lacks them, and a build must not depend on that.
_TOOLS = {
    "meson-python": ["ninja"],
    "scikit-build": ["cmake", "ninja"],
    "scikit-build-core": ["cmake", "ninja"],
}
# What back ends ask for to repair Linux's binaries, or to download Rust.
_UNWANTED = ("patchelf", "puccinialin")


def _pinned(interpreter: Path, requirements: Sequence[str]) -> list[str]:
    """Each of them, and all that they need, at the version that pip chooses today."""
    if not requirements:
        return []
    with scratch_folder() as scratch:
        pip = [*PIP, "--python", str(interpreter), "install", "--dry-run", "--ignore-installed"]
        pip += ["--only-binary", ":all:", "--target=unused", "--report=report", "--", *requirements]
        download_with("pip", pip, scratch)
        found = [e["metadata"] for e in json.loads((scratch / "report").read_bytes())["install"]]
    return sorted(f"{canonicalize_name(each['name'])}=={each['version']}" for each in found)


def _asked_by_setup_script(
    system: BuildSystem, sources: Path, interpreter: Path, pinned: Sequence[str]
) -> list[str]:
    """A setup.py may name more, as setup_requires. If it cannot run here, its build will say so."""
    packages = install_requirements(interpreter, pinned, dependencies=False)
    with scratch_folder() as scratch, suppress(KilnError):
        command = system.call(interpreter, "get_requires_for_build_wheel", [], scratch / "answer")
        env = {"PATH": "/usr/bin:/bin", "PYTHONPATH": str(packages), "HOME": str(scratch)}
        run(command, cwd=shutil.copytree(sources, scratch / "sources"), env=env, timeout=300)
        return list(json.loads((scratch / "answer").read_bytes()))
    return []


def _requirements(
    system: BuildSystem, sources: Path, interpreter: Path, own: Collection[str]
) -> list[str]:
    script = (
        (sources / "setup.py").read_text("utf-8", "replace")
        if (sources / "setup.py").exists()
        else ""
    )
    names = {*map(name_in, system.requires), *re.findall(r"(?m)^\s*(?:import|from) (\w+)", script)}
    wanted = [*system.requires, *(tool for name in names for tool in _TOOLS.get(name, ()))]

    def from_index(requirements: Sequence[str]) -> list[str]:
        return sorted({each for each in requirements if name_in(each) not in (*own, *_UNWANTED)})

    pinned = _pinned(interpreter, from_index(wanted))
    if "setup_requires" in script and (
        more := _asked_by_setup_script(system, sources, interpreter, pinned)
    ):
        pinned = _pinned(interpreter, from_index([*wanted, *more]))
    return [*pinned, *sorted(names.intersection(own))]


def _manifest(system: BuildSystem, files: Collection[str], requires: Sequence[str]) -> str:
    if not {"maturin", "setuptools-rust"}.intersection(map(name_in, requires)):
        return ""
    modules = system.tools.get("setuptools-rust", {}).get("ext-modules", [{}])
    named = system.tools.get("maturin", {}).get("manifest-path") or modules[0].get("path")
    found = sorted((f for f in files if Path(f).name == "Cargo.toml"), key=lambda f: (len(f), f))
    return str(named or "".join(found[:1]))


def _licence(about: RawMetadata) -> str:
    classified = [each for each in about.get("classifiers", ()) if each.startswith("License ::")]
    for text in (
        about.get("license_expression", ""),
        about.get("license", ""),
        " AND ".join(each.rpartition(":: ")[2] for each in classified),
    ):
        if re.fullmatch(r"\w[\w .,()+/-]{1,120}", text := text.strip(), re.ASCII):
            return text
    return "NOASSERTION"


def new_recipe(name: str, version: str, file: Path, interpreter: Path, own: Collection[str]) -> str:
    """`own` are the packages that the project itself supplies to a build."""
    pin = Pin(file.stem, version, "", ("**",), (), name, sdist=SdistSource(f"{name}=={version}"))
    pin = replace(pin, sha256=Store().measure(pin))
    sources = Store().fetch(pin)
    system = read_build_system(sources.folder, name)
    requires = _requirements(system, sources.folder, interpreter, own)
    about = parse_email(sources.read("PKG-INFO") if "PKG-INFO" in sources.files else b"")[0]
    listed = f"  requires: [{', '.join(requires)}]"
    manifest = _manifest(system, sources.files, requires)
    lines = [
        f"version: {json.dumps(version)}",
        f"licence: {_licence(about)}",
        "pin:",
        f"  sha256: {pin.sha256}",
        f"  sdist: {{requirement: {name}==$(version)}}",
        f'security: {{purl: "pkg:pypi/{name}@$(version)"}}',
        "backend:",
        *textwrap.wrap(listed, 100, subsequent_indent="    ", break_on_hyphens=False),
        *([f"  cargo: {json.dumps(manifest)}"] if manifest else []),
    ]
    return "\n".join([*lines, ""])
