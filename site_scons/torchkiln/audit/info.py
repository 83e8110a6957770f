"""Rules about the Info.plist of a framework, an app or an app extension."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

from torchkiln.apple.bundle import Bundle
from torchkiln.apple.framework import BUNDLE_ID
from torchkiln.apple.macho import format_version, parse_version
from torchkiln.audit.rules import Finding, Rule
from torchkiln.audit.subject import IOS, MachOFile
from torchkiln.declare.platforms import APPLE

_PACKAGE_TYPES = {".framework": "FMWK", ".app": "APPL", ".appex": "XPC!"}
_VERSION_KEYS = (
    ("CFBundleVersion", Rule.NO_BUNDLE_VERSION, Rule.BUNDLE_VERSION),
    ("CFBundleShortVersionString", Rule.NO_SHORT_VERSION, Rule.SHORT_VERSION),
)
_ORIENTATIONS = 4
_IPAD = 2


def _check_ios_keys(bundle: Bundle, binary: MachOFile, platform: str) -> Iterator[Finding]:
    where, listed = bundle.info_path, bundle.info.get("CFBundleSupportedPlatforms")
    expected = [APPLE[platform].title]
    # CPython writes iPhoneOS into its simulator slice too, and the simulator loads it.
    if listed not in (expected, ["iPhoneOS"]):
        problem = f"CFBundleSupportedPlatforms is {listed!r}, not {expected!r}"
        yield Rule.PLIST_KEY.at(where, problem).as_warning(listed is None)
    builds = [build for image in binary.slices if (build := image.build_version)]
    needed = min(build.minimum for build in builds if build.platform == platform)
    text = bundle.info.get("MinimumOSVersion")
    if (stated := parse_version(text)) is None:
        yield Rule.PLIST_KEY.at(where, f"MinimumOSVersion is {text!r}")
    elif stated != needed and platform == "iphoneos":
        problem = f"MinimumOSVersion is {text}, but the binary's is {format_version(needed)}"
        yield Rule.MINIMUM_OS.at(where, problem).as_warning(stated > needed)


def check_info(bundle: Bundle, binary: MachOFile) -> Iterator[Finding]:
    """The keys that every bundle of code needs."""
    where, info = bundle.info_path, bundle.info
    kind, expected = info.get("CFBundlePackageType"), _PACKAGE_TYPES.get(bundle.folder.suffix)
    if kind != expected:
        # A framework is refused only if it claims to be an app.
        harmless = expected == "FMWK" and kind != "APPL"
        problem = f"CFBundlePackageType is {kind!r}, not {expected!r}"
        yield Rule.PLIST_KEY.at(where, problem).as_warning(harmless)
    if not BUNDLE_ID.fullmatch(bundle.identifier):
        yield Rule.BUNDLE_ID.at(where, f"CFBundleIdentifier is {bundle.identifier!r}")
    for key, absent, invalid in _VERSION_KEYS:
        if key not in info:
            yield absent.at(where, f"it has no {key}")
        elif parse_version(info[key]) is None:
            yield invalid.at(where, f"{key} is {info[key]!r}")
    if binary.platform and binary.platform in IOS:
        yield from _check_ios_keys(bundle, binary, binary.platform)


def check_identifiers(bundles: Iterable[Bundle]) -> Iterator[Finding]:
    owners: dict[str, Bundle] = {}
    for bundle in bundles:
        owner = owners.setdefault(bundle.identifier.lower(), bundle)
        if owner is not bundle:
            problem = f"{owner.folder.name} is '{bundle.identifier}' too"
            yield Rule.DUPLICATE_BUNDLE_ID.at(bundle.info_path, problem)


def check_multitasking(app: Bundle) -> Iterator[Finding]:
    """An app that may share an iPad's screen has to fit any part of it."""
    info, families = app.info, app.info.get("UIDeviceFamily")
    if not isinstance(families, list) or _IPAD not in families or info.get("UIRequiresFullScreen"):
        return
    if not any(str(key).startswith(("UILaunchScreen", "UILaunchStoryboard")) for key in info):
        yield Rule.PLIST_KEY.at(app.info_path, "it is for the iPad, but has no UILaunchScreen")
    key = "UISupportedInterfaceOrientations"
    listed = info.get(f"{key}~ipad", info.get(key))
    if isinstance(listed, list) and len(listed) < _ORIENTATIONS:
        yield Rule.PLIST_KEY.at(
            app.info_path, f"it is for the iPad, but {key} lacks some of the four"
        )


def check_extension_info(extension: Bundle, app: Bundle) -> Iterator[Finding]:
    where, info = extension.info_path, extension.info
    if not extension.identifier.startswith(f"{app.identifier}."):
        problem = f"its bundle id '{extension.identifier}' does not start with '{app.identifier}.'"
        yield Rule.EXTENSION.at(where, problem)
    # ExtensionKit's extensions lie in Extensions/, and the older kind in PlugIns/.
    group, key = "NSExtension", "NSExtensionPointIdentifier"
    if extension.folder.parent.name == "Extensions":
        group, key = "EXAppExtensionAttributes", "EXExtensionPointIdentifier"
    if not isinstance(info.get(group), dict) or not info[group].get(key):
        yield Rule.EXTENSION.at(where, f"it has no {key} in {group}")
    for key, _, _ in _VERSION_KEYS:
        if key in info and info[key] != app.info.get(key):
            problem = f"{key} is {info[key]!r}, but the app's is {app.info.get(key)!r}"
            yield Rule.EXTENSION.at(where, problem).as_warning()
