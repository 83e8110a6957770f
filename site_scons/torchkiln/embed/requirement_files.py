"""What requirements files refer to. pip reads them itself, and reports any fault in them."""

from __future__ import annotations

import os
import re
import shlex
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from torchkiln.support.errors import KilnError
from torchkiln.support.files import as_utf8, digest_bytes

MAX_NESTING = 32
_LONG = {"-r": "--requirement", "-c": "--constraint", "-f": "--find-links", "-e": "--editable"}
_LONG["-i"] = "--index-url"
_INCLUDES = ("--requirement", "--constraint")
_SWITCHES = ("--no-index", "--pre", "--prefer-binary", "--require-hashes")
_NOT_SOURCE = re.compile(r"\..*|__pycache__|.*\.(egg-info|app)")
# At a project's top these hold its results. Further down they may be packages, or their data.
_RESULTS = ("build", "dist")

# A long option and its value. A requirement is the value of no option.
Directive = tuple[str, str]


def is_url(text: str) -> bool:
    return bool(re.match(r"file:|[\w+]+://", text))


def _as_path(text: str) -> str:
    return unquote(re.sub(r"^file:(//(localhost)?)?", "", text)) if is_url(text) else text


def _options_in(line: str) -> Iterator[Directive]:
    with suppress(ValueError):
        words = iter(shlex.split(line))
        for word in words:
            name, value = word.partition("=")[::2] if word[:2] == "--" else (word[:2], word[2:])
            yield _LONG.get(name, name), "" if name in _SWITCHES else value or next(words, "")


def parse_directives(data: bytes, where: object = "") -> Iterator[Directive]:
    text = as_utf8(data, where).decode(errors="replace")
    text = re.sub(r"(?m)^[ \t]*#.*", "", "\n".join(text.splitlines())).replace("\\\n", "")
    text = re.sub(r"\$\{([A-Z0-9_]+)\}", lambda found: os.environ.get(found[1]) or found[0], text)
    for line in text.splitlines():
        if (line := re.sub(r"\s#.*", "", line).strip()).startswith("-"):
            yield from _options_in(line)
        elif line:
            yield "", line


def expand(directives: Sequence[Directive], within: Sequence[Path] = ()) -> Iterator[Directive]:
    """These, and all in the local files that they include, with those files' paths absolute."""
    home = within[-1].parent if within else Path.cwd()
    for option, value in directives:
        path = home / _as_path(value)
        local = value.startswith("file:") or not is_url(value)
        if option == "--find-links" and not is_url(value) and os.path.exists(path):
            value = str(path)
        if not (option in _INCLUDES and local):
            yield option, value
            continue
        if path.resolve() in map(Path.resolve, within) or len(within) == MAX_NESTING:
            cause = f"it includes itself, or lies over {MAX_NESTING} inclusions deep"
            raise KilnError(path, cause, f"remove the line that names it from {within[-1]}.")
        try:
            inner = list(parse_directives(path.read_bytes(), path))
        except (OSError, ValueError) as error:
            cause = f"it cannot be read: {getattr(error, 'strerror', error)}"
            raise KilnError(path, cause, "check the path.") from None
        if "\0" in "".join(value for _, value in inner):
            raise KilnError(path, "it is not text", "name a file that lists requirements.")
        yield option, str(path)
        yield from expand(inner, [*within, path])


def _local_files(option: str, value: str) -> list[str]:
    """The wheels or source files on this machine that one directive leads pip to."""
    if option not in ("", "--editable", "--find-links"):
        return []
    if option != "--find-links":
        # What is left of `name @ PLACE[extras] ; condition --hash=...`.
        value = re.split(r";|\s--|#", re.sub(r"^[^/@]*@\s*", "", value))[0].strip()
        value = re.sub(r"\[.*\]$", "", value)
        if not (value.startswith(".") or value.endswith(".whl") or "/" in value):
            return []
    place = os.path.abspath(_as_path(value))
    found = [place]
    for folder, inner, names in os.walk(place):
        results = _RESULTS if folder == place or "pyproject.toml" in names else ()
        inner[:] = [each for each in inner if not (each in results or _NOT_SOURCE.fullmatch(each))]
        if option == "--find-links":
            inner.clear()
        found += [f"{folder}/{name}" for name in names if not _NOT_SOURCE.fullmatch(name)]
    return sorted(filter(os.path.isfile, found))


def state_of(directives: Sequence[Directive]) -> str:
    """A hash that changes with these expanded directives, and with the local files they name."""
    files = [path for each in directives for path in _local_files(*each)]
    stamps = [(path, os.stat(path).st_size, os.stat(path).st_mtime_ns) for path in files]
    return digest_bytes(ascii((directives, stamps)).encode())
