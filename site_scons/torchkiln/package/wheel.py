"""A variant's wheel. Every build imports this too, so heavy imports wait until needed."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from torchkiln.declare.variant import Variant
from torchkiln.package.wheel_names import Shipped, member_name, wheel_tag
from torchkiln.package.zips import ZipMember, write_zip
from torchkiln.support.errors import KilnError
from torchkiln.support.files import PARTIAL, walk

LITTER = re.compile(rf"(^|/)(__pycache__/|\.DS_Store$)|{re.escape(PARTIAL)}$")


def _binaries(
    binaries: Sequence[Shipped], beside: Sequence[Shipped], variant: Variant, python: str
) -> Iterator[tuple[str, ZipMember]]:
    from torchkiln.apple.privacy import privacy_manifest
    from torchkiln.package.wheel_binaries import for_ios, for_macos

    for binary in binaries:
        name = binary.member or member_name(binary.path, binary.kind, variant, python)
        if variant.ios:
            yield name, ZipMember(for_ios(binary, variant), executable=True)
            # Newer versions of the packaging step move this into the binary's framework.
            yield f"{binary.path}.xcprivacy", ZipMember(privacy_manifest(binary.file))
        elif variant.apple:
            data = for_macos(binary, name, [*binaries, *beside], variant)
            yield name, ZipMember(data, executable=True)
        else:
            yield name, ZipMember(binary.file.read_bytes(), executable=True)


def _dist_info(tree: Path, names: Sequence[str]) -> str:
    folders = {name.partition("/")[0] for name in names if re.match(r"[^/]+\.dist-info/", name)}
    if len(folders) != 1 or f"{min(folders)}/METADATA" not in names:
        cause = "it does not hold exactly one NAME-VERSION.dist-info folder with a METADATA file"
        raise KilnError(tree, cause, "build the Python tree again.")
    return folders.pop()


def write_wheel(
    target: Path,
    tree: Path,
    binaries: Sequence[Shipped],
    variant: Variant,
    python: str,
    beside: Sequence[Shipped] = (),
    sbom: bytes = b"",
) -> None:
    """Pack `tree`, which has the Python files and the .dist-info folder, with the binaries.

    They may load libraries from the wheels installed `beside` this one. Only names and contents
    reach the result, so the same inputs give the same bytes.
    """
    from torchkiln.sources.wheels import wheel_file, write_record
    from torchkiln.support.data import Data

    names = [name for name in walk(tree) if not LITTER.search(name)]
    info = _dist_info(tree, names)
    entries = {name: ZipMember((tree / name).read_bytes()) for name in names}
    entries.pop(f"{info}/RECORD", None)
    entries[f"{info}/WHEEL"] = ZipMember(wheel_file(wheel_tag(variant, python)))
    if sbom:  # where PEP 770 puts one
        entries[f"{info}/sboms/torchkiln.cdx.json"] = ZipMember(sbom)
    for name, entry in _binaries(binaries, beside, variant, python):
        if entries.setdefault(name, entry) is not entry:
            raise KilnError(target, f"two files would be {name}", "rename one of them.")
    # The format asks for the metadata last, where it can be read without the rest.
    order = sorted(entries, key=lambda name: (name.startswith(f"{info}/"), name))
    entries = {name: entries[name] for name in order}
    record = write_record({n: Data.of(each.data) for n, each in entries.items()}, f"{info}/RECORD")
    entries[f"{info}/RECORD"] = ZipMember(record)
    write_zip(target, entries.items())
