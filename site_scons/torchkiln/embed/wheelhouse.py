"""Finding every wheel that a request needs. pip resolves; its answer is kept for next time."""

from __future__ import annotations

import json
import os
import re
import shutil
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from packaging.requirements import Requirement
from packaging.utils import canonicalize_name, parse_wheel_filename
from packaging.version import Version

from torchkiln.declare.project import STOCK, Project
from torchkiln.embed.built import OwnPackages, for_pip, outline_of
from torchkiln.embed.destination import Destination
from torchkiln.embed.download import Downloader, MissingHashes
from torchkiln.embed.limits import Limits, choices_in, read_limits
from torchkiln.embed.requirement_files import Directive, expand, state_of
from torchkiln.sources.wheels import Wheel, name_in, open_wheel, required_names
from torchkiln.support.errors import KilnError
from torchkiln.support.files import PARTIAL, digest_bytes, remove, replacing, user_folder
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
    def directives(self) -> list[Directive]:
        return [
            *self.options,
            *(("--find-links", str(each)) for each in self.find_links),
            *(("--requirement", str(each)) for each in self.requirement_files),
        ]


def _open(path: Path, destination: Destination) -> Wheel:
    if not path.is_file():
        raise KilnError(path, "there is no such wheel", "check the path.")
    if not destination.accepts(path):
        fix = "use the wheel for this platform and Python, or raise the deployment target."
        raise KilnError(path, f"it is not for {destination}", fix)
    return open_wheel(path)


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


def _identity(wheel: Wheel) -> str:
    """All that resolving depends on. A release changes only a version's local label."""
    return ascii((wheel.name, wheel.version.public, wheel.requires))


def _narrowed(request: WheelRequest, named: Sequence[Wheel], texts: Sequence[str]) -> WheelRequest:
    """Without the limits, and the project's packages, that the user's own choices outrank."""
    own, limits = request.own, request.limits
    choices = [*choices_in(texts), *((wheel.name, None) for wheel in named)]

    def suits(name: str, version: Version | str) -> bool:
        chosen = (versions for each, versions in choices if each == name)
        return all(each is not None and each.contains(version, prereleases=True) for each in chosen)

    held = {name: limit for name, limit in limits.versions.items() if name not in dict(choices)}
    optional = [wheel for wheel in own.optional if suits(wheel.name, wheel.version)]
    unbuilt = {name: recipe for name, recipe in own.unbuilt.items() if suits(name, recipe.version)}
    own = replace(own, optional=optional, unbuilt=unbuilt)
    return replace(request, own=own, limits=replace(limits, versions=held))


@dataclass(frozen=True)
class _Resolver:
    """Makes and reads a request's answer: a folder of the wheels that it needs beside `named`."""

    request: WheelRequest
    named: Sequence[Wheel]
    on: Destination

    @cached_property
    def _built(self) -> dict[str, Wheel]:
        return {wheel.name: wheel for wheel in self.request.own.optional}

    @cached_property
    def _directives(self) -> list[Directive]:
        return list(expand(self.request.directives))

    @cached_property
    def _pip(self) -> Downloader:
        indexes = _words([each for each in self._directives if _INDEX_OPTIONS.fullmatch(each[0])])
        return Downloader(self.on, self.request.limits, indexes, self.request.own.command)

    def _open_all(self, folder: Path) -> list[Wheel]:
        """pip copies the named wheels too, but the originals may be rebuilt."""
        for path in list(folder.glob("*.whl")):
            if any(wheel.name == parse_wheel_filename(path.name)[0] for wheel in self.named):
                path.unlink()
        return [_open(path, self.on) for path in sorted(folder.glob("*.whl"))]

    def wheels_in(self, folder: Path) -> list[Wheel]:
        """With the project's own as they are now."""
        return [self._built.get(wheel.name, wheel) for wheel in self._open_all(folder)]

    def answer_in(self, folder: Path) -> list[Wheel] | None:
        """Those of an earlier run, or None if pip must judge the project's own again."""
        try:
            wheels = self._open_all(folder)
        except KilnError as error:
            remove(folder)
            raise KilnError(error.where, error.cause, "run again, to download it anew.") from None
        for wheel in wheels:
            if own := self._built.get(wheel.name):
                if _identity(own) != _identity(wheel):
                    return None
            elif (folder / f"{wheel.name}.{_OWN}").exists():
                return None
        return [self._built.get(wheel.name, wheel) for wheel in wheels]

    def _download(self, paths: Sequence[str], ours: Sequence[str], folder: Path) -> None:
        """`paths` are the named wheels', and `ours` are further options for pip."""
        request, pip = self.request, self._pip
        given = [*_words(request.directives), *ours]
        depth = [] if request.dependencies else ["--no-deps"]
        try:
            pip.download([*given, *depth, "--", *paths, *request.requirements], folder)
        except MissingHashes:
            if not (request.requirement_files and (paths or request.requirements)):
                raise
            # So pip first checks the files alone, then resolves the rest around what they gave.
            pip.download([*given, *(f"--find-links={p}" for p in paths), "--no-deps"], folder)
            hashed = self._open_all(folder)
            # A hashed file promises to be whole. Only what the named wheels need may be missing.
            wheels = [*(replace(each, metadata=b"") for each in self.named), *hashed]
            _, unmet = closure([each.name for each in hashed], wheels, self.on, request.limits)
            if unmet and request.dependencies:
                files = ", ".join(map(str, request.requirement_files))
                cause = f"it has hashes, but none for {', '.join(unmet)}"
                raise KilnError(files, cause, "list every dependency, with its hash.") from None
            constraints = _words([each for each in self._directives if each[0] == "--constraint"])
            wanted = [*paths, *(str(each.path) for each in hashed), *request.requirements]
            pip.download([*pip.indexes, *constraints, *ours, *depth, "--", *wanted], folder)

    def _is_published(self, name: str) -> bool:
        """Whether someone else has built it. Some packages were pure Python long ago."""
        with scratch_folder() as scratch, suppress(KilnError):
            self._pip.download([*self._pip.indexes, "--no-deps", name], scratch / "wheels")
            [found] = self._open_all(scratch / "wheels")
            ours = Version(self.request.own.unbuilt[name].version)
            return not found.path.stem.endswith("-any") or found.version >= ours
        return False

    def fill(self, folder: Path) -> None:
        """Outlines stand in for what is not built, or pip would try all else's older releases."""
        own, unbuilt = self.request.own, dict(self.request.own.unbuilt)
        while True:
            with scratch_folder() as scratch:
                built = {name: for_pip(wheel, scratch).path for name, wheel in self._built.items()}
                lines = [f"{name} @ {path.absolute().as_uri()}" for name, path in built.items()]
                lines += [name + limit for name, limit in self.request.limits.versions.items()]
                outlines = {name: outline_of(name, unbuilt[name], scratch) for name in unbuilt}
                (scratch / "constraints.txt").write_bytes("\n".join(lines).encode())
                ours = [f"--find-links={path.absolute()}" for path in (scratch, *own.wheels)]
                paths = [str(for_pip(each, scratch).path.absolute()) for each in self.named]
                self._download(paths, [*ours, f"--constraint={scratch}/constraints.txt"], folder)
                found = {wheel.name: wheel for wheel in self._open_all(folder)}
                needed = [
                    name
                    for name in sorted(found.keys() & outlines.keys())
                    if found[name].path.read_bytes() == outlines[name].read_bytes()
                ]
            if not needed:
                break
            if missing := [name for name in needed if not self._is_published(name)]:
                raise self._not_built(missing, [*self.named, *found.values()])
            unbuilt = {name: recipe for name, recipe in unbuilt.items() if name not in needed}
            remove(folder)
        for name in found.keys() & self._built.keys():
            (folder / f"{name}.{_OWN}").touch()

    def _not_built(self, missing: Sequence[str], wheels: Sequence[Wheel]) -> KilnError:
        askers = sorted(each.name for each in wheels if required_names(each.metadata) & {*missing})
        own, by = self.request.own, f" by {', '.join(askers)}" if askers else ""
        cause = f"it is needed{by}, and has no wheel for {self.on} until you build it"
        if missing[1:]:
            cause = f"they are needed{by}, and have no wheels for {self.on} until you build them"
        slow = (own.unbuilt[name].name for name in missing if own.unbuilt[name].slow)
        return KilnError(", ".join(missing), cause, f"run `{' '.join([own.command, *slow])}`.")

    def extend(self, earlier: Path, wanted: Sequence[str], folder: Path) -> bool:
        """Add to a smaller request's answer the newest release of each package that it lacks.

        That spares pip most of its work. It fails where a choice must be taken back, as only pip
        can.
        """
        own, limits = self.request.own, self.request.limits
        options = [each for each in self._directives if each[0] not in ("", "--requirement")]
        alone = WheelRequest(dependencies=False, options=options, own=own, limits=limits)
        with locked(earlier):
            if replace(self, named=()).answer_in(earlier) is None:
                return False
            shutil.copytree(earlier, folder, copy_function=os.link)
        while True:
            have = {wheel.name: wheel for wheel in (*self.wheels_in(folder), *self.named)}
            needed, unmet = closure(wanted, [*have.values()], self.on, limits)
            if not (lacking := list(map(Requirement, unmet))):
                break
            if any(each.url or canonicalize_name(each.name) in have for each in lacking):
                return False
            texts = [f"{each.name}{each.specifier}" for each in lacking]
            with scratch_folder(folder.parent) as scratch:
                _Resolver(replace(alone, requirements=texts), (), self.on).fill(scratch / "more")
                for file in (scratch / "more").iterdir():
                    file.replace(folder / file.name)
        for wheel in self._open_all(folder):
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
    # A wheel that is named by its address takes the place of the build's, as a local one does.
    elsewhere = {name for name, versions in choices_in(request.requirements) if versions is None}
    by_name = {w.name: w for w in request.own.default if w.name not in elsewhere} | by_name
    named = list(by_name.values())
    wanted = [*request.requirements, *(by_name if request.dependencies else ())]
    listed = any(option in ("--requirement", "--constraint") for option, _ in request.directives)
    listed = listed and bool(wanted or request.requirement_files)
    if not (listed or closure(wanted, named, on, request.limits)[1]):
        return named
    asked = [*request.directives, *(("", text) for text in sorted(request.requirements))]
    expanded = list(expand(asked))
    texts = [value for option, value in expanded if not option]
    resolver = _Resolver(_narrowed(request, named, texts), named, on)
    context = digest_bytes(ascii((on, request.limits, request.dependencies)).encode())[:16]
    identities = sorted(map(_identity, named))
    key = digest_bytes(ascii((identities, asked)).encode())[:24]
    folder, state = user_folder() / "wheels" / f"{context}-{key}", f"{state_of(expanded)}.{_STATE}"
    with locked(folder):
        known = not request.upgrade and (folder / state).exists()
        if known and (others := resolver.answer_in(folder)) is not None:
            return named + others
        asks, plain = {*identities, *texts}, request.dependencies and all(map(_is_plain, expanded))
        places = state_of([each for each in expanded if _INDEX_OPTIONS.fullmatch(each[0])])
        earlier = _smaller_answer(folder, asks, places) if plain and not request.upgrade else None
        with replacing(folder) as fresh:
            extended = False
            with suppress(KilnError, OSError, ValueError):
                extended = bool(earlier and resolver.extend(earlier, [*texts, *by_name], fresh))
            if not extended:
                remove(fresh)
                resolver.fill(fresh)
            for former in fresh.glob(f"*.{_STATE}"):
                former.unlink()
            # Only a plain request is written down, since an address may hold a password.
            (fresh / state).write_text(json.dumps([places, sorted(asks)] if plain else ["", []]))
        return named + resolver.wheels_in(folder)
