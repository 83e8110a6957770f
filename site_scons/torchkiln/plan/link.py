"""Link steps."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from torchkiln.apple.framework import Framework, framework_name
from torchkiln.declare.recipe import Binary
from torchkiln.declare.variant import Variant
from torchkiln.package.wheel_names import Shipped, member_name
from torchkiln.plan.compiler import driver
from torchkiln.plan.context import Context, Target
from torchkiln.plan.link_advice import link_advice
from torchkiln.steps.command import Command, Located
from torchkiln.steps.step import Kind, Outcome, Step
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove, write_file
from torchkiln.support.programs import ProgramError
from torchkiln.toolchain.depfile import files_read
from torchkiln.toolchain.flags import link_flags
from torchkiln.toolchain.runtime import RUNTIME

_SHARED_KINDS = ("library", "extension", "fixture", "facade")


@dataclass(eq=False)
class Linked:
    """A binary of one target, with what goes into it and the step that makes it."""

    binary: Binary
    packages: tuple[str, ...]  # whose code is in it
    objects: Mapping[str, list[Step]]  # by component
    systems: tuple[str, ...]  # the system's libraries and frameworks that it needs
    step: Step = field(init=False)
    flags: Sequence[str] = ()  # what the linker is given after the objects
    exports: str = ""  # a library's list of the names that it exports
    unstripped: str = ""  # a copy with all its symbols, if a dSYM is wanted
    crates: str = ""  # a Rust module's list of the crates in it
    licences: Mapping[str, str] = field(default_factory=dict)  # theirs: a name, and its file

    @property
    def compiles(self) -> list[Step]:
        return [step for steps in self.objects.values() for step in steps]

    @property
    def as_shipped(self) -> Shipped:
        kind = "library" if self.binary.kind == "facade" else self.binary.kind
        return Shipped(self.binary.path, kind, Path(self.step.target))


def installed_path(binary: Binary, target: Target) -> str:
    """Where the binary, or the marker that stands for it, lies in the Python tree."""
    path = member_name(binary.path, binary.kind, target.variant, target.python)
    marked = target.variant.ios and binary.kind != "program"
    return f"{path.removesuffix('.so')}.fwork" if marked else path


def framework_of(binary: Binary, target: Target, version: str) -> Framework:
    variant = target.variant
    return Framework(
        framework_name(binary.path),
        variant.bundle_id_prefix,
        version,
        variant.platform,
        variant.deployment_target,
        f"app_packages/{installed_path(binary, target)}" if variant.ios else None,
    )


def framework_around(binary: Shipped, variant: Variant, version: str) -> Framework:
    """For a binary that a back end has linked."""
    origin = f"app_packages/{binary.member.removesuffix('.so')}.fwork" if variant.ios else None
    facts = (variant.bundle_id_prefix, version, variant.platform, variant.deployment_target)
    return Framework(framework_name(binary.path), *facts, origin)


def plan_link(
    context: Context,
    target: Target,
    linked: Linked,
    below: Sequence[Linked],
    stubs: Step | None,
    python: Step | None,
) -> None:
    variant, toolchain = target.variant, target.toolchain
    binary, objects, systems = linked.binary, linked.compiles, linked.systems
    shared = binary.kind in _SHARED_KINDS
    suffix = (".dylib" if variant.apple else ".so") if shared else ""
    output = f"{target.python_work if binary.python else target.work}/link/{binary.name}{suffix}"
    exports, unstripped = f"{output}.exports" if binary.kind == "library" else "", ""
    if context.request.dsym and variant.apple and binary.kind in ("library", "extension"):
        # dsymutil names its result after this file.
        unstripped = f"{os.path.dirname(output)}/unstripped/{framework_name(binary.path)}"
    flags = link_flags(variant, toolchain, symbols=bool(unstripped))
    if binary.kind == "facade" and not variant.apple:
        flags.append("-Wl,--no-as-needed")
    flags += [each.step.target for each in below]
    script = ""
    module, start = binary.kind == "extension", f"PyInit_{os.path.basename(binary.path)}"
    # An archive gives only what is asked of it, and Rust's own names stay private.
    entry = "_" * variant.apple + start if binary.crate else ""
    flags += [f"-Wl,-u,{entry}"] if entry else []
    if variant.apple:
        flags += _apple_flags(binary, target, systems)
        flags += [f"-Wl,-exported_symbol,{entry}"] if entry else []
        if stubs and stubs.folder:
            flags.append(f"{stubs.folder}/{RUNTIME}")
            flags += ["-isysroot", stubs.folder] if target.open_sysroot else []
        if python:
            flags.append(python.target if variant.ios else f"-Wl,@{python.target}")
    else:
        flags += _linux_flags(binary, below, systems)
        if binary.hide or entry:
            hidden = " ".join(f"{name};" for name in binary.hide)
            script = (
                f"{{ global: {entry}; local: *; }};\n" if entry else f"{{ local: {hidden} }};\n"
            )
            flags.append(f"-Wl,--version-script={output}.map")
    files = [step.target for step in objects]
    linker = Located(
        "linker", lambda: [f"--ld-path={toolchain.linker}"] if toolchain.linker else []
    )
    listed = [] if variant.apple else [f"-Wl,--dependency-file={output}.d"]
    link = Command((driver(target), f"@{output}.objects", *flags, "-o", output, linker, *listed))
    strip = Command((target.tool("strip"), "-S", "-x", output))
    exported = ("-g", "-m") if variant.apple else ("-D",)
    names = Command((Located("nm", lambda: [toolchain.nm]), *exported, "-U", "-p", output))

    def run() -> Outcome:
        write_file(f"{output}.objects", os.fsencode("\n".join(map(shlex.quote, files))))
        if script:
            write_file(f"{output}.map", script.encode())
        try:
            context.shell.run(link.argv())
        except ProgramError as error:
            if target.open_sysroot and (fix := link_advice(error.output, variant)):
                raise KilnError(error.where, error.cause, fix) from None
            raise
        if unstripped:
            write_file(unstripped, Path(output).read_bytes())
            context.shell.run(strip.argv())
        if exports:
            write_file(exports, _exports(context.shell.run(names.argv())))
        if module:
            _require_entry_point(binary, start, context.shell.run(names.argv()))
        if variant.apple:
            return Outcome()
        system = [
            path for path in files_read(f"{output}.d", "", os.getcwd()) if path.startswith("/")
        ]
        remove(f"{output}.d")
        return Outcome(tuple(system))

    # What is linked against a library depends on the names that it exports, not on its code.
    # An ELF program also exports whatever of its own the libraries import.
    whole = not (shared or variant.apple)
    interfaces = [each.step.target if whole else each.exports for each in below]
    others = [step for step in (stubs, python) if step]
    linked.flags, linked.exports, linked.unstripped = flags, exports, unstripped
    linked.step = Step(
        Kind.LINK,
        binary.name,
        output,
        run,
        settings=(toolchain.linker_identity, script),
        inputs=(*files, *interfaces, *(step.target for step in others)),
        needs=(*objects, *(each.step for each in below), *others),
        outputs=tuple(filter(None, [exports, unstripped])),
        cached=True,
        discovers=not variant.apple,
        byproducts=(f"{output}.objects", f"{output}.map"),
        seconds=0.2 + len(objects) / 100,
        commands=(link, *([strip] if unstripped else []), *([names] if exports or module else [])),
    )


def plan_archive(context: Context, target: Target, linked: Linked) -> None:
    binary, objects = linked.binary, linked.compiles
    output, files = f"{target.lite_work}/link/{binary.name}.a", [step.target for step in objects]
    # q, unlike r, keeps members that have the same name.
    command = Command((target.tool("ar"), "qcs", output, *files))
    linked.step = Step(
        Kind.ARCHIVE,
        binary.name,
        output,
        context.shell.action(command),
        settings=(target.toolchain.linker_identity,),
        inputs=tuple(files),
        needs=tuple(objects),
        commands=(command,),
    )


def system_flags(systems: Sequence[str]) -> list[str]:
    """Frameworks are the names with a capital."""
    pairs = (["-framework", name] if name[0].isupper() else [f"-l{name}"] for name in systems)
    return [flag for pair in pairs for flag in pair]


def _apple_flags(binary: Binary, target: Target, systems: Sequence[str]) -> list[str]:
    flags = system_flags(systems)
    flags += [f"-Wl,-unexported_symbol,_{name}" for name in binary.hide]
    if binary.kind == "program":
        return [*flags, f"-Wl,-rpath,@loader_path/{'../' * binary.path.count('/')}../Frameworks"]
    if binary.kind == "tool":
        return flags
    framework = framework_of(binary, target, "0")
    up = "/.." * (1 + framework.binary_path.count("/"))
    install = ["-dynamiclib", "-install_name", framework.install_name]
    return [*flags, *install, f"-Wl,-rpath,@loader_path{up}"]


def _linux_flags(binary: Binary, below: Sequence[Linked], systems: Sequence[str]) -> list[str]:
    flags = [f"-l{name}" for name in systems]
    home = os.path.dirname(binary.path) or "."
    for folder in sorted({os.path.dirname(linked.binary.path) or "." for linked in below}):
        flags.append(f"-Wl,-rpath,$ORIGIN/{os.path.relpath(folder, home)}".removesuffix("/."))
    if binary.kind in ("library", "facade"):
        flags.append(f"-Wl,-soname,{os.path.basename(binary.path)}.so")
    if binary.kind in _SHARED_KINDS:
        # As on Apple's systems, a library's calls to its own functions stay inside it.
        flags += [
            "-shared",
            "-Wl,-Bsymbolic-functions",
            *([] if binary.python else ["-Wl,-z,defs"]),
        ]
    return flags


def _require_entry_point(binary: Binary, wanted: str, listing: bytes) -> None:
    """Python finds it by the last part of the module's name, and would fail only at the import."""
    found = re.findall(r"(?m) _?(PyInit_\w+)$", listing.decode(errors="replace"))
    if wanted not in found:
        name, has = os.path.basename(binary.path), " and ".join(found) or "no entry point"
        cause = f"Python will look for {wanted} in {binary.path}, but it exports {has}"
        fix = f"name the module {name} in its source, or change its 'path:'."
        fix += "" if found else " What Python does not import is of 'kind: library'."
        raise KilnError(binary.condition.where, cause, fix)


def _exports(listing: bytes) -> bytes:
    """Each exported name with its kind, and without its address."""
    return b"".join(sorted(re.findall(rb"(?m)^[0-9a-f]+ (.*\n)", listing)))
