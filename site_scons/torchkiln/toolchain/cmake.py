"""A CMake toolchain file that aims other projects at a variant as our own compiles are aimed."""

from __future__ import annotations

import shlex
from collections.abc import Sequence

from torchkiln.declare.variant import Variant
from torchkiln.toolchain.discover import Toolchain

_RPATHS = """\
# CMake turns rpaths off where there is no sw_vers, so this file is read again afterwards.
set(CMAKE_SHARED_LIBRARY_RUNTIME_C_FLAG "-Wl,-rpath,")
set(CMAKE_USER_MAKE_RULES_OVERRIDE_CXX "${CMAKE_CURRENT_LIST_FILE}")
"""


def toolchain_file(
    variant: Variant,
    toolchain: Toolchain,
    sysroot: str,
    compile_flags: Sequence[str],
    link_flags: Sequence[str],
) -> str:
    values = {
        "CMAKE_CXX_COMPILER": toolchain.clang,
        "CMAKE_CXX_FLAGS_INIT": shlex.join(["--driver-mode=g++", *compile_flags]),
        "CMAKE_EXE_LINKER_FLAGS_INIT": shlex.join(link_flags),
        "CMAKE_SHARED_LINKER_FLAGS_INIT": shlex.join(link_flags),
    }
    if variant.apple:
        # The target in the flags names the platform. CMake's own iOS mode insists on Xcode.
        values |= {"CMAKE_SYSTEM_NAME": "Darwin", "CMAKE_OSX_SYSROOT": sysroot}
        values |= {"CMAKE_SYSTEM_VERSION": "23", "CMAKE_SYSTEM_PROCESSOR": variant.arch}
        values["CMAKE_INSTALL_NAME_TOOL"] = toolchain.tool("install_name_tool")
    text = "".join(f"set({name} {_quoted(value)})\n" for name, value in values.items())
    return text + (_RPATHS if variant.apple and not toolchain.xcode else "")


def _quoted(text: str) -> str:
    return '"' + "".join(f"\\{each}" if each in '\\"$' else each for each in text) + '"'
