"""Runs clang, and learns which files it read."""

from __future__ import annotations

import os
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from itertools import pairwise

from torchkiln.plan.context import Context, Target
from torchkiln.steps.command import Command, Located
from torchkiln.steps.step import Outcome
from torchkiln.support.errors import KilnError
from torchkiln.support.files import remove, write_file
from torchkiln.support.programs import ProgramError
from torchkiln.support.terminal import complain
from torchkiln.toolchain.depfile import ASSEMBLER_READS, assembler_reads, files_read, probed_names

_LAUNCHER_VARIABLES = ("DISTCC_", "ICECC", "CCACHE_", "SCCACHE_", "XDG_", "PATH")
_SEARCH_FLAGS = ("-I", "-iquote", "-isystem", "-idirafter", "-Wa,-I,", "-Wa,-I")


def driver(target: Target) -> Located:
    """The start of a command."""
    sdk = target.toolchain.sdk
    return Located("clang", lambda: [target.toolchain.clang, *(["-isysroot", sdk] if sdk else [])])


def launcher_variables() -> dict[str, str]:
    return {k: value for k, value in os.environ.items() if k.startswith(_LAUNCHER_VARIABLES)}


def searched_folders(flags: Sequence[str]) -> list[str]:
    folders = []
    for flag, following in pairwise([*flags, ""]):
        if option := next(filter(flag.startswith, _SEARCH_FLAGS), None):
            folders.append(os.path.normpath(flag.removeprefix(option) or following))
    return folders


def _working_folder() -> str:
    """The project's path, as clang will know it. -ffile-prefix-map cannot name one with `=`."""
    if "=" not in os.getcwd():
        return os.getcwd()
    if not os.path.isdir("/proc/self/cwd"):
        cause = "with = in its path, clang would write that path into the binaries"
        raise KilnError(os.getcwd(), cause, "rename the folder.")
    return "/proc/self/cwd"


def _clang(target: Target, arguments: Sequence[str]) -> list[str | Located]:
    def absolute_maps() -> list[str]:
        maps = (flag for flag in arguments if flag.startswith("-ffile-prefix-map="))
        return [flag.replace("=", f"={_working_folder()}/", 1) for flag in maps]

    words: list[str | Located] = [driver(target)]
    # A precompiled header remembers its files by absolute path.
    if "-include-pch" in arguments:
        words.append(Located("absolute prefix maps", absolute_maps))
    if (sdk := target.toolchain.sdk) and "=" not in sdk:  # for __FILE__ and debug information
        words.append(Located("SDK's prefix map", lambda: [f"-ffile-prefix-map={sdk}=/SDK"]))
    if any(flag.startswith(("-g", "-fcoverage", "--coverage")) for flag in arguments):
        words.append("-ffile-compilation-dir=.")
    return [*words, *arguments]


def compiler_command(
    context: Context, target: Target, arguments: Sequence[str], output: str
) -> Command:
    launcher = Located("launcher", lambda: context.request.launcher)
    return Command(
        (launcher, *_clang(target, arguments), "-MD", "-MF", f"{output}.d", "-o", output)
    )


def run_compiler(
    context: Context,
    target: Target,
    arguments: Sequence[str],
    output: str,
    known: Collection[str] = (),
    listener: Callable[[str], None] | None = None,
) -> Outcome:
    """`known` are files that the step answers for by other means."""
    depfile, launcher, root = f"{output}.d", context.request.launcher, _working_folder()
    env = {"PWD": root} | (launcher_variables() if launcher else {})
    try:
        command = compiler_command(context, target, arguments, output).argv()
        context.shell.run(command, env=env, launched=bool(launcher), listener=listener)
        opened = files_read(depfile, target.toolchain.sdk, root, target.sdk_name)
        read = [path for path in opened if path not in known]
    finally:
        remove(depfile)
    source, digests = arguments[-1], context.ledger.digests
    probed = {n for p in {source, *read} for n in probed_names(digests.locate(p), digests[p])}
    if "-c" in arguments and (ASSEMBLER_READS in probed or ASSEMBLER_READS in known):
        stop = ["-E"] if source.endswith(".S") else ["-S", "-fno-integrated-as", "-fno-addrsig"]
        again = Command((*_clang(target, arguments), *stop, "-o", "-"))
        assembly = context.shell.run(again.argv(), env=env)
        read = sorted(assembler_reads(assembly, searched_folders(arguments), source).union(read))
    return Outcome(tuple(read), tuple(sorted(probed)))


@dataclass
class Compilation:
    """The action that makes one object."""

    context: Context
    target: Target
    arguments: Sequence[str]
    output: str
    unity: str  # the text of a unity group's source file; empty for a file that compiles alone
    where: str  # the component, in its recipe
    prepare_header: Callable[[], frozenset[str]] = frozenset
    reuse_twin: Callable[[frozenset[str]], Outcome | None] | None = None

    def __call__(self) -> Outcome:
        known = self.prepare_header()
        if self.unity:
            write_file(self.arguments[-1], os.fsencode(self.unity))
            known |= {self.arguments[-1]}
        if self.reuse_twin and (outcome := self.reuse_twin(known)):
            return outcome
        try:
            show = None if "-w" in self.arguments else self._show_warnings
            return run_compiler(self.context, self.target, self.arguments, self.output, known, show)
        except ProgramError as error:
            if not self.unity or "redefinition" not in error.output:
                raise
            fix = (
                f"if two files of this group use one name, list one under 'alone:' at {self.where}."
            )
            raise KilnError(error.where, error.cause, fix) from None

    def _show_warnings(self, said: str) -> None:
        complain(self.context.ledger.originals.named_in(said))
