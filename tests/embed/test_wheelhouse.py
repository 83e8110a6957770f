import functools
import hashlib
import http.server
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from audit.containers import make_wheel
from torchkiln.embed.built import OwnPackages
from torchkiln.embed.destination import Destination
from torchkiln.embed.requirement_files import parse_directives, state_of
from torchkiln.embed.wheelhouse import WheelRequest, resolve
from torchkiln.sources.wheels import open_wheel
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file

IPHONE = Destination("iphoneos", "arm64", (17, 0, 0), "3.13", 5)
PURE = "py3-none-any"


@pytest.fixture(autouse=True)
def here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def names(request, on=IPHONE):
    return [f"{wheel.name} {wheel.version}" for wheel in resolve(request, on)]


def listing(path, text, encoding="utf-8"):
    write_file(path, text.encode(encoding))
    return [path]


def without_pip(monkeypatch):
    monkeypatch.setattr("torchkiln.embed.download.PIP_FOR_IOS", ["./no pip"])


def test_pip_resolves_for_ios_and_only_once(tmp_path, monkeypatch):
    links = tmp_path / "my wheels"
    make_wheel(links, {}, "older", tag="cp313-cp313-ios_13_0_arm64_iphoneos")
    make_wheel(links, {}, "older", "2.0", tag="cp313-cp313-ios_18_0_arm64_iphoneos")
    make_wheel(links, {}, "listed")
    top = make_wheel(tmp_path, {}, requires=["older", "absent; extra == 'docs'"])
    files = listing(tmp_path / "requirements.txt", "listed\r\n", "utf-8-sig")
    request = WheelRequest([top], [], files, [links])
    assert names(request) == ["demo 1.0", "listed 1.0", "older 1.0"]
    without_pip(monkeypatch)
    assert len(names(request)) == 3
    with pytest.raises(KilnError, match="cannot run it"):
        names(replace(request, upgrade=True))
    assert len(names(request)) == 3


def test_conditions_are_judged_by_the_target_at_any_depth(tmp_path):
    links = tmp_path / "links"
    # huggingface-hub asks for hf-xet under a condition of this form.
    desktop = "platform_machine == 'x86_64' or platform_machine == 'arm64'"
    needs = [f"desktop; {desktop}", "absent; sys_platform != 'ios'"]
    needs += ["deep; platform_system == 'iOS' and python_full_version == '3.13.5'"]
    make_wheel(links, {}, "middle", tag=PURE, requires=needs)
    optional = "middle; extra == 'all' and os_name != 'nt'\nProvides-Extra: all"
    make_wheel(links, {}, "top", tag=PURE, requires=[optional])
    for name in ("deep", "desktop"):
        make_wheel(links, {}, name, tag=PURE)
    text = f"top[all]; sys_platform == 'ios'\nabsent; sys_platform == '{sys.platform}'\n"
    request = WheelRequest([], [], listing(tmp_path / "r.txt", text), [links])
    assert names(request) == ["deep 1.0", "middle 1.0", "top 1.0"]
    assert "desktop 1.0" in names(request, replace(IPHONE, platform="iphonesimulator"))


def test_what_only_an_ipad_needs_is_installed(tmp_path):
    needs = ["pad; platform_system == 'iPadOS'", "absent; platform_system != 'iOS'"]
    make_wheel(tmp_path / "links", {}, "pad")
    top = make_wheel(tmp_path, {}, requires=needs)
    assert names(WheelRequest([top], find_links=["links"])) == ["demo 1.0", "pad 1.0"]


def test_one_more_requirement_extends_the_answer_unless_a_choice_must_change(tmp_path, server):
    def publish(name, version, *requires):
        make_wheel(tmp_path / "web/simple" / name, {}, name, version, requires=requires)

    def resolved(*wanted):
        options = [("--index-url", f"{server}/simple")]
        return names(WheelRequest(requirements=wanted, options=options))

    publish("base", "1")
    assert resolved("base") == ["base 1"]
    for release in [("base", "2"), ("deep", "1"), ("more", "1", "base", "deep")]:
        publish(*release)
    assert resolved("base", "more") == ["base 1", "deep 1", "more 1"]
    publish("picky", "1")
    publish("picky", "2", "base>1")
    assert resolved("base", "picky") == ["base 2", "picky 2"]


def test_included_files_and_local_wheels_are_followed_and_watched(tmp_path):
    for version in ("1.0", "2.0"):
        make_wheel(tmp_path / "lists/links", {}, "held", version)
    local = make_wheel(tmp_path / "local", {"a.py": b"1"}, "local")
    text = f"-f links\r\n-c limits.txt  # why\r\nheld\r\n./local/{local.name}\r\n"
    listing(tmp_path / "lists/base.txt", text, "utf-16")
    listing(tmp_path / "lists/limits.txt", "held<2")
    request = WheelRequest(requirement_files=listing(tmp_path / "r.txt", "-r lists/base.txt"))
    assert names(request) == ["held 1.0", "local 1.0"]
    listing(tmp_path / "lists/limits.txt", "held<3")
    assert names(request) == ["held 2.0", "local 1.0"]
    make_wheel(tmp_path / "local", {"a.py": b"rebuilt"}, "local")
    assert resolve(request, IPHONE)[1].path.read_bytes() == local.read_bytes()


@pytest.fixture
def server(tmp_path, monkeypatch):
    handler = functools.partial(http.server.SimpleHTTPRequestHandler, directory=tmp_path / "web")
    monkeypatch.delenv("PIP_NO_INDEX")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("PIP_CONFIG_FILE", "/dev/null")
    with http.server.HTTPServer(("127.0.0.1", 0), handler) as served:
        # Should a file's own index be lost, pip must still stay on this machine.
        url = f"http://127.0.0.1:{served.server_port}"
        monkeypatch.setenv("PIP_INDEX_URL", f"{url}/nothing")
        monkeypatch.delenv("PIP_EXTRA_INDEX_URL", raising=False)
        threading.Thread(target=served.serve_forever).start()
        yield url
        served.shutdown()


def test_hashes_bind_their_file_but_not_what_is_named_beside_it(tmp_path, server):
    def published(name, **more):
        wheel = make_wheel(tmp_path / "web/simple" / name, {}, name, **more)
        return f"{name}==1.0 \\\n  --hash=sha256:{hashlib.sha256(wheel.read_bytes()).hexdigest()}\n"

    locked, base = published("locked", requires=["base", "demo"]), published("base")
    published("free")
    make_wheel(tmp_path / "web/simple/base", {}, "base", "2.0")
    direct = make_wheel(tmp_path / "web", {}, "direct")
    top = make_wheel(tmp_path, {}, requires=["base", "free"])

    def resolved(text):
        files = listing(tmp_path / "r.txt", f"--index-url {server}/simple\n{text}")
        return names(WheelRequest([top], [f"{server}/{direct.name}"], files))

    expected = ["demo 1.0", "base 1.0", "direct 1.0", "free 1.0", "locked 1.0"]
    assert resolved(locked + base) == expected
    with pytest.raises(KilnError, match="DO NOT MATCH THE HASHES"):
        resolved(locked + base.replace(base[-65:-1], "0" * 64))
    with pytest.raises(KilnError, match=r"r\.txt: it has hashes, but none for base"):
        resolved(locked)


_BACKEND = """
import glob, shutil
def build_wheel(folder, *_, **__):
    [wheel] = glob.glob("*.whl")
    shutil.copy(wheel, folder)
    return wheel
"""


def project(folder, name, tag=PURE):
    """Its build backend is its own, so that building it downloads nothing."""
    make_wheel(folder, {}, name, tag=tag)
    write_file(folder / "backend.py", _BACKEND.encode())
    system = '[build-system]\nrequires = []\nbuild-backend = "backend"\nbackend-path = ["."]\n'
    write_file(folder / "pyproject.toml", system.encode())
    return folder


def test_source_folders_archives_and_repositories_are_built(tmp_path):
    project(tmp_path / "my folder", "folder")
    project(tmp_path / "packed-1.0", "packed")
    shutil.make_archive("packed-1.0", "gztar", base_dir="packed-1.0")
    git = ["git", "-C", project(tmp_path / "kept/inner", "kept").parent, "-c", "user.name=t"]
    for words in (["init", "-q"], ["add", "."], ["-c", "user.email=t@localhost", "commit", "-qm."]):
        subprocess.run([*git, *words], check=True)
    wanted = [
        "./my folder",
        "./packed-1.0.tar.gz",
        f"git+file://{tmp_path}/kept#subdirectory=inner",
    ]
    assert names(WheelRequest(requirements=wanted)) == ["folder 1.0", "kept 1.0", "packed 1.0"]


def test_a_source_folder_is_watched_but_for_its_results(tmp_path):
    states = []
    for name in ("pyproject.toml", "build/lib/a.py", "dist/a.whl", "a/build/b.py", "a/dist/b.js"):
        write_file(tmp_path / "source" / name, b"")
        states.append(state_of([("", "./source")]))
    assert list(map(states.index, states)) == [0, 0, 0, 3, 4]


def test_a_password_in_an_address_is_not_kept(tmp_path, server, monkeypatch):
    wheel = make_wheel(tmp_path / "web", {}, "private")
    monkeypatch.setenv("TOKEN", "open-sesame")
    address = server.replace("://", "://me:${TOKEN}@")
    files = listing(tmp_path / "r.txt", f"private @ {address}/{wheel.name}")
    assert names(WheelRequest(requirement_files=files)) == ["private 1.0"]
    kept = [path.read_bytes() for path in (tmp_path / "home").rglob("*") if path.is_file()]
    assert kept and not any(b"open-sesame" in data for data in kept)


@pytest.mark.parametrize("name", ["Demo @ ", ""])
def test_a_wheel_named_by_its_address_replaces_the_builds(tmp_path, name):
    own = OwnPackages(default=[open_wheel(make_wheel(tmp_path / "dist", {}))])
    other = make_wheel(tmp_path / "other", {}, version="2.0+mine")
    assert names(WheelRequest(requirements=[name + other.as_uri()], own=own)) == ["demo 2.0+mine"]


def test_named_wheels_that_suffice_need_no_pip(tmp_path, monkeypatch):
    without_pip(monkeypatch)
    top = make_wheel(tmp_path, {}, requires=["Base_Lib>=1", "x; sys_platform == 'linux'"])
    base = make_wheel(tmp_path, {}, "base_lib")
    assert names(WheelRequest([top, base, base.relative_to(tmp_path)])) == [
        "demo 1.0",
        "base-lib 1.0",
    ]
    old = make_wheel(tmp_path, {}, "old", requires=["spelling (>=1.0.*)"])
    assert names(WheelRequest([top, old], dependencies=False)) == ["demo 1.0", "old 1.0"]


def test_bad_requests_are_named(tmp_path):
    twins = [make_wheel(tmp_path, {}, version=version) for version in ("1.0", "2.0")]
    (tmp_path / "renamed.whl").touch()
    for request, message in [
        (WheelRequest(requirements=["absent"]), r"(?s)absent.*wheel for Python 3.13 on arm64"),
        (WheelRequest(requirements=["a b"]), "Invalid requirement"),
        (WheelRequest(requirement_files=[tmp_path / "gone.txt"]), "gone.txt: it cannot be read"),
        (WheelRequest([], [], listing(tmp_path / "r.txt", "-r ./r.txt")), "includes itself"),
        (WheelRequest([], [], listing(tmp_path / "r.bin", "PK\3\4a/\0\0b")), "it is not text"),
        (WheelRequest([tmp_path / "gone.whl"]), "no such wheel"),
        (WheelRequest([tmp_path / "renamed.whl"]), "original name"),
        (WheelRequest(twins), "is demo too"),
    ]:
        with pytest.raises(KilnError, match=message):
            names(request)


@settings(derandomize=True, max_examples=100, deadline=None, database=None)
@given(
    st.text("ab é/.=", min_size=1).filter(str.strip),
    st.sampled_from(["-r ", "-r", "--requirement=", "--requirement \\\n  "]),
    st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    st.sampled_from(["\n", "\r\n"]),
    st.text(),
)
def test_an_inclusion_is_found_however_it_is_written(name, option, encoding, end, rest):
    text = f"# note \\\n--pre\n{option}'{name}'  # why\n{rest}".replace("\n", end)
    found = list(parse_directives(text.encode(encoding)))
    assert found[:2] == [("--pre", ""), ("--requirement", name)]


def test_offline_pip_takes_local_wheels_and_connects_to_nothing(tmp_path, monkeypatch):
    make_wheel(links := tmp_path / "links", {}, "near", tag=PURE)
    with socket.create_server(("127.0.0.1", 0)) as server:
        address = f"http://127.0.0.1:{server.getsockname()[1]}"
        monkeypatch.setenv("TORCHKILN_OFFLINE", "1")
        monkeypatch.setenv("PIP_FIND_LINKS", address)
        assert names(WheelRequest([], ["near"], [], [links])) == ["near 1.0"]
        for wanted in (f"far @ {address}/far-1.0-{PURE}.whl", f"far @ git+{address}/far"):
            with pytest.raises(KilnError, match="torchkiln is offline"):
                names(WheelRequest([], [wanted], [], [links]))
        server.setblocking(False)
        with pytest.raises(BlockingIOError):
            server.accept()
