"""Wheels and unpacked packages, judged as they will lie once installed."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, parse_wheel_filename

from torchkiln.apple.framework import framework_name
from torchkiln.apple.macho import LC, FileType, is_archive, is_macho, split_fat
from torchkiln.apple.signature import verify_slice
from torchkiln.audit.headers import check_dylib
from torchkiln.audit.layout import Survey
from torchkiln.audit.manifests import check_manifest
from torchkiln.audit.markers import is_foreign
from torchkiln.audit.rules import Finding, Rule, some
from torchkiln.audit.subject import IOS, Deployment, MachOFile, Subject, binary_at, head_of
from torchkiln.sources.archive import zip_files
from torchkiln.sources.wheels import (
    METADATA,
    RECORD,
    against_record,
    installed_path,
    required_names,
)
from torchkiln.support.data import Data
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk, write_file

_APPLE_TAG = re.compile(r"(ios|macosx)_(\d{1,4})_(\d{1,4})_(.+?)(?:_(iphoneos|iphonesimulator))?")
_ARCHS = {"arm64": {"arm64"}, "x86_64": {"x86_64"}, "universal2": {"arm64", "x86_64"}}


@dataclass(frozen=True)
class SitePackages:
    """A folder of Python packages, and the Mach-O files in it."""

    root: Path
    names: Sequence[str]
    target: Deployment | None
    # Of a wheel: its name, the names that it requires, and its Python's version, like 313.
    name: str | None = None
    requires: frozenset[str] = frozenset()
    python: str | None = None
    findings: Sequence[Finding] = ()


def check_record(wheel: Path, files: Mapping[str, Data]) -> list[Finding]:
    records = list(filter(RECORD.fullmatch, files))
    if len(records) != 1:
        return [Rule.WHEEL_RECORD.at(wheel, f"it has {len(records)} RECORD files, not one")]
    wrong, others = against_record(files, records[0])
    # pip installs it regardless, but a wrong hash means that a file is not what was built.
    problem = f"RECORD does not match {some([*wrong, *others])}"
    return [Rule.WHEEL_RECORD.at(wheel, problem).as_warning(not wrong)] if wrong or others else []


def holds_image(data: bytes, where: object) -> bool:
    """Whether this is loadable code. Objects and archives are for building, and pip keeps them."""
    if not is_macho(data[:8]):
        return False
    try:
        head = bytes(split_fat(data, where)[0][:16])
    except KilnError:
        return True  # The audit will say what is wrong with it.
    return not is_archive(head) and head[12:13] not in (b"\x01", b"\x0a")


def _is_image(data: Data) -> bool:
    return is_macho(data.head) and holds_image(data.read(), data.where)


def _tag_target(tags: Iterable[Tag]) -> Deployment | None:
    targets = []
    for tag in tags:
        if found := _APPLE_TAG.fullmatch(tag.platform):
            system, major, minor, arch, sdk = found.groups()
            archs, minimum = frozenset(_ARCHS.get(arch, ())), (int(major), int(minor), 0)
            targets.append(Deployment("the wheel's tag", sdk or system, archs, minimum))
    return min(targets, key=lambda each: (each.minimum, sorted(each.archs)), default=None)


def unpack_wheel(wheel: Path, root: Path) -> SitePackages:
    """Write only the wheel's binaries and privacy manifests below `root`."""
    names: list[str] = []
    manifests: list[str] = []
    requires: set[str] = set()
    files = zip_files(wheel)
    for path, data in files.items():
        if METADATA.fullmatch(path):
            requires |= required_names(data.read())
        code = _is_image(data) or path.endswith((".so", ".dylib"))
        if code or path.endswith(".xcprivacy"):
            write_file(root / path, data.read())
            (names if code else manifests).append(path)
    findings = check_record(wheel, files)
    try:
        name, _, _, tags = parse_wheel_filename(wheel.name)
    except InvalidWheelFilename as error:
        findings.append(Rule.WHEEL_TAG.at(wheel, str(error)))
        return SitePackages(root, names, None, findings=findings)
    findings += (finding for path in manifests for finding in check_manifest(root / path))
    if (target := _tag_target(tags)) is None:
        held = [each for each in names if is_macho(head_of(root / each))]
        # A pure wheel may carry tools for a Mac that it can do without.
        names = [each for each in held if binary_at(root / each).platform in IOS]
        if held:
            problem = f"its tag names no Apple platform, but it holds {some(held)}"
            findings.append(Rule.WHEEL_TAG.at(wheel, problem).as_warning(not names))
    abis = {tag.abi for tag in tags}
    python = min(abis)[2:] if len(abis) == 1 and min(abis).startswith("cp") else None
    return SitePackages(root, names, target, name, frozenset(requires), python, findings)


def find_packages(root: Path) -> SitePackages:
    names = [name for name in walk(root) if is_macho(head_of(root / name))]
    return SitePackages(root, [n for n in names if holds_image((root / n).read_bytes(), n)], None)


def _platform(packages: SitePackages) -> str | None:
    if packages.target:
        return packages.target.platform
    binaries = (binary_at(packages.root / name) for name in packages.names)
    return next((binary.platform for binary in binaries if binary.slices), None)


def _placed(packages: SitePackages, app: Path, ios: bool) -> list[MachOFile]:
    """CPython's packaging step for iOS moves each .so to a framework, and nothing else."""
    placed = []
    for name in packages.names:
        path, module = installed_path(name), framework_name(installed_path(name))
        moved = ios and name.endswith(".so")
        place = f"Frameworks/{module}.framework/{module}" if moved else f"app_packages/{path}"
        placed.append(MachOFile(packages.root / name, app / place))
    return placed


def _check_for_ios(
    binaries: Sequence[MachOFile], platform: str, python: str | None
) -> Iterator[Finding]:
    owners: dict[Path, MachOFile] = {}
    for binary in binaries:
        if binary.path.suffix != ".so":
            problem = "CPython's packaging step moves only .so files into frameworks"
            yield Rule.LOOSE_BINARY.at(binary.path, problem)
            continue
        if is_foreign(binary.path.name, platform, python):
            problem = f"the wheel's Python on {platform} does not look for this name"
            yield Rule.WHEEL_TAG.at(binary.path, problem)
        if (owner := owners.setdefault(binary.place, binary)) is not binary:
            problem = f"both it and {owner.path} would become {binary.place.parent.name}"
            yield Rule.DUPLICATE_BUNDLE_ID.at(binary.path, problem)
        for image in binary.slices:
            yield from check_dylib(image)


def _check_signatures(binary: MachOFile, platform: str | None) -> Iterator[Finding]:
    for image in binary.slices:
        signed = image.first(LC.CODE_SIGNATURE)
        # Apple silicon runs no unsigned code, and on macOS nothing signs a wheel's binaries later.
        if not signed and (platform in IOS or image.arch == "x86_64"):
            continue
        try:
            signature = verify_slice(image)
        except KilnError as error:
            if platform not in IOS:
                yield Rule.SIGNATURE.from_error(error)
            continue
        uploaded = platform == "iphoneos" and image.file_type == FileType.DYLIB
        if uploaded and not signature.linker_signed:
            problem = f"CPython's packaging step would keep the name '{signature.identifier}'"
            yield Rule.SIGNING_IDENTIFIER.at(binary.path, problem)


def survey_packages(all_packages: Sequence[SitePackages], app: Path) -> Survey:
    """Packages for one platform may load each other's libraries. `app` need not exist."""
    platforms = [_platform(each) for each in all_packages]
    placed = [_placed(each, app, p in IOS) for each, p in zip(all_packages, platforms, strict=True)]
    for packages, platform, binaries in zip(all_packages, platforms, placed, strict=True):
        neighbours = [
            binary
            for others, theirs in zip(placed, platforms, strict=True)
            if others is not binaries and theirs == platform
            for binary in others
        ]
        ios = platform in IOS
        findings = list(packages.findings)
        if platform and ios:
            findings += _check_for_ios(binaries, platform, packages.python)
        findings += (each for binary in binaries for each in _check_signatures(binary, platform))
        yield Subject(
            binaries,
            neighbours=neighbours,
            target=packages.target,
            assumed_rpaths=[app / "Frameworks"] if ios else [],
            neighbours_preloaded=not ios,
            required=sorted(packages.requires - {each.name for each in all_packages}),
            findings=findings,
        )
