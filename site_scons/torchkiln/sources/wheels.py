"""Reading wheels: their names, METADATA and RECORD, and where their files are installed."""

from __future__ import annotations

import csv
import hashlib
import io
import re
import zipfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from packaging.metadata import parse_email
from packaging.tags import Tag
from packaging.utils import InvalidWheelFilename, canonicalize_name, parse_wheel_filename
from packaging.version import Version

from torchkiln.sources.archive import zip_files
from torchkiln.support.data import Data, spell_hash
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes

METADATA = re.compile(r"[^/]+\.dist-info/METADATA")
RECORD = re.compile(r"[^/]+\.dist-info/RECORD")
_ALGORITHMS = ("md5", "sha1", "sha224", "sha256", "sha384", "sha512")


@dataclass(frozen=True)
class Wheel:
    """A wheel on disk, and its core metadata."""

    path: Path
    name: str
    version: Version
    metadata: bytes

    @cached_property
    def requires(self) -> tuple[str, ...]:
        return tuple(parse_email(self.metadata)[0].get("requires_dist", ()))

    def files(self) -> dict[str, Data]:
        return zip_files(self.path)

    def digest(self) -> str:
        """It follows the files, by RECORD's hashes and the zip's checksums, and reads no others."""
        records = [data.hash for name, data in zip_files(self.path).items() if RECORD.match(name)]
        with zipfile.ZipFile(self.path) as archive:
            listed = [(each.filename, each.file_size, each.CRC) for each in archive.infolist()]
        return digest_bytes(ascii((self.path.name, records, listed)).encode())


def tags_of(wheel: Path) -> frozenset[Tag]:
    try:
        return parse_wheel_filename(wheel.name)[3]
    except InvalidWheelFilename as error:
        raise KilnError(wheel, str(error), "give the wheel its original name.") from None


def metadata_of(wheel: Path) -> bytes:
    found = [data for name, data in zip_files(wheel).items() if METADATA.fullmatch(name)]
    if len(found) != 1:
        raise KilnError(wheel, f"it has {len(found)} METADATA files", "build or download it again.")
    return found[0].read()


def open_wheel(wheel: Path) -> Wheel:
    return Wheel(wheel, *parse_wheel_filename(wheel.name)[:2], metadata_of(wheel))


def wheel_file(tag: str) -> bytes:
    """The WHEEL file of a wheel of ours."""
    pure = str(tag.endswith("-any")).lower()
    return (
        f"Wheel-Version: 1.0\nGenerator: torchkiln\nRoot-Is-Purelib: {pure}\nTag: {tag}\n".encode()
    )


def name_in(requirement: str) -> str:
    """The package that it asks for, even if the rest is in an old spelling."""
    return canonicalize_name(re.split(r"[^\w.-]", requirement.strip())[0])


def required_names(metadata: bytes) -> set[str]:
    """Those that no extra is needed for."""
    lines = parse_email(metadata)[0].get("requires_dist", ())
    return {name_in(line) for line in lines if "extra" not in line.partition(";")[2]} - {""}


def installed_path(name: str) -> str:
    """Where `pip install --target` puts a wheel's file."""
    return re.sub(r"^[^/]+\.data/(purelib|platlib|data)/", "", name)


def read_record(record: bytes) -> dict[str, str]:
    """Each listed file's hash, which may be empty. What is not CSV lists nothing."""
    try:
        rows = list(csv.reader(record.decode(errors="replace").splitlines()))
    except csv.Error:
        return {}
    return {row[0]: row[1].rstrip("=") for row in rows if row[1:] and not row[0].endswith("/")}


def write_record(files: Mapping[str, Data], own_name: str) -> bytes:
    text = io.StringIO()
    rows = [(name, data.hash, data.size) for name, data in files.items() if name != own_name]
    csv.writer(text, lineterminator="\n").writerows([*rows, (own_name, "", "")])
    return text.getvalue().encode()


def _has_hash(data: Data, recorded: str) -> bool:
    """Some tools write the digest in hexadecimal, or in the other alphabet of base 64."""
    algorithm, _, spelled = recorded.partition("=")
    if recorded == data.hash or algorithm not in _ALGORITHMS:
        return recorded == data.hash
    digest = hashlib.new(algorithm)
    for chunk in data.chunks():
        digest.update(chunk)
    usual = recorded.replace("+", "-").replace("/", "_")
    return usual == spell_hash(algorithm, digest.digest()) or spelled == digest.hexdigest()


def against_record(files: Mapping[str, Data], record: str) -> tuple[Sequence[str], Sequence[str]]:
    """The files whose hash in `record` is wrong, and those that are unlisted or absent."""
    listed = read_record(files[record].read())
    # RECORD, and any signature of it, cannot be listed with a hash.
    others = [name for name in files if not name.startswith(record)]
    wrong = [n for n in others if listed.get(n) and not _has_hash(files[n], listed[n])]
    return wrong, [*(n for n in others if not listed.get(n)), *sorted(listed.keys() - files.keys())]
