"""`patch open` on sources that the series no longer fits, and the notice of unsaved work."""

import random
import subprocess
from pathlib import Path
from types import SimpleNamespace

import pytest

from patching.samples import Sources, contents_of, diff, read_tree, write_tree
from patching.shop import OLD, SERIES, TREE, A, B, C
from torchkiln.patching.diff import parse
from torchkiln.patching.git import merged_text
from torchkiln.patching.package import Package
from torchkiln.patching.placement import base_and_result
from torchkiln.patching.tree import digest_on_disk
from torchkiln.patching.unsaved import unsaved_work
from torchkiln.sources.pristine import FILES, load, write_index
from torchkiln.support.files import digest_bytes

D = "0004-fourth.patch"
WHY = b"Subject: [PATCH] Fourth\n\n#include is a line that git would drop.\n---\n"


def swap(data, **lines):
    """swap(data, n4="four") replaces the line `4`."""
    for number, text in lines.items():
        old = f"\n{number[1:]}\n".encode()
        assert old in data
        data = data.replace(old, f"\n{text}\n".encode())
    return data


def pin(shop, contents):
    """Pin these sources, in a store that keeps the earlier ones."""
    draft = shop.root / "store/draft"
    write_tree(draft / FILES, contents)
    sha256 = write_index(draft, {path: digest_bytes(data) for path, data in contents.items()}, ())
    entry = draft.rename(draft.with_name(sha256))
    shop.sources = load(entry, sha256, SimpleNamespace(sha256=sha256, leaves_out=lambda _: None))


def resolve(shop, path, *sides):
    """Keep each of `sides` in the place of the conflict, which must hold it."""
    above, rest = (shop.checkout / path).read_text().split("<<<<<<< HEAD\n")
    conflict, below = rest.split(">>>>>>> ")
    assert all(f"{side}\n" in conflict for side in sides)
    text = above + "".join(f"{side}\n" for side in sides) + below.partition("\n")[2]
    (shop.checkout / path).write_text(text)
    shop.git("add", path)
    command = ["git", "-c", "core.editor=true", "rebase", "--continue"]
    subprocess.run(command, cwd=shop.checkout, capture_output=True)


def notice(shop):
    package = Package("pytorch", shop.root, ())
    return unsaved_work(package, shop.sources, lambda paths: map(digest_on_disk, paths))


@pytest.mark.parametrize("before", ["nothing", "build", "open"])
def test_three_patches_whose_context_changed_are_rebased_with_markers(shop, capsys, before):
    write_tree(shop.patches, {D: WHY + diff("é b.h", OLD, swap(OLD, n10="ten", n20="twenty"))})
    pin(shop, TREE)
    if before == "build":
        shop.build()
    elif before == "open":
        shop.run("open")
    new = {"a.h": b"0\n" + swap(OLD, n4="IV", n26="XXVI"), "é b.h": swap(OLD, n11="XI")}
    pin(shop, TREE | new)
    shop.run("open")
    assert f"three ways:\n    {A}\n    {B}\n    {D}\n" in capsys.readouterr().out
    assert "under way" in shop.refusal("save")
    assert "middle of a rebase" in notice(shop)
    shop.run("open")
    assert "conflict in:\n    a.h" in capsys.readouterr().out
    resolve(shop, "a.h", "IV", "five")
    resolve(shop, "a.h", "xxv", "XXVI")
    resolve(shop, "é b.h", "ten", "XI")
    series = shop.saved()
    assert contents_of(shop.source()) == TREE | {
        "a.h": swap(new["a.h"], n5="five", n25="xxv"),
        "é b.h": swap(new["é b.h"], n10="ten", n20="twenty"),
        "new.gen": b"new\n",
    }
    assert series.keys() == {A, B, C, D}
    assert series[A].startswith(SERIES[A].split(b" a.h |")[0])
    assert series[C] == SERIES[C]
    assert series[D].startswith(WHY)
    assert notice(shop) is None


@pytest.mark.parametrize("ending", [b"\n", b"\r\n"])
def test_a_change_further_off_in_the_context_merges_by_itself(shop, ending):
    shop.sources = Sources(
        TREE | {"a.h": swap(OLD, n2="II", n28="28\nmore").replace(b"\n", ending)}
    )
    shop.run("open")
    assert "commits that are not saved" in notice(shop)
    assert shop.saved().keys() == SERIES.keys()
    merged = swap(OLD, n2="II", n28="28\nmore", n5="five", n25="xxv")
    assert shop.source().read("a.h") == merged.replace(b"\n", ending)


def test_with_the_earlier_pin_at_hand_a_renamed_file_is_followed(shop):
    pin(shop, TREE)
    shop.build()
    pin(shop, {path.replace("a.h", "moved/a.h"): data for path, data in TREE.items()})
    shop.run("open")
    shop.saved()
    assert shop.source().read("moved/a.h") == swap(OLD, n5="five", n25="xxv")


@pytest.mark.parametrize(
    "patch",
    [
        diff("gone.h", b"1\n2\n", b"1\nmine\n"),
        diff("hidden.gen", None, b"mine\n"),
        diff("hidden.gen/inner", None, b"mine\n"),
        diff("hidden.gen", b"other\n", None),
        diff("é b.h", b"nothing\nlike\nit\n", b"nothing\nmine\nit\n"),
        b"diff --git a/gone.h b/here.h\nrename from gone.h\nrename to here.h\n",
    ],
)
def test_every_other_misfit_stops_the_rebase_and_keeps_the_change(shop, capsys, patch):
    write_tree(shop.patches, {D: patch})
    shop.run("open")
    assert "stopped at a conflict" in capsys.readouterr().out
    files = b"".join(read_tree(shop.checkout).values())
    assert b"tracked\n" in files
    assert (b"mine\n" in files) == (b"mine" in patch)


def test_a_mailbox_that_changes_one_file_twice_stays_one_patch(shop):
    start = b"From " + b"0" * 40 + b" Mon Sep 17 00:00:00 2001\n"
    once, twice = swap(OLD, n10="ten"), swap(OLD, n10="ten", n20="twenty")
    second = b"Subject: [PATCH 2/2] Spell twenty\n\nIt was a number.\n---\n b.h | 2 +-\n\n"
    mails = start + diff("é b.h", OLD, once) + start + second + diff("é b.h", once, twice)
    write_tree(shop.patches, {D: mails})
    shop.sources = Sources(TREE | {"é b.h": swap(OLD, n7="VII", n23="XXIII")})
    shop.run("open")
    assert shop.saved().keys() == {A, B, C, D}
    assert shop.source().read("é b.h") == swap(twice, n7="VII", n23="XXIII")
    assert b"Spell twenty\n\n    It was a number.\n---\ndiff" in shop.saved()[D]


def test_a_patch_that_upstream_has_taken_is_named_and_dropped(shop, capsys):
    shop.sources = Sources(TREE | {"a.h": swap(OLD, n5="five")})
    shop.run("open")
    assert f"saving will remove them:\n    {A}" in capsys.readouterr().out
    assert shop.saved() == {B: SERIES[B], C: SERIES[C]}


def test_an_aborted_rebase_or_committed_markers_are_not_saved(shop):
    shop.sources = Sources(TREE | {"a.h": swap(OLD, n26="XXVI")})
    shop.run("open")
    shop.git("rebase", "--abort")
    assert "aborted" in shop.refusal("save")
    shop.run("open")
    assert b"<<<<<<< HEAD" in (shop.checkout / "a.h").read_bytes()
    shop.git("add", "a.h")
    shop.git("-c", "core.editor=true", "rebase", "--continue")
    assert "a.h holds conflict markers" in shop.refusal("save")


def test_a_rebase_overwrites_no_ignored_file(opened):
    write_tree(opened.checkout, {"x.orig": b"mine\n"})
    write_tree(opened.patches, {D: diff("x.orig", b"other\n", None)})
    opened.sources = Sources(TREE | {"x.orig": b"theirs\n"})
    assert "x.orig" in opened.refusal("open")
    assert (opened.checkout / "x.orig").read_bytes() == b"mine\n"


def merged(old, patched, upstream):
    (file,) = parse(diff("f", old, patched), "patch").commits[0]
    base, result = base_and_result(upstream, file.hunks)
    return merged_text(base, upstream, result, ("upstream", "patch"))


def test_a_hunk_with_two_likely_places_is_a_conflict_and_no_guess():
    block = "".join(f"step({n});\n" for n in range(7)).encode()
    near = block.replace(b"step(0)", b"first()")
    text, conflict = merged(block, block.replace(b"step(3)", b"mine()"), b"top\n" + near + near)
    assert conflict
    assert b"mine();\n" in text


@pytest.mark.parametrize("form", [b"%b\n" + OLD, OLD + b"%b\n"], ids=["start", "end"])
def test_additions_at_the_same_end_of_a_file_conflict(form):
    marked = b"<<<<<<< upstream\ntheirs\n=======\nmine\n>>>>>>> patch"
    assert merged(OLD, form % b"mine", form % b"theirs") == (form % marked, True)


@pytest.mark.parametrize("seed", range(40))
def test_a_guessed_base_merges_as_the_true_one_or_conflicts(seed):
    rng = random.Random(seed)
    old = [rng.choice([f"call({n});\n"] * 3 + ["}\n", "\n"]) for n in range(60)]

    def changed(who, times):
        lines = list(old)
        for turn in range(times):
            at = rng.randrange(len(lines))
            lines[at : at + rng.randrange(3)] = [
                f"{who} {turn}.{n}\n" for n in range(rng.randint(1, 4))
            ]
        return "".join(lines).encode()

    base, patched, upstream = "".join(old).encode(), changed("mine", 3), changed("theirs", 5)
    text, conflict = merged(base, patched, upstream)
    truth, true_conflict = merged_text(base, upstream, patched, ("upstream", "patch"))
    new_lines = {*patched.splitlines(), *upstream.splitlines()} - {*base.splitlines()}
    assert new_lines <= {*text.splitlines()}
    assert conflict or true_conflict or text == truth


def test_unsaved_work_is_noticed_without_git(opened, monkeypatch):
    def without_git():
        with monkeypatch.context() as bare:
            bare.setenv("PATH", "")
            return notice(opened)

    write_tree(opened.checkout, {"a.h~": b""})
    write_tree(opened.patches, {D: diff("theirs.h", None, b"theirs\n")})
    assert without_git() is None
    Path(opened.patches, D).unlink()
    write_tree(opened.checkout, {"a.h": b"mine\n", "d/new.h": b"\n"})
    (opened.checkout / "run.bat").unlink()
    assert "not saved:\n    a.h\n    d/new.h\n    run.bat\n" in without_git()
    opened.git("add", ".")
    opened.git("commit", "-m", "Mine")
    opened.git("pack-refs", "--all")
    assert "commits that are not saved" in without_git()
    opened.run("save")
    assert without_git() is None
    (opened.checkout / ".git/torchkiln.json").write_text("[")
    assert without_git() is None
