"""The emulator's own code: the loader, and the stand-ins for iOS's libraries.

One build in build/emulator serves every variant, so no flag here comes from a variant.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from torchkiln.declare.project import STOCK
from torchkiln.plan.context import Context, Target
from torchkiln.plan.sysroot import header_flags, open_headers
from torchkiln.plan.tree import Tree
from torchkiln.plan.trees import SourceTrees
from torchkiln.run.parts import LOADER, ROOT_PACKAGES, RUNTIME, START, check_host, set_up_parts
from torchkiln.steps.command import Command, Located
from torchkiln.steps.step import Kind, Step
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file

_WORK = "build/emulator"
_LLVM = "libcxx"

_STAND_INS = {
    "Accelerate": "/System/Library/Frameworks/Accelerate.framework/Accelerate",
    "Python": "@rpath/Python.framework/Python",
    "libbz2": "/usr/lib/libbz2.1.0.dylib",
    "libiconv": "/usr/lib/libiconv.2.dylib",
    "libz": "/usr/lib/libz.1.dylib",
}
# The oldest processor, since this code must run on every emulated one.
_APPLE = ("--target=arm64-apple-ios17.0", "-mcpu=apple-a7")
_LINUX = ("--target=aarch64-linux-gnu", "-fPIC")
_OURS = (
    "-O2",
    "-Wall",
    "-Wextra",
    "-Wno-unused-parameter",
    "-Werror=implicit-function-declaration",
)
# Otherwise the compiler would turn one function of libSystem into a call to another, or to itself.
_LIBSYSTEM = ("-fno-builtin", "-fno-stack-protector", "-D_FORTIFY_SOURCE=0")
# Outline atomics are in libgcc.a, which the root does not have.
_LOADER = ("-D_GNU_SOURCE", "-fvisibility=hidden", "-mno-outline-atomics")
_LIBCXX = (
    *("-std=c++23", "-fvisibility-inlines-hidden", "-D_LIBCPP_BUILDING_LIBRARY"),
    *("-D_LIBCXXABI_BUILDING_LIBRARY", "-DLIBCXX_BUILDING_LIBCXXABI"),
    "-D_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS",
    # As Apple builds it. Our code casts between libraries that each have their own type_info.
    "-D_LIBCXXABI_FORGIVING_DYNAMIC_CAST",
)
_LIBCXX_SOURCES = "{libcxx/src,libcxx/src/filesystem,libcxx/src/ryu,libcxxabi/src}/*.cpp"
# libc++abi has operator new, and libSystem has the rest, or they are for other configurations.
_NOT_ON_APPLE = ("new", "cxa_noexception", "cxa_thread_atexit", "int128_builtins")
_LIBUNWIND_SOURCES = "libunwind/src/{libunwind.cpp,UnwindLevel1*.c,gcc_personality_v0.c,*.S}"


def emulator_steps(context: Context, target: Target, trees: SourceTrees) -> list[Step]:
    """The steps that fill the folder RUNTIME."""
    check_host()
    if _LLVM not in trees:
        cause = "the emulator needs this recipe's libc++"
        raise KilnError(f"third_party/{_LLVM}.yaml", cause, "restore it.")
    ours = trees.copy_of("emulator", STOCK / "emulator")
    steps = _EmulatorSteps(context, target, ours, open_headers(trees), trees[_LLVM])
    return [*steps.loader(), *steps.stand_ins()]


class _EmulatorSteps(NamedTuple):
    """Plans with the three trees of source."""

    context: Context
    target: Target
    ours: Tree
    apple: Tree
    llvm: Tree

    def loader(self) -> list[Step]:
        listing = f"{_WORK}/debian-packages"
        parts = Step(
            Kind.SET_UP,
            "qemu and the arm64 root",
            listing,
            lambda: write_file(listing, set_up_parts().versions.read_bytes()),
            settings=ROOT_PACKAGES,
            seconds=30,
        )

        def sysroot() -> list[str]:
            return [f"--sysroot={set_up_parts().root}"]

        def link(name: str, flags: Sequence[str], needs: list[Step], files: list[str]) -> Step:
            def libraries() -> list[str]:
                return [str(set_up_parts().libraries / file) for file in files]

            flags = [*_LINUX, *flags, "-nostdlib", "-Wl,-z,now", *(step.target for step in needs)]
            return self._clang(
                Kind.LINK, name, f"{RUNTIME}/{name}", flags, [parts, *needs], libraries
            )

        objects = {
            Path(name).stem: self._compile(
                self.ours, name, [*_LINUX, *_OURS, *_LOADER], [parts], sysroot
            )
            for name in self.ours.glob("loader/*.{c,S}")
        }
        start, shared = objects.pop(START), ["-shared", f"-Wl,-soname,{LOADER}", "-Wl,-z,defs"]
        loader = link(LOADER, shared, [*objects.values()], ["libc.so.6", "libcrypto.so.3"])
        program = ["-pie", "-Wl,--allow-shlib-undefined"]
        return [loader, link(START, program, [start, loader], ["Scrt1.o", "libc.so.6"])]

    def stand_ins(self) -> list[Step]:
        libsystem = [*self._own("libSystem/*.{c,S}"), *self._libunwind()]
        return [
            self._dylib("/usr/lib/libSystem.B.dylib", libsystem),
            self._dylib("/usr/lib/libc++.1.dylib", self._libcxx()),
            *(self._dylib(path, self._own(f"libraries/{n}.c")) for n, path in _STAND_INS.items()),
        ]

    def _own(self, pattern: str) -> list[Step]:
        flags = [*_APPLE, *_OURS, *_LIBSYSTEM, *header_flags(self.apple, "c")]
        flags += [f"-I{self.ours.path('libSystem')}", f"-I{self.apple.path('libc/darwin')}"]
        names = self.ours.glob(pattern)
        return [self._compile(self.ours, name, flags, [self.apple.step]) for name in names]

    def _libcxx(self) -> list[Step]:
        flags = [*_LIBCXX, *header_flags(self.apple, "c++"), f"-I{self.llvm.path('libcxx/src')}"]
        names = [n for n in self.llvm.glob(_LIBCXX_SOURCES) if Path(n).stem not in _NOT_ON_APPLE]
        return [self._theirs(name, flags) for name in names]

    def _libunwind(self) -> list[Step]:
        flags = ["-D_LIBUNWIND_IS_NATIVE_ONLY", "-funwind-tables", *header_flags(self.apple, "c")]
        only_cpp = ["-fno-exceptions", "-fno-rtti"]
        return [
            self._theirs(name, flags + (only_cpp if name.endswith(".cpp") else ["-fexceptions"]))
            for name in self.llvm.glob(_LIBUNWIND_SOURCES)
        ]

    def _theirs(self, name: str, flags: Sequence[str]) -> Step:
        common = [*_APPLE, "-Os", "-w", "-DNDEBUG", "-fno-stack-protector"]
        common.append(f"-I{self.llvm.path('libunwind/include')}")
        return self._compile(self.llvm, name, [*common, *flags], [self.apple.step])

    def _compile(
        self,
        tree: Tree,
        name: str,
        flags: Sequence[str],
        needs: Sequence[Step],
        located: Callable[[], list[str]] = list,
    ) -> Step:
        """A pinned tree's stamp covers all its headers. Ours are few, so each counts for all."""
        own = [*tree.glob("**.h"), name] if tree is self.ours else [name]
        files = [*map(tree.path, own), *([] if tree is self.ours else [tree.step.target])]
        arguments, output = [*flags, "-c", tree.path(name)], f"{_WORK}/obj/{name}.o"
        step = self._clang(Kind.COMPILE, name, output, arguments, needs, located)
        step.inputs, step.needs = (*step.inputs, *files), (*step.needs, tree.step)
        return step

    def _dylib(self, install_name: str, objects: Sequence[Step]) -> Step:
        name = Path(install_name).name
        flags = [*_APPLE, "-dynamiclib", "-nostdlib", "-install_name", install_name]
        # The loader finds a stand-in's imports in libSystem or in Linux.
        flags += ["-Wl,-undefined,dynamic_lookup", "-Wl,-fixup_chains", "-Wl,-adhoc_codesign"]
        flags += [step.target for step in objects]
        return self._clang(Kind.LINK, name, f"{RUNTIME}/{name}", flags, objects)

    def _clang(
        self,
        kind: Kind,
        subject: str,
        output: str,
        arguments: Sequence[str],
        needs: Sequence[Step],
        located: Callable[[], list[str]] = list,
    ) -> Step:
        """`located` gives the arguments that hold this machine's paths, which are in no key."""
        toolchain = self.target.toolchain
        clang = Located("clang", lambda: [toolchain.clang])
        words: list[str | Located] = [
            clang,
            *arguments,
            Located("the arm64 root", located),
            "-o",
            output,
        ]
        if kind == Kind.LINK:
            name = "ld" if _APPLE[0] in arguments else "elf-ld"
            words += ["-fuse-ld=lld", Located(name, lambda: [f"--ld-path={toolchain.tool(name)}"])]
        command = Command(tuple(words))
        return Step(
            kind,
            f"the emulator's {subject}",
            output,
            self.context.shell.action(command),
            settings=(toolchain.linker_identity,),
            commands=(command,),
            inputs=tuple(step.target for step in needs),
            needs=tuple(needs),
            cached=True,
            seconds=0.5,
        )
