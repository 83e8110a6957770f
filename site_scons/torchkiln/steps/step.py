"""A step: one unit of work, which the graph turns into one SCons node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from enum import StrEnum
from typing import NamedTuple

from torchkiln.steps.command import Command


class Kind(StrEnum):
    """What a step does. The value is the verb that a build prints."""

    FETCH = "Fetch"
    UNPACK = "Unpack"
    PATCH = "Patch"
    COPY = "Copy"
    SELECT = "Select"
    GENERATE = "Generate"
    CONFIGURE = "Configure"
    STUB = "Stub"
    PRECOMPILE = "Precompile"
    COMPILE = "Compile"
    CARGO = "Cargo"
    BUILD = "Build"
    LINK = "Link"
    ARCHIVE = "Archive"
    BUNDLE = "Bundle"
    SIGN = "Sign"
    JOIN = "Join"
    INSTALL = "Install"
    PACK = "Pack"
    WRITE = "Write"
    AUDIT = "Audit"
    MAKE = "Make"
    SET_UP = "Set up"


class Outcome(NamedTuple):
    """What an action learnt as it ran."""

    read: tuple[str, ...] = ()  # files beyond the declared inputs, such as headers; some are absent
    probed: tuple[str, ...] = ()  # names of files whose presence it tested
    stamp: bytes | None = None  # the target of a step that owns a folder; by default, a listing


@dataclass(eq=False)
class Step:
    """An action with all that it reads and writes.

    A step that has commands is keyed by them, and any other by the meaning of its action's code.
    Paths are relative to the project, so that keys are the same in every checkout.
    """

    kind: Kind
    subject: str
    target: str
    action: Callable[[], Outcome | None]
    settings: tuple[str, ...] = ()  # whatever shapes the result and is not a file's content
    inputs: tuple[str, ...] = ()
    needs: tuple[Step, ...] = ()
    commands: tuple[Command, ...] = ()  # the tools that its action runs
    before: tuple[Callable[[], None], ...] = ()  # a script's own actions, around ours
    afterwards: tuple[Callable[[], None], ...] = ()
    own_code: bool = False  # our code shapes the result, although it has commands
    outputs: tuple[str, ...] = ()  # besides the target
    byproducts: tuple[str, ...] = ()  # cleaned with it, but neither checked nor cached
    folder: str | None = None  # the files in it are outputs
    expected: Mapping[str, str] | None = None  # their fingerprints, where known beforehand
    shared: bool = False  # users may keep files of their own in the folder
    guarded: bool = False  # the action itself protects what users have done in the folder
    copy_of: str = ""  # the folder that users should edit instead of this one
    after: tuple[str, ...] = ()  # it waits for any step of the same run that writes in these
    origins: tuple[str, ...] = ()  # files that the user edits, shown in --tree
    cached: bool = False
    discovers: bool = False  # its outcome names the files that it read
    searches: tuple[str, ...] = ()  # the folders where it looks for them
    reported: bool = False  # the build's summary lists it
    seconds: float = 0.1  # an estimate, until a run has been timed
    label: str = field(init=False)

    def __post_init__(self) -> None:
        self.label = f"{self.kind} {self.subject}"

    def owns(self, path: str) -> bool:
        inside = self.folder is not None and f"{path}/".startswith(f"{self.folder}/")
        return inside or path == self.target or path in self.outputs


def in_order(goals: Iterable[Step]) -> list[Step]:
    """The goals and all that they need, each after its needs."""
    order: dict[Step, None] = {}

    def visit(step: Step) -> None:
        for need in step.needs:
            if need not in order:
                visit(need)
        order[step] = None

    for goal in goals:
        visit(goal)
    return list(order)
