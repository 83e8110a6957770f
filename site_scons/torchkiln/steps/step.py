"""A step: one unit of work, which the graph turns into one SCons node."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field


@dataclass(frozen=True)
class Outcome:
    """What an action learnt as it ran."""

    read: tuple[str, ...] = ()  # files beyond the declared inputs, such as headers
    probed: tuple[str, ...] = ()  # names of files whose presence it tested
    stamp: bytes | None = None  # the target of a step that owns a folder; by default, a listing


@dataclass(eq=False)
class Step:
    """All paths are relative to the project, so that keys are the same in every checkout."""

    verb: str
    subject: str
    target: str
    action: Callable[[], Outcome | None]
    settings: tuple[str, ...] = ()  # whatever shapes the result and is not a file's content
    inputs: tuple[str, ...] = ()
    needs: tuple[Step, ...] = ()
    outputs: tuple[str, ...] = ()  # besides the target
    byproducts: tuple[str, ...] = ()  # cleaned with it, but neither checked nor cached
    folder: str | None = None  # every file in it is an output
    promises: Mapping[str, str] | None = None  # the folder's digests, where known beforehand
    origins: tuple[str, ...] = ()  # files that the user edits, shown in --tree
    cached: bool = False
    discovers: bool = False  # its outcome names the files that it read
    searches: tuple[str, ...] = ()  # the folders where it looks for them
    precious: bool = False  # its folder may hold the user's work, which its action guards
    seconds: float = 0.1  # an estimate, until a run has been timed
    label: str = field(init=False)

    def __post_init__(self) -> None:
        self.label = f"{self.verb} {self.subject}"

    def owns(self, path: str) -> bool:
        inside = self.folder is not None and path.startswith(f"{self.folder}/")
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
