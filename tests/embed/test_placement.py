import plistlib
import struct
import subprocess
import sys

import pytest

from apple.dylibs import PYTHON, SYSTEM, calling, link, snapshot, wrap
from audit.containers import SUFFIX, defining, extension, make_app, make_wheel, named
from embed.test_embed import PURE, install
from torchkiln.apple.macho import join_slices, read_slices
from torchkiln.audit.audit import audit_paths
from torchkiln.audit.rules import errors
from torchkiln.commands.grammar import run_command
from torchkiln.declare.project import Project
from torchkiln.embed.app import open_app
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk, write_file


@pytest.fixture
def app(tmp_path):
    return make_app(tmp_path / "products")


def packages(app):
    return [name for name in walk(app / "app_packages") if ".dist-info" not in name]


def behind(app, marker):
    [image] = read_slices(app / (app / "app_packages" / marker).read_text().strip())
    return image


def test_what_pip_tolerates_is_installed(tmp_path, app, capsys):
    files = {"LICENSE": b"first", "demo-1.0.data/data/share/x.json": b"{}", "a.py": b"as hashed"}
    first = make_wheel(tmp_path, files, unlisted={"a.py": b"edited", "b.py": b""})
    second = make_wheel(tmp_path, {"LICENSE": b"second"}, "other")
    install(app, first, second)
    assert packages(app) == ["LICENSE", "a.py", "b.py", "share/x.json"]
    assert (app / "app_packages/LICENSE").read_bytes() == b"first"
    said = capsys.readouterr().err
    assert "RECORD does not match" in said and "does not replace LICENSE of demo" in said
    assert install(app, first, second).written == 0


def test_of_two_wheels_with_one_file_the_one_that_pip_installs_last_has_it(tmp_path, app):
    base = make_wheel(tmp_path, {"shared.py": b"base"}, "base")
    install(app, base, make_wheel(tmp_path, {"shared.py": b"top"}, "top", requires=["base"]))
    assert (app / "app_packages/shared.py").read_bytes() == b"top"


@pytest.mark.parametrize("tag", [PURE, "cp313-cp313-ios_17_0_arm64_iphoneos"])
def test_code_for_other_systems_is_left_out(tmp_path, app, tag, capsys):
    files = {
        f"a/m{SUFFIX}": extension("m"),
        "a/m.abi3.so": extension("m", flags=("-headerpad", "0x800")),
        "a/m.cpython-313-darwin.so": extension("m", platform="macosx"),
        "a/fast.cpython-313-x86_64-linux-gnu.so": b"\x7fELF PyInit_fast",
        "a/attach.dylib": link(platform="macosx"),
        "a/simulated.dylib": link(platform="iphonesimulator"),
        "a/libx.so.1": b"\x7fELF",
        "a/tool": b"\x7fELF",
        "a/firmware.elf": b"\x7fELF",
    }
    assert install(app, make_wheel(tmp_path, files, tag=tag)).frameworks == 1
    assert packages(app) == ["a/firmware.elf", "a/m.cpython-313-iphoneos.fwork"]
    assert "a/attach.dylib" in capsys.readouterr().err
    assert errors(audit_paths([app])) == []


@pytest.mark.parametrize("name", ["m.abi3.so", "m.so", "m.cpython-313-darwin.so"])
def test_an_ios_wheel_whose_module_is_for_a_mac_is_refused(tmp_path, app, name):
    with pytest.raises(KilnError, match="no code for arm64 iphoneos"):
        install(app, make_wheel(tmp_path, {name: extension("m", platform="macosx")}))


def test_a_fat_file_may_hold_a_32_bit_slice(tmp_path, app):
    armv7 = struct.pack("<7I", 0xFEEDFACE, 12, 9, 6, 0, 0, 0).ljust(4096, b"\0")
    install(app, make_wheel(tmp_path, {f"m{SUFFIX}": join_slices([armv7, extension("m")])}))
    assert behind(app, "m.cpython-313-iphoneos.fwork").arch == "arm64"


def test_libraries_with_alike_names_are_told_apart(tmp_path, app):
    one, two = (link(f"@rpath/libz.{n}.dylib", defining(f"v{n}")) for n in (1, 2))
    files = {"a/libz.dylib": one, "a/libz.1.dylib": one, "a/libz.2.dylib": two, "a/libz.py": b""}
    links = {"@loader_path/libz.1.dylib": ["v1"], "@loader_path/libz.2.dylib": ["v2"]}
    wheel = make_wheel(tmp_path, {**files, f"a/m{SUFFIX}": extension("m", links)})
    assert [install(app, wheel).frameworks for _ in range(2)] == [3, 0]
    assert errors(audit_paths([app])) == []
    # libz.fwork would be imported in place of libz.py.
    assert behind(app, "a/libz.dylib.fwork").data == behind(app, "a/libz.1.fwork").data
    assert not (app / "app_packages/a/libz.fwork").exists()


def test_a_link_to_the_builders_python_is_pointed_at_the_apps(tmp_path, app):
    links = {"/Users/runner/Python.framework/Python": ["PyList_New"]}
    module = link("m.so", calling("PyList_New") + defining("PyInit_m"), links=links)
    install(app, make_wheel(tmp_path, {"m.so": module}))
    assert behind(app, "m.fwork").dependencies == [SYSTEM, PYTHON]


def test_headers_with_only_the_linkers_usual_room_are_made_to_fit(tmp_path):
    """For the simulator, ld64 and lld leave 32 bytes unless they are asked for more."""
    app, how = make_app(tmp_path, "iphonesimulator"), {"platform": "iphonesimulator", "flags": ()}
    links = {"@rpath/libz.dylib": ["inflate"]}
    files = {
        "a_long_name/sub/_core.abi3.so": extension("_core", links, kind="-bundle", **how),
        "a_long_name/.dylibs/libz.dylib": link("@rpath/libz.dylib", defining("inflate"), **how),
    }
    wheel = make_wheel(tmp_path, files, tag="cp313-abi3-ios_17_0_arm64_iphonesimulator")
    assert [install(app, wheel).frameworks for _ in range(2)] == [2, 0]
    assert errors(audit_paths([app])) == []
    assert behind(app, "a_long_name/sub/_core.abi3.fwork").dependencies[-1] == named("aa")


def test_a_wheels_own_framework_moves_whole(tmp_path, app):
    files = {f"a/m{SUFFIX}": extension("m", {named("Kit"): ["answer"]})}
    for place, platform in (("a/.frameworks", "iphoneos"), ("a/simulator", "iphonesimulator")):
        folder = wrap(tmp_path / platform, "Kit", platform=platform)
        inside = {**snapshot(folder), "Headers/module.map": b"", "shader.metallib": b"art"}
        files |= {f"{place}/Kit.framework/{name}": data for name, data in inside.items()}
    wheel = make_wheel(tmp_path, files)
    assert [install(app, wheel).frameworks for _ in range(2)] == [2, 0]
    assert packages(app) == ["a/m.cpython-313-iphoneos.fwork"]
    kit = snapshot(app / "Frameworks/Kit.framework")
    assert kit["shader.metallib"] == b"art" and "Headers/module.map" not in kit
    assert plistlib.loads(kit["Info.plist"])["CFBundleIdentifier"] == "org.example.Kit"
    assert errors(audit_paths([app])) == []


def test_someone_elses_incomplete_framework_is_named_and_kept(tmp_path, app, capsys):
    write_file(app / "app/Old.framework/notes", b"")
    assert run_command("embed", [str(app), "--no-torch", "--no-compile"], Project(tmp_path)) == 1
    assert "Old.framework" in capsys.readouterr().out
    assert (app / "app/Old.framework/notes").exists()


def test_a_wheel_that_pip_has_installed_there_already_is_passed_over(tmp_path, app):
    wheel = make_wheel(tmp_path, {"a.py": b"1"}, tag=PURE)
    pip = [sys.executable, "-m", "pip", "install", "-q", "--target", app / "app_packages", wheel]
    subprocess.run(pip, check=True)
    before = snapshot(app / "app_packages")
    install(app, wheel)
    install(app)
    assert snapshot(app / "app_packages") == before
    with pytest.raises(KilnError, match="already has another demo"):
        install(app, make_wheel(tmp_path, {"a.py": b"2"}, tag=PURE))


def test_pythons_full_version_is_read_from_its_framework(app):
    # As CPython's iOS/Resources/Info.plist.in words it.
    stated = {"CFBundleLongVersionString": "3.13.5, (c) 2001-2024 Python Software Foundation."}
    write_file(app / "Frameworks/Python.framework/Info.plist", plistlib.dumps(stated))
    assert [open_app(app, v).destination.micro for v in (None, "3.13.2", "3.14")] == [5, 2, 0]
