"""Added files and groups that are left out, through each action of the `patch` command."""

import pytest

from patching.samples import counting, diff, read_tree, write_tree
from patching.shop import OLD, TREE, A, B, C
from torchkiln.patching.series import MAX_PATCH_BYTES

OURS = counting(101, 130)
FAST = "0004-fast.patch"


def edited(data, old, new):
    return data.replace(b"%d\n" % old, b"%b\n" % new)


@pytest.fixture
def shop(shop):
    write_tree(shop.added[0], {"port/src/ours.h": OURS, "speed/fast.h": b"fast\n", "port/x~": b""})
    change = diff("é b.h", OLD, edited(OLD, 30, b"fast"))
    write_tree(shop.patches, {FAST: b"Fast\n\nGroup: speed\n---\n" + change})
    return shop


def as_stock(shop):
    """Make what the project has the layer below its own."""
    shop.folders.append(shop.root / "mine/patches")
    shop.added.append(shop.root / "mine/added")


def test_an_added_file_counts_as_created_unless_its_group_is_left_out(shop):
    assert shop.source().created == {"new.gen", "src/ours.h", "fast.h"}
    shop.build()
    shop.left_out = {"speed"}
    shop.build()
    assert read_tree(shop.tree).keys() == {*TREE, "new.gen", "src/ours.h"}
    assert read_tree(shop.tree)["é b.h"] == OLD


@pytest.mark.parametrize(("old", "new"), [(OURS, OURS + b"more\n"), (None, b"older\n")])
def test_a_stored_patch_may_edit_an_added_file_or_create_it_as_it_once_did(shop, old, new):
    write_tree(shop.patches, {"0005-mine.patch": diff("src/ours.h", old, new)})
    assert shop.source().read("src/ours.h") == new
    before = read_tree(shop.patches)
    shop.run("open")
    assert shop.saved() == before


@pytest.mark.parametrize(
    ("path", "cause"),
    [
        ("src/mine.h", "'src' is not the folder of a declared group"),
        ("own", "is not the folder of a declared group"),
        ("own/a.h", "the pinned sources already have a.h"),
        ("own/A.h", "cannot exist beside a.h"),
        ("own/a.h/b.h", "cannot exist beside a.h"),
        ("own/SRC/b.h", "cannot exist beside SRC/b.h"),
        ("own/FAST.h", "cannot exist beside FAST.h"),
        ("own/fast.h", "has the same path"),
    ],
)
def test_an_added_file_that_has_no_place_is_refused(shop, path, cause):
    write_tree(shop.added[0], {path: b"x\n"})
    assert cause in shop.refusal("open")


def test_a_replacement_keeps_the_group_and_a_misspelt_one_is_refused(shop, capsys):
    as_stock(shop)
    shop.left_out = {"speed"}
    write_tree(shop.folders[-1], {FAST: diff("é b.h", OLD, b"mine\n")})
    assert [patch.name for patch in shop.source().series] == [A, B, C]
    shop.run("list")
    listed = capsys.readouterr().out
    assert f"{FAST}: Fast [speed, left out]" in listed and "[port]\n    src/ours.h" in listed
    write_tree(shop.folders[-1], {FAST: b"Group: sped\r\n" + diff("é b.h", OLD, b"mine\n")})
    assert "did you mean 'speed'" in shop.refusal("list")


@pytest.mark.parametrize("stock", [False, True])
def test_refresh_writes_an_edit_to_the_projects_own_added_file(shop, stock):
    if stock:
        as_stock(shop)
    shop.build()
    edits = {"src/ours.h": edited(OURS, 110, b"ten"), "new.gen": b"newer\n"}
    write_tree(shop.tree, edits)
    shop.run("refresh")
    assert read_tree(shop.added[-1])["port/src/ours.h"] == edits["src/ours.h"]
    assert (read_tree(shop.added[0])["port/src/ours.h"] == OURS) == stock
    assert {path: shop.source().read(path) for path in edits} == edits
    assert b"ours.h" not in b"".join(read_tree(shop.folders[-1]).values())


def test_merge_joins_a_hand_edit_with_a_change_to_the_added_file(shop):
    shop.build()
    write_tree(shop.tree, {"src/ours.h": edited(OURS, 105, b"mine")})
    write_tree(shop.added[0], {"port/src/ours.h": edited(OURS, 125, b"theirs")})
    assert "patch merge" in shop.refusal("refresh")
    shop.run("merge")
    assert read_tree(shop.tree)["src/ours.h"] == edited(edited(OURS, 105, b"mine"), 125, b"theirs")


def test_refresh_keeps_an_added_file_from_conflict_markers_and_from_growing_too_large(shop):
    shop.build()
    theirs = edited(OURS, 105, b"theirs")
    write_tree(shop.tree, {"src/ours.h": edited(OURS, 105, b"mine")})
    write_tree(shop.added[0], {"port/src/ours.h": theirs})
    shop.run("merge")
    assert "conflict markers" in shop.refusal("refresh")
    write_tree(shop.tree, {"src/ours.h": bytes(MAX_PATCH_BYTES + 1)})
    assert "larger than 16 MB" in shop.refusal("refresh")
    assert read_tree(shop.added[0])["port/src/ours.h"] == theirs


@pytest.mark.parametrize("stock", [False, True])
def test_save_and_new_keep_a_left_out_patch_and_number_after_it(shop, stock):
    if stock:
        as_stock(shop)
    shop.left_out, before = {"speed"}, read_tree(shop.patches)
    shop.run("open")
    assert "fast.h" not in read_tree(shop.checkout)
    shop.commit({"src/ours.h": b"mine\n"}, "-m", "Fast")
    assert "0005-fast.patch" in shop.saved()
    shop.build()
    write_tree(shop.tree, {"run.bat": b"mine\n"})
    shop.run("new", "more")
    assert before.items() <= read_tree(shop.patches).items()
    shop.left_out = set()
    assert [patch.number for patch in shop.source().series] == [1, 2, 3, 4, 5, 6]


def test_save_refuses_after_an_added_file_changed(shop):
    shop.run("open")
    shop.commit({"a.h": b"mine\n"}, "-m", "Mine")
    write_tree(shop.added[0], {"port/src/ours.h": b"later\n"})
    assert "changed after" in shop.refusal("save")


def test_check_lays_the_added_files_and_names_one_that_the_tree_has(shop, tmp_path, capsys):
    write_tree(shop.patches, {"0005-mine.patch": diff("src/ours.h", OURS, b"mine\n")})
    write_tree(tmp_path / "next", TREE)
    assert shop.run("check", str(tmp_path / "next")) == 0
    write_tree(tmp_path / "next", {"fast.h": b"upstream's\n"})
    assert shop.run("check", str(tmp_path / "next")) == 1
    assert f"already there   {shop.added[0]}/speed/fast.h" in capsys.readouterr().out
