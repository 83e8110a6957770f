"""The lines that say which build a package is, in a module such as demo/version.py."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator, Mapping, Sequence

from torchkiln.plan.context import Context, Target
from torchkiln.plan.tree import Tree
from torchkiln.plan.trees import SourceTrees
from torchkiln.steps.digests import digest_words
from torchkiln.steps.step import Step, in_order
from torchkiln.support.version import version

# An app's slices share an id, because Flet gives the simulator the device's Python files.
_OF_ONE_SLICE = ("platform", "arch", "cpu")


def build_facts(
    context: Context, target: Target, trees: SourceTrees, package: str, needs: Sequence[Step]
) -> str:
    """`needs` make the package's files. Another distribution among their sources has its own id."""
    recipes, steps = context.project.recipes(), set(in_order(needs))
    sources: dict[str, list[Tree]] = {}
    for name, tree in sorted(trees.used.items()):
        owner = name.removesuffix(".local")
        if tree.step in steps and (owner == package or not recipes[owner].distribution):
            sources.setdefault(owner, []).append(tree)
    facts = {
        "torchkiln_version": version(),
        "patch_groups": trees.groups_in(list(sources)),
        "features": tuple(sorted(target.variant.features)),
        "build_id": digest_words(_ingredients(context, target, sources))[:16],
    }
    return "".join(f"{name} = {value!r}\n" for name, value in facts.items())


def _ingredients(
    context: Context, target: Target, sources: Mapping[str, Sequence[Tree]]
) -> Iterator[str]:
    """Files count by their content, so a hand edit and the patch made from it give one id."""
    variant = vars(target.variant) | dict.fromkeys(("name", "selection", *_OF_ONE_SLICE))
    yield from (version(), target.toolchain.version, target.python)
    yield json.dumps(variant, default=sorted)
    for name, trees in sources.items():
        yield context.ledger.digests[os.fspath(context.project.recipes()[name].file)]
        for tree in trees:
            yield tree.pin
            for path in sorted({*tree.patched, *tree.created, *tree.deleted}):
                yield f"{path} {(tree.files or {}).get(path)}"
