"""A tiny wheel of each of Flet's variants, through Flet's packaging and into the emulator."""

import shutil
from dataclasses import replace

import pytest

from apple.dylibs import PYTHON, SYSTEM, link, wrap
from audit.containers import defining, make_app, named, verdicts
from drivers import flet_packaging as flet
from run.machos import execute
from torchkiln.apple.macho import read_slices
from torchkiln.declare.project import STOCK, Project
from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.embed.app import open_app
from torchkiln.embed.embed import embed
from torchkiln.embed.options import EmbedOptions
from torchkiln.package.wheel import write_wheel
from torchkiln.package.wheel_names import Shipped, wheel_name
from torchkiln.run.app_bundle import HostApp
from torchkiln.support.errors import KilnError
from torchkiln.support.files import walk, write_file
from torchkiln.toolchain.interpreter import find_interpreter

VARIANTS = ("flet-device", "flet-simulator", "flet-simulator-x86_64")
FROM_PYTHON = ("PyModule_Create2", "PyModule_AddIntConstant")
CORE = """
int stat(), started;
void *needs_a_privacy_manifest = stat;
__attribute__((constructor)) static void start(void) { *(volatile int *)&started = 42; }
int answer(void) { return started; }
"""
MODULE = """
void *PyModule_Create2(void *, int);
int PyModule_AddIntConstant(void *, const char *, long), answer(void);
static struct { long base[5]; const char *name, *doc; long size, rest[5]; }
def = {{1}, "_C", 0, -1};
void *PyInit__C(void) {
  void *module = PyModule_Create2(&def, 1013);
  PyModule_AddIntConstant(module, "ANSWER", answer());
  return module;
}
"""
FILES = {
    "demo/__init__.py": "from demo._C import ANSWER\n",
    "demo/_C/__init__.pyi": "",
    "demo/bin/data": "",
    "demo.pth": "import sys; sys.exit('it ran')\n",
    "demo-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: demo\nVersion: 1\n",
}
SCRIPT = """
import ctypes, os, sys
folder = os.path.dirname(sys.executable) + "/Frameworks/demo.lib.libcore.framework"
print(ctypes.CDLL(f"{folder}/demo.lib.libcore", os.RTLD_NOLOAD).answer())
import demo
print(demo.ANSWER, *(os.path.basename(each.__file__) for each in (demo, demo._C)))
"""


def build_wheel(folder, name):
    variant, core = Project(STOCK).variant(name), named("demo.lib.libcore")
    how = {"platform": variant.platform, "arch": variant.arch, "sdk": "18.1"}
    how["minimum"] = "14.0" if name == "flet-simulator" else variant.deployment_target
    links = {core: ["answer"], PYTHON: FROM_PYTHON}
    flags = ("-headerpad", "0x1000", "-rpath", "@loader_path/..")
    write_file(folder / "core", link(core, CORE, links={SYSTEM: ["stat"]}, **how))
    write_file(folder / "module", link(named("demo._C"), MODULE, links=links, flags=flags, **how))
    for path, text in FILES.items():
        write_file(folder / "tree" / path, text.encode())
    shipped = [
        Shipped("demo/lib/libcore", "library", folder / "core"),
        Shipped("demo/_C", "extension", folder / "module"),
    ]
    wheel = folder / wheel_name("demo", "1", variant, DEFAULT_PYTHON)
    write_wheel(wheel, folder / "tree", shipped, variant, DEFAULT_PYTHON)


def install(folder, variants):
    for name in variants:
        build_wheel(folder / "wheels", name)
    words = ["--isolated", "--no-index", f"--find-links={folder}/wheels", "demo"]
    flet.install(find_interpreter(DEFAULT_PYTHON), words, folder)
    return folder


@pytest.fixture(scope="module")
def work(tmp_path_factory):
    return install(tmp_path_factory.mktemp("flet"), VARIANTS)


def test_pip_passes_over_a_wheel_for_a_newer_system(tmp_path):
    with pytest.raises(KilnError, match="No matching distribution"):
        install(tmp_path, ["ios-device"])


@pytest.mark.parametrize(
    ("platform", "slices"), [("iphoneos", [flet.DEVICE]), ("iphonesimulator", flet.SIMULATORS)]
)
def test_the_app_passes_the_audit_and_imports(emulator, work, tmp_path, platform, slices):
    app = HostApp(tmp_path)
    frameworks = flet.lay_out(work, app.bundle, slices)
    assert flet.faults(frameworks) == []
    left = [name for name in walk(app.bundle / flet.PACKAGES / "demo") if "xcprivacy" not in name]
    assert left == ["_C.fwork", "__init__.pyc", "lib/libcore.fwork"]
    images = read_slices(frameworks[0] / "demo._C")
    assert sorted(f"{each.arch}-{each.build_version.platform}" for each in images) == [*slices]
    write_file(tmp_path / "main.py", SCRIPT.encode())
    done = execute(flet.launch(replace(emulator, platform=platform), app), tmp_path / "main.py")
    assert done.stdout.split() == ["42", "42", "__init__.pyc", "_C.fwork"], done.stderr


def test_embed_adds_the_privacy_manifest_that_flet_leaves_out(work, tmp_path):
    app = make_app(tmp_path)
    shutil.rmtree(app / "Frameworks/Python.framework")
    wrap(app / "Frameworks", "Python", link(PYTHON, defining(*FROM_PYTHON)))
    assert flet.faults(flet.lay_out(work, app, [flet.DEVICE])) == []
    assert verdicts(app) == {"error privacy-manifest", "warning marker"}
    embed(open_app(app, DEFAULT_PYTHON), [], EmbedOptions())
    assert verdicts(app) == {"warning marker"}
