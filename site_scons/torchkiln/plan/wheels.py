"""Wheel steps. They take seconds, so they are not part of the default target."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path

from torchkiln.deliver.wheel import Shipped, wheel_name, write_wheel
from torchkiln.plan.context import Context, Target
from torchkiln.plan.link import Linked
from torchkiln.plan.python_tree import PureFiles
from torchkiln.steps.folders import fill, scratch_folder
from torchkiln.steps.step import Step


def as_shipped(linked: Linked) -> Shipped:
    kind = "library" if linked.binary.kind == "facade" else linked.binary.kind
    return Shipped(linked.binary.path, kind, Path(linked.step.target))


def wheel_step(
    context: Context, target: Target, pure: PureFiles, shipped: Sequence[Linked]
) -> Step:
    name = wheel_name(pure.name, pure.version, target.variant, target.python)
    output = f"{target.dist}/{name}"
    binaries = [as_shipped(each) for each in pure.linked]
    wanted = {name for each in pure.linked for name in each.binary.links}
    beside = [as_shipped(e) for e in shipped if e.binary.name in wanted and e not in pure.linked]

    def write() -> None:
        # One under other tags would be of older sources, and pip might choose it.
        for former in Path(target.dist).glob(f"{name.partition('-')[0]}-*.whl"):
            former.unlink()
        with scratch_folder() as tree:
            fill(str(tree), pure.contents())
            write_wheel(Path(output), tree, binaries, target.variant, target.python, beside)

    code = context.code("deliver", "apple", "plan/python_tree.py", "plan/copies.py")
    return Step(
        "Pack",
        name,
        output,
        write,
        settings=(code, repr((binaries, beside)), *pure.settings),
        inputs=(*pure.inputs, *(each.step.target for each in pure.linked)),
        needs=(*pure.needs, *(each.step for each in pure.linked)),
        seconds=7,
    )
