"""Finding libraries whose state would exist twice in one process."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence

from torchkiln.apple.macho import DEPENDENCY_KINDS, LC, FileType, Slice
from torchkiln.audit.dyld import Dyld
from torchkiln.audit.rules import Finding, Rule, some
from torchkiln.audit.symbols import Symbols
from torchkiln.declare.stock import product

# Runtimes that fail when a process has two, each with a symbol that only it exports.
_RUNTIMES = {
    "___kmpc_fork_call": "the OpenMP runtime",
    "_Py_Initialize": "the Python interpreter",
    **product().runtimes,
}
# Two of these clash only if both are given the same .proto file.
_PROTOBUF = "__ZN6google8protobuf14DescriptorPool14generated_poolEv"


def _identities(image: Slice, own: Symbols) -> Iterator[tuple[str, object]]:
    """Things that no two images may share, each with its description."""
    if uuid := image.first(LC.UUID):
        yield "the same UUID", uuid.raw
    # Many extension modules keep a default name such as @rpath/_core.so, which nothing loads.
    if (name := image.install_name) and not name.endswith(".so"):
        yield f"the install name {name}", None
    for symbol, runtime in _RUNTIMES.items():
        if symbol in own.exports:
            yield runtime, None
    if _PROTOBUF in own.exports:
        yield "protobuf's registry", None


def _shared_variables(one: Symbols, other: Symbols) -> list[str]:
    """Hidden C++ names are left out: once linked, an inline variable looks like any other."""
    return [
        name
        for name in one.variables & other.variables
        if not name.startswith("__") or name in one.exports or name in other.exports
    ]


def check_copies(
    audited: Sequence[Slice], loader: Dyld, symbols: Mapping[Slice, Symbols]
) -> Iterator[Finding]:
    program, holders = loader.subject.program, dict[object, Slice]()
    neighbours = [image for image in symbols if image not in audited]
    for image in (*neighbours, *audited):
        if image.file_type == FileType.EXECUTE and loader.owners[image] is not program:
            continue  # A wheel's tools each run in a process of their own.
        for description, detail in _identities(image, symbols[image]):
            holder = holders.setdefault((image.arch, description, detail), image)
            if holder is not image and image in audited:
                problem = f"both it and {holder.where} have {description}"
                fatal = description in _RUNTIMES.values()
                yield Rule.DUPLICATE_STATE.at(image.where, problem).as_warning(not fatal)
    # Unrelated images may each keep a private copy of a library. Images that call one another
    # pass that library's objects around, and there a second copy is likely a fault.
    for image in audited:
        for library in loader.reachable(image, *DEPENDENCY_KINDS)[1:]:
            if library in symbols and (both := _shared_variables(symbols[image], symbols[library])):
                name = loader.owners[library].path.name
                problem = f"both it and {name}, which it loads, define {some(both)}"
                yield Rule.DUPLICATE_STATE.at(image.where, problem).as_warning()
