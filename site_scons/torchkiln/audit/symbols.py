"""Each image's imports, exports and global variables."""

from __future__ import annotations

import json
import sys
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from torchkiln.apple.macho import Slice, Symbol
from torchkiln.audit.lief_reader import WRITABLE_SECTIONS
from torchkiln.audit.subject import MachOFile
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import attempt


class Symbols(NamedTuple):
    """What an image takes from other images, and what it defines."""

    imports: list[Symbol]
    exports: frozenset[str]
    # Writable, not weak, and either exported or hidden; never file-local.
    variables: frozenset[str]


def _from_table(image: Slice) -> Symbols:
    sections = [name for segment in image.segments for name in segment.section_names]
    writable = {number for number, name in enumerate(sections, 1) if name in WRITABLE_SECTIONS}
    defined = image.definitions()
    return Symbols(
        image.imports(),
        frozenset(each.name for each in defined),
        frozenset(s.name for s in defined if s.section in writable and not s.weak_definition),
    )


def read_symbol_tables(binaries: Iterable[MachOFile]) -> dict[Slice, Symbols]:
    """The quick way, for binaries as a linker leaves them: there the table lists every export.

    dyld goes by the export trie, which is all that `strip` leaves and which `read_symbols` reads.
    """
    found = {}
    for binary in dict.fromkeys(binaries):
        with suppress(KilnError):
            found.update({image: _from_table(image) for image in binary.slices})
    return found


def _run_reader(binaries: list[MachOFile]) -> list[str]:
    """One line for each file that the reader survived."""
    command = [sys.executable, "-P", str(Path(__file__).with_name("lief_reader.py"))]
    paths = json.dumps([str(binary.path) for binary in binaries])
    done = attempt(command, feed=paths.encode())
    lines = done.stdout.decode(errors="replace").split("\n")[:-1]
    if lines[:1] != ["ready"]:
        said = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise KilnError("lief", f"it does not start ({said})", "run `pip install lief`.")
    return lines[1:]


def read_symbols(binaries: Iterable[MachOFile]) -> dict[Slice, Symbols]:
    """Read them all with LIEF, in one process. A file that it cannot read is left out."""
    found = {}
    pending = [binary for binary in dict.fromkeys(binaries) if binary.slices]
    while pending:
        lines = _run_reader(pending)
        for binary, line in zip(pending, lines, strict=False):
            described = json.loads(line)
            if len(described) == len(binary.slices):
                for image, each in zip(binary.slices, described, strict=True):
                    imports = [Symbol(*fields) for fields in each["imports"]]
                    exports, variables = frozenset(each["exports"]), frozenset(each["variables"])
                    found[image] = Symbols(imports, exports, variables)
        pending = pending[len(lines) + 1 :]
    return found
