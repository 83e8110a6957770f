"""Sorting the files of wheels: plain files, binaries that become frameworks, and foreign code."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Collection, Mapping
from itertools import count

from torchkiln.apple.macho import Slice, is_archive, is_macho
from torchkiln.apple.privacy import MANIFEST
from torchkiln.audit.rules import some
from torchkiln.audit.wheels import holds_image
from torchkiln.embed.app import PACKAGES, IosApp
from torchkiln.embed.contents import WheelMember
from torchkiln.embed.destination import Destination
from torchkiln.embed.repair import Module, image_for, place_module
from torchkiln.support.data import Data
from torchkiln.support.errors import KilnError
from torchkiln.support.terminal import warn

_LIBRARY_NAME = re.compile(r"\.(so(\.\d+)*|dylib)$")
_IN_FRAMEWORK = re.compile(r"(.*\.framework)/")


def _is_code(name: str, data: Data) -> bool:
    linux_program = data.head[:4] == b"\x7fELF" and "." not in posixpath.basename(name)
    return bool(
        is_macho(data.head) or is_archive(data.head) or linux_program or _LIBRARY_NAME.search(name)
    )


def needs_framework(name: str, data: Data) -> bool:
    return bool(is_macho(data.head) or _home(name))


def _stem(name: str) -> str:
    """The path up to the first dot of its last part, which is what Python imports it as."""
    folder, base = posixpath.split(name)
    return posixpath.join(folder, base.lstrip(".").partition(".")[0])


def _module_names(name: str, on: Destination) -> list[str]:
    """The files that an import of this module looks for, in Python's order."""
    own = f".cpython-{on.abi.removeprefix('cp')}-{on.platform}.so"
    return [_stem(name) + suffix for suffix in (own, ".abi3.so", ".so")]


def _is_module(name: str, data: Data) -> bool:
    entry = f"PyInit_{posixpath.basename(_stem(name))}".encode()
    return name.endswith(".so") and entry in data.read()


def _home(name: str) -> str:
    """The framework of the wheel's own that a file lies in, if any."""
    found = _IN_FRAMEWORK.match(name)
    return found[1] if found else ""


def _loadable(code: Mapping[str, WheelMember], on: Destination) -> dict[str, Slice]:
    """Those that the app can load and might. It is refused only if a module would be missed."""
    loadable, faults = {}, {}
    for name, member in code.items():
        sought = _module_names(name, on)
        first = next((each for each in sought if each in code), name)
        if first != name and _is_module(name, member.data):
            continue
        where = f"{member.wheel.path}/{name}"
        library = _LIBRARY_NAME.search(name)
        data = member.data.read() if library or is_macho(member.data.head) else b""
        if library or holds_image(data, where):
            try:
                if image := image_for(on, data, where):
                    loadable[name] = image
            except KilnError as error:
                faults[name] = error
    native = {code[name].wheel for name in loadable}
    for name, fault in faults.items():
        wheel, sought = code[name].wheel, _module_names(name, on)
        # A pure wheel picks among its binaries at run time, or does without.
        for_ios = _is_module(name, code[name].data) and not wheel.path.stem.endswith("-any")
        if name == sought[0] or (for_ios and (name in sought or wheel not in native)):
            raise fault
    if faults:
        warn(f"left out, as they are not for {on.arch} {on.platform}: {some(faults)}.")
    return loadable


def _marker(name: str, contents: Collection[str], taken: Collection[str | None]) -> str:
    """CPython's own rule, unless that would hide a module or name two binaries."""
    stem = posixpath.splitext(name)[0]
    hides = not name.endswith(".so") and any(f"{stem}{end}" in contents for end in (".py", ".so"))
    usual = f"{PACKAGES}/{stem}.fwork"
    return f"{PACKAGES}/{name}.fwork" if hides or usual in taken else usual


def _module(
    app: IosApp, name: str, image: Slice, contents: Mapping[str, WheelMember], others: list[Module]
) -> Module:
    version, home = str(contents[name].wheel.version), _home(name)
    if home and posixpath.basename(name) == posixpath.basename(home).removesuffix(".framework"):
        title, marker = posixpath.basename(name), None
        resources = {
            each.removeprefix(f"{home}/"): contents[each].data.read()
            for each in contents
            if _home(each) == home and not _is_code(each, contents[each].data)
        }
    else:
        # CPython's own rule, extended to folders such as .dylibs and numpy.libs.
        title = ".".join(part.strip(".") for part in _stem(name).split("/"))
        marker = None if home else _marker(name, contents, {m.framework.origin for m in others})
        manifest = contents.get(f"{_stem(name)}.xcprivacy")
        resources = {MANIFEST: manifest.data.read()} if manifest else {}
    return place_module(app, title, f"{PACKAGES}/{name}", image, version, marker, resources)


def sort_contents(
    app: IosApp, contents: Mapping[str, WheelMember]
) -> tuple[dict[str, Data], list[Module]]:
    """The plain files by their path from the app's root, and the binaries."""
    code = {name: each for name, each in contents.items() if _is_code(name, each.data)}
    modules: list[Module] = []
    for name, image in _loadable(code, app.destination).items():
        module = _module(app, name, image, contents, modules)
        # A wheel cannot hold links, so libz.dylib and libz.1.dylib may be copies of one library.
        twins = [each for each in modules if each.image.data == image.data]
        if twins and not _is_module(name, code[name].data):
            twins[0].places.update(module.places)
            continue
        taken = {each.framework.bundle_id.lower() for each in modules}
        title = module.framework.name
        choices = (module.named(f"{title}-{n}" if n > 1 else title) for n in count(1))
        modules.append(next(c for c in choices if c.framework.bundle_id.lower() not in taken))
    # An upload takes every folder named .framework for a bundle, so none may stay behind.
    plain = [name for name in contents if name not in code and not _home(name)]
    moved = {_home(path) for module in modules for path in module.places}
    if dropped := {
        home for home in map(_home, contents) if home and f"{PACKAGES}/{home}" not in moved
    }:
        warn(f"left out, as they hold no library for the app: {some(dropped)}.")
    return {f"{PACKAGES}/{name}": contents[name].data for name in plain}, modules
