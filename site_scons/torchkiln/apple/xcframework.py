"""An xcframework's slices and index."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from torchkiln.apple.plists import dump_plist
from torchkiln.declare.platforms import Platform
from torchkiln.declare.variant import Variant
from torchkiln.support.errors import KilnError


class PlatformSlice(NamedTuple):
    """The variants of one platform, whose architectures share a fat binary."""

    variants: tuple[Variant, ...]

    @property
    def system(self) -> Platform:
        return self.variants[0].system

    @property
    def archs(self) -> list[str]:
        return [variant.arch for variant in self.variants]

    @property
    def identifier(self) -> str:
        return self.system.target(f"-{'_'.join(self.archs)}")


def slices_of(variants: Sequence[Variant]) -> list[PlatformSlice]:
    where = f"slices={','.join(variant.name for variant in variants)}"
    for number, one in enumerate(variants):
        if not one.apple:
            raise KilnError(where, f"{one.name} is built for Linux", "name only Apple variants.")
        for other in variants[:number]:
            if cause := _mismatch(other, one):
                fix = "leave one out, or change its variant file."
                raise KilnError(where, f"{other.name} and {one.name} {cause}", fix)
    by_arch = sorted(variants, key=lambda variant: variant.arch)
    return [
        PlatformSlice(tuple(variant for variant in by_arch if variant.platform == platform))
        for platform in sorted({variant.platform for variant in variants})
    ]


def _mismatch(one: Variant, other: Variant) -> str:
    if bool(one.selection) != bool(other.selection):
        return "are a full build and a lite one"
    if one.platform != other.platform:
        return ""
    if one.arch == other.arch:
        return f"are both {one.arch} for {one.platform}"
    if one.deployment_target != other.deployment_target:
        return f"share a slice, but need {one.deployment_target} and {other.deployment_target}"
    return ""


def index(slices: Sequence[PlatformSlice], library: str, binary: Sequence[str]) -> bytes:
    """`binary` is each slice's path to its code. A static library comes with Headers/."""
    entries = []
    for each, path in zip(slices, binary, strict=True):
        entry = {
            "BinaryPath": path,
            "LibraryIdentifier": each.identifier,
            "LibraryPath": library,
            "SupportedArchitectures": each.archs,
            "SupportedPlatform": each.system.os,
        }
        entry |= {"SupportedPlatformVariant": kind} if (kind := each.system.environment) else {}
        entries.append(entry | ({"HeadersPath": "Headers"} if library.endswith(".a") else {}))
    header = {"CFBundlePackageType": "XFWK", "XCFrameworkFormatVersion": "1.0"}
    return dump_plist({**header, "AvailableLibraries": entries})
