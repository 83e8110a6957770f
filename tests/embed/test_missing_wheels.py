"""pip must not go back to an old release for want of a wheel. The index is on loopback."""

import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest

from audit.containers import make_wheel
from torchkiln.embed.destination import Destination
from torchkiln.embed.wheelhouse import WheelRequest, resolve
from torchkiln.support.errors import KilnError

IPHONE = Destination("iphoneos", "arm64", (17, 0, 0), "3.13")
PURE, LINUX = "py3-none-any", "cp313-cp313-manylinux_2_28_x86_64"


class Quiet(SimpleHTTPRequestHandler):
    def log_message(self, *_):
        pass


@pytest.fixture
def install(tmp_path):
    links = tmp_path / "links"
    make_wheel(links, {}, "top", "1.0", PURE)
    make_wheel(links, {}, "top", "2.0", PURE, ["core", "middle"])
    make_wheel(links, {}, "middle", "1.0", PURE, ["psutil", "core", "older"])
    make_wheel(links, {}, "core", "0.0.1", PURE)
    for name in ("core", "psutil", "older"):
        make_wheel(links, {}, name, "3.1", LINUX)
    make_wheel(links, {}, "older", "3.0", "cp313-cp313-ios_13_0_arm64_iphoneos")
    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=links)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        address = f"http://127.0.0.1:{server.server_port}/"
        yield lambda *wanted: resolve(WheelRequest([], wanted, [], [address]), IPHONE)
        server.shutdown()


def test_one_message_names_each_package_who_asked_and_what_to_do(install):
    with pytest.raises(KilnError) as raised:
        install("top")
    core, psutil = raised.value.cause.splitlines()[1:]
    assert core.strip() == "core 3.1, asked for by top 2.0 and middle 1.0"
    assert "psutil 3.1, asked for by middle 1.0, cannot work on iOS: it lists" in psutil
    assert " add python=3.13 core==3.1`" in raised.value.fix


def test_a_placeholder_is_taken_only_by_its_version(install):
    with pytest.raises(KilnError, match=r"core 3\.1, asked for by you"):
        install("core")
    assert [str(each.version) for each in install("core==0.0.1")] == ["0.0.1"]


def test_an_older_release_that_was_built_for_ios_will_do(install):
    assert [str(each.version) for each in install("older")] == ["3.0"]
    with pytest.raises(KilnError, match=r"its 3\.0 has one"):
        install("older>=3.1")
