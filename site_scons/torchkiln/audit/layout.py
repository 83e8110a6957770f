"""Folders of frameworks: what is in them, and whether it lies where it may."""

from __future__ import annotations

from collections import Counter
from collections.abc import Generator, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from torchkiln.apple.bundle import Bundle, open_bundle
from torchkiln.apple.macho import is_archive, is_macho, parse_version
from torchkiln.audit.archives import check_archive, is_static
from torchkiln.audit.markers import check_markers
from torchkiln.audit.rules import Finding, Rule
from torchkiln.audit.subject import IOS, Deployment, MachOFile, Subject, binary_at, head_of
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk
from torchkiln.support.globs import matcher

Survey = Iterator[Subject | Finding]

# In a Debug build the code of an app or extension is in a library beside its executable.
_DEBUG_PATTERN = "{*.debug,__preview}.dylib"
_DEBUG_DYLIBS = matcher([_DEBUG_PATTERN])
# What Xcode itself puts in an app: other programs, Swift's runtime, and debugging aids.
XCODES_OWN = matcher(
    [
        "{PlugIns,Extensions}/*.{appex,xctest,dSYM}/**",
        "{Watch,AppClips}/*.app/**",
        _DEBUG_PATTERN,
        "Frameworks/{libswift,libXCTest,libclang_rt}*.dylib",
        "Frameworks/{XCTest,XCUnit,XCUIAutomation,XCTAutomationSupport}*.framework{,/**}",
        "Frameworks/Testing.framework{,/**}",
    ]
)


def _is_code(path: Path) -> bool:
    head = head_of(path)
    return is_macho(head) or is_archive(head)


def open_all(folders: Iterable[Path]) -> Generator[Finding, None, list[Bundle]]:
    """Report those that cannot be opened, and return the others."""
    bundles = []
    for folder in folders:
        try:
            bundles.append(open_bundle(folder))
        except KilnError as error:
            yield Rule.PLIST_KEY.from_error(error)
    return bundles


def _common_target(binaries: Sequence[MachOFile]) -> Deployment | None:
    votes = Counter(binary.platform for binary in binaries if binary.slices)
    platform = votes.most_common(1)[0][0] if votes else None
    return Deployment("the rest", platform) if platform else None


def check_contents(bundle: Bundle) -> Iterator[Finding]:
    if not bundle.flat:
        return
    if (bundle.folder / "Frameworks").exists():
        yield Rule.NESTED_FRAMEWORKS.at(bundle.folder, "it has a Frameworks folder of its own")
    for name in walk(bundle.folder):
        path = bundle.folder / name
        elsewhere = name.startswith("Frameworks/") or _DEBUG_DYLIBS(name)
        if path != bundle.binary and not elsewhere and _is_code(path):
            yield Rule.LOOSE_BINARY.at(path, f"it is a second binary in {bundle.folder.name}")


def check_ios_tree(
    root: Path, names: Sequence[str], bundles: Sequence[Bundle], platform: str
) -> Iterator[Finding]:
    """`names` are the files to judge, which leaves out the app's executable."""
    for name in names:
        folder, _, rest = name.partition("/")
        if XCODES_OWN(name) or name.endswith(".DS_Store"):
            continue
        if folder != "Frameworks":
            if _is_code(root / name):
                yield Rule.LOOSE_BINARY.at(root / name, "it is a binary outside any framework")
        elif not (entry := rest.partition("/")[0]).endswith((".framework", ".framework.dSYM")):
            yield Rule.FRAMEWORKS_FOLDER.at(root / folder / entry, "it is not a framework")
    yield from check_markers(root, names, bundles, platform)


def survey_frameworks(folders: Sequence[Path], others: Sequence[Path] = ()) -> Survey:
    """Frameworks of one folder. They may load their siblings, and `others` named with them."""
    static = [folder for folder in folders if is_static(folder / folder.stem)]
    for folder in static:
        yield from check_archive(folder / folder.stem, None, folder.parent)
    bundles = yield from open_all(folder for folder in folders if folder not in static)
    home, neighbours = folders[0].absolute().parent, []
    for folder in (*others, *sorted(folders[0].parent.glob("*.framework"))):
        if folder not in folders:
            with suppress(KilnError):
                binary = open_bundle(folder).binary
                neighbours.append(MachOFile(binary, home / binary.relative_to(folder.parent)))
    binaries = [binary_at(bundle.binary) for bundle in bundles]
    yield Subject(binaries, bundles, neighbours, _common_target(binaries), assumed_rpaths=[home])


def survey_staging(root: Path) -> Survey:
    """A folder whose Frameworks/ and app_packages/ are to be copied into an app."""
    bundles = yield from open_all(sorted(root.glob("Frameworks/*.framework")))
    names = [f"{top}/{name}" for top in ("Frameworks", "app_packages") for name in walk(root / top)]
    binaries = [binary_at(bundle.binary) for bundle in bundles]
    target, found = _common_target(binaries), list[Finding]()
    if target and target.platform in IOS:
        # A build of some frameworks alone has no Python tree yet, and so no markers to judge.
        whole = any((root / name).exists() for name in ("app_packages", "manifest.json"))
        found += check_ios_tree(root, names, bundles if whole else (), target.platform)
    rpaths = [root.absolute() / "Frameworks"]
    yield Subject(
        binaries, bundles, (), target, assumed_rpaths=rpaths, container="app", findings=found
    )


def app_target(app: Bundle, program: MachOFile) -> Deployment | None:
    build = program.slices[0].build_version if program.slices else None
    if build is None:
        return None
    stated = app.info.get("MinimumOSVersion" if app.flat else "LSMinimumSystemVersion")
    archs = frozenset(image.arch for image in program.slices)
    return Deployment("the app", build.platform, archs, parse_version(stated) or build.minimum)
