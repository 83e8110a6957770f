import codecs

import pytest

from patching.samples import contents_of, counting, diff, lines, patched
from torchkiln.declare.pin import Pin
from torchkiln.patching.overlay import apply_series
from torchkiln.patching.series import Patch
from torchkiln.sources.pristine import Pristine
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes

OLD = counting()
NEW = OLD.replace(b"10\n", b"ten\nmore\n")
TREE = {"c10/x.h": OLD}
PATCH = diff("c10/x.h", OLD, NEW)
HUNK = PATCH[PATCH.index(b"@@") :]
GIT = b"diff --git a/c10/x.h b/c10/x.h\nindex 1234567..89abcde 100644\n" + PATCH
MAIL = (
    b"From " + b"1" * 40 + b" Mon Sep 17 00:00:00 2001\nSubject: [PATCH] Spell ten\n\n"
    b"- a list\n+ in prose\n---\n c10/x.h | 3 ++-\n\n" + GIT + b"-- \n2.39.5\n\n"
)


def crlf(data):
    return data.replace(b"\n", b"\r\n")


def refusal(tree, *patches):
    with pytest.raises(KilnError) as caught:
        patched(tree, *patches)
    return str(caught.value)


@pytest.mark.parametrize("target", [bytes, crlf])
@pytest.mark.parametrize("patch", [PATCH, GIT, MAIL])
@pytest.mark.parametrize(
    "saved",
    [
        bytes,
        crlf,
        lambda data: codecs.BOM_UTF8 + crlf(data),
        lambda data: data.rstrip(b"\n"),
        lambda data: crlf(data).rstrip(b"\r\n"),
        lambda data: data.replace(b"\n", b"\r"),
        lambda data: data.replace(b"\n", b" \n"),
        lambda data: crlf(data).decode().encode("utf-16"),
        lambda data: b"\n" + data.replace(b" \n", b"\n") + b"\n\n",
    ],
)
def test_patches_are_read_as_people_save_them(saved, patch, target):
    assert patched({"c10/x.h": target(OLD)}, saved(patch)).read("c10/x.h") == target(NEW)


def test_a_patch_of_a_crlf_file_fits_its_lf_twin():
    assert patched(TREE, diff("c10/x.h", crlf(OLD), crlf(NEW))).read("c10/x.h") == NEW


def test_an_empty_context_line_may_have_lost_its_space():
    old, new = lines("a", "", "b", "c"), lines("a", "", "B", "c")
    assert patched({"x": old}, diff("x", old, new).replace(b"\n \n", b"\n\n")).read("x") == new


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("c10/x.h.orig", "c10/x.h"),
        ("./c10/x.h", "./c10/x.h.new"),
        ("pytorch.orig/c10/x.h", "pytorch/c10/x.h"),
        ("/tmp/before.h", "c10/x.h"),
        ("build/src/pytorch/c10/x.h~", "build/src/pytorch/c10/x.h"),
        ("a/c10/x.h    2025-01-02 03:04:05", "b/c10/x.h    2025-01-02 03:04:06"),
    ],
)
def test_the_names_that_diff_writes(old, new):
    assert contents_of(patched(TREE, f"--- {old}\n+++ {new}\n".encode() + HUNK)) == {"c10/x.h": NEW}


def test_the_result_describes_every_kind_of_change():
    tree = {**TREE, "gone": b"1\n", "old": b"o\n", "run": b"r\n", "same": b"s\n"}
    moves = (
        b"diff --git a/old b/new\nsimilarity index 100%\nrename from old\nrename to new\n"
        b"diff --git a/run b/run\nold mode 100644\nnew mode 100755\n"
    )
    there_and_back = diff("same", b"s\n", b"t\n"), diff("same", b"t\n", b"s\n")
    first = PATCH + diff("gone", b"1\n", None) + diff("add", None, b"a\n")
    source = patched(tree, first, moves, *there_and_back, executables={"old", "gone"})
    assert list(source.files) == ["add", "c10/x.h", "new", "run", "same"]
    assert source.files["c10/x.h"] == digest_bytes(NEW)
    assert source.changed == {"add": b"a\n", "c10/x.h": NEW, "new": b"o\n"}
    assert source.created == {"add", "new"}
    assert source.executables == {"new", "run"}
    assert source.touched_by["gone"] == ("0001-p.patch",)
    assert source.touched_by["same"] == ("0003-p.patch", "0004-p.patch")


def test_a_mailbox_applies_its_commits_in_turn():
    rename = b"diff --git a/c10/x.h b/y.h\nrename from c10/x.h\nrename to y.h\n"
    assert contents_of(patched(TREE, MAIL + MAIL[:71] + b"\n" + rename)) == {"y.h": NEW}


def test_a_folder_may_be_spelt_anew_once_it_is_empty():
    moved = diff("c10/x.h", OLD, None) + diff("C10/x.h", None, OLD)
    assert contents_of(patched(TREE, moved)) == {"C10/x.h": OLD}
    assert "beside C10/x.h" in refusal(TREE, moved, diff("c10/y.h", None, b"y\n"))


def test_a_hunk_may_have_moved():
    assert patched({"c10/x.h": b"top\n" * 50 + OLD}, PATCH).read("c10/x.h") == b"top\n" * 50 + NEW


def test_the_stated_line_settles_a_repeat_and_nothing_else_does():
    assert patched({"c10/x.h": OLD * 2}, PATCH).read("c10/x.h") == NEW + OLD
    message = refusal({"c10/x.h": b"top\n" + OLD * 2}, PATCH)
    assert "ambiguous" in message
    assert "lines 8, 28" in message


def test_an_applied_hunk_does_not_move_on_to_a_look_alike():
    assert "already applied" in refusal({"c10/x.h": NEW + OLD}, PATCH)


def test_a_misfit_shows_what_was_expected_and_found():
    message = refusal(TREE, diff("c10/x.h", OLD, OLD.replace(b"\n7\n", b"\nseven\n")), PATCH)
    assert message.startswith("0002-p.patch:3: hunk 1 of c10/x.h (after 0001-p.patch) does not")
    expected, found = message.split("Expected:")[1].split("Found:")
    assert "!     7 | 7\n" in expected
    assert "!     7 | seven\n" in found


@pytest.mark.parametrize(
    "patch",
    [
        PATCH,
        diff("c10/x.h", OLD, OLD + b"end\n"),
        diff("c10/x.h", OLD, b"start\n" + OLD),
        diff("c10/x.h", OLD, None),
        diff("new.h", None, b"n\n"),
        b"diff --git a/c10/x.h b/y.h\nrename from c10/x.h\nrename to y.h\n",
    ],
)
def test_a_repeated_patch_is_called_already_applied(patch):
    message = refusal(TREE, patch, patch)
    assert message.startswith("0002-p.patch: the patch is already applied (see 0001-p.patch)")


@pytest.mark.parametrize(
    ("patch", "words"),
    [
        (b"", "empty"),
        (codecs.BOM_UTF8 + b"\r\n", "empty"),
        (b"Subject: fix it\n\nSome day.\n", "only prose"),
        (b"\x1f\x8b\x08\0\0", "not text"),
        (b"\xff\xfea", "UTF-16"),
        (b"\x1b[1m" + PATCH.replace(b"\n", b"\x1b[m\n\x1b[1m"), "colour"),
        (b"> " + PATCH.replace(b"\n", b"\n> "), "quoted"),
        (b"*** a\n--- b\n***************\n*** 1 ****\n", "context"),
        (b"1c1\n< a\n---\n> b\n", "not a unified"),
        (HUNK, "follows neither"),
        (PATCH[:-8], "cut off"),
        (PATCH[: PATCH.index(b"@@")], "cut off"),
        (GIT[: GIT.index(b"---")], "cut off"),
        (b"diff --git a/n b/n\nnew file mode 100644\nindex 0000000..1234567\n", "cut off"),
        (PATCH.replace(b"+more\n", b"+more\n+extra\n"), "but 7 and 9 follow"),
        (MAIL.replace(b"+more\n", b""), "but 7 and 7 follow"),
        (PATCH + b"+extra\n", "but 7 and 9 follow"),
        (PATCH + b"\n+extra\n", "outside every hunk"),
        (PATCH.replace(b"@@ -7", b"@@ -x"), "not of the form"),
        (PATCH.replace(b" 8\n", b" 8 \n"), "only white space differs"),
        (PATCH + HUNK, "before the end of the previous hunk"),
        (b"--- a/c10/x.h\n+++ b/c10/x.h\n@@ -3,0 +4 @@\n+x\n", "no context"),
        (b"--- a/c10/x.h\n+++ b/c10/x.h\n@@ -3 +3,2 @@\n 3\n+x\n", "end of the file"),
        (b"diff --git a/i b/i\nindex 12..34\nGIT binary patch\nliteral 1\n", "binary"),
        (PATCH + b"Binary files a/i and b/i differ\n", "binary"),
        (b"Only in b/c10: new.h\n" + PATCH, "diff -ruN"),
        (b"diff --git a/l b/l\nnew file mode 120000\n", "symbolic links"),
        (GIT.replace(b"+++ b/c10/x.h", b"+++ b/c10/y.h"), "is not the file"),
        (diff("x.h", OLD, NEW), "did you mean c10/x.h?"),
        (diff("c10/x.h", None, b"n\n"), "which exists"),
        (diff("c10/x.h", counting(1, 5), None), "holds more"),
        (diff("c10/X.h", None, b"n\n"), "beside c10/x.h"),
        (diff("C10/n.h", None, b"n\n"), "beside c10/x.h"),
        (diff("c10/X.h/y", None, b"n\n"), "beside c10/x.h"),
        (diff("d/a.h", None, b"n\n") + diff("D/b.h", None, b"n\n"), "beside d/a.h"),
        (diff("c10", None, b"n\n"), "beside c10/x.h"),
        (diff("c10/x.h/y", None, b"n\n"), "beside c10/x.h"),
        (b"--- /dev/null\n+++ pytorch/c10/n.h\n@@ -0,0 +1 @@\n+x\n", "or the tree itself"),
        (diff("../x", None, b"n\n"), "leaves the source tree"),
        (diff("c10/../../x", OLD, NEW), "leaves the source tree"),
        (b"--- /dev/null\n+++ /tmp/x\n@@ -0,0 +1 @@\n+x\n", "leaves the source tree"),
        (b"diff --git a/x b/y\nrename from c10/x.h\nrename to ../y\n", "leaves the source tree"),
        (diff(".GIT/config", None, b"n\n"), "inside .git"),
        (diff("n" * 300, None, b"n\n"), "longer than"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_patches_are_named_and_explained(patch, words):
    message = refusal(TREE, patch)
    assert message.startswith("0001-p.patch")
    assert words in message


@pytest.mark.parametrize(
    ("path", "said", "unsaid"),
    [
        ("ios/x.h", "'files:' in demo.yaml leaves it out", "did you mean"),
        ("c10/cuda/x.h", "'exclude:' in demo.yaml leaves it out", "did you mean"),
        ("third_party/fmt/a.h", "its own folder in patches/", "did you mean"),
        ("demo/C10/x.h", "did you mean c10/x.h? If not,", "own folder"),
        ("c10/util/x.h", "did you mean c10/x.h?", "leaves it out"),
    ],
)
def test_a_file_that_the_pin_leaves_out_is_explained(tmp_path, path, said, unsaid):
    pin = Pin("demo", "1", "", ("c10/**",), ("**/cuda/**",), "demo.yaml")
    pristine = Pristine(tmp_path, {"c10/x.h": digest_bytes(OLD)}, frozenset(), pin)
    with pytest.raises(KilnError) as caught:
        apply_series(pristine, [Patch(tmp_path / "1.patch", diff(path, OLD, NEW))])
    assert said in str(caught.value)
    assert unsaid not in str(caught.value)
