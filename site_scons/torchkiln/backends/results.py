"""Turns the wheel that a back end made into files and binaries as our own recipes make them."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Mapping
from pathlib import Path

from packaging.utils import canonicalize_version

from torchkiln.apple.edit import relink
from torchkiln.apple.framework import Framework, framework_name
from torchkiln.apple.macho import FileType, Slice, is_archive, is_macho, read_slices
from torchkiln.audit.subject import platform_of
from torchkiln.declare.variant import Variant
from torchkiln.package.wheel_names import Shipped, member_name
from torchkiln.sources.wheels import METADATA, installed_path
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk

# Below a package's folder of results.
FILES, BINARIES = "files", "binaries"
# Programs and headers, for which an app has no place, and accounts of a wheel that we write anew.
_LEFT_OUT = re.compile(r"[^/]+\.data/.*|[^/]+\.dist-info/(RECORD.*|WHEEL|sboms/.*)|.*\.pyc")
_LIBRARY = re.compile(r".*\.(so(\.\d+)*|dylib)")


def _stem(name: str) -> str:
    """CPython's packaging step cuts a framework's name at the first dot."""
    folder, base = posixpath.split(name)
    return posixpath.join(folder.replace(".", "_"), base.partition(".")[0])


def shipped_in(folder: Path) -> list[Shipped]:
    return [
        Shipped(_stem(name), "library" if name.endswith(".dylib") else "extension", file, name)
        for name in walk(folder / BINARIES)
        for file in [folder / BINARIES / name]
    ]


def _image(file: Path, name: str, variant: Variant, package: str) -> Slice:
    with file.open("rb") as stream:
        images = read_slices(file) if is_macho(stream.read(8)) else []
    for image in images:
        if (image.arch, platform_of(image)) == (variant.arch, variant.platform):
            return image
    cause = f"its build made {name}, which is not for {variant.arch} {variant.platform}"
    raise KilnError(package, cause, "patch it to compile that with the compiler that it is given.")


def _relinked(images: Mapping[str, Slice], variant: Variant, python: str) -> dict[str, bytes]:
    """Each under its framework's install name, and by its name in a wheel."""
    loaded = {posixpath.basename(each) for i in images.values() for each in i.dependencies}
    own: dict[str, str] = {}
    members = {}
    for name, image in images.items():
        known_as = {posixpath.basename(each) for each in (name, image.install_name or name)}
        module = name.endswith(".so") and loaded.isdisjoint(known_as)
        members[name] = name if module else member_name(_stem(name), "library", variant, python)
        wrapper = Framework(framework_name(_stem(name)), "any", "1", variant.platform, "")
        own |= dict.fromkeys([name, *(() if module else known_as)], wrapper.install_name)
    up = "@loader_path" + "/.." * (1 if variant.ios else 3)
    return {
        members[name]: bytes(
            relink(
                image,
                install_name=own[name],
                dependencies={
                    each: own[base]
                    for each in image.dependencies
                    if (base := posixpath.basename(each)) in own
                    and not each.startswith("/usr/lib/")
                },
                rpaths=[up],
            ).data
        )
        for name, image in images.items()
    }


def _release(version: str) -> str:
    return canonicalize_version(version.partition("+")[0])


def _metadata(built: Path, package: str, expected: str) -> tuple[str, bytes]:
    names = list(filter(METADATA.fullmatch, walk(built)))
    text = (built / names[0]).read_bytes() if len(names) == 1 else b""
    found = re.search(rb"(?m)^Version: *(\S+)", text)
    if not found or _release(found[1].decode()) != _release(expected):
        cause = f"its build made version {found[1].decode() if found else 'none'}, not {expected}"
        raise KilnError(package, cause, "correct 'version:' in its recipe.")
    return posixpath.dirname(names[0]), text


def sort_results(
    built: Path, variant: Variant, python: str, package: str, info: str, version: str
) -> dict[str, Path | bytes]:
    """`built` is the unpacked wheel. Its metadata moves to the folder `info`, with `version`."""
    theirs, metadata = _metadata(built, package, version)
    results: dict[str, Path | bytes] = {}
    images = {}
    for member in walk(built):
        name, file = installed_path(member), built / member
        if _LEFT_OUT.fullmatch(name):
            continue
        with file.open("rb") as stream:
            head = stream.read(8)
        if variant.apple and _LIBRARY.fullmatch(name):
            images[name] = _image(file, name, variant, package)
        # An app can hold neither a program nor an archive.
        elif not (variant.ios and (is_archive(head) or _is_program(file, head))):
            moved = info + name.removeprefix(theirs) if name.startswith(f"{theirs}/") else name
            results[f"{FILES}/{moved}"] = file
    # The wheel's tag says which Python, and older pips would test it against the wrong one.
    metadata = re.sub(rb"(?m)^Requires-Python:.*\n", b"", metadata, count=1)
    labelled = f"Version: {version}".encode()
    results[f"{FILES}/{info}/METADATA"] = re.sub(
        rb"(?m)^Version: *\S+", labelled, metadata, count=1
    )
    return results | {
        f"{BINARIES}/{n}": data for n, data in _relinked(images, variant, python).items()
    }


def _is_program(file: Path, head: bytes) -> bool:
    return is_macho(head) and read_slices(file)[0].file_type == FileType.EXECUTE
