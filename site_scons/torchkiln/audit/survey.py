"""Telling what each path is, and turning it into subjects for the rules."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from torchkiln.apple.macho import is_macho
from torchkiln.audit.apps import survey_app
from torchkiln.audit.archives import check_archive, is_static
from torchkiln.audit.ipa import survey_ipa
from torchkiln.audit.layout import Survey, survey_frameworks, survey_staging
from torchkiln.audit.rules import Rule
from torchkiln.audit.subject import Subject, binary_at, head_of
from torchkiln.audit.wheels import SitePackages, find_packages, survey_packages, unpack_wheel
from torchkiln.audit.xcframeworks import survey_xcframework
from torchkiln.support.errors import KilnError

_CONTAINERS = (".framework", ".xcframework", ".app", ".ipa", ".whl")
_WHAT_TO_NAME = "name a framework, xcframework, wheel, .app, .ipa, binary or a folder of them."


class Surveyor:
    """Unpacks archives below `scratch`. `unpacked` maps each such folder to its archive."""

    def __init__(self, scratch: Path, *, app_seal: bool) -> None:
        self._scratch = scratch
        self._app_seal = app_seal
        self._packages: list[SitePackages] = []
        self.unpacked: dict[Path, Path] = {}

    def survey(self, paths: Sequence[Path]) -> Survey:
        chosen = list(dict.fromkeys(each for path in paths for each in _expanded(path)))
        frameworks = [path for path in chosen if path.suffix == ".framework"]
        by_folder = defaultdict(list)
        for path in frameworks:
            by_folder[path.parent].append(path)
        for folder, group in by_folder.items():
            yield from _guarded(folder, survey_frameworks(group, frameworks))
        for path in chosen:
            if path not in frameworks:
                yield from _guarded(path, self._survey_one(path))
        yield from survey_packages(self._packages, self._scratch / "app")

    def _folder_for(self, archive: Path) -> Path:
        folder = self._scratch / f"{len(self.unpacked)}.unpacked"
        self.unpacked[folder] = archive
        return folder

    def _survey_one(self, path: Path) -> Survey:
        if path.suffix == ".whl":
            self._packages.append(unpack_wheel(path, self._folder_for(path)))
        elif path.suffix == ".ipa":
            yield from survey_ipa(path, self._folder_for(path))
        elif path.suffix == ".app":
            yield from survey_app(path, own_seal=self._app_seal)
        elif path.suffix == ".xcframework":
            yield from survey_xcframework(path)
        elif (path / "Frameworks").is_dir():
            yield from survey_staging(path)
        elif path.is_dir():
            self._packages.append(find_packages(path))
        elif is_static(path):
            yield from check_archive(path, None, path.parent)
        else:
            siblings = [each for each in sorted(path.parent.iterdir()) if each != path]
            nearby = [binary_at(each) for each in siblings if is_macho(head_of(each))]
            yield Subject([binary_at(path)], neighbours=nearby, neighbours_preloaded=True)


def _expanded(path: Path) -> list[Path]:
    """The path itself, or the containers in it. Anything with nothing to audit is refused."""
    if not path.exists():
        raise KilnError(path, "there is no such file or folder", _WHAT_TO_NAME)
    if path.name in ("", ".."):
        path = path.resolve()
    if path.suffix in _CONTAINERS or any(path.glob("Frameworks/*.framework")):
        return [path]
    if path.is_dir():
        if inside := [each for each in sorted(path.iterdir()) if each.suffix in _CONTAINERS]:
            return inside
        if any(is_macho(head_of(each)) for each in path.rglob("*")):
            return [path]
    elif path.suffix in (".so", ".dylib", ".a") or is_macho(head_of(path.resolve())):
        return [path]
    raise KilnError(path, "it holds nothing that the audit knows", _WHAT_TO_NAME)


def _guarded(path: Path, survey: Survey) -> Survey:
    """One unreadable container must not hide the findings in the others."""
    try:
        yield from survey
    except KilnError as error:
        where = path if error.where == path.name else error.where
        yield Rule.MALFORMED.at(where, error.cause)
    except OSError as error:
        yield Rule.MALFORMED.at(error.filename or path, f"it cannot be read: {error.strerror}")
