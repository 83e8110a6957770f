"""An app: its own executable and plist, its frameworks, its extensions and its resources."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from torchkiln.apple.bundle import Bundle
from torchkiln.apple.macho import LC, FileType, format_version, is_macho
from torchkiln.apple.plists import read_plist
from torchkiln.apple.privacy import MANIFEST
from torchkiln.audit.archives import is_static
from torchkiln.audit.capabilities import check_capabilities
from torchkiln.audit.frameworks import check_signature
from torchkiln.audit.info import (
    check_extension_info,
    check_identifiers,
    check_info,
    check_multitasking,
)
from torchkiln.audit.layout import (
    XCODES_OWN,
    Survey,
    app_target,
    check_contents,
    check_ios_tree,
    open_all,
)
from torchkiln.audit.manifests import check_manifest
from torchkiln.audit.privacy import check_purposes, check_reasons, manifests_of
from torchkiln.audit.rules import Finding, Rule
from torchkiln.audit.subject import IOS, Deployment, MachOFile, Subject, binary_at, head_of
from torchkiln.audit.system import OLDEST_UPLOAD_SDK
from torchkiln.sources.archive import members
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk

_PYTHON_FILES = (".py", ".pyc")
_STUB_SIZE = 1 << 20
_SCHEME = b"itms-services"


def _check_resource(path: Path) -> Iterator[Finding]:
    holders = []
    if path.name == MANIFEST:
        yield from check_manifest(path)
    elif path.name == "Info.plist" and path.parent.suffix == ".bundle":
        name = read_plist(path).get("CFBundleExecutable")
        if name and not (path.parent / str(name)).exists():
            yield Rule.PLIST_KEY.at(path, "it has a CFBundleExecutable, but the bundle has no code")
    elif path.suffix in _PYTHON_FILES and path.is_file():
        holders = [path] * (_SCHEME in path.read_bytes())
    elif path.suffix == ".zip":  # The standard library may be zipped.
        inside = members(path, lambda name: name.endswith(_PYTHON_FILES))
        holders = [path / member.path for member in inside if _SCHEME in member.data]
    for holder in holders:
        problem = "it holds the text itms-services, for which App Review has rejected apps"
        yield Rule.URL_SCHEME.at(holder, problem).as_warning()


def _check_resources(root: Path, names: Sequence[str]) -> Iterator[Finding]:
    for name in names:
        if name.endswith((MANIFEST, ".bundle/Info.plist", ".zip", *_PYTHON_FILES)):
            # A zip or plist that cannot be read is the app's own data, and Apple passes over it.
            with suppress(KilnError):
                yield from _check_resource(root / name)


def _check_program(
    bundle: Bundle, program: MachOFile, more_manifests: Sequence[Path] = ()
) -> Iterator[Finding]:
    """What an upload asks of the executable and plist of an iOS app or extension."""
    yield from check_info(bundle, program)
    manifests = [*manifests_of(bundle.folder), *more_manifests]
    yield from check_reasons(bundle.binary, program.slices, manifests)
    for image in program.slices:
        if image.file_type != FileType.EXECUTE:
            yield Rule.PLIST_KEY.at(bundle.info_path, "CFBundleExecutable names no MH_EXECUTE file")
        build = image.build_version
        if build and build.platform == "iphoneos" and build.sdk < OLDEST_UPLOAD_SDK:
            used, needed = format_version(build.sdk), format_version(OLDEST_UPLOAD_SDK)
            problem = f"it was built with SDK {used}, and uploads need {needed} or later"
            yield Rule.OLD_SDK.at(bundle.binary, problem)


def _is_stub(library: MachOFile) -> bool:
    """Xcode links a static framework's code into the app, and embeds the rest around a stub."""
    return all(len(image.data) < _STUB_SIZE and not image.definitions() for image in library.slices)


def _optional(program: MachOFile, extensions: Sequence[MachOFile]) -> frozenset[str]:
    """The libraries that the app links weakly, or that only its extensions link."""
    linked = {
        name for each in (program, *extensions) for i in each.slices for name in i.dependencies
    }
    needed = {command.text for image in program.slices for command in image.all(LC.LOAD_DYLIB)}
    return frozenset(linked - needed)


def _extension_subject(
    extension: Bundle, program: MachOFile, app: Bundle, host: Subject, finished: bool
) -> Subject:
    """An extension is a process of its own, which may load the app's frameworks."""
    target, findings = app_target(extension, program), list(check_extension_info(extension, app))
    if target and host.target:
        # It may need a newer system than the app, but not another platform.
        target = Deployment("the app", host.target.platform, minimum=target.minimum)
    if host.platform in IOS:
        findings += check_contents(extension)
        findings += (each.as_warning(not finished) for each in _check_program(extension, program))
    if finished or extension.seal_path.exists():
        findings += check_signature(extension, program.slices) if program.slices else ()
    neighbours = [*host.binaries[1:], *host.neighbours]
    return Subject([program], (), neighbours, target, program, findings=findings)


def survey_app(folder: Path, *, own_seal: bool) -> Survey:
    apps = yield from open_all([folder])
    if not apps:
        return
    app, root = apps[0], apps[0].contents
    # Until it is signed, a later phase of its build may still change its plist or add a manifest.
    finished = own_seal and app.seal_path.exists()
    program = binary_at(app.binary)

    folders = sorted(root.glob("Frameworks/*.framework"))
    folders = [each for each in folders if not XCODES_OWN(f"Frameworks/{each.name}")]
    static = [each for each in folders if is_static(each / each.stem)]
    problem = "it is a static library, which an app links and does not embed"
    findings = [Rule.NOT_DYLIB.at(each / each.stem, problem) for each in static]
    bundles = yield from open_all(each for each in folders if each not in static)
    libraries = [binary_at(bundle.binary) for bundle in bundles]

    places = ("PlugIns/*.appex", "Extensions/*.appex")
    extensions = yield from open_all(sorted(each for place in places for each in root.glob(place)))
    programs = [binary_at(extension.binary) for extension in extensions]
    findings += check_identifiers([*bundles, app, *extensions])

    names = [name for name in walk(root) if root / name != app.binary]
    if target := app_target(app, program):
        target = replace(target, optional=_optional(program, programs))
    if target and target.platform in IOS:
        findings += check_ios_tree(root, names, bundles, target.platform)
        findings += _check_resources(root, names)
        manifests = [
            path for each in libraries if _is_stub(each) for path in manifests_of(each.path.parent)
        ]
        code = [image for each in (program, *libraries) for image in each.slices]
        own = (
            *_check_program(app, program, manifests),
            *check_multitasking(app),
            *check_purposes(app, code),
            *check_capabilities(app, [program, *libraries, *programs]),
        )
        findings += (finding.as_warning(not finished) for finding in own)
    if finished and program.slices:
        findings += check_signature(app, program.slices)

    neighbours = [
        binary_at(root / name)
        for name in names
        if (XCODES_OWN(name) or not app.flat) and is_macho(head_of(root / name))
    ]
    binaries = [program, *libraries]
    host = Subject(
        binaries, bundles, neighbours, target, program, container="app", findings=findings
    )
    yield host
    for extension, binary in zip(extensions, programs, strict=True):
        yield _extension_subject(extension, binary, app, host, finished)
    for clip in sorted(root.glob("AppClips/*.app")):
        yield from survey_app(clip, own_seal=own_seal)
