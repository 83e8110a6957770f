"""Rules about one image's header and load commands."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator

from torchkiln.apple.macho import LC, FileType, Slice, format_version
from torchkiln.audit.rules import Finding, Rule, some
from torchkiln.audit.subject import ARCHS_64, IOS, Deployment, MachOFile, platform_of
from torchkiln.audit.system import is_system_path, sdk_exists
from torchkiln.declare.platforms import APPLE

MAX_TEXT_SIZE = 500_000_000


def check_dylib(image: Slice) -> Iterator[Finding]:
    """For a binary that is, or will be, a framework's."""
    if image.file_type != FileType.DYLIB:
        kinds = {kind.value: f"MH_{kind.name}" for kind in FileType}
        kind = kinds.get(image.file_type, f"of file type {image.file_type}")
        yield Rule.NOT_DYLIB.at(image.where, f"it is {kind}, not MH_DYLIB")
    elif not image.install_name:
        yield Rule.NOT_DYLIB.at(image.where, "it has no install name")


def _predates(image: Slice, ios_sdk: int) -> bool:
    """dyld's Policy.cpp spares a binary the rules that came after the SDK it was built with."""
    build = image.build_version
    # The macOS of the same year has a number lower by three.
    return bool(build and build.sdk[0] < ios_sdk - 3 * (build.platform == "macosx"))


def _check_commands(image: Slice) -> Iterator[Finding]:
    for noun, paths in (("rpath", image.rpaths), ("dependency", image.dependencies)):
        if twice := [path for path, count in Counter(paths).items() if count > 1]:
            problem = f"it repeats the {noun} {some(twice)}"
            yield Rule.DUPLICATE_COMMAND.at(image.where, problem).as_warning(_predates(image, 18))
    for rpath in image.rpaths:
        # Xcode gives this one to every Debug build that uses a Swift package.
        usual = is_system_path(rpath) or rpath.endswith("/PackageFrameworks")
        if not rpath.startswith("@") and not usual:
            # dyld passes over an rpath that leads nowhere.
            problem = f"its rpath {rpath} is outside the bundle"
            yield Rule.BUILD_PATH.at(image.where, problem).as_warning()
    if not image.first(LC.UUID):
        yield Rule.UUID.at(image.where, "it has no LC_UUID").as_warning(_predates(image, 15))
    text = image.segment("__TEXT")
    if platform_of(image) in IOS and text and text.size >= MAX_TEXT_SIZE:
        yield Rule.TEXT_SIZE.at(
            image.where, f"__TEXT is {text.size:,} bytes, and 500 MB is the limit"
        )
    if platform_of(image) == "iphoneos":
        if (llvm := image.segment("__LLVM")) and "__bundle" in llvm.section_names:
            yield Rule.BITCODE.at(image.where, "it carries bitcode, in __LLVM,__bundle")
        encryption = image.first(LC.ENCRYPTION_INFO_64)
        if not encryption:
            yield Rule.ENCRYPTION_INFO.at(image.where, "it has no LC_ENCRYPTION_INFO_64")
        elif encryption.words(3)[2]:
            yield Rule.ENCRYPTION_INFO.at(image.where, "its cryptid is not 0")


def _check_build_version(image: Slice, target: Deployment | None) -> Iterator[Finding]:
    build = image.build_version
    if build is None:
        yield Rule.PLATFORM.at(image.where, "it names no platform")
        return
    if build.platform in APPLE and not sdk_exists(build.platform, build.sdk):
        # Some linkers write 0, or the deployment target, and uploads let both through.
        harmless = not build.sdk[0] or sdk_exists(build.platform, (build.sdk[0], 0, 0))
        problem = f"there is no SDK {format_version(build.sdk)}"
        yield Rule.SDK_VERSION.at(image.where, problem).as_warning(harmless)
    if build.platform == "iphoneos" and not image.arch.startswith("arm64"):
        yield Rule.PLATFORM.at(image.where, f"no device runs its {image.arch} slice")
    if target is None:
        return
    if build.platform != target.platform:
        problem = f"it is built for {build.platform}, but {target.source} is for {target.platform}"
        yield Rule.PLATFORM.at(image.where, problem)
    elif target.minimum and build.minimum > max(target.minimum, first_release(image)):
        needed, promised = format_version(build.minimum), format_version(target.minimum)
        problem = f"it needs version {needed} of the system, but {target.source} allows {promised}"
        # macOS loads it all the same, and nothing loads the stub that Xcode puts in place of a
        # static framework's code.
        stub = not image.definitions() and image.file_type == FileType.DYLIB
        harmless = build.platform == "macosx" or stub or image.install_name in target.optional
        yield Rule.MINIMUM_OS.at(image.where, problem).as_warning(harmless)


def first_release(image: Slice) -> tuple[int, int, int]:
    """Linkers raise the minimum of Apple-silicon code to the first system that ran it."""
    platform = APPLE.get(platform_of(image) or "")
    return (platform.first_arm64 if platform and image.arch == "arm64" else 0, 0, 0)


def check_headers(binary: MachOFile, target: Deployment | None) -> Iterator[Finding]:
    if binary.fault:
        yield Rule.MALFORMED.from_error(binary.fault)
        return
    if target and (absent := (target.archs & ARCHS_64) - binary.archs):
        yield Rule.PLATFORM.at(binary.path, f"it lacks {some(absent)}, which {target.source} has")
    if binary.platform == "iphoneos" and "i386" in binary.archs:
        yield Rule.PLATFORM.at(binary.path, "no device runs its i386 slice")
    for image in binary.slices:
        yield from _check_commands(image)
        yield from _check_build_version(image, target)
