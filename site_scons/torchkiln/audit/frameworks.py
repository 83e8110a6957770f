"""Rules about a framework as a bundle: its plist, manifest, signature and debug symbols."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path

from torchkiln.apple.bundle import Bundle
from torchkiln.apple.codesign import read_seal
from torchkiln.apple.macho import LC, Slice
from torchkiln.audit.headers import check_dylib
from torchkiln.audit.info import check_identifiers, check_info
from torchkiln.audit.layout import check_contents
from torchkiln.audit.manifests import check_manifest
from torchkiln.audit.privacy import check_listed, check_reasons, is_listed, manifests_of
from torchkiln.audit.rules import Finding, Rule
from torchkiln.audit.subject import IOS, MachOFile, Subject
from torchkiln.support.errors import KilnError

# Xcode deletes these from a framework as it embeds it.
_FOR_THE_COMPILER = {"Headers", "PrivateHeaders", "Modules"}


def _check_privacy(bundle: Bundle, slices: list[Slice], subject: Subject) -> Iterator[Finding]:
    manifests = manifests_of(bundle.folder)
    for path in manifests:
        yield from check_manifest(path)
    undeclared = list(check_reasons(bundle.binary, slices, manifests))
    if not manifests:
        undeclared += check_listed(bundle, slices[0])
    # Apple asks this of every SDK, but has said that it refuses only those on its list.
    spared = subject.container == "xcframework" and not is_listed(bundle)
    yield from (finding.as_warning(spared) for finding in undeclared)


def _check_install_name(bundle: Bundle, image: Slice, subject: Subject) -> Iterator[Finding]:
    # Python opens an extension module by its path, so its install name is never used.
    if bundle.binary.with_name(f"{bundle.binary.name}.origin").exists():
        return
    path, name = bundle.binary.relative_to(bundle.folder.parent).as_posix(), image.install_name
    if name and name != f"@rpath/{path}":
        # In an app, any binary that the name would lead astray gets an error of its own.
        harmless = subject.program or name == f"@executable_path/Frameworks/{path}"
        problem = f"its install name is {name}, not @rpath/{path}"
        yield Rule.INSTALL_NAME.at(bundle.binary, problem).as_warning(harmless or not bundle.flat)


def check_signature(bundle: Bundle, slices: list[Slice]) -> Iterator[Finding]:
    try:
        seal = read_seal(bundle, slices)
    except KilnError as error:
        yield Rule.SIGNATURE.from_error(error)
        return
    if seal.identifier != bundle.identifier:
        problem = f"it is signed as '{seal.identifier}', but its bundle id is '{bundle.identifier}'"
        yield Rule.SIGNING_IDENTIFIER.at(bundle.folder, problem)


def _check_seal(bundle: Bundle, slices: list[Slice], subject: Subject) -> Iterator[Finding]:
    sealed = bundle.seal_path.exists()
    if subject.container == "xcframework" and not sealed:
        return
    for finding in check_signature(bundle, slices):
        if subject.container == "app":
            harmless = not sealed and subject.platform == "iphonesimulator"
        else:
            # Xcode signs it again, but keeps the identifier.
            deleted = _FOR_THE_COMPILER.intersection(Path(finding.file).parts)
            harmless = bool(subject.container or not sealed or deleted)
        yield finding.as_warning(harmless and finding.rule == Rule.SIGNATURE.label)


def _uuids(slices: list[Slice]) -> set[bytes]:
    return {command.raw for image in slices for command in image.all(LC.UUID)}


def _check_dsym(bundle: Bundle, slices: list[Slice], subject: Subject) -> Iterator[Finding]:
    home = subject.dsym_folders.get(bundle.folder, bundle.folder.parent)
    dsym = home / f"{bundle.folder.name}.dSYM"
    if not dsym.is_dir():
        return
    files = [MachOFile(path, path) for path in dsym.glob("Contents/Resources/DWARF/*")]
    if faults := [file.fault for file in files if file.fault]:
        yield Rule.MALFORMED.from_error(faults[0]).as_warning()
    elif not _uuids(slices) <= _uuids([image for file in files for image in file.slices]):
        yield Rule.DSYM.at(dsym, "its UUID is not the binary's").as_warning()


def check_frameworks(subject: Subject) -> Iterator[Finding]:
    binaries = {binary.path: binary for binary in subject.binaries}
    yield from check_identifiers(subject.frameworks)
    for bundle in subject.frameworks:
        binary = binaries[bundle.binary]
        yield from check_contents(bundle)
        yield from check_info(bundle, binary)
        if bundle.binary.name != bundle.folder.stem:
            problem = "CFBundleExecutable is not the framework's name"
            yield Rule.PLIST_KEY.at(bundle.info_path, problem).as_warning()
        if not (slices := binary.slices):
            continue
        for image in slices:
            yield from check_dylib(image)
            yield from _check_install_name(bundle, image, subject)
        if binary.platform in IOS:
            if not bundle.flat:
                yield Rule.PLATFORM.at(bundle.folder, "only a macOS framework has Versions/")
            yield from _check_privacy(bundle, slices, subject)
        yield from _check_seal(bundle, slices, subject)
        yield from _check_dsym(bundle, slices, subject)
