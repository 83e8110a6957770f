"""Lays out the tools with which a back end builds for the target, in a folder of their own.

Back ends split their variables at spaces, so each path that they see leads through that folder.
"""

from __future__ import annotations

import json
import os
import shlex
import shutil
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchkiln.backends.compiler import is_inside
from torchkiln.backends.pyproject import PROGRAM
from torchkiln.declare.variant import Variant
from torchkiln.package.wheel_names import member_name
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file
from torchkiln.support.programs import ask
from torchkiln.toolchain.discover import Toolchain
from torchkiln.toolchain.rust import Rust, linker_variable, pyo3_settings, rust_target

MORE_HEADERS = Path(__file__).with_name("include")
_COMPILERS = {"c": ("cc", "clang", "gcc"), "c++": ("c++", "clang++", "g++")}
_TOOLS = ("ar", "nm", "ranlib", "strip")
_APPLE_TOOLS = ("install_name_tool", "lipo", "otool")
# No program knows this scheme, so each that honours a proxy fails before it connects.
_OFFLINE = {
    **dict.fromkeys(("http_proxy", "https_proxy", "ALL_PROXY"), "offline://torchkiln"),
    **{"GIT_ALLOW_PROTOCOL": "file", "PIP_NO_INDEX": "1", "CARGO_NET_OFFLINE": "true"},
}
_UNSET = ("LDFLAGS", "LIBDIR", "LIBPC", "LIBPL", "LIBPYTHON", "LIBS", "CCSHARED", "CPPFLAGS")


@dataclass(frozen=True)
class Crossing:
    """One build's folder, and all that aims it at the target. Paths are absolute."""

    folder: Path
    variant: Variant
    python: str
    toolchain: Toolchain
    sysroot: str
    compile: Mapping[str, Sequence[str]]  # for c and c++
    link: Sequence[str]
    launcher: Sequence[str]
    inputs: Sequence[Path]  # other folders that the compiler may read
    moves: Mapping[Path, Path]  # folders of this machine's packages, and the target's own

    @property
    def interpreter(self) -> Path:
        return self.folder / "python/bin/python"

    @property
    def site(self) -> Path:
        """For packages that the project itself supplies to the build."""
        return self.folder / f"python/lib/python{self.python}/site-packages"

    @property
    def meson_file(self) -> Path:
        return self.folder / "meson.ini"

    def lay_out(self, interpreter: Path, headers: Path, packages: Path) -> dict[str, str]:
        """Return the variables for the back end. `packages` holds its requirements."""
        top, tools = self.folder, self.folder / "bin"
        (top / "include").symlink_to(headers)
        (top / "packages").symlink_to(packages)
        shutil.copytree(MORE_HEADERS, top / "more")
        for name in ("home", "tmp", "nothing"):
            (top / name).mkdir()
        self._write_python(interpreter)
        self._write_tools()
        if self.variant.apple:
            self._write_meson_file()
        self._write_cmake_file()
        path = [tools, self.interpreter.parent, top / "packages/bin", "/usr/bin", "/bin"]
        variables = {
            "PATH": os.pathsep.join(map(str, path)),
            "PYTHONPATH": f"{top}/packages",
            "PYTHONNOUSERSITE": "1",
            "HOME": f"{top}/home",
            "TMPDIR": f"{top}/tmp",
            "GIT_CEILING_DIRECTORIES": str(top),
            "CC": f"{tools}/cc",
            "CXX": f"{tools}/c++",
            "CMAKE_PREFIX_PATH": f"{top}/packages",
            "CMAKE_TOOLCHAIN_FILE": f"{top}/toolchain.cmake",
        }
        if self.variant.apple:
            system = "IPHONEOS" if self.variant.ios else "MACOSX"
            variables[f"{system}_DEPLOYMENT_TARGET"] = self.variant.deployment_target
            variables["PKG_CONFIG_LIBDIR"] = f"{top}/nothing"
        return variables | _OFFLINE

    def for_cargo(self, rust: Rust, vendor: Path, variables: Mapping[str, str]) -> dict[str, str]:
        """What maturin and setuptools-rust need besides `variables`."""
        top, variant, target = self.folder, self.variant, rust_target(self.variant)
        (top / "crates").symlink_to(vendor)
        sources = "[source.crates-io]\nreplace-with = 'ours'\n[source.ours]\ndirectory = 'crates'\n"
        write_file(top / "cargo/config.toml", sources.encode())
        pyo3 = f"{pyo3_settings(self.python)}ext_suffix={self._suffix}\n"
        write_file(top / "pyo3.txt", pyo3.encode())
        for name in ("cargo", "rustc"):
            self._write_script(name, [rust.program(name)])
        moves = (f"{top}=.", f"{rust.sysroot}=rust", f"{vendor}=crates")
        flags = [f"--remap-path-prefix={move}" for move in moves]
        flags += [f"-Ctarget-cpu={variant.cpu}"] if variant.cpu else []
        linkers = {rust.host: rust.own_linker(self.toolchain.clang), target: variables["CC"]}
        return {
            "CARGO_HOME": f"{top}/cargo",
            "CARGO_BUILD_TARGET": target,
            "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(flags),
            "CARGO_PROFILE_RELEASE_DEBUG": "false",
            "CARGO_PROFILE_RELEASE_STRIP": "none",
            **{linker_variable(name): program for name, program in linkers.items()},
            "PYO3_CONFIG_FILE": f"{top}/pyo3.txt",
            "HOST_CC": linkers[rust.host],
            "HOST_CXX": linkers[rust.host],
            # Or rustc would ask xcrun.
            **({"SDKROOT": self.sysroot} if variant.apple and not self.toolchain.xcode else {}),
        }

    def check_headers(self, package: str) -> None:
        """Refuse a build that read a header of this machine, as by an absolute #include."""
        log = self.folder / "headers.txt"
        lines = set(log.read_text(errors="replace").splitlines()) if log.exists() else set()
        allowed, moved = self._allowed(), [os.path.realpath(each) for each in self.moves]
        for header in sorted(filter(os.path.isabs, lines)):
            if not is_inside(header, allowed) or is_inside(header, moved):
                cause = f"its build read {header}, which belongs to this machine"
                raise KilnError(package, cause, "turn that part off in its recipe, or patch it.")

    @property
    def _suffix(self) -> str:
        return member_name("", "extension", self.variant, self.python)

    def _allowed(self) -> list[str]:
        builtin = ask(self.toolchain.clang, "-print-resource-dir")
        folders = [
            *map(str, (self.folder, *self.inputs, *self.moves.values())),
            self.sysroot,
            builtin,
        ]
        return [os.path.realpath(each) for each in folders if each]

    def _write_script(self, name: str, command: Sequence[object]) -> None:
        text = f'#!/bin/sh\nexec {shlex.join(map(str, command))} "$@"\n'
        write_file(self.folder / "bin" / name, os.fsencode(text), executable=True)

    def _write_tools(self) -> None:
        apple, settings = self.variant.apple, self.folder / "compiler.json"
        # Debugging information would name this folder, and no dSYM is made of it.
        plain = ["-g0", *(f"-ffile-prefix-map={each}=." for each in (*self.inputs, self.folder))]
        plain += [f"-ffile-prefix-map={each}=." for each in self.moves.values()]
        plain += ["-isysroot", self.sysroot] if self.sysroot else []
        plain += [f"-idirafter{self.folder}/more"] if apple else []
        # Meson learns where frameworks are from the compiler's search list.
        plain += [f"-F{self.sysroot}/System/Library/Frameworks"] if apple else []
        facts = {
            "clang": self.toolchain.clang,
            "launcher": self.launcher,
            "apple": apple,
            "compile": {name: [*flags, *plain] for name, flags in self.compile.items()},
            "link": [*self.link, "-Wl,-S"],
            "allowed": self._allowed(),
            "moves": {os.path.realpath(old): str(new) for old, new in self.moves.items()},
            "headers": f"{self.folder}/headers.txt",
        }
        write_file(settings, json.dumps(facts).encode())
        start = [sys.executable, "-I", "-S", Path(__file__).with_name("compiler.py"), settings]
        for language, names in _COMPILERS.items():
            for name in names:
                self._write_script(name, [*start, language])
        for name in (*_TOOLS, *(_APPLE_TOOLS if apple else ())):
            self._write_script(name, [self.toolchain.tool(name)])
        # CPython's build has these names for iOS, and meson-python counts on them.
        for name in ("clang", "clang++", "ar", "strip") if self.variant.ios else ():
            prefixed = f"{self.variant.arch}-apple-{self.variant.system.target()}-{name}"
            (self.folder / "bin" / prefixed).symlink_to(name)

    def _write_python(self, interpreter: Path) -> None:
        """A virtual environment, so that none of that Python's own packages is found."""
        variant, tools, headers = self.variant, self.folder / "bin", f"{self.folder}/include"
        settings = f"home = {interpreter.parent}\ninclude-system-site-packages = false\n"
        write_file(self.folder / "python/pyvenv.cfg", os.fsencode(settings))
        self.interpreter.parent.mkdir()
        for name in ("python", "python3", f"python{self.python}"):
            self.interpreter.with_name(name).symlink_to(interpreter)
        lines = f"import site; site.addsitedir({str(self.folder / 'packages')!a})\n"
        lines += f"import {PROGRAM.stem}; {PROGRAM.stem}.start()\n"
        write_file(self.site / "torchkiln.pth", lines.encode())
        shutil.copy(PROGRAM, self.site)
        soabi, release = self._suffix.removesuffix(".so")[1:], variant.deployment_target
        multiarch = f"{variant.arch}-{variant.platform}" if variant.ios else soabi.split("-", 2)[2]
        variables = dict.fromkeys(_UNSET, "") | {
            **{"CC": f"{tools}/cc", "CXX": f"{tools}/c++", "AR": f"{tools}/ar"},
            **{"LDSHARED": f"{tools}/cc -shared", "LDCXXSHARED": f"{tools}/c++ -shared"},
            **dict.fromkeys(("CFLAGS", "OPT"), "-O3 -fno-strict-overflow"),
            **{"EXT_SUFFIX": self._suffix, "SOABI": soabi, "MULTIARCH": multiarch},
            **dict.fromkeys(("INCLUDEPY", "CONFINCLUDEPY"), headers),
            **{"Py_ENABLE_SHARED": 0, "CUSTOMIZED_OSX_COMPILER": "True"},
            "IPHONEOS_DEPLOYMENT_TARGET": release if variant.ios else "",
            "MACOSX_DEPLOYMENT_TARGET": "" if variant.ios else release,
        }
        facts = {
            "variables": variables,
            "system": "iOS" if variant.ios else "Darwin" if variant.apple else "",
            "platform": f"ios-{release}-{multiarch}"
            if variant.ios
            else f"macosx-{release}-{variant.arch}",
            "release": release,
            "machine": variant.arch,
            "simulator": variant.platform == "iphonesimulator",
        }
        write_file(self.site / f"{PROGRAM.stem}.json", json.dumps(facts).encode())

    def _write_meson_file(self) -> None:
        top, variant = self.folder, self.variant
        names = {"c": "cc", "cpp": "c++", "objc": "cc", "objcpp": "c++"}
        programs = {key: top / "bin" / name for key, name in names.items()}
        programs |= {name: top / "bin" / name for name in _TOOLS}
        # Such as numpy-config. For another machine, Meson takes only those that are named here.
        programs |= {each.name: each for each in sorted(top.glob("packages/bin/*-config"))}
        lines = [
            "[binaries]",
            *(f"{name} = '{program}'" for name, program in programs.items()),
            f"python = '{self.interpreter}'",
            "[properties]",
            "needs_exe_wrapper = true",
            "[host_machine]",
            f"system = '{'ios' if variant.ios else 'darwin'}'",
            f"subsystem = '{variant.system.target()}'",
            f"cpu = '{variant.machine}'",
            f"cpu_family = '{variant.machine}'",
            "endian = 'little'",
        ]
        write_file(self.meson_file, os.fsencode("\n".join([*lines, ""])))

    def _write_cmake_file(self) -> None:
        top, variant = self.folder, self.variant
        values = {"CMAKE_C_COMPILER": f"{top}/bin/cc", "CMAKE_CXX_COMPILER": f"{top}/bin/c++"}
        values |= {"CMAKE_SKIP_RPATH": "ON"} if variant.apple else {}
        values |= {"FETCHCONTENT_FULLY_DISCONNECTED": "ON"}
        if variant.apple:
            (top / "sysroot").symlink_to(self.sysroot)
            # CMake's own iOS mode insists on Xcode.
            values |= {"CMAKE_SYSTEM_NAME": "Darwin", "CMAKE_SYSTEM_VERSION": "23"}
            values |= {
                "CMAKE_SYSTEM_PROCESSOR": variant.arch,
                "CMAKE_OSX_SYSROOT": f"{top}/sysroot",
            }
            roots = (top, top / "sysroot", (top / "packages").resolve())
            values |= {"CMAKE_FIND_ROOT_PATH": ";".join(map(str, roots))}
            modes = {"PROGRAM": "NEVER", "LIBRARY": "ONLY", "INCLUDE": "ONLY", "PACKAGE": "ONLY"}
            values |= {f"CMAKE_FIND_ROOT_PATH_MODE_{kind}": mode for kind, mode in modes.items()}
            # From 4.1, FindPython runs the interpreter through this.
            values["CMAKE_CROSSCOMPILING_EMULATOR"] = "/usr/bin/env"
        text = "".join(f"set({name} [==[{value}]==])\n" for name, value in values.items())
        write_file(top / "toolchain.cmake", os.fsencode(text))
