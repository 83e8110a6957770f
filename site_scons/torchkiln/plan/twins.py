"""Lets a simulator's compile reuse its twin: the same file's compile for a device.

Clang makes the same arm64 code for both, and only one load command differs. So a twin's object is
taken if it is up to date, its flags are the same, and both preprocess to the same text on the same
lines. The result is the bytes that a compile would give, so the graph need not know of this.
"""

from __future__ import annotations

import os
import re
import threading
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from torchkiln.declare.variant import Variant
from torchkiln.plan.compiler import run_compiler
from torchkiln.plan.context import Context, Target
from torchkiln.plan.grouping import Compiled
from torchkiln.steps.step import Outcome
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, remove, write_file
from torchkiln.toolchain.depfile import ASSEMBLER_READS
from torchkiln.toolchain.flags import triple

Components = Mapping[str, Sequence[Compiled]]
# A reused object has read this, as it has read its headers. One that was compiled has not.
_REUSE = "<the code that reuses a device's object>"
_OUR_CODE = (
    __name__,
    "torchkiln.apple.edit",
    "torchkiln.apple.macho",
    "torchkiln.declare.platforms",
)
# With these, an object holds columns or folders, which the comparison does not see, or is bitcode.
_BEYOND_THE_TEXT = (
    *("-g", "-fsanitize", "-fcoverage", "--coverage", "-fprofile", "-ftest-coverage"),
    *("-flto", "-fembed-bitcode", "-emit-llvm", "-frecord-", "@", "--config"),
)
_COLUMNS = re.compile(rb"__builtin_(?:COLUMN|source_location)")
_MARKER = re.compile(rb'\n# (\d+) "(.*)"[ \d]*(?=\n)')


def are_twins(simulator: Variant, device: Variant) -> bool:
    def code(variant: Variant) -> object:
        return (variant.arch, variant.cpu, variant.deployment_target, variant.flags)

    return (
        (simulator.platform, device.platform) == ("iphonesimulator", "iphoneos")
        and code(simulator) == code(device)
        and not any(flag.startswith(_BEYOND_THE_TEXT) for flag in device.flags)
    )


def _placed(text: bytes, theirs: str, ours: str) -> list[tuple[bytes, int, bytes]]:
    """Each run of preprocessed text with its file and line, which __builtin_LINE() can tell."""
    _, *parts = _MARKER.split(b"\n" + text)
    old, new, runs = os.fsencode(f"{theirs}/"), os.fsencode(f"{ours}/"), []
    for line, file, run in zip(parts[::3], parts[1::3], parts[2::3], strict=True):
        if run.strip():
            runs.append((file.replace(old, new), int(line), run.rstrip()))
    return runs


class Twins:
    """The device's compiles that one simulator variant may take objects from."""

    def __init__(
        self, context: Context, target: Target, plan: Callable[[Target], Components]
    ) -> None:
        """`plan` is called only once something is compiled, which spares a null build."""
        self._context, self._target, self._plan = context, target, plan
        self._lock = threading.Lock()
        ledger = context.ledger
        ledger.digests.computed[_REUSE] = partial(ledger.code.digest_of_only, _OUR_CODE)
        self._found: dict[tuple[str, ...], tuple[Target, Compiled]] | None = None

    def follow(self, device: Target, ours: Components) -> None:
        """Where one run builds both, make each of our compiles wait for its twin."""
        self._found = self._index(device)
        for component, compiles in ours.items():
            for each in compiles:
                if twin := self._found.get((component, *each.files)):
                    each.step.needs += (twin[1].step,)

    def reuse(
        self, component: str, ours: Compiled, source: Sequence[str], known: frozenset[str]
    ) -> Outcome | None:
        """Write our object from its twin's, if that is right. `source` follows the flags."""
        context, target = self._context, self._target
        if (found := self._twins().get((component, *ours.files))) is None:
            return None
        device, twin = found
        aim = {f"--target={triple(device.variant)}": f"--target={triple(target.variant)}"}
        flags = [aim.get(f, f).replace(f"{device.work}/", f"{target.work}/") for f in twin.flags]
        # The comparison cannot see the files that an assembler reads.
        if (
            flags != list(ours.flags)
            or any(flag.startswith(_BEYOND_THE_TEXT) for flag in flags)
            or getattr(twin.step.action, "unity", "") != getattr(ours.step.action, "unity", "")
            or twin.step.afterwards
            or ASSEMBLER_READS in known
            or (data := self._current_object(twin)) is None
        ):
            return None
        output, texts = f"{ours.step.target}.i", []
        try:
            for each in (twin, ours):
                arguments = (*each.flags, "-E", *source)
                outcome = run_compiler(context, target, arguments, output, known)
                texts.append(Path(output).read_bytes())
        except KilnError:
            return None  # the compile will say what is wrong
        finally:
            remove(output)
        first, second = (_placed(text, device.work, target.work) for text in texts)
        if first != second or _COLUMNS.search(texts[1]) or ASSEMBLER_READS in outcome.probed:
            return None
        from torchkiln.apple.edit import for_simulator

        write_file(ours.step.target, for_simulator(data, twin.step.target))
        return outcome._replace(read=(*outcome.read, _REUSE))

    def _current_object(self, twin: Compiled) -> bytes | None:
        ledger, step = self._context.ledger, twin.step
        record = ledger.records.get(step.target)
        headers = [need for need in step.needs if need.target in step.inputs]
        if record is None or any(map(ledger.staleness, (step, *headers))):
            return None
        with suppress(OSError):
            data = Path(step.target).read_bytes()
            return data if digest_bytes(data) == record.outputs.pairs()[step.target] else None
        return None

    def _twins(self) -> Mapping[tuple[str, ...], tuple[Target, Compiled]]:
        with self._lock:
            if self._found is None:
                self._found = {}
                # A fault in another variant is for that variant's build to report.
                with suppress(KilnError):
                    self._found = self._index(device) if (device := self._device()) else {}
            return self._found

    def _device(self) -> Target | None:
        project, target = self._context.project, self._target
        for name in project.variants():
            with suppress(KilnError):
                built = os.path.isdir(f"build/{name}/obj")
                if built and are_twins(target.variant, variant := project.variant(name)):
                    return replace(target, variant=variant)
        return None

    def _index(self, device: Target) -> dict[tuple[str, ...], tuple[Target, Compiled]]:
        planned = self._plan(device)
        return {(name, *e.files): (device, e) for name in planned for e in planned[name]}
