import errno
import json
import os
from contextlib import suppress
from itertools import count

import pytest

from patching.samples import contents_of, diff, patched, read_tree, write_tree
from torchkiln.patching import tree
from torchkiln.support.errors import KilnError

TREE = {"a.h": b"a\n", "sub/b.h": b"b\n", "c.h": b"c\n"}
MODE = b"diff --git a/c.h b/c.h\nold mode 100644\nnew mode 100755\n"
PLAIN = patched(TREE)
FIRST = patched(
    TREE,
    diff("a.h", b"a\n", b"1\n") + diff("sub/b.h", b"b\n", None) + diff("sub", None, b"file\n"),
    MODE,
)
SECOND = patched(TREE, diff("a.h", b"a\n", b"2\n") + diff("new/n.h", None, b"n\n"))


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "é src/pytorch"
    tree.sync_tree(PLAIN, folder)
    return folder


def sync_and_compare(source, folder):
    tree.sync_tree(source, folder)
    assert read_tree(folder) == contents_of(source)
    assert {p for p in source.files if (folder / p).stat().st_mode & 0o100} == source.executables


def test_the_tree_follows_the_series(folder):
    for source in (FIRST, SECOND, FIRST, PLAIN):
        sync_and_compare(source, folder)
    assert not (folder / "new").exists()


def test_only_what_differs_is_written(folder, monkeypatch):
    before = (folder / "c.h").stat().st_ino
    sync_and_compare(SECOND, folder)
    assert (folder / "c.h").stat().st_ino == before
    monkeypatch.setattr(tree, "write_file", lambda *a, **k: pytest.fail("a null sync wrote"))
    sync_and_compare(SECOND, folder)


def test_deleted_files_come_back_and_are_named(folder, capsys):
    (folder / "c.h").unlink()
    sync_and_compare(PLAIN, folder)
    assert capsys.readouterr().err.endswith(":\n    c.h\n")


@pytest.mark.parametrize(("path", "mode"), [("c.h", 0o644), ("a.h", 0o755), ("sub", 0o755)])
def test_a_mode_set_by_hand_is_not_undone(folder, path, mode):
    sync_and_compare(FIRST, folder)
    (folder / path).chmod(mode)
    with suppress(KilnError):  # as it is for a file that the series changes too
        tree.sync_tree(patched(TREE, MODE), folder)
    assert tree.tree_status(patched(TREE, MODE), folder).edited == [path]
    assert (folder / path).stat().st_mode & 0o777 == mode


def test_a_backup_in_a_folder_that_becomes_a_file_stops_the_sync(folder):
    write_tree(folder, {"sub/b.h.orig": b"mine", "sub/__pycache__/b.pyc": b""})
    with pytest.raises(KilnError, match=r"files:\n    sub/b.h.orig\n  Fix"):
        tree.sync_tree(FIRST, folder)
    (folder / "sub/b.h.orig").unlink()
    sync_and_compare(FIRST, folder)


@pytest.mark.parametrize("path", ["a.h", "c.h", "sub/b.h"])
def test_an_edit_to_what_the_series_changes_stops_the_sync_before_any_write(folder, path):
    (folder / path).write_bytes(b"mine\n")
    with pytest.raises(KilnError, match=f"(?s){path}.*patch discard"):
        tree.sync_tree(FIRST, folder)
    assert read_tree(folder) == {**TREE, path: b"mine\n"}


def test_other_hand_edits_stay_as_the_tree_follows_the_series(folder):
    mine = {"c.h": b"mine\n", "new/mine.cpp": b"too\n"}
    write_tree(folder, mine)
    for source in (SECOND, PLAIN, SECOND):
        tree.sync_tree(source, folder)
        assert read_tree(folder) == contents_of(source) | mine


def test_undoing_a_patch_by_hand_is_an_edit(folder):
    sync_and_compare(SECOND, folder)
    (folder / "a.h").write_bytes(TREE["a.h"])
    tree.sync_tree(SECOND, folder)
    assert tree.tree_status(SECOND, folder).edited == ["a.h"]


def test_the_state_of_an_earlier_version_is_read(folder):
    folder.with_name("pytorch.state").write_text(json.dumps([SECOND.files, [], {}]))
    write_tree(folder, SECOND.changed)
    sync_and_compare(PLAIN, folder)


def test_an_edit_that_a_patch_also_makes_is_adopted(folder):
    write_tree(folder, SECOND.changed)
    sync_and_compare(SECOND, folder)
    sync_and_compare(PLAIN, folder)


def test_litter_is_left_alone(folder):
    litter = dict.fromkeys(["a.h~", ".DS_Store", "sub/__pycache__/b.pyc", ".cache/clangd/i"], b"")
    write_tree(folder, litter)
    tree.sync_tree(SECOND, folder)
    assert read_tree(folder) == contents_of(SECOND) | litter


def test_a_folder_replaced_by_a_link_is_not_written_through(folder, tmp_path):
    (folder / "sub").rename(tmp_path / "elsewhere")
    (folder / "sub").symlink_to(tmp_path / "elsewhere")
    with pytest.raises(KilnError, match="by hand"):
        tree.sync_tree(FIRST, folder)
    assert read_tree(tmp_path / "elsewhere") == {"b.h": b"b\n"}


def test_without_its_state_only_pristine_files_are_replaced(folder):
    state = folder.with_name("pytorch.state")
    state.write_bytes(b"[{")
    sync_and_compare(SECOND, folder)
    state.unlink()
    with pytest.raises(KilnError, match=r"a\.h"):
        tree.sync_tree(FIRST, folder)


def killed_at(step, source, folder):
    """Sync in a child that dies, with no clean-up, at its step'th change to the disk."""
    if child := os.fork():
        code = os.waitstatus_to_exitcode(os.waitpid(child, 0)[1])
        assert code in (0, 9)
        return code == 9
    steps = count()

    def mortal(call):
        return lambda *a, **k: os._exit(9) if next(steps) == step else call(*a, **k)

    try:
        for name in ("replace", "unlink", "chmod", "rmdir", "mkdir"):
            setattr(os, name, mortal(getattr(os, name)))
        tree.sync_tree(source, folder)
        os._exit(0)
    finally:
        os._exit(1)


@pytest.mark.parametrize("following", [PLAIN, FIRST, SECOND])
def test_a_kill_at_any_step_is_not_taken_for_a_hand_edit(folder, following):
    for step in count():
        sync_and_compare(SECOND, folder)
        killed = killed_at(step, FIRST, folder)
        sync_and_compare(following, folder)
        if not killed:
            break
    assert step > 10


def test_a_full_disk_stops_it_and_the_next_sync_recovers(folder, monkeypatch):
    write_file = tree.write_file

    def filling(path, data, **options):
        if path.name == "n.h":
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC), str(path))
        write_file(path, data, **options)

    with monkeypatch.context() as patch, pytest.raises(OSError, match="No space left"):
        patch.setattr(tree, "write_file", filling)
        tree.sync_tree(SECOND, folder)
    sync_and_compare(FIRST, folder)
