"""The app's own executable and plist, its extensions and resources, and the .ipa around it."""

import plistlib
import shutil
import zipfile

import pytest

from apple.dylibs import PYTHON, SYSTEM, calling, compiled, link, wrap
from audit.containers import (
    PADDED,
    defining,
    edit_plist,
    finished,
    importing,
    make_app,
    make_extension,
    make_ipa,
    make_manifest,
    named,
    verdicts,
    with_info,
    with_manifest,
)
from torchkiln.audit.audit import audit_paths
from torchkiln.support.files import write_file


@pytest.mark.parametrize(
    ("changes", "rule"),
    [
        ({"CFBundleVersion": None}, "no-bundle-version"),
        ({"CFBundleShortVersionString": "1.0b2"}, "short-version"),
        ({"CFBundlePackageType": "FMWK"}, "plist-key"),
        ({"CFBundleIdentifier": "com.example.my_app"}, "bundle-id"),
        ({"CFBundleSupportedPlatforms": ["iPhoneSimulator"]}, "plist-key"),
        ({"UIDeviceFamily": [1, 2]}, "plist-key"),
    ],
)
def test_the_apps_own_plist_is_an_error_once_the_app_is_signed(tmp_path, changes, rule):
    app = make_app(tmp_path)
    edit_plist(app / "Info.plist", **changes)
    assert verdicts(app) == {f"warning {rule}"}
    assert verdicts(finished(app)) == {f"error {rule}"}
    assert verdicts(app, app_seal=False) == {f"warning {rule}"}


def test_a_framework_may_not_have_the_apps_bundle_id(tmp_path):
    app = with_info(make_app(tmp_path), CFBundleIdentifier="org.example.Python")
    assert verdicts(app) == {"error duplicate-bundle-id"}


def test_the_executable_takes_its_reasons_from_the_app_or_a_resource_bundle(tmp_path):
    app, content = make_app(tmp_path, calls=("statfs",)), make_manifest(DiskSpace="85F4.1")
    assert verdicts(finished(app)) == {"error privacy-manifest"}
    assert verdicts(with_manifest(app, content)) == set()
    assert verdicts(with_manifest(app, content, "Pod_Privacy.bundle")) == set()
    with_manifest(app, make_manifest(DiskSpace="0000.1"), "Pod_Privacy.bundle")
    assert verdicts(app) == {"error privacy-reason"}


def test_a_static_frameworks_stub_declares_for_the_executable(tmp_path):
    app = make_app(tmp_path, calls=("statfs",))
    stub = wrap(app / "Frameworks", binary=link(source=""))
    with_manifest(stub, make_manifest(DiskSpace="85F4.1"))
    assert verdicts(finished(app)) == set()
    (stub / "demo").write_bytes(compiled())
    assert "error not-dylib" in verdicts(finished(app))


def test_a_purpose_string_satisfies_its_class(tmp_path):
    app = make_app(tmp_path, calls=("OBJC_CLASS_$_CBCentralManager",))
    assert verdicts(finished(app)) == {"error purpose-string"}
    assert verdicts(with_info(app, NSBluetoothAlwaysUsageDescription="To find scales.")) == set()


def test_an_extension_may_load_the_apps_frameworks_and_need_a_newer_system(tmp_path):
    app = make_app(tmp_path)
    shared = link(named("base"), defining("work"), minimum="18.0")
    with_info(wrap(app / "Frameworks", "base", shared), MinimumOSVersion="18.0")
    assert verdicts(finished(app)) == {"error minimum-os"}
    make_extension(app, {named("base"): ["work"]}, minimum="18.0")
    assert verdicts(finished(app)) == {"warning minimum-os"}


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({}, set()),
        ({"links": {named("gone"): []}}, {"error missing-dependency"}),
        ({"links": {SYSTEM: ["stat"]}}, {"error privacy-manifest"}),
        ({"links": {SYSTEM: ["getcontext"]}}, {"error non-public"}),
        ({"platform": "iphonesimulator"}, {"error platform"}),
        ({"NSExtension": None}, {"error extension"}),
        ({"CFBundleVersion": "2"}, {"warning extension"}),
    ],
)
def test_an_extension_is_audited(tmp_path, options, expected):
    app = make_app(tmp_path)
    make_extension(app, **options)
    assert verdicts(finished(app)) == expected


def test_an_extension_holds_no_other_code(tmp_path):
    app = make_app(tmp_path)
    extension = make_extension(app)
    wrap(extension / "Frameworks")
    (extension / "libextra.dylib").write_bytes(link())
    finished(extension)
    assert verdicts(finished(app)) == {"error nested-frameworks", "error loose-binary"}


def test_an_app_clip_is_audited_as_an_app(tmp_path):
    app = make_app(tmp_path)
    shutil.rmtree(make_app(app / "AppClips") / "Frameworks")
    assert verdicts(app) == {"error missing-dependency"}


def test_a_zipped_library_is_searched_and_other_zips_are_data(tmp_path):
    app = make_app(tmp_path)
    (app / "damaged.zip").write_bytes(b"PK")
    with zipfile.ZipFile(app / "python313.zip", "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("urllib/parse.py", "schemes = ['itms-services']")
    assert [each.file for each in audit_paths([app])] == [f"{app}/python313.zip/urllib/parse.py"]


def test_a_resource_bundle_names_no_executable(tmp_path):
    app = make_app(tmp_path)
    (app / "Art.bundle").mkdir()
    (app / "Art.bundle/Info.plist").write_bytes(plistlib.dumps({"CFBundleExecutable": "Art"}))
    assert verdicts(app) == {"error plist-key"}


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        (["Symbols/a.symbols", "SwiftSupport/iphoneos/a", "iTunesMetadata.plist"], set()),
        ([".DS_Store"], {"error ipa-layout"}),
        (["Payload/notes.txt"], {"error ipa-layout"}),
        (["Symbols/._a.symbols"], {"error ipa-layout"}),
    ],
)
def test_what_an_ipa_may_hold(tmp_path, names, expected):
    assert verdicts(make_ipa(finished(make_app(tmp_path)), *names)) == expected


def test_an_ipa_holds_a_signed_app_for_devices(tmp_path):
    assert verdicts(make_ipa(make_app(tmp_path / "a"))) == {"error signature"}
    simulated = finished(make_app(tmp_path / "b", "iphonesimulator"))
    assert verdicts(make_ipa(simulated)) == {"error platform"}


def test_the_simulator_is_spared_the_rules_of_an_upload(tmp_path):
    # CPython's iOS/Resources/Info.plist.in says iPhoneOS for every slice.
    app = make_app(tmp_path, "iphonesimulator")
    with_info(app / "Frameworks/Python.framework", CFBundleSupportedPlatforms=["iPhoneOS"])
    assert verdicts(app) == set()
    binary = importing("getcontext", platform="iphonesimulator")
    wrap(app / "Frameworks", binary=binary, platform="iphonesimulator")
    assert verdicts(app) == {"warning non-public"}


def test_swiftpms_debug_rpath_is_no_finding(tmp_path):
    flags = (*PADDED, "-rpath", "/DerivedData/Debug-iphoneos/PackageFrameworks")
    assert verdicts(wrap(tmp_path, binary=link(flags=flags))) == set()


@pytest.mark.parametrize(
    ("name", "flags", "severity"),
    [
        ("PyList_New", (), "warning"),
        ("_ZNSt3__15mutex4lockEv", (), "warning"),
        ("PyList_Gone", (), "error"),
        ("gone", (), "error"),
        ("getpid", ("-flat_namespace",), "warning"),
        ("PyList_Gone", ("-flat_namespace",), "error"),
    ],
)
def test_a_flat_lookup_fails_only_if_nothing_has_the_symbol(tmp_path, name, flags, severity):
    app = make_app(tmp_path)
    flags = (*PADDED, "-undefined", "dynamic_lookup", *flags)
    wrap(app / "Frameworks", binary=link(source=calling(name), links={PYTHON: []}, flags=flags))
    assert verdicts(app) == {f"{severity} dynamic-lookup"}


@pytest.mark.parametrize(
    ("framework", "marker", "severity"),
    [
        ("a.demo", "new.bundle/site-packages/a/demo.abi3.fwork", "warning"),
        ("aa", "new/a/demo.fwork", "warning"),
        ("a.demo", "old/a/other.fwork", "error"),
        ("a.demo", "old/b/demo.fwork", "error"),
        ("a.demo", "old/ba/demo.fwork", "error"),
        ("aa", "old/a/other.fwork", "error"),
    ],
)
def test_a_stale_origin_is_an_error_if_the_module_has_no_marker(
    tmp_path, framework, marker, severity
):
    """AppleFrameworkLoader follows the marker that `import a.demo` finds, and no other."""
    app = make_app(tmp_path)
    wrap(app / "Frameworks", framework, origin="old/a/demo.fwork")
    write_file(app / marker, f"Frameworks/{framework}.framework/{framework}\n".encode())
    assert verdicts(app) == {f"{severity} marker"}
