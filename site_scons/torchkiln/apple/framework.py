"""Wrapping one dylib as a framework: flat on iOS, versioned on macOS."""

from __future__ import annotations

import os
import re
import shutil
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from torchkiln.declare.platforms import APPLE
from torchkiln.support.errors import KilnError, suggest
from torchkiln.support.files import replacing, write_file

BUNDLE_ID = re.compile(r"[A-Za-z0-9.-]+")
_RELEASE = re.compile(r"(?:[0-9]+!)?([0-9]+(?:\.[0-9]+){0,2})")


@dataclass(frozen=True)
class Framework:
    """What names and describes a framework."""

    name: str
    bundle_id_prefix: str
    version: str
    platform: str
    deployment_target: str
    # Where the .fwork marker that points here lies, from the app's root.
    origin: str | None = None

    def __post_init__(self) -> None:
        where = f"{self.name}.framework"
        if not self.name or not self.name.isprintable() or "/" in self.name or self.name[0] == ".":
            raise KilnError(where, "this is no name for a framework", "use a dotted module name.")
        if self.platform not in APPLE:
            fix = suggest(self.platform, APPLE)
            raise KilnError(where, f"unknown platform '{self.platform}'", fix)
        if not BUNDLE_ID.fullmatch(self.bundle_id_prefix):
            cause = f"Apple refuses the bundle id '{self.bundle_id_prefix}'"
            raise KilnError(where, cause, "use only letters, digits, '.' and '-'.")
        if not _RELEASE.match(self.version):
            cause = f"the version '{self.version}' does not start with a number"
            raise KilnError(where, cause, "use a version such as 1.0.")

    @property
    def bundle_id(self) -> str:
        return f"{self.bundle_id_prefix}.{re.sub(r'[^A-Za-z0-9.-]', '-', self.name)}"

    @property
    def versioned(self) -> bool:
        return self.platform == "macosx"

    @property
    def binary_path(self) -> str:
        return f"Versions/A/{self.name}" if self.versioned else self.name

    @property
    def install_name(self) -> str:
        return f"@rpath/{self.name}.framework/{self.binary_path}"


def framework_name(module_path: str) -> str:
    """The name that CPython's packaging step gives a binary at this path below a package root."""
    return module_path.partition(".")[0].replace("/", ".")


def _info(framework: Framework) -> dict[str, object]:
    # Uploads take at most three integers, so 1.2.0rc1 and 1.2.0+local both become 1.2.0.
    release = _RELEASE.findall(framework.version)[0]
    minimum = "LSMinimumSystemVersion" if framework.versioned else "MinimumOSVersion"
    return {
        "CFBundleDevelopmentRegion": "en",
        "CFBundleExecutable": framework.name,
        "CFBundleIdentifier": framework.bundle_id,
        "CFBundleInfoDictionaryVersion": "6.0",
        "CFBundleName": framework.name,
        "CFBundlePackageType": "FMWK",
        "CFBundleShortVersionString": release,
        "CFBundleSupportedPlatforms": [APPLE[framework.platform].title],
        "CFBundleVersion": release,
        minimum: framework.deployment_target,
    }


def _resources(
    framework: Framework, binary: Path, licences: Mapping[str, Path]
) -> dict[str, bytes]:
    from torchkiln.apple.plists import dump_plist
    from torchkiln.apple.privacy import MANIFEST, privacy_manifest

    resources = {
        "Info.plist": dump_plist(_info(framework)),
        MANIFEST: privacy_manifest(binary),
    }
    if framework.origin:
        resources[f"{framework.name}.origin"] = f"{framework.origin}\n".encode()
    for name, source in licences.items():
        if {"", ".", ".."} & set(name.split("/")):
            raise KilnError(source, f"'{name}' is no name for a licence", "use a relative path.")
        resources[f"Licenses/{name}"] = source.read_bytes()
    return resources


def write_framework(
    framework: Framework, binary: Path, folder: Path, licences: Mapping[str, Path]
) -> None:
    """Replace `folder` with an unsigned framework around `binary`.

    `licences` maps a path below Licenses/ to its file.
    """
    resources = _resources(framework, binary, licences)
    with replacing(folder) as scratch:
        home = scratch / "Versions/A/Resources" if framework.versioned else scratch
        for name, data in resources.items():
            write_file(home / name, data)
        shutil.copyfile(binary, scratch / framework.binary_path)
        (scratch / framework.binary_path).chmod(0o755)
        for inner, _, _ in os.walk(scratch):
            os.chmod(inner, 0o755)
        if framework.versioned:
            (scratch / "Versions/Current").symlink_to("A")
            for name in (framework.name, "Resources"):
                (scratch / name).symlink_to(f"Versions/Current/{name}")
