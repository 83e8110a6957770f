"""Finding every wheel that a request needs. pip resolves; its answer is kept for next time."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from torchkiln.declare.project import STOCK, Project
from torchkiln.declare.recipe import Recipe
from torchkiln.embed.built import OwnPackages, for_pip, outline_of
from torchkiln.embed.destination import Destination
from torchkiln.embed.download import MissingHashes, MissingWheels, download
from torchkiln.embed.limits import Limits, choices_in, read_limits
from torchkiln.embed.requirement_files import Directive, expand, state_of
from torchkiln.sources.wheels import Wheel, name_in, open_wheel, required_names
from torchkiln.support.errors import KilnError
from torchkiln.support.files import (
    PARTIAL,
    digest_bytes,
    remove,
    replacing,
    user_folder,
    write_file,
)
from torchkiln.support.locks import locked
from torchkiln.support.scratch import scratch_folder

_INDEX_OPTIONS = re.compile(r"--(.*index.*|find-links|trusted-host|pre|prefer-binary)")
_STATE = "state"
# In an answer, NAME.own says that the wheel of this name is a copy of the project's own.
_OWN = "own"


@dataclass(frozen=True)
class WheelRequest:
    """What the user asks to have installed."""

    wheels: Sequence[Path] = ()
    # As pip takes them: names, URLs and paths.
    requirements: Sequence[str] = ()
    requirement_files: Sequence[Path | str] = ()
    find_links: Sequence[Path | str] = ()
    dependencies: bool = True
    upgrade: bool = False
    # Other long options of pip, each with its value.
    options: Sequence[Directive] = ()
    own: OwnPackages = field(default_factory=OwnPackages)
    limits: Limits = field(default_factory=lambda: read_limits(Project(STOCK)))

    @property
    def indexes(self) -> list[str]:
        """The options that say where to look."""
        return _words([e for e in expand(self.directives) if _INDEX_OPTIONS.fullmatch(e[0])])

    @property
    def directives(self) -> list[Directive]:
        return [
            *self.options,
            *(("--find-links", str(each)) for each in self.find_links),
            *(("--requirement", str(each)) for each in self.requirement_files),
        ]


@dataclass(frozen=True)
class _Preferences:
    """What pip is to take for each package on which the user has made no other choice."""

    limits: Mapping[str, str]
    built: Mapping[str, Wheel]
    unbuilt: Mapping[str, Recipe]


def _open(path: Path, destination: Destination) -> Wheel:
    if not path.is_file():
        raise KilnError(path, "there is no such wheel", "check the path.")
    if not destination.accepts(path):
        fix = "use the wheel for this platform and Python, or raise the deployment target."
        raise KilnError(path, f"it is not for {destination}", fix)
    return open_wheel(path)


def _open_all(folder: Path, named: Sequence[Wheel], on: Destination) -> list[Wheel]:
    """pip copies the named wheels too, but the originals may be rebuilt."""
    for path in list(folder.glob("*.whl")):
        if any(wheel.name == parse_wheel_filename(path.name)[0] for wheel in named):
            path.unlink()
    return [_open(path, on) for path in sorted(folder.glob("*.whl"))]


def closure(
    wanted: Sequence[str], wheels: Sequence[Wheel], on: Destination, limits: Limits
) -> tuple[set[str], list[str]]:
    """What `wanted` needs on iOS, at any depth: the names of `wheels`, and what those lack."""
    by_name = {wheel.name: wheel for wheel in wheels}
    pending = [(text, "") for text in wanted]
    seen, unmet = set(), set()
    while pending:
        text, extra = pending.pop()
        try:
            needed = Requirement(text)
            systems = ["iOS", *["iPadOS"] * ("iPadOS" in str(needed.marker))]
            places = ({**on.markers, "extra": extra, "platform_system": each} for each in systems)
            if needed.marker and not any(map(needed.marker.evaluate, places)):
                continue
            by_processor = "platform_machine" in str(needed.marker)
            if by_processor and canonicalize_name(needed.name) in limits.optional:
                continue
        except ValueError:
            unmet.add(text)  # A path, a URL or an old spelling, which only pip can judge.
            continue
        wheel = by_name.get(canonicalize_name(needed.name))
        if wheel is None or not needed.specifier.contains(wheel.version, prereleases=True):
            unmet.add(text)
            continue
        for chosen in ("", *needed.extras):
            if (wheel.name, chosen) not in seen:
                seen.add((wheel.name, chosen))
                waived = limits.waived.get(wheel.name, ())
                pending += [
                    (each, chosen) for each in wheel.requires if name_in(each) not in waived
                ]
    return {name for name, _ in seen}, sorted(unmet)


def _words(directives: Sequence[Directive]) -> list[str]:
    return [f"{option}={value}" if value else option for option, value in directives]


def _download(
    request: WheelRequest,
    named: Sequence[Wheel],
    ours: Sequence[str],
    on: Destination,
    folder: Path,
) -> None:
    """`ours` are further options for pip."""
    given, everything = [*_words(request.directives), *ours], list(expand(request.directives))
    indexes = request.indexes
    fetch = partial(download, indexes=indexes, on=on, limits=request.limits, folder=folder)
    depth = [] if request.dependencies else ["--no-deps"]
    paths = [str(wheel.path.absolute()) for wheel in named]
    try:
        fetch([*given, *depth, "--", *paths, *request.requirements])
    except MissingHashes:
        if not (request.requirement_files and (named or request.requirements)):
            raise
        # So pip first checks the files alone, then resolves the rest around what they gave.
        fetch([*given, *(f"--find-links={p}" for p in paths), "--no-deps"])
        hashed = _open_all(folder, named, on)
        # A hashed file promises to be whole. Only what the named wheels need may be missing.
        leaves = [replace(each, metadata=b"") for each in named]
        _, unmet = closure([each.name for each in hashed], [*leaves, *hashed], on, request.limits)
        if unmet and request.dependencies:
            files = ", ".join(map(str, request.requirement_files))
            cause = f"it has hashes, but none for {', '.join(unmet)}"
            raise KilnError(files, cause, "list every dependency, with its hash.") from None
        constraints = _words([each for each in everything if each[0] == "--constraint"])
        wanted = [*paths, *(str(each.path) for each in hashed), *request.requirements]
        fetch([*indexes, *constraints, *ours, *depth, "--", *wanted])


def _preferences(
    request: WheelRequest, named: Sequence[Wheel], asked: Sequence[Directive]
) -> _Preferences:
    own, limits, choices = request.own, request.limits, list(choices_in(asked))
    chosen = {each.name for each in choices} | {wheel.name for wheel in named}

    def suits(name: str, version: Version | str) -> bool:
        return all(wheel.name != name for wheel in named) and all(
            each.versions is not None and each.versions.contains(version, prereleases=True)
            for each in choices
            if each.name == name
        )

    return _Preferences(
        {name: limit for name, limit in limits.versions.items() if name not in chosen},
        {wheel.name: wheel for wheel in own.optional if suits(wheel.name, wheel.version)},
        {name: recipe for name, recipe in own.unbuilt.items() if suits(name, recipe.version)},
    )


def _is_published(name: str, recipe: Recipe, request: WheelRequest, on: Destination) -> bool:
    """Whether someone else has built it. Some packages were pure Python long ago."""
    indexes = request.indexes
    with scratch_folder() as scratch, suppress(KilnError):
        download([*indexes, "--no-deps", name], indexes, on, request.limits, scratch / "wheels")
        [found] = _open_all(scratch / "wheels", [], on)
        return not found.path.stem.endswith("-any") or found.version >= Version(recipe.version)
    return False


def _fill(
    request: WheelRequest,
    named: Sequence[Wheel],
    preferred: _Preferences,
    on: Destination,
    folder: Path,
) -> None:
    """Outlines stand in for what is not built, or pip would try every older release of all else."""
    unbuilt = dict(preferred.unbuilt)
    while True:
        with scratch_folder() as scratch:
            built = {name: for_pip(wheel, scratch).path for name, wheel in preferred.built.items()}
            lines = [f"{name} @ {path.absolute().as_uri()}" for name, path in built.items()]
            lines += [name + limit for name, limit in preferred.limits.items()]
            outlines = {name: outline_of(name, recipe, scratch) for name, recipe in unbuilt.items()}
            write_file(scratch / "constraints.txt", "\n".join(lines).encode())
            ours = [f"--find-links={path.absolute()}" for path in (scratch, *request.own.wheels)]
            ours.append(f"--constraint={scratch}/constraints.txt")
            try:
                _download(request, [for_pip(each, scratch) for each in named], ours, on, folder)
            except MissingWheels as error:
                raise MissingWheels(error.found, on, request.limits, request.own.command) from None
            downloaded = _open_all(folder, named, on)
            asked = {wheel.name: wheel.metadata for wheel in (*named, *downloaded)}
            found = {wheel.name: wheel.path for wheel in downloaded}
            needed = [
                name
                for name in sorted(found.keys() & outlines.keys())
                if found[name].read_bytes() == outlines[name].read_bytes()
            ]
        if not needed:
            break
        missing = [name for name in needed if not _is_published(name, unbuilt[name], request, on)]
        if missing:
            askers = [n for n, metadata in asked.items() if required_names(metadata) & {*missing}]
            by = f" by {', '.join(sorted(askers))}" if askers else ""
            cause = f"it is needed{by}, and has no wheel for {on} until you build it"
            if missing[1:]:
                cause = f"they are needed{by}, and have no wheels for {on} until you build them"
            slow = (unbuilt[name].name for name in missing if unbuilt[name].slow)
            raise KilnError(
                ", ".join(missing), cause, f"run `{' '.join([request.own.command, *slow])}`."
            )
        unbuilt = {name: recipe for name, recipe in unbuilt.items() if name not in needed}
        remove(folder)
    for name in found.keys() & preferred.built.keys():
        (folder / f"{name}.{_OWN}").touch()


def _identity(wheel: Wheel) -> str:
    """All that resolving depends on. A release changes only a version's local label."""
    return ascii((wheel.name, wheel.version.public, wheel.requires))


def _answer_in(
    folder: Path, named: Sequence[Wheel], built: Mapping[str, Wheel], on: Destination
) -> list[Wheel] | None:
    """With the project's wheels as they are now, or None if pip must judge those again."""
    try:
        wheels = _open_all(folder, named, on)
    except KilnError as error:
        remove(folder)
        raise KilnError(error.where, error.cause, "run again, to download it anew.") from None
    for wheel in wheels:
        if own := built.get(wheel.name):
            if _identity(own) != _identity(wheel):
                return None
        elif (folder / f"{wheel.name}.{_OWN}").exists():
            return None
    return [built.get(wheel.name, wheel) for wheel in wheels]


def _extend(
    earlier: Path,
    wanted: Sequence[str],
    request: WheelRequest,
    named: Sequence[Wheel],
    preferred: _Preferences,
    on: Destination,
    folder: Path,
) -> bool:
    """Add to a smaller request's answer the newest release of each package that it lacks.

    That spares pip most of its work. It fails where a choice must be taken back, as only pip can.
    """
    with locked(earlier):
        if (pool := _answer_in(earlier, [], preferred.built, on)) is None:
            return False
        shutil.copytree(earlier, folder, copy_function=os.link)
    options = [each for each in expand(request.directives) if each[0] not in ("", "--requirement")]
    alone = WheelRequest(
        dependencies=False, options=options, own=request.own, limits=request.limits
    )
    while True:
        have = {wheel.name: wheel for wheel in (*pool, *named)}
        needed, unmet = closure(wanted, [*have.values()], on, request.limits)
        lacking = list(map(Requirement, unmet))
        if not lacking:
            break
        if any(each.url or canonicalize_name(each.name) in have for each in lacking):
            return False
        texts = [f"{each.name}{each.specifier}" for each in lacking]
        with scratch_folder(folder.parent) as scratch:
            _fill(replace(alone, requirements=texts), [], preferred, on, scratch / "more")
            for file in (scratch / "more").iterdir():
                file.replace(folder / file.name)
        pool = [preferred.built.get(each.name, each) for each in _open_all(folder, named, on)]
    for wheel in _open_all(folder, named, on):
        if wheel.name not in needed:
            wheel.path.unlink()
    return True


def _smaller_answer(folder: Path, asks: set[str], state: str) -> Path | None:
    """The answer to as much of this request as has been made before, and to nothing else."""
    found = []
    for file in folder.parent.glob(f"{folder.name.partition('-')[0]}-*/*.{_STATE}"):
        with suppress(OSError, ValueError):
            then, theirs = json.loads(file.read_bytes())
            if then == state and asks > {*theirs} and PARTIAL not in file.parent.name:
                found.append((len(theirs), file.parent))
    return max(found)[1] if found else None


def _is_plain(directive: Directive) -> bool:
    """Whether it leaves the choice of each release to the requirements, and names no file."""
    option, value = directive
    if option:
        return option == "--requirement" or bool(_INDEX_OPTIONS.fullmatch(option))
    with suppress(ValueError):
        return not Requirement(value).url and not value.endswith((".whl", ".zip", ".gz"))
    return False


def resolve(request: WheelRequest, on: Destination) -> list[Wheel]:
    """The default build and the named wheels, then the others. A request needs the network once."""
    by_name: dict[str, Wheel] = {}
    for path in request.wheels:
        wheel = _open(path, on)
        if not (other := by_name.setdefault(wheel.name, wheel)).path.samefile(path):
            raise KilnError(path, f"{other.path} is {wheel.name} too", "name only one of them.")
    by_name = {each.name: each for each in request.own.default} | by_name
    named = list(by_name.values())
    wanted = [*request.requirements, *(by_name if request.dependencies else ())]
    listed = any(option in ("--requirement", "--constraint") for option, _ in request.directives)
    listed = listed and bool(wanted or request.requirement_files)
    if not (listed or closure(wanted, named, on, request.limits)[1]):
        return named
    asked = [*request.directives, *(("", text) for text in sorted(request.requirements))]
    expanded = list(expand(asked))
    preferred = _preferences(request, named, expanded)
    context = digest_bytes(ascii((on, request.limits, request.dependencies)).encode())[:16]
    identities = sorted(map(_identity, named))
    key = digest_bytes(ascii((identities, asked)).encode())[:24]
    folder, state = user_folder() / "wheels" / f"{context}-{key}", f"{state_of(expanded)}.{_STATE}"
    with locked(folder):
        known = not request.upgrade and (folder / state).exists()
        others = _answer_in(folder, named, preferred.built, on) if known else None
        if others is not None:
            return named + others
        texts = [value for option, value in expanded if not option]
        asks, plain = {*identities, *texts}, request.dependencies and all(map(_is_plain, expanded))
        places = state_of([each for each in expanded if _INDEX_OPTIONS.fullmatch(each[0])])
        earlier = _smaller_answer(folder, asks, places) if plain and not request.upgrade else None
        with replacing(folder) as fresh:
            extended = False
            with suppress(KilnError, OSError, ValueError):
                facts = ([*texts, *by_name], request, named, preferred, on, fresh)
                extended = bool(earlier and _extend(earlier, *facts))
            if not extended:
                remove(fresh)
                _fill(request, named, preferred, on, fresh)
            for former in fresh.glob(f"*.{_STATE}"):
                former.unlink()
            (fresh / state).write_text(json.dumps([places if plain else "", sorted(asks)]))
        return named + [preferred.built.get(w.name, w) for w in _open_all(folder, named, on)]
