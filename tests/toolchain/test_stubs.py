"""The open sysroot links what iOS makes public, and nothing else."""

import subprocess

import pytest

from toolchain.installed import tool
from torchkiln.apple.nonpublic import is_closed
from torchkiln.declare.project import STOCK, Project
from torchkiln.plan.link_advice import link_advice
from torchkiln.toolchain.stubs import read_symbols

C = """\
#include <copyfile.h>
#include <crt_externs.h>
#include <dispatch/dispatch.h>
#include <iconv.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>
#include <zlib.h>
void *named[] = {copyfile, _NSGetEnviron, dispatch_time, iconv_open, pthread_main_np, gzopen};
long line(char **text, size_t *size) { return getline(text, size, stdin) + getuid(); }
__int128 share(__int128 a, __int128 b) { return a / b + (__int128)(double)a; }
double _Complex divide(double _Complex a, double _Complex b) { return a / b; }
int recent(void) { if (__builtin_available(iOS 18, *)) return 1; return 0; }
char joined[8];
void join(const char *text) { strcat(joined, text); }
"""
CPP = """\
#include <charconv>
#include <filesystem>
#include <fstream>
#include <future>
#include <random>
#include <regex>
#include <shared_mutex>
#include <valarray>
auto size(const char *path) { return std::filesystem::file_size(path); }
auto later() { return std::async([] { return std::random_device()(); }).get(); }
auto wide(const char *path) { std::wstring s; std::wifstream(path) >> s; return std::stold(s); }
auto text(char *to, double x) { return std::to_chars(to, to + 9, x); }
void hold(std::shared_timed_mutex &mutex) { std::shared_lock lock(mutex); }
void fail() { throw std::regex_error(std::regex_constants::error_brack); }
void toss() { throw 1.5f; }
"""
# The unwinder, randomness and processes, as Rust's standard library uses them.
RUST = """_Unwind_RaiseException _Unwind_Backtrace _Unwind_GetIPInfo _Unwind_SetGR _NSGetArgv
    CCRandomGenerateBytes fclonefileat fcopyfile pthread_get_stackaddr_np posix_spawnp fork
    sigaltstack fsetattrlist _dyld_get_image_vmaddr_slide getpeereid __stdinp"""


def imports(project):
    library = project.root / "build/phone/link/libmine.dylib"
    listing = subprocess.check_output([tool("llvm-nm"), "-u", "-m", library], text=True)
    return {line.split()[-3]: line.split()[-1].rstrip(")") for line in listing.splitlines()}


def calling(name):
    return f'int f(void) __asm__("_{name}");\nint go(void) {{ return f(); }}\n'


def test_ordinary_c_and_cpp_link_and_each_name_comes_from_its_library(own):
    own.write("third_party/mine/a.c", C)
    own.write("third_party/mine/b.cpp", CPP)
    own.build()
    found = imports(own)
    for name in ("_getline", "___stdinp", "_getuid", "___divti3", "___strcat_chk"):
        assert found[name] == "libSystem"
    assert found["__availability_version_check"] == "libSystem"
    assert "___divdc3" not in found
    assert (found["_gzopen"], found["_iconv_open"]) == ("libz", "libiconv")
    assert (
        found["__ZNSt3__14__fs10filesystem11__file_sizeERKNS1_4pathEPNS_10error_codeE"] == "libc++"
    )

    names = set(read_symbols((own.root / "build/phone/sysroot/libSystem.symbols").read_text()))
    assert not {f"_{name}" for name in RUST.split()} - names
    assert not list(filter(is_closed, names))
    # Marked unavailable, in a header that iOS lacks, in no header, and for Intel Macs.
    assert not names & {"_system", "_getentropy", "___pthread_kill", "_stat$INODE64"}
    assert own.build().ran == []


def test_the_runtime_may_come_before_a_force_loaded_library_that_has_a_copy(own, tmp_path):
    """CMake and SCons put it first, and the static libtorch has the same functions."""
    own.write("third_party/mine/a.c", C)
    own.build()
    sysroot, work = own.root / "build/phone/sysroot", tmp_path / "work"
    runtime = sysroot / "runtime.a"
    work.mkdir()

    def run(program, *words):
        return subprocess.check_output([tool(program), *words], cwd=work, text=True)

    names = [line for line in run("llvm-nm", "-gUj", runtime).splitlines() if line[:1] == "_"]
    assert {"___divdc3", "___mulsc3", "___isPlatformVersionAtLeast"} <= set(names)
    (work / "user.s").write_text("".join(f"bl {name}\n" for name in names))
    target = "--target=arm64-apple-ios17.0"
    run("clang", target, "-c", "user.s")
    run("llvm-ar", "x", runtime)
    run("llvm-ar", "qcs", "whole.a", "user.o", *run("llvm-ar", "t", runtime).split())
    link = [target, "-isysroot", sysroot, "-fuse-ld=lld", f"--ld-path={tool('ld64.lld')}"]
    run("clang", *link, "-dynamiclib", runtime, "-Wl,-force_load,whole.a", "-o", "user.dylib")
    assert set(names) <= set(run("llvm-nm", "-Uj", "user.dylib").split())
    assert not set(names) & set(run("llvm-nm", "-gj", "user.dylib").split())


def test_a_link_error_says_how_to_add_a_name_and_that_works(own):
    own.write("third_party/mine/a.c", calling("os_proc_available_memory"))
    advice = "write _os_proc_available_memory in third_party/darwin/libSystem.symbols"
    assert advice in own.refusal()
    own.write("third_party/darwin/libSystem.symbols", "\ufeff_os_proc_available_memory # why\r\n")
    assert own.build().did("Compile", "Link") == ["Link libmine"]
    assert imports(own)["_os_proc_available_memory"] == "libSystem"


def test_a_private_name_does_not_link_and_a_list_cannot_get_it_past_the_audit(own):
    own.write("third_party/mine/a.c", calling("ptrace"))
    assert "do without _ptrace: it is not public on iOS" in own.refusal()
    own.write("third_party/darwin/libSystem.symbols", "_ptrace\n")
    own.build()
    own.defaults, own.program, usual = [], ["torchkiln"], (own.defaults, own.program)
    run = own.attempt("audit", "dist/phone/Frameworks/mine.libmine.framework")
    own.defaults, own.program = usual
    assert run.status
    assert "it imports _ptrace, which is not public" in run.output


@pytest.mark.parametrize(
    ("said", "advice"),
    [
        ("error: library not found for -lbz2", "third_party/darwin/libbz2.symbols"),
        ("error: framework not found for -framework Security", "darwin/Security.symbols"),
        ("error: undefined symbol: std::__1::future()", "darwin/libc++.symbols"),
        ("error: undefined symbol: mine::f(int)", "add the source or library that defines it."),
    ],
)
def test_the_advice_fits_what_is_missing(said, advice):
    device = Project(STOCK).variant("ios-device")
    assert advice in link_advice(said, device)
    assert link_advice("error: duplicate symbol: f", device) == ""


WIDE = """\
typedef __int128 I;
typedef unsigned __int128 U;
#define EACH(T) \\
  __attribute__((minsize)) T T##_shifted(T a, int n) { return (a << n) ^ (a >> n); } \\
  T T##_divided(T a, T b) { return a / b + b % a; } \\
  int T##_overflows(T a, T b, T *c) { return __builtin_mul_overflow(a, b, c); } \\
  T T##_rounded(long double a) { return a; } \\
  long double T##_powered(T a, int n) { return __builtin_powil(a, n); }
EACH(I) EACH(U)
typedef long double _Complex C;
C mixed(C a, C b) { return a * b / (a + b); }
"""


@pytest.mark.parametrize("arch", ["arm64", "x86_64"])
def test_arithmetic_that_the_compiler_leaves_to_a_runtime_links(own, arch):
    simulator = f"extends: phone\nplatform: iphonesimulator\narch: {arch}\n"
    own.write(f"variants/{arch}.yaml", simulator)
    own.write("third_party/mine/a.c", WIDE)
    own.build(f"variant={arch}")
    library = own.root / f"build/{arch}/link/libmine.dylib"
    imported = subprocess.check_output([tool("llvm-nm"), "-uj", library], text=True).split()
    assert "___divti3" in imported
    assert not {"___ashlti3", "___muloti4", "___mulxc3", "___floattixf"}.intersection(imported)
