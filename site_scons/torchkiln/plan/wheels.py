"""Wheel steps. They take seconds, so they are not part of the default target."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from torchkiln.package.bill import Bill, read_crates, wheel_bills, write_bills
from torchkiln.package.provenance import provenance_of
from torchkiln.package.wheel import write_wheel
from torchkiln.package.wheel_names import wheel_name
from torchkiln.plan.context import Context, Target
from torchkiln.plan.kits import SHARED, Kits
from torchkiln.plan.link import Linked
from torchkiln.plan.python_tree import PackageFiles
from torchkiln.steps.folders import SCRATCH, fill
from torchkiln.steps.ownership import retire
from torchkiln.steps.step import Kind, Step
from torchkiln.support.files import write_file
from torchkiln.support.scratch import scratch_folder


def wheel_step(
    context: Context,
    target: Target,
    pure: PackageFiles,
    shipped: Sequence[Linked],
    kits: Kits | None,
) -> Step:
    """Where code can be compiled against a wheel, it also holds its recipe's kit."""
    if kits and (target.variant.ios or not kits.kit.in_wheels or kits.package != pure.package):
        kits = None
    linked = [*pure.linked]
    linked += [each for each in kits.libraries(SHARED) if each not in linked] if kits else []
    sources = (pure, kits.copies) if kits else (pure,)
    name = wheel_name(pure.name, pure.version, target.variant, target.python)
    output = f"{target.dist}/{name}"
    binaries = [each.as_shipped for each in linked]
    wanted = {*pure.links, *(name for each in linked for name in each.binary.links)}
    beside = [e.as_shipped for e in shipped if e.binary.name in wanted and e not in linked]
    kit_folder = kits.kit.in_wheels if kits else ""
    needs = [*(need for source in sources for need in source.needs), *(e.step for e in linked)]
    held = _packages_in(context, target, pure, linked, kits)
    behind = pure.trees.behind(needs, held)
    bill = Bill(output, pure.name, pure.version, held, behind, [target.toolchain.version])
    bills = wheel_bills(target.variant.name, name)
    crates = list(pure.crates.values())

    def write() -> None:
        from torchkiln.package.sbom import wheel_sbom

        # One under other tags would be of older sources, and pip might choose it.
        for former in Path(target.dist).glob(f"{name.partition('-')[0]}-*.whl"):
            if str(former) != output:
                retire(str(former), str(former), f"{target.stamps}/{former.name}", context.ledger)
        write_file(f"{target.stamps}/{name}", b"")
        whole = replace(bill, crates=read_crates(crates))
        sbom = wheel_sbom(context.project, whole)
        with scratch_folder(SCRATCH) as tree:
            kit = kits.copies.contents() if kits else {}
            fill(str(tree), {f"{kit_folder}/{path}": kit[path] for path in kit} | pure.contents())
            every = [*binaries, *pure.found_binaries()]
            write_wheel(Path(output), tree, every, target.variant, target.python, beside, sbom)
        write_bills(bills, [whole])

    settings = [word for source in sources for word in source.settings]
    inputs = [path for source in sources for path in source.inputs]
    provenances = [provenance_of(context.project, package) for package in held]
    return Step(
        Kind.PACK,
        name,
        output,
        write,
        settings=(repr((binaries, beside, kit_folder, bill, provenances)), *settings),
        inputs=tuple(dict.fromkeys([*inputs, *(each.step.target for each in linked), *crates])),
        needs=tuple(dict.fromkeys(needs)),
        outputs=(bills,),
        byproducts=(f"{target.stamps}/{name}",),
        reported=True,
        seconds=7,
    )


def _packages_in(
    context: Context,
    target: Target,
    pure: PackageFiles,
    linked: Sequence[Linked],
    kits: Kits | None,
) -> list[str]:
    """Those whose code, headers or other files the wheel holds."""
    recipes = context.project.recipes()
    distribution = recipes[pure.package].distribution
    assert distribution is not None
    trees = {
        each.source.tree for each in distribution.copies if each.condition.holds(target.traits)
    }
    trees.update([pure.package], *(each.packages for each in linked))
    return sorted(trees.union(kits.packages(SHARED) if kits else ()) & recipes.keys())
