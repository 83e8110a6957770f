"""Framework and signing steps. They are apart, so that a new identity only signs again."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from pathlib import Path

from torchkiln.apple.framework import Framework, write_framework
from torchkiln.plan.context import Context, Target
from torchkiln.plan.link import Linked
from torchkiln.plan.trees import SourceTrees
from torchkiln.steps.command import Command
from torchkiln.steps.folders import SCRATCH, contents_of, fill
from torchkiln.steps.step import Kind, Outcome, Step
from torchkiln.support.files import remove, write_file
from torchkiln.support.scratch import scratch_folder


def licence_files(context: Context, trees: SourceTrees, packages: Iterable[str]) -> dict[str, str]:
    """Each file's name in a bundle, and its path."""
    return {
        f"{package}/{path.replace('/', '-')}": trees.file(package, path, "licence file")
        for package in packages
        for path in context.project.recipes()[package].licence_files
    }


def framework_step(
    framework: Framework, work: str, binary: str, licences: Mapping[str, str], needs: Iterable[Step]
) -> Step:
    """Wrap a library, which gets the framework's install name if it was linked with another."""
    folder = f"{work}/frameworks/{framework.name}.framework"

    def write() -> None:
        from torchkiln.apple.edit import relink
        from torchkiln.apple.macho import join_slices, read_slices

        name, source = framework.install_name, Path(binary)
        with scratch_folder(SCRATCH) as scratch:
            images = read_slices(source)
            if any(image.install_name != name for image in images):
                renamed = [bytes(relink(image, install_name=name).data) for image in images]
                write_file(source := scratch / source.name, join_slices(renamed))
            files = {name: Path(path) for name, path in licences.items()}
            write_framework(framework, source, Path(folder), files)

    return Step(
        Kind.BUNDLE,
        f"{framework.name}.framework",
        f"{folder}.files",
        write,
        settings=(repr(framework), *licences),
        inputs=(binary, *licences.values()),
        needs=tuple(needs),
        folder=folder,
        cached=True,
    )


def signer_of(identity: str) -> tuple[tuple[str, ...], list[str]]:
    """The settings and the inputs of a step that signs."""
    key_file = os.path.abspath(os.path.expanduser(identity))
    return (identity, os.uname().sysname), [] if identity == "-" else [key_file]


def sign_step(context: Context, target: Target, unsigned: Step) -> Step:
    identity, name = context.request.identity, os.path.basename(unsigned.folder or "")
    folder = f"{target.dist}/Frameworks/{name}"

    def sign() -> Outcome:
        from torchkiln.apple.codesign import sign_framework, verify_framework

        fill(folder, contents_of(Path(unsigned.folder or "")))
        sign_framework(Path(folder), identity)
        return Outcome(stamp=verify_framework(Path(folder)).to_json().encode())

    settings, keys = signer_of(identity)
    return Step(
        Kind.SIGN,
        name,
        f"{target.stamps}/{name}.codesign",
        sign,
        settings=settings,
        inputs=(unsigned.target, *keys),
        needs=(unsigned,),
        folder=folder,
        cached=identity == "-",  # nothing that a private key touched is shared
        reported=True,
    )


def dsym_step(context: Context, target: Target, linked: Linked) -> Step:
    """Function names come from the link. Objects add lines, if they were compiled with -g."""
    unstripped = linked.unstripped
    name = f"{os.path.basename(unstripped)}.framework.dSYM"
    folder = f"{target.dist}/dSYMs/{name}"
    command = Command((target.tool("dsymutil"), unstripped, "-o", folder))

    def write() -> None:
        remove(folder)
        context.shell.run(command.argv())

    return Step(
        Kind.WRITE,
        name,
        f"{target.stamps}/{name}.files",
        write,
        settings=(target.toolchain.linker_identity,),
        inputs=(unstripped, *(step.target for step in linked.compiles)),
        needs=(linked.step,),
        folder=folder,
        reported=True,
        commands=(command,),
    )
