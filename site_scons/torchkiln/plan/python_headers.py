"""CPython's headers for a target, and the list of its symbols that binaries may import."""

from __future__ import annotations

import os
import re
import shlex
from dataclasses import replace
from pathlib import Path

from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.plan.compiler import driver
from torchkiln.plan.context import Context, Target
from torchkiln.plan.sysroot import header_flags, open_headers
from torchkiln.plan.tree import Tree
from torchkiln.plan.trees import SourceTrees
from torchkiln.plan.xcframework_input import python_slice
from torchkiln.steps.command import Command
from torchkiln.steps.folders import SCRATCH, fill, write_names
from torchkiln.steps.step import Kind, Step
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk, write_file
from torchkiln.support.scratch import scratch_folder
from torchkiln.toolchain.flags import triple
from torchkiln.toolchain.interpreter import find_interpreter, include_folder, installed_interpreter
from torchkiln.toolchain.stubs import stub, sysroot_files

_PUBLIC = re.compile(
    r"\bPyAPI_(?:FUNC|DATA)\((?:[^()]|\([^()]*\))*\)"
    r"(?:\s|\*|\(|const\b|_Py_NO_RETURN\b|_Py_HOT_FUNCTION\b)*(\w+)"
)
# They choose what the configure script sees.
_CODE = (__name__, header_flags.__module__, sysroot_files.__module__)
_MACOS_LIBSYSTEM = "libc/darwin/libSystem.tbd"


def interpreter_for(context: Context, target: Target) -> Path | None:
    """This machine's Python for a Linux build. A dry run installs none."""
    return (find_interpreter if context.request.fetch else installed_interpreter)(target.python)


def python_headers(context: Context, target: Target, trees: SourceTrees) -> Tree:
    """Always a copy under build/, so that where Python is installed reaches no key."""
    needs: tuple[Step, ...] = ()
    if not target.variant.apple:
        found = interpreter_for(context, target)
        files = _headers_in(include_folder(found)) if found else {}
    elif context.request.python_xcframework:
        chosen = python_slice(
            Path(context.request.python_xcframework), target.variant, target.python
        )
        files = _headers_in(chosen / "Headers")
    elif (package := f"python{target.python}") in trees:
        source = trees[package]
        # A recipe may hold the headers alone, and then takes the default version's pyconfig.h.
        whole = bool(source.glob("configure")) or target.python == DEFAULT_PYTHON
        version, top = (target.python, "Include/") if whole else (DEFAULT_PYTHON, "")
        scripts = trees[f"python{version}"]
        configure = _configure_step(context, replace(target, python=version), trees, scripts)
        names = [name for name in source.glob(f"{top}**.h") if name not in source.deleted]
        files = {name.removeprefix(top): source.path(name) for name in names}
        files["pyconfig.h"] = configure.target
        needs = (source.step, configure)
    else:
        fix = (
            f"add python_xcframework=PATH/Python.xcframework, or write third_party/{package}.yaml."
        )
        raise KilnError(f"python={target.python}", "no recipe pins its headers", fix)
    folder = f"{target.python_work}/include"

    def copy() -> None:
        fill(folder, {name: Path(path) for name, path in files.items()})
        write_names(folder)

    step = Step(
        Kind.COPY,
        f"Python {target.python} headers",
        f"{folder}.files",
        copy,
        inputs=tuple(files.values()),
        needs=needs,
        outputs=(f"{folder}.names",),
        folder=folder,
    )
    return Tree(folder, step, generated=True)


def _headers_in(folder: Path) -> dict[str, str]:
    folder = folder.resolve()
    return {name: f"{folder}/{name}" for name in walk(folder) if name.endswith(".h")}


def public_symbols(text: str) -> set[str]:
    """Only Python's own. Its headers also declare pthread functions, for systems that lack them."""
    return {f"_{name}" for name in _PUBLIC.findall(text) if re.match("_?P[yY]", name)}


def python_symbols_step(context: Context, target: Target, headers: Tree) -> Step:
    """iOS links against Python.framework. On macOS any Python may load us, so we name none."""
    variant, version = target.variant, target.python
    output = f"{target.python_work}/{'Python.tbd' if variant.ios else 'python.flags'}"

    def write() -> None:
        symbols: set[str] = set()
        for name in walk(headers.folder):
            symbols |= public_symbols(Path(headers.path(name)).read_text("utf-8", "replace"))
        if variant.ios:
            write_file(output, stub(variant, "@rpath/Python.framework/Python", symbols, version))
        else:
            write_file(output, "".join(f"-U {name}\n" for name in sorted(symbols)).encode())

    return Step(
        Kind.STUB,
        f"Python {version}",
        output,
        write,
        settings=(triple(variant),),
        inputs=(headers.step.target,),
        needs=(headers.step,),
    )


def _configure_step(context: Context, target: Target, trees: SourceTrees, source: Tree) -> Step:
    variant, output = target.variant, f"{target.python_work}/pyconfig.h"
    sysroot = open_headers(trees) if target.open_sysroot else None
    options = [
        f"--host={triple(variant) if variant.ios else f'{variant.arch}-apple-darwin20.0'}",
        "--build=x86_64-unknown-linux-gnu",  # any other machine: nothing built here is run
        "--enable-framework",
        "--enable-ipv6",
        "--with-pkg-config=no",
        "--without-ensurepip",
        "ac_cv_buggy_getaddrinfo=no",
        "ac_cv_file__dev_ptmx=no" if variant.ios else "ac_cv_file__dev_ptmx=yes",
        "ac_cv_file__dev_ptc=no",
    ]

    configure = Command(("sh", "source/configure", *options))

    def run() -> None:
        with scratch_folder(SCRATCH) as scratch:
            command = [*driver(target).find(), f"--target={triple(variant)}"]
            if sysroot:
                command += _open_sysroot_flags(target, sysroot, scratch)
            # Scripts, because configure splits its variables at spaces.
            write_file(scratch / "cc", _script(f'exec {shlex.join(command)} "$@"'), executable=True)
            # It asks for a matching Python, which only the Makefile would use.
            write_file(scratch / "python", _script(f"echo {target.python}"), executable=True)
            (scratch / "source").symlink_to(os.path.abspath(source.folder))
            tools = [
                "CC=./cc",
                "CPP=./cc -E",
                "CXX=./cc",
                "AR=true",
                "--with-build-python=./python",
            ]
            context.shell.run([*configure.argv(), *tools], cwd=scratch)
            write_file(output, (scratch / "pyconfig.h").read_bytes())

    used = [source, *filter(None, [sysroot])]
    return Step(
        Kind.CONFIGURE,
        f"Python {target.python}",
        output,
        run,
        settings=(
            target.toolchain.linker_identity,
            triple(variant),
            context.ledger.code.digest_of_only(_CODE),
        ),
        commands=(configure,),
        inputs=tuple(tree.step.target for tree in used),
        needs=tuple(tree.step for tree in used),
        cached=True,
        seconds=60,
    )


def _script(line: str) -> bytes:
    return os.fsencode(f"#!/bin/sh\n{line}\n")


def _open_sysroot_flags(target: Target, sysroot: Tree, scratch: Path) -> list[str]:
    """configure asks what the system has, which is more than we allow ourselves to import."""
    symbols = re.findall(r"\b_[\w$]+", Path(sysroot.path(_MACOS_LIBSYSTEM)).read_text("utf-8"))
    files = sysroot_files(target.variant, {"libSystem": sorted({*symbols, "dyld_stub_binder"})})
    for alias in ("m", "dl", "pthread"):
        files[f"usr/lib/lib{alias}.tbd"] = files["usr/lib/libSystem.tbd"]
    fill(f"{scratch}/sysroot", files)
    headers = [os.path.abspath(f) if f[0] != "-" else f for f in header_flags(sysroot, "c")]
    linker = ["-fuse-ld=lld", f"--ld-path={target.toolchain.linker}"]
    return [*headers, "-isysroot", f"{scratch}/sysroot", *linker, "-Qunused-arguments"]
