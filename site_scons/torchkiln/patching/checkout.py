"""The editing checkout: pristine sources as the first commit, then one commit per patch."""

from __future__ import annotations

import json
import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from torchkiln.patching.git import BRANCH, Commit, NewCommit, Repository, user_identity
from torchkiln.patching.litter import is_litter
from torchkiln.patching.message import NO_AUTHOR, Message
from torchkiln.patching.overlay import FileContent
from torchkiln.patching.package import Package
from torchkiln.patching.replay import SCAFFOLD, replay
from torchkiln.patching.series import Patch
from torchkiln.patching.tree import former_pristine, listing, load_state
from torchkiln.sources.pristine import Pristine
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, replacing, write_file
from torchkiln.support.programs import ProgramError
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.version import PROGRAM

_UNFINISHED = ("rebase-merge", "rebase-apply", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD")


@dataclass(frozen=True)
class CheckoutState:
    """What the checkout and the series were when they last agreed."""

    sources: str
    base_tree: str
    head: str
    patches: Mapping[str, bytes]
    # The digests that an interrupted save may have left under each name.
    pending: Mapping[str, list[str]]

    def describes(self, pristine: Pristine, series: Sequence[Patch]) -> bool:
        known = all(
            self.patches.get(patch.name) == patch.data
            or digest_bytes(patch.data) in self.pending.get(patch.name, ())
            for patch in series
        )
        gone = self.patches.keys() - {patch.name for patch in series} - self.pending.keys()
        return known and not gone and self.sources == _identity(pristine)


def _identity(pristine: Pristine) -> str:
    return digest_bytes(json.dumps(dict(pristine.files)).encode())


def _as_identity(who: str, role: str) -> dict[str, str]:
    name, _, address = who.removesuffix(">").partition(" <")
    return {f"GIT_{role}_NAME": name, f"GIT_{role}_EMAIL": address}


class Checkout(Repository):
    """The repository in edit/PACKAGE."""

    @property
    def _record_file(self) -> Path:
        return self.git_dir / "torchkiln.json"

    @property
    def is_open(self) -> bool:
        return self._record_file.is_file()

    @property
    def is_mid_operation(self) -> bool:
        return any((self.git_dir / name).exists() for name in _UNFINISHED)

    def record(self) -> CheckoutState:
        try:
            sources, tree, head, texts, pending, *_ = json.loads(self._record_file.read_bytes())
            patches = {name: text.encode("latin-1") for name, text in texts.items()}
        except (OSError, ValueError, TypeError, AttributeError):
            raise KilnError(
                self.folder,
                f"this is not a checkout that `{PROGRAM} patch open` made, or it is damaged",
                "move it away, and open the series again.",
            ) from None
        return CheckoutState(sources, tree, head, patches, pending)

    def remember(self, record: CheckoutState) -> None:
        texts = {name: data.decode("latin-1") for name, data in record.patches.items()}
        fields = [record.sources, record.base_tree, record.head, texts, record.pending]
        write_file(self._record_file, json.dumps(fields).encode())

    def head(self) -> str:
        """The last commit of the series. Anywhere else, later patches would look dropped."""
        if self.is_mid_operation:
            cause = "a rebase, merge or cherry-pick is under way"
            raise KilnError(self.folder, cause, "finish or abort it; `git status` says how.")
        if self.text("branch", "--show-current") != BRANCH:
            raise KilnError(
                self.folder,
                f"the checkout is not on the branch '{BRANCH}'",
                f"run `git switch {BRANCH}`, or `git switch -C {BRANCH}` to make these commits "
                "the series.",
            )
        return self.text("rev-parse", "HEAD")

    def holds_scaffold(self, tip: str) -> bool:
        """As it does once the rebase that `open` began has been aborted."""
        return any(commit.message.subject == SCAFFOLD.subject for commit in self.history(tip))

    def conflicts(self) -> list[str]:
        return self.entries("diff", "--name-only", "--diff-filter=U")

    def rebase(self, base: str, steps: Sequence[tuple[str, Commit]]) -> None:
        """Start `git rebase -i` with this list. It may stop at a conflict, for the user."""
        # Whoever continues it edits a message, and git would drop its lines that start with #.
        starts = {line[:1] for _, commit in steps for line in commit.message.text.splitlines()}
        if "#" in starts and (spare := [mark for mark in ";@!$%^&|:" if mark not in starts]):
            self.run("config", "core.commentChar", spare[0])
        lines = [f"{word} {c.id} {c.message.subject}\n" for word, c in steps if word != "drop"]
        with scratch_folder(self.git_dir) as scratch:
            write_file(scratch / "list", "".join(lines).encode(errors="surrogateescape"))
            env = _as_identity(NO_AUTHOR, "COMMITTER")
            env["GIT_SEQUENCE_EDITOR"] = f"cp {shlex.quote(str(scratch.absolute() / 'list'))}"
            try:
                self.run("rebase", "--interactive", "--empty=drop", base, env=env)
            except ProgramError:
                if not self.conflicts():
                    raise

    def uncommitted(self) -> list[str]:
        """Includes the new files that the tree's .gitignore hides from `git status`."""
        status = self.entries("status", "--porcelain", "--no-renames", "--untracked-files=no")
        others = (path for path in self.entries("ls-files", "--others") if not is_litter(path))
        return sorted({entry[3:] for entry in status}.union(others))

    def require_clean(self, package: Package) -> None:
        if paths := self.uncommitted():
            raise KilnError(
                self.folder,
                f"these changes are not committed:{listing(paths)}",
                "commit them (`git add -f` for a file that .gitignore hides), undo them, or make "
                f"them a patch with {package.command('new NAME')}.",
            )

    def commit_aside(self, paths: Sequence[str], message: Message) -> str:
        """Commit the work tree's `paths` on top of HEAD, leaving the branch and index alone."""
        env = _as_identity(message.author, "AUTHOR") | _as_identity(message.author, "COMMITTER")
        names = "".join(f"{path}\0" for path in paths).encode(errors="surrogateescape")
        with scratch_folder(self.git_dir) as scratch:
            env["GIT_INDEX_FILE"] = str(scratch / "index")
            self.run("read-tree", "HEAD", env=env)
            update = ("update-index", "--add", "--remove", "--replace", "-z", "--stdin")
            self.run(*update, stdin=names, env=env)
            tree = self.text("write-tree", env=env)
        text = f"{message.text}\n".encode(errors="surrogateescape")
        return self.text("commit-tree", "-p", "HEAD", tree, stdin=text, env=env)


def open_checkout(package: Package, pristine: Pristine) -> list[str]:
    """Make the checkout, or bring it up to date with the series. Return what to tell the user."""
    series = package.series()
    checkout = Checkout(package.checkout)
    notes = []
    if checkout.folder.exists() and any(checkout.folder.iterdir()):
        record = checkout.record()
        if record.describes(pristine, series) and (
            checkout.is_mid_operation or not checkout.holds_scaffold("HEAD")
        ):
            left = f"{checkout.folder} is already open, and was left as it is."
            return [left, *_what_to_resolve(checkout, package)]
        head = checkout.head()
        checkout.require_clean(package)
        if head != record.head:
            branch = f"unsaved-{head[:8]}"
            if not checkout.text("branch", "--list", "--contains", head, branch):
                checkout.run("branch", branch, head)
            notes.append(f"Your unsaved commits are on the branch {branch}: cherry-pick them.")
        notes += _fill(checkout, package, pristine, series)
    else:
        # Made aside, so that an interruption leaves nothing that looks like the user's work.
        with replacing(checkout.folder.resolve()) as scratch:
            draft = Checkout(scratch)
            draft.create()
            _lend_identity(draft, package)
            notes += _fill(draft, package, pristine, series)
    if resolve := _what_to_resolve(checkout, package):
        return [f"Opened {checkout.folder}, and began to rebase the series.", *notes, *resolve]
    count = len(checkout.history("HEAD")) - 1
    return [
        f"Opened {checkout.folder} with one commit for each patch ({count}).",
        *notes,
        f"Commit, amend and rebase there, then run {package.command('save')}.",
    ]


def _what_to_resolve(checkout: Checkout, package: Package) -> list[str]:
    if not (conflicts := checkout.conflicts()):
        return []
    return [
        f"Git has stopped at a conflict in:{listing(conflicts)}",
        "Resolve it there, then run `git add` and `git rebase --continue`, as in any rebase. "
        f"When the rebase has finished, run {package.command('save')}.",
    ]


def _lend_identity(checkout: Checkout, package: Package) -> None:
    """Git will not commit for a user without a name, or whose name only the project knows."""
    if user_identity(checkout.folder) == NO_AUTHOR:
        name, _, address = user_identity(package.root).removesuffix(">").partition(" <")
        checkout.run("config", "--", "user.name", name)
        checkout.run("config", "--", "user.email", address)


def _fill(
    checkout: Checkout, package: Package, pristine: Pristine, series: Sequence[Patch]
) -> list[str]:
    plan = replay(pristine, series, former_pristine(pristine, load_state(package.tree)))

    def commits() -> Iterator[NewCommit]:
        yield (
            Message(NO_AUTHOR, f"Pristine {package.name}"),
            ((p, FileContent(pristine.read(p), p in pristine.executables)) for p in pristine.files),
        )
        yield from ((commit.message, commit.changes.items()) for commit in plan.commits)

    head = checkout.import_commits(commits())
    base, *made = checkout.history(head)
    if plan.misfits:  # A rebase overwrites ignored files, and it passes through every commit.
        paths = {*pristine.files, *(path for commit in plan.commits for path in commit.changes)}
        for path in checkout.entries("ls-files", "--others"):
            if not paths.isdisjoint(map(str, [path, *Path(path).parents])):
                cause = "this file of yours is where one of the package's goes"
                raise KilnError(checkout.folder / path, cause, "move it away.")
    # Unlike `reset --hard`, this stops at an untracked or ignored file that is in the way.
    checkout.run("checkout", "--quiet", "--no-overwrite-ignore", "-B", BRANCH, head)
    patches = {patch.name: patch.data for patch in series}
    checkout.remember(CheckoutState(_identity(pristine), base.tree, head, patches, {}))
    notes = []
    if plan.applied:
        notes.append(
            "These patches are already applied, or were made backwards. They get no commit, so "
            f"saving will remove them:{listing([patch.name for patch in plan.applied])}"
        )
    if plan.misfits:
        words = [commit.word for commit in plan.commits]
        checkout.rebase(base.id, list(zip(words, made, strict=True)))
        names = listing([patch.name for patch in plan.misfits])
        notes.append(f"These patches no longer apply, and are merged three ways:{names}")
    return notes
