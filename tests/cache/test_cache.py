import os
import subprocess
import sys
from pathlib import Path

import pytest

import torchkiln
from torchkiln.cache import statistics
from torchkiln.cache.statistics import Statistic
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, walk

OTHER = digest_bytes(b"other")


def test_another_checkout_gets_the_same_files_whatever_its_umask(site):
    files, shared = site.publish(), site.folder
    site.move_to("second")
    before = os.umask(0o077)
    try:
        assert site.restore(site.open(str(shared))) == files == site.outputs()
    finally:
        os.umask(before)
    assert os.stat("out/lib").st_mode & 0o777 == 0o755
    assert os.stat("out/empty").st_mode & 0o777 == 0o644
    assert os.readlink("out/sub dir/link") == "../lib"
    assert site.warnings == []


def test_a_run_writes_a_library_once_unless_it_has_gone(site):
    files, cache = site.build(), site.open()
    cache.publish(site.key, files)
    (blob,) = site.stored("blobs")
    os.link(blob, "first")
    cache.publish(OTHER, files)
    assert blob.samefile("first")
    blob.unlink()
    cache.publish(OTHER, files)
    site.clean()
    assert site.restore(site.open(), OTHER) == files == site.outputs()


def test_only_wrong_files_are_rewritten(site):
    files = site.publish()
    site.build()
    Path("out/sub dir/é.h").write_bytes(b"#pragma twice\n")
    Path("out/empty").chmod(0o755)
    library = os.stat("out/lib").st_ino
    assert site.restore(site.open()) == files == site.outputs()
    assert os.stat("out/lib").st_ino == library
    assert os.stat("out/empty").st_mode & 0o777 == 0o644


@pytest.mark.parametrize("path", ["out/lib", "out/empty", "out/sub dir/link"])
@pytest.mark.parametrize("removed", [False, True])
def test_an_output_changed_after_hashing_publishes_nothing(site, path, removed):
    files = site.build()
    os.unlink(path)
    if not removed:
        Path(path).write_bytes(site.library[::-1] if path == "out/lib" else b"edited")
    site.open().publish(site.key, files)
    assert walk(site.folder) == [] == site.warnings


def test_a_path_that_is_not_allowed_restores_nothing(site):
    site.publish()
    assert site.open().restore(site.key, lambda path: path != "out/lib") is None
    assert site.outputs() == {}


def test_a_link_out_of_the_project_is_not_cached(site):
    site.build()
    os.symlink(site.root, "out/away")
    site.open().publish(site.key, site.outputs())
    assert site.stored("entries") == []
    assert "leaves the project" in site.warnings[0]


@pytest.mark.parametrize("obstacle", ["folder", "file", "link"])
def test_an_older_layout_in_the_way_is_a_miss(site, obstacle):
    site.publish()
    os.makedirs("out/lib" if obstacle == "folder" else "out")
    os.mkdir("elsewhere")
    if obstacle == "file":
        Path("out/sub dir").touch()
    if obstacle == "link":
        os.symlink("../elsewhere", "out/sub dir")
    before = site.outputs()
    assert site.restore(site.open()) is None
    assert site.outputs() == before
    assert walk("elsewhere") == []


def test_the_build_folder_may_be_a_link(site):
    files = site.publish()
    (site.root / "disk").mkdir()
    os.symlink(site.root / "disk", "out")
    assert site.restore(site.open()) == files == site.outputs()


@pytest.mark.parametrize("section", ["entries", "blobs"])
def test_damage_is_reported_touches_no_output_and_heals(site, section, damage):
    files = site.publish()
    damage(site.stored(section)[0])
    os.mkdir("out")
    Path("out/empty").write_bytes(b"older")
    cache = site.open()
    assert site.restore(cache) is None
    assert site.outputs() == {"out/empty": digest_bytes(b"older")}
    site.publish()
    assert site.restore(cache) == files == site.outputs()
    [warning] = site.warnings
    assert "corrupt" in warning


def test_an_entry_filed_under_another_key_is_refused(site):
    site.publish()
    cache = site.open()
    cache.folder.write("entries", OTHER, [site.stored("entries")[0].read_bytes()])
    assert site.restore(cache, OTHER) is None
    assert "corrupt" in site.warnings[0]


def test_notes_are_replaced_checked_and_apart_from_entries(site, damage):
    files, cache = site.publish(), site.open()
    assert site.manifest(cache, site.key) is None
    for note in (b"", b"a.h\nb.h"):
        cache.put_manifest(site.key, note)
        assert site.manifest(cache, site.key) == note
    assert site.restore(cache) == files
    damage(site.stored("notes")[0])
    assert site.manifest(cache, site.key) is None
    assert len(site.warnings) == 1


def test_an_unusable_folder_costs_one_warning(site):
    Path("taken").touch()
    cache = site.open("taken")
    for _ in range(2):
        assert site.restore(cache) is None
        cache.publish(site.key, site.build())
        cache.put_manifest(site.key, b"x")
        assert site.manifest(cache, site.key) is None
    cache.close()
    assert len(site.warnings) == 1


def test_a_full_cache_costs_one_warning_and_still_serves(site):
    files, cache = site.publish(), site.open()
    site.build()
    with site.full_disk():
        cache.publish(OTHER, files)
        cache.publish(OTHER, files)
    site.clean()
    assert site.restore(cache, OTHER) is None
    assert site.restore(cache) == files
    assert len(site.warnings) == len(site.stored("blobs")) == 1


def test_a_full_build_disk_is_the_builds_error(site):
    site.publish()
    with site.full_disk(), pytest.raises(OSError):
        site.restore(site.open())
    assert site.outputs() == {}
    assert site.warnings == []


@pytest.mark.parametrize("word", ["on", "YES", "1", "True", "", "HTTP://127.0.0.1:1"])
def test_words_for_the_default_folder(site, word):
    assert site.open(word).folder.root == site.folder


@pytest.mark.parametrize("path", ["./off", "Cache Files", "~no-such-user"])
def test_other_words_are_folders_below_the_current_one(site, path):
    assert site.open(path).folder.root == Path.cwd() / path


@pytest.mark.parametrize("word", ["off", "OFF", "no", "0", "False", "none"])
def test_off_and_unused_caches_touch_nothing(site, word):
    site.publish(word)
    assert site.restore(site.open(word)) is None
    assert os.listdir() == []
    site.open().close()
    assert not site.folder.parent.exists()


def test_closing_prunes_the_least_recently_used(site, monkeypatch):
    monkeypatch.setenv("TORCHKILN_CACHE_SIZE", "3.5M")
    cache, keys = site.open(), []
    os.mkdir("out")
    for number in range(4):
        Path("out/lib").write_bytes(site.library + bytes([number]))
        keys.append(digest_bytes(bytes([number])))
        cache.publish(keys[-1], site.outputs())
        os.utime(cache.folder.path("entries", keys[-1]), (number, number))
        os.utime(cache.folder.path("blobs", site.outputs()["out/lib"]), (number, number))
    site.restore(cache, keys[0])
    cache.close()
    assert [site.restore(cache, key) is not None for key in keys] == [True, False, True, True]
    assert site.warnings == []


def test_statistics_add_up_over_runs_and_survive_damage(site):
    site.publish()
    with open(site.folder / statistics.FILE, "ab") as stream:
        stream.write(b"HIT \xff\nnonsense")
    for _ in range(2):
        cache = site.open()
        site.restore(cache)
        site.restore(cache, OTHER)
        cache.close()
        cache.close()
    assert +statistics.read(site.folder) == {
        Statistic.STORED: 1,
        Statistic.HIT: 2,
        Statistic.MISS: 2,
    }


@pytest.mark.parametrize("size", ["lots", "-1G", "1e9", "9" * 400])
def test_a_bad_size_names_the_variable(site, monkeypatch, size):
    monkeypatch.setenv("TORCHKILN_CACHE_SIZE", size)
    with pytest.raises(KilnError, match="TORCHKILN_CACHE_SIZE"):
        site.open()


def test_a_local_cache_imports_nothing_heavy(site):
    script = (
        "import sys; before = set(sys.modules)\n"
        "from torchkiln.cache.cache import open_cache; open_cache(None, warn=print).close()\n"
        "print(*{'urllib3', 'ssl', 'http', 'tarfile', 'email'} & set(sys.modules) - before)"
    )
    env = os.environ | {"PYTHONPATH": str(Path(torchkiln.__file__).parent.parent)}
    assert subprocess.check_output([sys.executable, "-c", script], env=env).strip() == b""
