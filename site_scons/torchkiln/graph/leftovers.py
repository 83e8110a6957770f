"""Takes out of dist/ what the project made once and makes no more."""

from __future__ import annotations

import json
import os
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from SCons.Errors import UserError

from torchkiln.graph.build import Build, is_variant
from torchkiln.graph.nodes import OutputNode
from torchkiln.graph.targets import built_files
from torchkiln.package.revisions import wheel_version
from torchkiln.package.wheel_names import wheel_name
from torchkiln.steps.ledger import STATE
from torchkiln.steps.ownership import withdraw
from torchkiln.steps.step import Kind
from torchkiln.support.files import write_if_changed

_FILE = f"{STATE}/results.json"


class Result(NamedTuple):
    """Who declared a file or folder in dist/."""

    variant: str
    home: str  # the variant's folder, which also tells the Python
    alias: str = ""  # the lazy alias that plans it. Only a run that does so can miss it
    step: str = ""  # the target of the step, whose record has the hashes
    bundle: bool = False  # a part of the folder is of no use
    digest: str = ""  # of a file that SCons made by the project's own rule


class Leftovers:
    """Make it before any lazy alias is planned."""

    def __init__(self, build: Build) -> None:
        self._build, target = build, build.plan.target
        self._here = Result(target.variant.name, target.dist)
        nodes = built_files(build.env.fs.Dir("#dist"))
        self._theirs = {node: node.get_internal_path() for node in nodes if _is_theirs(node)}
        self._known: dict[str, Result] = {}
        with suppress(OSError, ValueError, TypeError, AttributeError):
            self._known = {p: Result(*r) for p, r in json.loads(Path(_FILE).read_bytes()).items()}

    def remove(self) -> None:
        """Before any step runs, so that no audit or manifest sees them."""
        ledger, declared = self._build.context.ledger, dict(self._declared())
        for path, result in list(self._known.items()):
            if path not in declared and not self._may_be_made(path, result):
                made = ledger.records.made(result.step) if result.step else {path: result.digest}
                killed = ledger.records.killed(result.step)
                withdraw(path, made, ledger, bundle=result.bundle, killed=killed)
                del self._known[path]
        self._known |= declared
        self._save()

    def note(self, built: Iterable[Any]) -> None:
        """Learn the hashes of what the project's own rules have just written."""
        for path in filter(None, map(self._theirs.get, built)):
            digest = self._build.context.ledger.digests.look(path).lower()
            self._known[path] = self._here._replace(digest=digest)
        self._save()

    def _save(self) -> None:
        with suppress(OSError):  # a full disk is for a step to report
            write_if_changed(_FILE, json.dumps(self._known, sort_keys=True).encode())

    def _declared(self) -> Iterator[tuple[str, Result]]:
        ours = (f"{self._here.home}/", "dist/xcframework/")
        for target, node in self._build.graph.nodes.items():
            step = node.attributes.step
            for path in (step.folder or target, *step.outputs):
                if path.startswith("dist/" if step.kind == Kind.MAKE else ours):
                    alias = self._build.planned_by.get(target, "")
                    bundle = path == step.folder and not step.shared
                    yield path, self._here._replace(alias=alias, step=target, bundle=bundle)

    def _may_be_made(self, path: str, result: Result) -> bool:
        build = self._build
        with suppress(UserError, TypeError):
            if build.env.fs.Entry(f"#{path}", create=False).has_explicit_builder():
                return True
        if result.home != self._here.home:
            return is_variant(build.context.project, result.variant)
        if "/dSYMs/" in path and not build.context.request.dsym:
            return True  # until the binaries are linked again, when the manifest's step retires it
        if result.alias not in build.lazy:
            return False
        packed = result.alias in ("wheel", *build.plan.optional) and path.endswith(".whl")
        return not packed or os.path.basename(path) in self._wheels

    @cached_property
    def _wheels(self) -> set[str]:
        project, target = self._build.context.project, self._build.plan.target
        return {
            wheel_name(
                r.distribution.name, wheel_version(project, r), target.variant, target.python
            )
            for r in project.recipes().values()
            if r.distribution
        }


def _is_theirs(node: Any) -> bool:
    return not isinstance(node, OutputNode)
