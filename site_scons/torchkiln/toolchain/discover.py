"""Chooses the tools for a variant: Xcode's where there is an Xcode, and LLVM's elsewhere."""

from __future__ import annotations

import os
import shutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, replace

from torchkiln.declare.variant import Variant, host_arch
from torchkiln.support.errors import KilnError
from torchkiln.support.network import is_offline
from torchkiln.support.programs import call
from torchkiln.support.terminal import say
from torchkiln.toolchain.llvm import (
    OLDEST,
    Llvm,
    MissingToolError,
    find_llvm,
    major_version,
    version_line,
)
from torchkiln.toolchain.xcode import NoXcodeError, xcrun

_LLVM_NAMES = {
    "ar": "llvm-ar",
    "dsymutil": "dsymutil",
    "elf-ld": "ld.lld",
    "install_name_tool": "llvm-install-name-tool",
    "ld": "ld64.lld",
    "lipo": "llvm-lipo",
    "nm": "llvm-nm",
    "otool": "llvm-otool",
    "ranlib": "llvm-ranlib",
    "strip": "llvm-strip",
}


@dataclass(frozen=True)
class Toolchain:
    """The compiler and linker that build one variant."""

    clang: str
    linker: str  # empty for Xcode, whose driver finds its own
    nm: str
    sdk: str  # the folder of Apple's SDK; empty for Linux and for the open sysroot
    version: str
    compiler_identity: str  # stand for the tools in keys, where their paths must not appear
    linker_identity: str
    own_sdk: bool = False  # the user named it

    @property
    def xcode(self) -> bool:
        return not self.linker

    @property
    def major(self) -> int:
        return major_version(self.version)

    @property
    def mixes_levels(self) -> bool:
        """Whether a header that was precompiled at one -O level may be used at another.

        LLVM 19 compares only the macros that the levels define, and 22 compares the levels.
        Apple's numbers do not say which LLVM its clang comes from.
        """
        return not self.xcode and self.major == OLDEST

    def tool(self, name: str) -> str:
        """One that few builds need, by Apple's name for it."""
        if self.xcode:
            return xcrun("--find", name)
        return Llvm(self.clang, self.major).tool(_LLVM_NAMES[name])


def find_toolchain(variant: Variant, digest: Callable[[str], str], sdk: str = "") -> Toolchain:
    """`sdk` is the variable's value. Linux has no use for it."""
    if not (sdk and variant.apple):
        return _tools(variant, digest, own_sdk=False)
    from torchkiln.toolchain.sdk import find_sdk, sdk_identity

    folder = find_sdk(sdk, variant)
    tools = _tools(variant, digest, own_sdk=True)
    headers, libraries = sdk_identity(folder, digest)
    return replace(
        tools,
        sdk=folder,
        own_sdk=True,
        compiler_identity=f"{tools.compiler_identity} SDK {headers}",
        linker_identity=f"{tools.linker_identity} SDK {libraries}",
    )


def _tools(variant: Variant, digest: Callable[[str], str], *, own_sdk: bool) -> Toolchain:
    if not variant.apple and (sys.platform != "linux" or variant.arch != host_arch()):
        cause = f"it builds for Linux on {variant.arch}, which this machine is not"
        raise KilnError(f"variant={variant.name}", cause, "choose an Apple variant.")
    if not variant.apple or not shutil.which("xcrun"):
        return _llvm(variant, digest)
    try:
        return _xcode(variant.platform, digest, own_sdk)
    except NoXcodeError as no_xcode:
        try:
            return _llvm(variant, digest)
        except MissingToolError:
            raise no_xcode from None


def install_with_apt(packages: tuple[str, ...]) -> bool:
    """Install only when run through the launcher as root, as in a fresh container."""
    allowed = os.environ.get("TORCHKILN_INSTALL") == "1" and os.geteuid() == 0
    if not allowed or is_offline() or not shutil.which("apt-get"):
        return False
    say(f"Installing {' '.join(packages)} with apt")
    env = {**os.environ, "DEBIAN_FRONTEND": "noninteractive"}
    call(["apt-get", "update", "-qq"], env=env)
    install = ["apt-get", "install", "-y", "-qq", "--no-install-recommends", *packages]
    return call(install, env=env) == 0


def _xcode(platform: str, digest: Callable[[str], str], own_sdk: bool) -> Toolchain:
    sdk = xcrun("--sdk", platform, "--show-sdk-path")
    clang, nm = (xcrun("--sdk", platform, "--find", tool) for tool in ("clang", "nm"))
    version, build = version_line(clang), xcrun("--sdk", platform, "--show-sdk-build-version")
    identity = f"{version} {digest(os.path.realpath(clang))} {platform} SDK {build}"
    shown = version if own_sdk else f"{version}, SDK {build}"
    return Toolchain(clang, "", nm, sdk, shown, identity, identity)


def _llvm(variant: Variant, digest: Callable[[str], str]) -> Toolchain:
    names = ("ld64.lld" if variant.apple else "ld.lld", "llvm-nm")
    llvm = find_llvm(*names)
    linker, nm = map(llvm.tool, names)
    version = version_line(llvm.clang)
    compiler = f"{version} {digest(os.path.realpath(llvm.clang))}"
    return Toolchain(
        clang=llvm.clang,
        linker=linker,
        nm=nm,
        sdk="",
        version=version,
        compiler_identity=compiler,
        linker_identity=f"{compiler} {digest(os.path.realpath(linker))}",
    )
