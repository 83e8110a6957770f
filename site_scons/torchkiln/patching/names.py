"""Turn the file names in a diff's headers into paths inside the tree."""

from __future__ import annotations

import re

NO_FILE = "/dev/null"
MAX_PATH_BYTES = 900  # macOS allows 1,024 in all, and the tree's own path comes first.
MAX_NAME_BYTES = 200  # File systems allow 255, and a file is written under a longer name.

_QUOTED = re.compile(rb'"((?:[^"\\]|\\.)*)"')
_ESCAPE = re.compile(rb"\\([0-3][0-7]{2}|.)")
_ESCAPED = {b"a": 7, b"b": 8, b"t": 9, b"n": 10, b"v": 11, b"f": 12, b"r": 13}
_SPACED_TIME = re.compile(rb" +(?=\d{4}-\d\d-\d\d \d\d:|\w{3} \w{3} [ \d]\d \d\d:)")
_WORK_TREE = re.compile(r"(?:^|.*/)(?:build/src|edit)/[^/]+/")
_UNPORTABLE = re.compile(r"[\x00-\x1f\x7f\\\udc80-\udcff]")


def _unescape(escape: re.Match[bytes]) -> bytes:
    code = escape[1]
    return bytes([int(code, 8) if len(code) == 3 else _ESCAPED.get(code, code[0])])


def unquote(field: bytes) -> str:
    """Undo the C-style quoting that git and diff give to unusual names."""
    if quoted := _QUOTED.fullmatch(field):
        field = _ESCAPE.sub(_unescape, quoted[1])
    return field.decode(errors="surrogateescape")


def name_and_time(field: bytes) -> tuple[str, bytes]:
    """Split what follows `---` or `+++`. Pasting may have turned the tab into spaces."""
    parts = field.split(b"\t", 1) if b"\t" in field else _SPACED_TIME.split(field, 1)
    name = parts[0] if len(parts) == 2 else parts[0].rstrip()
    return unquote(name), b"".join(parts[1:])


def git_path(field: bytes) -> str | None:
    """The one file that `diff --git A B` names, whatever prefixes git was set to write."""
    for space in re.finditer(b" ", field[: 10 * MAX_PATH_BYTES]):
        old, new = unquote(field[: space.start()]), unquote(field[space.end() :])
        if old == new:
            return new
        if (path := _shared_tail(old, new)) is not None:
            return path
    return None


def _shared_tail(old: str, new: str) -> str | None:
    (old_root, _, old_rest), (new_root, _, new_rest) = old.partition("/"), new.partition("/")
    return new_rest if old_root != new_root and old_rest == new_rest != "" else None


def plain_paths(old: str, new: str) -> list[str]:
    """The files that a `diff -u` header may mean. The tree decides between them."""
    old, new = old.removeprefix("./"), new.removeprefix("./")
    if (path := _shared_tail(old, new)) is not None:
        return [path]
    given = [name for name in (new, old) if name != NO_FILE]
    if all(name.startswith(("a/", "b/")) for name in given):
        given = [name[2:] for name in given]
    return list(dict.fromkeys(_WORK_TREE.sub("", name, 1) for name in given))


def path_fault(path: str) -> str | None:
    """Say why a patch may not name this path, if it may not."""
    parts = path.split("/")
    if path.startswith("/") or ".." in parts or re.match(r"[A-Za-z]:[/\\]", path):
        return "leaves the source tree"
    if "" in parts or "." in parts:
        return "is not a plain relative path"
    if ".git" in path.lower().split("/"):
        return "is inside .git"
    if _UNPORTABLE.search(path):
        return "holds a backslash, a control character or bytes that are not UTF-8"
    encoded = path.encode()
    if len(encoded) > MAX_PATH_BYTES or max(map(len, encoded.split(b"/"))) > MAX_NAME_BYTES:
        return f"is longer than {MAX_PATH_BYTES} bytes, or {MAX_NAME_BYTES} in one name"
    return None
