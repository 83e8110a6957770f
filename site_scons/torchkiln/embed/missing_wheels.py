"""Runs inside pip: finds the requirements that have no wheel for iOS.

Left alone, pip goes back through the releases of such a package, and of whatever asks for it, until
one is so old that it is pure Python or asks for nothing. Here it resolves without them instead, so
that one message can name them all.
"""

import importlib
import json
import re
import sys
from collections import defaultdict
from contextlib import suppress
from typing import Any

MARK = "Missing wheels: "
_ARCHIVE = r"(.+?)-(\d[^-]*?)(?:-.*\.whl|\.tar\.gz|\.zip)"


def _pips(name: str) -> Any:
    return importlib.import_module(f"pip.{name}")


class _Watcher:
    """Sees every file that the index lists, and every requirement that pip is about to follow."""

    def __init__(self, python: str) -> None:
        self._python = python
        self._releases: dict[str, set[Any]] = defaultdict(set)
        self._asked: dict[str, list[Any]] = defaultdict(list)  # the user's own requirements
        self.lacking: list[tuple[Any, Any, dict[str, Any]]] = []

    def see(self, name: str, link: Any) -> None:
        canonical = _pips("_vendor.packaging.utils").canonicalize_name
        found = re.fullmatch(_ARCHIVE, link.filename)
        # A page of links lists other packages too.
        if found and canonical(found[1]) == canonical(name) and not link.is_yanked:
            with suppress(ValueError):
                pythons = _pips("_vendor.packaging.specifiers").SpecifierSet(
                    link.requires_python or ""
                )
                if self._python in pythons:
                    version = _pips("_vendor.packaging.version").Version(found[2])
                    self._releases[canonical(name)].add(version)

    def learn(self, roots: list[Any]) -> None:
        for each in roots:
            self._asked[each.project_name].append(each.get_candidate_lookup()[1])

    def keeps(self, provider: Any, asker: Any, requirement: Any) -> bool:
        name, wanted = requirement.project_name, requirement.get_candidate_lookup()[1]
        constraint = provider._constraints.get(name)
        if wanted is None or None in self._asked[name] or (constraint and constraint.links):
            return True  # It is a file, or Python itself.
        versions = wanted.specifier
        for other in filter(None, [constraint, *self._asked[name]]):
            versions &= other.specifier
        usable = provider._factory._finder.find_all_candidates(name)
        fitting = [e for e in usable if versions.contains(e.version, prereleases=True)]
        releases = list(versions.filter(self._releases[name]))
        if not releases:
            return True  # No wheel would help, as pip will say.
        newest = max(releases)
        # An older release is a fair choice if it was built for iOS, or put in a folder for this.
        for each in fitting:
            pure = each.link.filename.endswith("-any.whl") and not each.link.is_file
            if not pure or each.version >= newest:
                return True
        built = sorted({e.version for e in usable if not e.link.filename.endswith("-any.whl")})
        facts = {"name": name, "version": str(newest), "built": [*map(str, built[-1:])]}
        facts["asker"] = f"{asker.project_name} {asker.version}" if asker else ""
        self.lacking.append((asker, wanted, facts))
        return False


def watch(python: str) -> None:
    watcher = _Watcher(python)
    evaluator = _pips("_internal.index.package_finder").LinkEvaluator
    provider = _pips("_internal.resolution.resolvelib.provider").PipProvider
    resolver = _pips("_vendor.resolvelib").Resolver
    evaluate, ask, resolve = evaluator.evaluate_link, provider.get_dependencies, resolver.resolve

    def evaluate_and_see(self: Any, link: Any) -> Any:
        watcher.see(self.project_name, link)
        return evaluate(self, link)

    def ask_for_wheels(self: Any, candidate: Any) -> list[Any]:
        return [each for each in ask(self, candidate) if watcher.keeps(self, candidate, each)]

    def resolve_and_report(self: Any, requirements: list[Any], **more: Any) -> Any:
        watcher.learn(requirements)
        kept = [each for each in requirements if watcher.keeps(self.provider, None, each)]
        result = resolve(self, kept, **more)
        chosen = {each.project_name: each.version for each in result.mapping.values()}
        missing = [
            facts
            for asker, wanted, facts in watcher.lacking
            if asker is None or result.mapping.get(asker.name) == asker
            # Another package may have asked for the older release by name.
            if facts["name"] not in chosen
            or not wanted.specifier.contains(chosen[facts["name"]], True)
        ]
        if missing:
            sys.exit(MARK + json.dumps(missing))
        return result

    evaluator.evaluate_link, provider.get_dependencies = evaluate_and_see, ask_for_wheels
    resolver.resolve = resolve_and_report
