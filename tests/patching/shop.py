"""A project with a short series, on which the `patch` command runs in this process."""

from types import SimpleNamespace

import pytest

from patching.samples import Sources, contents_of, counting, diff, git, read_tree, write_tree
from torchkiln.commands.grammar import run_command
from torchkiln.patching.package import Package
from torchkiln.patching.tree import sync_tree
from torchkiln.support.errors import KilnError

OLD = counting(1, 30)
TREE = {
    "a.h": OLD,
    "é b.h": OLD,
    "run.bat": b"$Id$\r\ntwo\r\n",
    "hidden.gen": b"tracked\n",
    ".gitignore": b"*.gen\n",
    ".gitattributes": b"* text=auto ident\n*.bat eol=lf\n*.h -diff\n",
}
A, B, C = "0001-first.patch", "0002-second.patch", "0003-third.patch"
SERIES = {
    A: "From: =?UTF-8?q?T=C3=A9st?= <t@example.org>\nSubject: [PATCH 1/3] Spell\n five\n\n"
    "Because é.\n---\n a.h | 2 +-\n\n".encode()
    + diff("a.h", OLD, OLD.replace(b"\n5\n", b"\nfive\n")),
    B: b"\xef\xbb\xbfJust prose\r\n\r\n"
    + diff("a.h", OLD, OLD.replace(b"25\n", b"xxv\n")).replace(b"\n", b"\r\n"),
    C: diff("new.gen", None, b"new\n"),
}


class SampleProject:
    def __init__(self, root):
        self.root = root
        self.patches = root / "patches/pytorch"
        self.folders = [self.patches]
        self.added = [root / "third_party/pytorch/added"]
        self.groups, self.left_out = ["port", "speed", "own"], frozenset()
        self.tree = root / "build/src/pytorch"
        self.checkout = root / "edit/pytorch"
        self.sources = Sources(TREE)
        write_tree(self.patches, SERIES)

    def recipes(self):
        return {"pytorch": SimpleNamespace(pinned=lambda: None)}

    def patch_folders(self, package):
        return self.folders

    def added_folders(self, package):
        return self.added

    def run(self, *argv):
        return run_command("patch", list(argv), self)

    def git(self, *arguments):
        return git(self.checkout, *arguments).decode()

    def source(self):
        return Package.of(self, "pytorch").patched(self.sources)

    def build(self):
        sync_tree(self.source(), self.tree)

    def commit(self, contents, *options):
        write_tree(self.checkout, contents)
        self.git("add", "-f", *contents)
        self.git("commit", *options)

    def arrange(self, *positions):
        commits = self.git("rev-list", "--reverse", "HEAD").split()
        self.git("reset", "--hard", commits[0])
        self.git("cherry-pick", *(commits[at] for at in positions))

    def saved(self):
        self.run("save")
        assert contents_of(self.source()) == read_tree(self.checkout)
        return read_tree(self.folders[-1])

    def refusal(self, *argv):
        before = read_tree(self.patches)
        with pytest.raises(KilnError) as caught:
            self.run(*argv)
        assert read_tree(self.patches) == before
        return str(caught.value)
