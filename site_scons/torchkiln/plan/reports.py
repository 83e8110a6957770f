"""Steps that describe a build: its manifest, its audit, and the commands for clangd."""

from __future__ import annotations

import json
import os
from collections.abc import Container, Mapping, Sequence
from functools import cache
from pathlib import Path

from torchkiln.plan.compiler import driver
from torchkiln.plan.context import Context, Target
from torchkiln.plan.grouping import Compiled
from torchkiln.plan.trees import SourceTrees
from torchkiln.steps.ownership import retire
from torchkiln.steps.step import Kind, Step, in_order
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, write_file
from torchkiln.support.terminal import warn
from torchkiln.support.version import version

MANIFEST_FORMAT = 1


def manifest_step(
    context: Context,
    target: Target,
    trees: SourceTrees,
    results: Sequence[Step],
    planned: Container[str],
    crates: Mapping[str, str] | None = None,
) -> Step:
    """`planned` will hold the target of every step that this project declares.

    `crates` has each Rust module's list of crates.
    """
    variant, output = target.variant, f"{target.dist}/manifest.json"
    used = set(trees.used)
    if target.package:  # whatever else this run builds
        steps = set(in_order(results))
        used = {name for name, tree in trees.used.items() if tree.step in steps}
    recipes = {n: r for n, r in context.project.recipes().items() if n in used}
    facts = {
        "format": MANIFEST_FORMAT,
        "torchkiln": version(),
        "variant": {
            **{key: value for key, value in vars(variant).items() if key != "selection"},
            "features": sorted(variant.features),
        },
        "python": target.python,
        "toolchain": target.toolchain.version,
        "pins": {
            name: {"version": r.version, "sha256": r.pin.sha256, "licence": r.licence}
            for name, r in recipes.items()
            if r.pin
        },
        "patches": {
            f"{name}/{patch.name}": digest_bytes(patch.data)
            for name in recipes
            for patch in trees.series[name]
        },
    }

    if added := {
        f"{name}/{path}": digest_bytes(each.data)
        for name in recipes
        for path, each in trees.added[name].items()
    }:
        facts["added"] = added
    if left_out := context.project.left_out:
        facts["left_out"] = sorted(left_out)
    if edited := [f"{name}/{path}" for name in recipes for path in trees.edited.get(name, ())]:
        facts["hand_edits"] = edited

    def write() -> None:
        from torchkiln.plan.unread_patches import unread_patches

        # The manifest lists the patches, so it is written when they change, and comes last.
        for notice in unread_patches(context, trees, in_order(results)):
            warn(notice)
        ledger = context.ledger
        for folder, suffix in (("Frameworks", "codesign"), ("dSYMs", "files")):
            for result in Path(target.dist, folder).glob("*"):
                # It may be of a feature, binary or option that is gone.
                if (stamp := f"{target.stamps}/{result.name}.{suffix}") not in planned:
                    retire(str(result), stamp, stamp, ledger)
        made = {path: now for s in results for path, now in ledger.records.made(s.target).items()}
        files = {
            path.removeprefix(f"{target.dist}/"): {
                "sha256": made[path],
                "size": os.lstat(path).st_size,
            }
            for path in sorted(made)
            if path.startswith(f"{target.dist}/")
        }
        lists = {name: json.loads(Path(file).read_bytes()) for name, file in (crates or {}).items()}
        whole = {**facts, **({"crates": lists} if lists else {}), "files": files}
        write_file(output, f"{json.dumps(whole, indent=1)}\n".encode())

    return Step(
        Kind.WRITE,
        "manifest.json",
        output,
        write,
        settings=(json.dumps(facts),),
        inputs=(*(step.target for step in results), *(crates or {}).values()),
        needs=tuple(results),
    )


def require_clean_audit(where: str, paths: Sequence[str]) -> str:
    """Return the report, as JSON."""
    from torchkiln.audit.audit import audit_paths
    from torchkiln.audit.report import as_json, as_text

    if findings := audit_paths([Path(path) for path in paths]):
        fix = "correct each finding; docs/audit.md explains the rules."
        raise KilnError(where, f"the audit failed:\n{as_text(findings)}", fix)
    return as_json(findings)


def audit_step(target: Target, signed: Sequence[Step], needs: Sequence[Step]) -> Step:
    """Only signatures are inputs, so a change to Python files audits nothing."""
    output, dist = f"{target.accounts}/audit.json", target.dist
    # An optional package's frameworks are judged with those that they load, which lie elsewhere.
    paths = [step.folder or "" for step in signed] if target.package else [dist]

    def audit() -> None:
        # A back end may have made no binary.
        present = [path for path in paths if os.listdir(path)]
        write_file(output, require_clean_audit(dist, present).encode())

    return Step(
        Kind.AUDIT,
        dist,
        output,
        audit,
        inputs=tuple(step.target for step in signed),
        needs=tuple(needs),
        after=tuple(f"{dist}/{name}" for name in ("Frameworks", "app_packages", "manifest.json")),
        seconds=2,
    )


def compile_commands_step(context: Context, target: Target, compiled: Sequence[Compiled]) -> Step:
    """It names a project's own sources and not our copies, so that an editor opens those."""
    output, root = f"{target.python_work}/compile_commands.json", os.getcwd()

    def write() -> None:
        original, entries = cache(context.ledger.originals.named_in), []
        for each in compiled:
            start = [*driver(target).find(), *map(original, each.flags), "-c"]
            files = map(original, each.files)
            entries += [{"directory": root, "file": f, "arguments": [*start, f]} for f in files]
        write_file(output, ("[\n" + ",\n".join(map(json.dumps, entries)) + "\n]\n").encode())

    words = (word for each in compiled for word in (*each.flags, *each.files))
    settings = (root, *driver(target).find(), *context.ledger.originals.folders.values(), *words)
    return Step(Kind.WRITE, "compile_commands.json", output, write, settings=settings)
