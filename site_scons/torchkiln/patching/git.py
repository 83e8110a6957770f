"""Run git so that nothing around it changes the result.

The user's configuration, `GIT_*` variables, an enclosing repository and the tree's own
.gitattributes can each alter bytes or make git skip a file, so all are shut out.
"""

from __future__ import annotations

import hashlib
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import IO, Any, NamedTuple

from torchkiln.patching.litter import PATTERNS
from torchkiln.patching.message import NO_AUTHOR, Message
from torchkiln.patching.overlay import FileContent
from torchkiln.support.files import write_file
from torchkiln.support.programs import ProgramError, attempt, run
from torchkiln.support.scratch import scratch_folder

BRANCH = "patches"
FileStream = Iterable[tuple[str, FileContent | None]]
NewCommit = tuple[Message, FileStream]
_Env = Mapping[str, str | Path]

# Written to the repository, so that they hold for the user's own git commands too.
_SETTINGS = """\
[core]
    autocrlf = false
    safecrlf = false
    excludesFile = /dev/null
    hooksPath = .git/hooks
    fsmonitor = false
[commit]
    gpgSign = false
[pack]
    compression = 1
"""
# This file outranks every .gitattributes.
_ATTRIBUTES = "* -text !eol -filter -ident !working-tree-encoding !diff !merge\n"
_ISOLATION = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1", "LC_ALL": "C"}
_FIXED_TIME = "946684800 +0000"  # So that the same series always gives the same commits.


class Commit(NamedTuple):
    """A commit, as `git log` gives it."""

    id: str
    tree: str
    parents: tuple[str, ...]
    message: Message


class Blob(NamedTuple):
    """A file's object name and mode in git."""

    id: str
    mode: str

    @staticmethod
    def of(content: FileContent) -> Blob:
        stored = b"blob %d\0%b" % (len(content.data), content.data)
        name = hashlib.sha1(stored, usedforsecurity=False).hexdigest()
        return Blob(name, "100755" if content.executable else "100644")


def _environment(settings: _Env) -> _Env:
    return {**{k: v for k, v in os.environ.items() if not k.startswith("GIT_")}, **settings}


def user_identity(folder: Path) -> str:
    """Who the user's own git configuration says they are."""
    kept = ("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_NOSYSTEM")
    env = {name: os.environ[name] for name in kept if name in os.environ}
    command = ["git", "-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT"]
    done = attempt(command, cwd=folder, env=_environment(env))
    return NO_AUTHOR if done.returncode else done.stdout.decode(errors="replace").rsplit(" ", 2)[0]


@dataclass(frozen=True)
class Repository:
    """A git repository with a work tree."""

    folder: Path

    @property
    def git_dir(self) -> Path:
        return self.folder / ".git"

    def run(self, *words: str, stdin: IO[bytes] | bytes = b"", env: _Env | None = None) -> bytes:
        places = {"GIT_DIR": self.git_dir.absolute(), "GIT_WORK_TREE": self.folder.absolute()}
        settings = {**(env or {}), **places, "GIT_LITERAL_PATHSPECS": "1", **_ISOLATION}
        command = ["git", "-c", f"core.hooksPath={os.devnull}", *words]
        how: dict[str, Any] = {"feed" if isinstance(stdin, bytes) else "stdin": stdin}
        fix = f"deal with what git (2.32 or later) reports about {self.folder}, and try again."
        return run(command, fix, cwd=self.folder, env=_environment(settings), **how)

    def text(self, *words: str, **how: Any) -> str:
        return self.run(*words, **how).decode(errors="surrogateescape").removesuffix("\n")

    def entries(self, command: str, *words: str) -> list[str]:
        """What a command lists, with no quoting."""
        return self.text(command, "-z", *words).split("\0")[:-1]

    def create(self) -> None:
        self.folder.mkdir(parents=True, exist_ok=True)
        self.run("init", "--template=", "--object-format=sha1", f"--initial-branch={BRANCH}")
        with open(self.git_dir / "config", "a") as config:
            config.write(_SETTINGS)
        write_file(self.git_dir / "info/attributes", _ATTRIBUTES.encode())
        write_file(self.git_dir / "info/exclude", "".join(f"{p}\n" for p in PATTERNS).encode())

    def import_commits(self, commits: Iterable[NewCommit]) -> str:
        """Make a new line of history without touching the work tree. Return its last commit."""
        reference = "refs/torchkiln/imported"
        with scratch_folder(self.git_dir) as scratch, open(scratch / "commits", "w+b") as stream:
            stream.write(f"reset {reference}\n".encode())
            for message, changes in commits:
                stream.write(
                    f"commit {reference}\nauthor {message.author} {_FIXED_TIME}\n"
                    f"committer {NO_AUTHOR} {_FIXED_TIME}\n".encode()
                )
                stream.write(_counted(f"{message.text}\n".encode(errors="surrogateescape")))
                # A file may take the place of a folder or the reverse, so deletions come first.
                for path, content in _deletions_first(changes):
                    if content is None:
                        stream.write(b"D %b\n" % _quoted(path))
                    else:
                        mode = b"755" if content.executable else b"644"
                        stream.write(b"M %b inline %b\n" % (mode, _quoted(path)))
                        stream.write(_counted(content.data))
            stream.seek(0)
            self.run("fast-import", "--quiet", "--force", stdin=stream)
        return self.text("rev-parse", reference)

    def history(self, tip: str) -> list[Commit]:
        """Oldest first."""
        layout = "--format=%H%n%T%n%P%n%an <%ae>%n%B"
        log = self.entries("log", "--reverse", "--encoding=UTF-8", layout, tip, "--")
        rows = (entry.split("\n", 4) for entry in log)
        return [
            Commit(name, tree, tuple(parents.split()), Message(author, text.strip()))
            for name, tree, parents, author, text in rows
        ]

    def blobs_changed_by(self, commit: str) -> dict[str, Blob | None]:
        fields = self.entries("diff-tree", "-r", "--no-commit-id", commit, "--")
        changed: dict[str, Blob | None] = {}
        for entry, path in zip(fields[::2], fields[1::2], strict=True):
            _, mode, _, name, status = entry.split()
            changed[path] = None if status == "D" else Blob(name, mode)
        return changed

    def diff(self, commit: str) -> bytes:
        options = ("-p", "-M", "--no-commit-id", "--abbrev=12")
        return self.run("-c", "core.quotePath=false", "diff-tree", *options, commit, "--")


def merged_text(
    base: bytes, ours: bytes, theirs: bytes, labels: Sequence[str]
) -> tuple[bytes, bool]:
    """Merge three ways. Return the text, and whether it holds conflict markers."""
    with scratch_folder() as scratch:
        sides = {"ours": ours, "base": base, "theirs": theirs}
        for name, data in sides.items():
            (scratch / name).write_bytes(data)
        named = [word for label in (labels[0], "base", labels[1]) for word in ("-L", label)]
        command = ["git", "merge-file", "--stdout", *named, *sides]
        env = _environment({**_ISOLATION, "GIT_CEILING_DIRECTORIES": str(scratch.parent)})
        done = attempt(command, cwd=scratch, env=env)
    if not 0 <= done.returncode < 128:  # Otherwise it is the number of conflicts.
        raise ProgramError(command, done.returncode, done.stderr, "a patch holds only text.")
    return done.stdout, done.returncode > 0


def _deletions_first(changes: FileStream) -> FileStream:
    """The pinned sources come as an iterator, delete nothing, and are too large to sort."""
    if isinstance(changes, Iterator):
        return changes
    return sorted(changes, key=lambda change: change[1] is not None)


def _counted(data: bytes) -> bytes:
    return b"data %d\n%b\n" % (len(data), data)


def _quoted(path: str) -> bytes:
    escaped = re.sub(rb'["\\\n]', lambda c: b"\\%03o" % c[0][0], os.fsencode(path))
    return b'"%b"' % escaped
