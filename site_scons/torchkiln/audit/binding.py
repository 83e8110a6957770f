"""Rules about symbols: that each import will be found, and that Apple allows it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator, Mapping

from torchkiln.apple.macho import LC, TWO_LEVEL, FileType, Slice, Symbol, format_version
from torchkiln.audit.arrivals import arrival_of
from torchkiln.audit.dyld import PYTHON, Dependency, Dyld
from torchkiln.audit.forbidden import check_names
from torchkiln.audit.headers import first_release
from torchkiln.audit.rules import Finding, Rule, some
from torchkiln.audit.subject import IOS, platform_of
from torchkiln.audit.symbols import Symbols
from torchkiln.audit.system import ALWAYS_LOADED, is_system_path, library_stem
from torchkiln.declare.platforms import APPLE

Reviewed = Mapping[str, frozenset[str]]


def _check_shipped(
    image: Slice, library: Slice, names: set[str], loader: Dyld, symbols: Mapping[Slice, Symbols]
) -> Iterator[Finding]:
    for each in loader.reachable(library, LC.REEXPORT_DYLIB):
        outside = (to.kind == LC.REEXPORT_DYLIB and not to.image for to in loader.links[each])
        if each not in symbols or any(outside):
            return  # Its exports cannot be known.
        names = names - symbols[each].exports
    if names:
        name = loader.owners[library].path.name
        yield Rule.MISSING_SYMBOL.at(image.where, f"{name} does not export {some(names)}")


def _check_system(
    image: Slice, link: Dependency, names: set[str], loader: Dyld, reviewed: Reviewed | None
) -> Iterator[Finding]:
    stem = library_stem(link.name)
    if reviewed is not None and (unlisted := names - reviewed.get(stem, frozenset())):
        yield Rule.UNREVIEWED_SYMBOL.at(image.where, f"{stem}.symbols lacks {some(unlisted)}")
    yield from _check_arrivals(image, stem, names, loader)


def _check_arrivals(image: Slice, stem: str, names: set[str], loader: Dyld) -> Iterator[Finding]:
    build = image.build_version
    if build is None or build.platform not in APPLE:
        return
    target = loader.subject.target
    minimum = max(build.minimum, first_release(image), (target and target.minimum) or (0, 0, 0))
    late = defaultdict(list)
    for name in names:
        if arrival := arrival_of(name):
            since = arrival.ios if build.platform in IOS else arrival.macos
            if since is None or since > minimum:
                late[since].append(name)
    for since, group in late.items():
        when = f"before {format_version(since)}" if since else "in any version"
        problem = f"it runs on {format_version(minimum)}, but {stem} lacks {some(group)} {when}"
        yield Rule.UNAVAILABLE_SYMBOL.at(image.where, problem)


def _check_unbound(
    image: Slice, names: set[str], loader: Dyld, symbols: Mapping[Slice, Symbols]
) -> Iterator[Finding]:
    """dyld looks for an import that names no library in everything that the process has loaded."""
    ios, two_level = platform_of(image) in IOS, image.flags & TWO_LEVEL
    absent = names.difference(*(each.exports for each in symbols.values()))
    yield from _check_arrivals(image, "the system", absent, loader)
    pythons = {name for name in absent if name.startswith(("_Py", "__Py"))}
    # In a flat namespace even system imports name no library, so only Python's can be told.
    others = {name for name in absent - pythons if two_level and not ALWAYS_LOADED.match(name)}
    if absent := others | (pythons if loader.in_app else set()):
        problem = f"it names no library for {some(absent)}, and none that is shipped exports that"
        unseen = loader.provided or loader.subject.required
        yield Rule.DYNAMIC_LOOKUP.at(image.where, problem).as_warning(not ios or unseen)
    elif ios:  # On macOS this is how every module reaches the interpreter.
        problem = f"it names no library for {some(names)}"
        yield Rule.DYNAMIC_LOOKUP.at(image.where, problem).as_warning()


def check_binding(
    image: Slice, loader: Dyld, symbols: Mapping[Slice, Symbols], reviewed: Reviewed | None
) -> Iterator[Finding]:
    links = loader.links[image]

    def link_of(each: Symbol) -> Dependency | None:
        bound = image.flags & TWO_LEVEL and 1 <= each.ordinal <= min(len(links), 253)
        return links[each.ordinal - 1] if bound else None

    def is_systems(each: Symbol) -> bool:
        if link := link_of(each):
            return is_system_path(link.name)
        return not any(each.name in shipped.exports for shipped in symbols.values())

    wanted: dict[Dependency | None, set[str]] = defaultdict(set)
    for each in symbols[image].imports:
        if not each.weak_reference:
            wanted[link_of(each)].add(each.name)
    for link, names in wanted.items():
        if link is None:
            yield from _check_unbound(image, names, loader, symbols)
        elif link.image:
            yield from _check_shipped(image, link.image, names, loader, symbols)
        elif is_system_path(link.name):
            yield from _check_system(image, link, names, loader, reviewed)
    if platform_of(image) in IOS:
        from_system = [each.name for each in symbols[image].imports if is_systems(each)]
        # CPython keeps calls such as fork behind its own checks.
        exempt = image.file_type == FileType.EXECUTE or PYTHON in loader.owners[image].path.parts
        yield from check_names(image.where, from_system, symbols[image].exports, library=not exempt)
