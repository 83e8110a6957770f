"""Python in an app, with a built module in torch's place."""

import signal
import zipfile

import pytest

from drivers import suites
from drivers.junit import read_junit
from run.machos import DEVICE, PROGRAMS, build, execute, measure, write_stub
from torchkiln.apple.codesign import sign_framework
from torchkiln.apple.framework import Framework, write_framework
from torchkiln.embed.wheelhouse import WheelRequest
from torchkiln.plan.python_headers import public_symbols
from torchkiln.run.app import install_app
from torchkiln.support.data import Data
from torchkiln.support.files import walk, write_file
from torchkiln.toolchain.interpreter import find_interpreter, include_folder

MARKER = "app_packages/built/kernels.cpython-313-iphoneos.fwork"
LOOK_UP = "-Wl,-undefined,dynamic_lookup"
SUITE = """
import sys
from built.kernels import total
failure = "" if total(1, 2, 3, 4) == 10 else "<failure message='wrong sum'/>"
with open(sys.argv[2], "w") as report:
    report.write(f"<testsuite><testcase name='total'>{failure}</testcase></testsuite>")
sys.exit(bool(failure))
"""


def link_module(output, install_name, *flags):
    headers = include_folder(find_interpreter("3.13"))
    names = set().union(*(public_symbols(each.read_text()) for each in headers.rglob("*.h")))
    python = write_stub(output.with_name("Python.tbd"), "@rpath/Python.framework/Python", names)
    flags = [*flags, f"-I{headers}", "-dynamiclib", "-install_name", install_name]
    flags += [] if LOOK_UP in flags else [python]
    return build(output, (PROGRAMS / "kernels.c").read_text(), *flags, "-Wl,-headerpad,0x1000")


def build_dist(root, *flags):
    dist, framework = (
        root / "dist/ios-device",
        Framework("built.kernels", "a", "1", "iphoneos", "17.0", MARKER),
    )
    folder = dist / "Frameworks/built.kernels.framework"
    write_framework(
        framework, link_module(root / "kernels", framework.install_name, *flags), folder, {}
    )
    sign_framework(folder)
    write_file(dist / MARKER, b"Frameworks/built.kernels.framework/built.kernels\n")
    write_file(dist / "app_packages/built/__init__.py", b"")
    metadata = b"Metadata-Version: 2.1\nName: built\nVersion: 1\n"
    write_file(dist / "app_packages/built-1.dist-info/METADATA", metadata)


def write_extra_wheel(root):
    """It needs what is built, and its module is as a wheel from Xcode has it: not a framework."""
    module = link_module(root / "extra.so", "build/extra.so")
    files = {
        "extra/kernels.cpython-313-iphoneos.so": module.read_bytes(),
        "extra-1.dist-info/METADATA": b"Metadata-Version: 2.1\nName: extra\n"
        b"Version: 1\nRequires-Dist: built\n",
        "extra-1.dist-info/WHEEL": b"Wheel-Version: 1.0\nRoot-Is-Purelib: false\n"
        b"Tag: cp313-cp313-ios_17_0_arm64_iphoneos\n",
    }
    record = "".join(f"{name},{Data.of(data).hash},{len(data)}\n" for name, data in files.items())
    path = root / "extra-1-cp313-cp313-ios_17_0_arm64_iphoneos.whl"
    with zipfile.ZipFile(path, "w") as wheel:
        for name, data in files.items():
            wheel.writestr(name, data)
        wheel.writestr("extra-1.dist-info/RECORD", f"{record}extra-1.dist-info/RECORD,,\n")
    return path


@pytest.fixture(scope="module")
def root(emulator, tmp_path_factory):
    folder = tmp_path_factory.mktemp("project é")
    build_dist(folder)
    write_extra_wheel(folder)
    return folder


def install(emulator, root):
    return install_app(emulator.parts, root, DEVICE, WheelRequest(list(root.glob("*.whl"))))


def test_modules_load_from_unchanged_frameworks_under_the_rules_of_ios(emulator, root):
    script = """if True:
        import errno, os, platform, sys
        from built import kernels
        import extra.kernels
        print(sys.platform, platform.system(), platform.machine(), os.cpu_count(), sys.argv)
        print(kernels.__spec__.origin.partition("Host.app/")[2], extra.kernels.total(1, 2, 3, 4.5))
        print(kernels.call(lambda *given: given[:4] + (len(given),), "x"))
        os.mkdir(empty := os.environ["TMPDIR"] + "/empty")
        for attempt in (os.fork, lambda: kernels.remove_folder(os.environ["HOME"])):
            try: attempt()
            except OSError as error: print(errno.errorcode[error.errno])
        try: kernels.remove_folder(empty)
        except ValueError as error: print(str(error).removeprefix(repr(empty)))
        sys.exit(7)"""
    app = install(emulator, root)
    done = execute(emulator.python(app), "-c", script, "a b")
    assert done.returncode == 7, done.stderr
    assert done.stdout.splitlines() == [
        "ios iPadOS iPad7,5 2 ['-c', 'a b']",
        "Frameworks/built.kernels.framework/built.kernels 10.5",
        "((1, 2.5, 'three', 'x', 4), (0,), ('x', 'x', 'x', 'x', 9), '*x*')",
        "EPERM",
        "ENOTEMPTY",
        " was empty 1099511627776",
    ]
    dist = root / "dist/ios-device"
    assert all(
        (dist / name).read_bytes() == (app.bundle / name).read_bytes() for name in walk(dist)
    )


def test_a_crash_shows_native_and_python_frames(emulator, root):
    script = "from built import kernels\ndef outer(): kernels.crash()\nouter()"
    done = execute(emulator.python(install(emulator, root)), "-c", script)
    assert done.returncode == -signal.SIGSEGV
    assert "built.kernels + 0x" in done.stderr
    assert "line 2 in outer" in done.stderr


@pytest.mark.parametrize(
    "script",
    [
        "len(b'x' * 100_000_000)",
        "kept = [bytes(367) for _ in range(245_000)]",  # 400 bytes and a pointer for each
        "import mmap\nwith mmap.mmap(-1, 10**8) as m: m[::4096] = bytes(24415)",
    ],
    ids=["bytes", "objects", "shared"],
)
def test_pythons_memory_is_measured(emulator, root, script):
    python = emulator.python(install(emulator, root))
    measure(python, "-c", "import mmap")  # The first run compiles.
    (_, bare), (done, report) = (measure(python, "-c", each) for each in ("import mmap", script))
    assert done.returncode == 0, done.stderr
    assert report["peak"] - bare["peak"] == pytest.approx(100e6, rel=0.05)
    heaps = [each["holders"]["Python's heap"] for each in (bare, report)]
    assert heaps[1] - heaps[0] == pytest.approx(100e6, rel=0.05)


def test_the_debugger_reads_its_input_under_a_limit(emulator, root, tmp_path):
    (tmp_path / "a.py").write_text("import os\nx = 6\nbreakpoint()\nos._exit(x)")
    python = emulator.python(install(emulator, root))
    done, report = measure(python, tmp_path / "a.py", limit=10**8, input="p x * 7\nc\n")
    assert (done.returncode, "(Pdb) 42" in done.stdout, report["killed"]) == (6, True, False)


def test_the_app_follows_dist_and_forgets_what_a_run_wrote(emulator, root):
    added = root / "dist/ios-device/app_packages/added/file.py"
    write_file(added, b"")
    app = install(emulator, root)
    assert (app.packages / "added/file.py").exists()
    added.unlink()
    assert not (install(emulator, root).packages / "added").exists()
    (app.packages / "stray.py").touch()
    assert not (install(emulator, root).packages / "stray.py").exists()


def test_a_wrong_kernel_fails_the_check(emulator, root, tmp_path, monkeypatch):
    (tmp_path / "acceptance.py").write_text(SUITE)
    monkeypatch.setattr(suites, "CHECKS", tmp_path)
    outcomes = []
    for flags in (["-DREDUCE=vmaxvq_f32"], []):
        build_dist(root, *flags)
        passed = suites.run_acceptance_emulated(
            emulator.python(install(emulator, root)), "a10", tmp_path
        )
        outcomes.append(
            (passed, [case.outcome for case in read_junit(tmp_path / "acceptance-a10.xml")])
        )
    assert outcomes == [(False, ["failed"]), (True, ["passed"])]


def test_the_first_module_may_look_python_up_without_linking_it(emulator, tmp_path):
    build_dist(tmp_path, LOOK_UP)
    script = "from built.kernels import total; print(total(1, 2, 3, 4))"
    done = execute(emulator.python(install(emulator, tmp_path)), "-c", script)
    assert float(done.stdout) == 10, done.stderr


def test_python_is_told_where_the_main_stack_is(emulator, root):
    """CPython 3.14 asks this way, and frees no object while it believes that the stack is full."""
    script = """if True:
        import ctypes
        c, attributes = ctypes.CDLL(None), ctypes.create_string_buffer(128)
        low, size, c.pthread_self.restype = ctypes.c_size_t(), ctypes.c_size_t(), ctypes.c_size_t
        c.pthread_getattr_np(ctypes.c_size_t(c.pthread_self()), attributes)
        c.pthread_attr_getstack(attributes, ctypes.byref(low), ctypes.byref(size))
        print(size.value)"""
    done = execute(emulator.python(install(emulator, root)), "-c", script)
    assert done.stdout == f"{1 << 20}\n", done.stderr
