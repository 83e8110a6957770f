"""Tells what a step made from what people did to its outputs, so that no work is lost.

The ledger's records say what we wrote. Anything else in a step's way is moved to build/kept/
before the step runs. Afterwards it is dropped if the step wrote the same, and reported if not.
"""

from __future__ import annotations

import glob
import os
import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path

from torchkiln.patching.litter import is_litter
from torchkiln.steps.digests import ABSENT
from torchkiln.steps.ledger import Ledger, outputs_on_disk
from torchkiln.steps.record import Snapshot
from torchkiln.steps.step import Kind, Step
from torchkiln.support.errors import KilnError
from torchkiln.support.files import PARTIAL, remove
from torchkiln.support.terminal import warn


def _new_kept_folder() -> str:
    return f"build/kept/{os.urandom(4).hex()}"


def _some(paths: Sequence[str]) -> str:
    return ", ".join(paths[:3]) + (f" and {len(paths) - 3} more" if len(paths) > 3 else "")


def _move(source: str, target: str) -> None:
    os.makedirs(os.path.dirname(target), exist_ok=True)
    shutil.move(source, target)


def _remove_with_empty_folders(path: str) -> None:
    Path(path).unlink(missing_ok=True)
    with suppress(OSError):
        for folder in Path(path).parents[:-2] if path.startswith(("build/", "dist/")) else ():
            folder.rmdir()


def _in_the_way(step: Step, ledger: Ledger) -> tuple[list[str], list[str]]:
    """The files that we did not write as they are, and those of them that may stay in place."""
    made, look = ledger.records.made(step.target), ledger.digests.look
    finished = ledger.records.get(step.target) is not None
    # People work on sources, results and their own steps' targets, not on objects and stamps.
    places = "" if step.kind == Kind.MAKE else ("dist/", f"{step.folder}/")
    paths = [
        path
        for path in outputs_on_disk(step)
        if path.startswith(places) and not path.endswith(PARTIAL)
    ]
    foreign = [path for path in paths if path not in made and os.path.lexists(path)]
    edited = [p for p in paths if p in made and look(p).lower() not in (made[p], ABSENT)]
    # A change that has been made in the original too is about to be ours.
    wanted = {f"{step.folder}/{name}": now for name, now in (step.expected or {}).items()}
    carried = {path for path in (*foreign, *edited) if look(path) == wanted.get(path)}
    if finished and step.copy_of and (copies := [p for p in edited if p not in carried]):
        originals = _some([ledger.originals.named_in(path) for path in copies])
        fix = f"make the change in {originals} instead, or delete the copy to drop it."
        raise KilnError(_some(copies), "it is only a copy, and was edited by hand", fix)
    staying = [path for path in foreign if is_litter(path) or (step.shared and finished)]
    strays = sorted(set(foreign) - {*staying, *step.outputs, *carried})
    if finished and step.folder and strays:
        cause = f"no build made it, and it would become part of {step.subject}"
        raise KilnError(_some(strays), cause, f"move it to {step.copy_of or 'another folder'}.")
    return [*foreign, *edited], staying


@contextmanager
def protecting(step: Step, ledger: Ledger) -> Iterator[None]:
    """Clear a step's way while it runs."""
    if ledger.records.unfinished(step.target) and step.kind != Kind.MAKE:
        stem = glob.escape(os.path.splitext(step.target)[0])
        for temporary in glob.glob(f"{stem}[-.]*.tmp*"):  # as clang and lld name theirs
            remove(temporary)
    paths, staying = ([], []) if step.guarded else _in_the_way(step, ledger)
    before = {path: ledger.digests.look(path).lower() for path in paths}
    aside = _new_kept_folder()
    failed = False
    try:
        for path in paths:
            _move(path, f"{aside}/{path}")
        ledger.records.begin(step.target)
        yield
    except Exception:
        failed = True
        if not step.guarded and ledger.records.unfinished(step.target):
            with suppress(OSError):  # Its way was clear, so all that is there now is its own.
                left = [path for path in outputs_on_disk(step) if os.path.lexists(path)]
                ledger.records.abandon(step.target, Snapshot.of(left, ledger.digests.look))
        raise
    finally:
        kept = []
        for path in [path for path in paths if os.path.lexists(f"{aside}/{path}")]:
            now = ledger.digests.look(path).lower()
            if now == ABSENT and (failed or path in staying):
                _move(f"{aside}/{path}", path)
            elif now != before[path]:
                kept.append(path)
                continue
            _remove_with_empty_folders(f"{aside}/{path}")
        if kept:
            warn(f"The build replaced {_some(kept)}, which it had not written. See {aside}.")


def _remove_unchanged(target: str, ledger: Ledger) -> tuple[list[str], list[str]]:
    """Remove the outputs that are as the step left them. Return those, and the others."""
    made = ledger.records.made(target)
    ours = [path for path in made if ledger.digests.look(path).lower() == made[path]]
    for path in ours:
        _remove_with_empty_folders(path)
    ledger.digests.forget(ours)
    ledger.records.drop(target)
    return ours, list(filter(os.path.lexists, made))


def retire(result: str, target: str, stamp: str, ledger: Ledger) -> None:
    """Take away the result of a step that is gone, if its record or its stamp says it is ours."""
    records = ledger.records
    if records.get(target) or records.unfinished(target) or os.path.lexists(stamp):
        _remove_unchanged(target, ledger)
        remove(stamp)
        _set_aside_the_rest(result)


def _set_aside_the_rest(result: str) -> None:
    if os.path.lexists(result):
        _move(result, f"{(aside := _new_kept_folder())}/{result}")
        warn(f"{result} is no longer built, and was not as the build left it. See {aside}.")


def withdraw(
    result: str, made: Mapping[str, str], ledger: Ledger, *, bundle: bool, killed: bool
) -> None:
    """Remove those files of a result that still have the hashes with which they were `made`.

    If its step was `killed`, nobody knows whose the others are.
    """
    ours = [path for path in made if f"{path}/".startswith(f"{result}/")]
    for path in ours:
        if made[path] != ABSENT and ledger.digests.look(path).lower() == made[path]:
            _remove_with_empty_folders(path)
    ledger.digests.forget(ours)
    if (bundle and ours) or (killed and (bundle or os.path.isfile(result))):
        _set_aside_the_rest(result)
    elif edited := list(filter(os.path.isfile, ours)):
        warn(f"{_some(edited)} is no longer built, but was changed by hand, and is left alone.")


def clean(step: Step, ledger: Ledger) -> bool:
    """Return whether there was anything to remove."""
    if (record := ledger.records.latest(step.target)) and record.borrowed:
        warn(f"{step.folder} was not cleaned, because you edited {_some(record.borrowed)}.")
        return False
    for path in step.byproducts:
        _remove_with_empty_folders(path)
    removed, edited = _remove_unchanged(step.target, ledger)
    if edited:
        warn(f"{_some(edited)} changed after the build wrote it, and was left alone.")
    return bool(removed)
