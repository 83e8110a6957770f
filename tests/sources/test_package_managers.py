"""The apt and pip routes, against stand-in programs that record their command lines."""

import shutil

import pytest

from sources.samples import SELECTED, content, pin_for, tar_of, zip_of
from torchkiln.declare.pin import CondaSource, DebianSource, UpstreamSource, WheelSource
from torchkiln.sources import apt, pip
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file

STAND_IN = """#!/bin/sh
here=${0%/*}
echo "${0##*/} $*" >> "$here/log"
for word; do
    case $word in Dir::Etc::SourceList=*) list=${word#*=} ;; esac
done
case " $* " in
*" --no-release-info "*) cat "$here/unlabelled" ;;
*" indextargets "*) cat "$here/labelled" ;;
*" update "*)
    read -r line < "$list"
    echo "$line" >> "$here/lists"
    case $line in *signed-by*) if [ -s "$here/complaint" ]; then
        cat "$here/complaint" >&2; exit 100
    fi ;; esac
    cp "$here/offered" "$list.index" ;;
*" showsrc "*) cat "$list.index" ;;
*" --tar-only "*) cp "$here"/*.orig* . ;;
*" --diff-only "*) cp "$here"/*.debian.* . ;;
*" download "*) cp "$here"/*.whl . ;;
esac
"""
MICROMAMBA = '#!/bin/sh\necho "$*" >> "${0%/*}/log"\ncp -r "${0%/*}/prefix" "$5"\n'
ARCHIVE = "http://debian.invalid/debian/"


@pytest.fixture
def programs(tmp_path, monkeypatch):
    folder = tmp_path / "stand ins"
    folder.mkdir()
    for name in ("apt-get", "apt-cache", "python"):
        (folder / name).write_text(STAND_IN)
        (folder / name).chmod(0o755)
    for name in ("cat", "cp"):
        (folder / name).symlink_to(shutil.which(name))
    (folder / "labelled").write_text(
        f"http://debian.invalid/security/ Debian-Security\n{ARCHIVE} Debian\n"
    )
    (folder / "offered").write_text("Version: 2:1.0+ds-3\n\nVersion: 1.0+ds1-1\n")
    (folder / "demo_1.0+ds.orig-docs.tar.xz").write_bytes(b"a component")
    (folder / "demo_1.0+ds.orig.tar.xz").write_bytes(tar_of(compression="xz"))
    (folder / "demo_1.0+ds.orig.tar.xz.asc").write_bytes(b"a signature")
    (folder / "demo_1.0+ds-3.debian.tar.xz").write_bytes(tar_of(top="debian/demo-12/"))
    (folder / "keyring").touch()
    monkeypatch.setenv("PATH", str(folder))
    monkeypatch.setattr(pip, "PIP", (folder / "python", *pip.PIP[1:]))
    monkeypatch.setattr(apt, "KEYRING", folder / "keyring")
    return folder


def debian(version="1.0+ds", suites=("trixie",), **fields):
    return pin_for(debian=DebianSource("demo", version, suites, **fields))


def lines(path):
    return path.read_text().splitlines()


@pytest.mark.parametrize(
    ("version", "upstream"),
    [("1.0-1", "1.0"), ("2:1.0+ds-3+deb13u1", "1.0+ds"), ("1-rc1-2", "1-rc1"), ("0~a", "0~a")],
)
def test_upstream_version(version, upstream):
    assert apt.upstream_version(version) == upstream


def test_both_parts_come_after_one_signed_update(store, programs):
    assert content(store.fetch(debian())) == SELECTED
    assert content(store.fetch(debian(part="debian", root="debian/demo-1*"))) == SELECTED
    assert lines(programs / "lists") == [f"deb-src [signed-by={apt.KEYRING}] {ARCHIVE} trixie main"]
    requests = [line.split(" source ")[1] for line in lines(programs / "log") if " source " in line]
    assert requests == [
        "--download-only --only-source --tar-only -- demo=2:1.0+ds-3",
        "--download-only --only-source --diff-only -- demo=2:1.0+ds-3",
    ]


def test_apt_keeps_its_state_in_the_store(store, programs):
    store.fetch(debian())
    commands = [line for line in lines(programs / "log") if "indextargets" not in line]
    assert len(commands) == 3
    for option in ("Etc::SourceList", "Etc::SourceParts", "State::Lists", "Cache"):
        assert all(f"-o Dir::{option}={store.folder}/" in line for line in commands)


def test_a_machine_without_indexes_still_names_its_archive(store, programs):
    (programs / "labelled").write_text("")
    (programs / "unlabelled").write_text(f"http://vendor.invalid/apt/ main\n{ARCHIVE} main\n")
    store.fetch(debian())
    assert ARCHIVE in lines(programs / "lists")[0]


def test_a_stale_index_is_updated(store, programs):
    store.fetch(debian())
    (programs / "offered").write_text("Version: 1.1-1\n")
    assert content(store.fetch(debian("1.1"))) == SELECTED
    assert len(lines(programs / "lists")) == 2


def test_a_missing_version_names_what_each_suite_has(store, programs):
    with pytest.raises(KilnError, match=r"in trixie, Debian has 2:1.0\+ds-3.*in sid.*version 1.0"):
        store.fetch(debian("1.0", ("trixie", "sid")))


def test_an_unknown_key_leaves_the_check_to_the_pin(store, programs, capsys):
    (programs / "complaint").write_text("W: GPG error: NO_PUBKEY 0123\n")
    assert content(store.fetch(debian())) == SELECTED
    assert "[trusted=yes]" in lines(programs / "lists")[1]
    assert "no key for Debian trixie" in capsys.readouterr().err


def test_a_wrong_signature_is_refused(store, programs):
    (programs / "complaint").write_text("W: GPG error: BADSIG 4567 NO_PUBKEY 0123\n")
    with pytest.raises(KilnError, match="BADSIG"):
        store.fetch(debian())
    assert len(lines(programs / "lists")) == 1


def test_a_suite_cannot_add_to_the_sources_list(store, programs):
    with pytest.raises(KilnError, match="name is not valid"):
        store.fetch(debian(suites=("trixie main\ndeb-src other",)))
    assert not (programs / "log").exists()


@pytest.mark.parametrize("machine", ["no apt", "not Debian"])
def test_other_machines_go_upstream(store, programs, server, machine):
    if machine == "no apt":
        (programs / "apt-get").unlink()
    (programs / "labelled").write_text("http://ubuntu.invalid/ubuntu/ Ubuntu\n")
    (programs / "unlabelled").write_text("http://ubuntu.invalid/ubuntu/ main\n")
    server.answers["v1.tar.gz"] = [tar_of()]
    pin = pin_for(debian=debian().debian, upstream=UpstreamSource(f"{server.url}/v1.tar.gz"))
    assert content(store.fetch(pin)) == SELECTED
    assert server.requests == ["v1.tar.gz"]


def test_pip_is_asked_for_one_wheel(store, programs):
    (programs / "demo-1.0-py3-none-any.whl").write_bytes(zip_of())
    pin = pin_for(wheel=WheelSource("demo==1.0", "macosx_14_0_arm64"))
    assert content(store.fetch(pin)) == SELECTED
    (command,) = lines(programs / "log")
    assert command.startswith("python -m pip --disable-pip-version-check --no-input download ")
    assert "--no-deps --only-binary :all:" in command
    assert command.endswith("--platform=macosx_14_0_arm64 --python-version=3.13 -- demo==1.0")


def test_pips_complaint_is_shown(store, programs):
    (programs / "python").write_text("#!/bin/sh\necho 'No matching distribution' >&2; exit 1\n")
    with pytest.raises(KilnError, match="No matching distribution"):
        store.fetch(pin_for(wheel=WheelSource("demo==1.0")))


def test_conda_gives_one_folder_of_a_package_for_another_platform(programs, store):
    """micromamba's `create` fills the folder after --prefix, as its manual says."""
    write_file(programs / "micromamba", MICROMAMBA.encode(), executable=True)
    for path, data in SELECTED.items():
        write_file(programs / "prefix/include/demo" / path, data)
    write_file(programs / "prefix/bin/demo", b"not wanted")
    route = CondaSource("demo=1.0", "linux-aarch64", "include/demo")
    assert content(store.fetch(pin_for(conda=route))) == SELECTED
    asked = "--override-channels --channel conda-forge --platform=linux-aarch64 --no-deps demo=1.0"
    assert (programs / "log").read_text().strip().endswith(asked)


def test_a_conda_root_that_is_not_there_is_not_blamed_on_the_disk(programs, store):
    write_file(programs / "micromamba", MICROMAMBA.encode(), executable=True)
    write_file(programs / "prefix/include/demo/a.h", b"")
    with pytest.raises(KilnError, match=r"has no include/dmeo.*\n.*the recipe's root"):
        store.fetch(pin_for(conda=CondaSource("demo=1.0", "linux-64", "include/dmeo")))
