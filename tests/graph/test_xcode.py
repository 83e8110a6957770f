"""The Xcode route, against stand-ins that record their command lines and hand the work to LLVM."""

import shutil
import sys

import pytest

from torchkiln.declare.variant import Variant
from torchkiln.toolchain.stubs import sysroot_files


@pytest.fixture
def xcode(fresh, tmp_path):
    sdk, tools, log = tmp_path / "iPhoneOS 18.sdk", fresh.root / "xcode", tmp_path / "commands"
    lists = {"libSystem": ["dyld_stub_binder"], "libc++": []}
    phone = Variant("phone", "iphoneos", "arm64", deployment_target="17.0")
    for name, data in sysroot_files(phone, lists).items():
        fresh.write(sdk / name, data.decode())
    fresh.write(tools / "build-version", "22B74")
    xcrun = f"""#!/bin/sh
    [ "$1 $2" = "--sdk iphoneos" ] || exit 1
    case $3 in
        --show-sdk-path) echo '{sdk}' ;;
        --show-sdk-build-version) cat '{tools}/build-version' ;;
        --find) echo '{tools}'/$4 ;;
    esac"""
    clang = f"""#!/bin/sh
    [ "$1" = --version ] && exec echo 'Apple clang version 16.0.0 (clang-1600.0.26.4)'
    echo "$*" >> '{log}'
    exec {shutil.which("clang-19")} -fuse-ld=lld -Qunused-arguments "$@" """
    nm = f'#!/bin/sh\nexec {shutil.which("llvm-nm-19")} "$@"'
    for name, text in (("xcrun", xcrun), ("clang", clang), ("nm", nm)):
        fresh.write(tools / name, text, executable=True)
    fresh.env["PATH"] = f"{tools}:{fresh.env['PATH']}"
    return sdk, log


def test_xcode_builds_with_its_sdk_and_none_of_the_open_sysroot(fresh, xcode):
    sdk, log = xcode
    assert "Fetch darwin" not in fresh.build().ran
    commands = log.read_text().splitlines()
    assert all(line.startswith(f"-isysroot {sdk} ") for line in commands)
    assert (
        f"-isysroot {sdk} @build/phone/link/libtop.dylib.objects --driver-mode=g++"
        " --target=arm64-apple-ios17.0 -Wl,-dead_strip -Wl,-x -Wl,-headerpad,0x1000"
        " build/phone/link/libcore.dylib -dynamiclib"
        " -install_name @rpath/demo.lib.libtop.framework/demo.lib.libtop"
        " -Wl,-rpath,@loader_path/.. -o build/phone/link/libtop.dylib"
    ) in commands
    compile_top = next(line for line in commands if "-c build/src/demo/top/top.cpp" in line)
    assert "--target=arm64-apple-ios17.0 -fPIC -DNDEBUG -mcpu=apple-a10 -w " in compile_top
    assert "-nostdlibinc" not in compile_top


def test_a_new_sdk_compiles_everything_again(fresh, xcode):
    compiles = fresh.build().did("Compile", "Link")
    fresh.write("xcode/build-version", "22C146")
    assert fresh.build().did("Compile", "Link") == compiles


def test_a_new_identity_only_signs_again(tiny):
    """The stand-in records the call and signs ad hoc, since a real key is not to be had."""
    signer = f"""#!/bin/sh
    echo "$*" >> '{tiny.root}/signed'; for last; do :; done
    exec '{sys.executable}' -c 'import pathlib, sys
from torchkiln.apple.codesign import sign_framework
sign_framework(pathlib.Path(sys.argv[1]))' "$last" """
    tiny.write("tools/rcodesign", signer, executable=True)
    tiny.env["PATH"] = f"{tiny.root}/tools:{tiny.env['PATH']}"
    signs = [f"Sign demo.{name}.framework" for name in ("_C", "lib.libcore", "lib.libtop")]
    for key in ("first key", "second key"):
        tiny.write("me.pem", key)
        assert tiny.build("identity=me.pem").ran == signs
    assert (tiny.root / "signed").read_text().count("sign --pem-file") == 6
    assert tiny.build().ran == signs
