"""The table of late symbols, against the pinned headers, and the rule that reads it."""

import re
import subprocess

import pytest

from apple.dylibs import SYSTEM, calling, link, tool
from audit.containers import make_wheel, named, verdicts
from torchkiln.apple.macho import parse_version
from torchkiln.audit.arrivals import arrival_of
from torchkiln.declare.project import STOCK, Project
from torchkiln.plan.sysroot import header_flags
from torchkiln.plan.tree import Tree
from torchkiln.sources.store import Store
from torchkiln.toolchain.declared import exported, identifier
from torchkiln.toolchain.stubs import read_symbols

MORE_HEADERS = ("libproc.h", "os/workgroup.h", "simd/simd.h", "xpc/xpc.h", "zlib.h")
# The headers declare these with no attribute.
UNMARKED = {"at_quick_exit", "quick_exit"}
# Each takes something from a newer libc++, unless the headers know that the target lacks it.
CPP = """
#include <atomic>
#include <barrier>
#include <charconv>
#include <exception>
#include <expected>
#include <fstream>
#include <functional>
#include <memory_resource>
#include <sstream>
auto read(char *path) { std::stringstream s; s << std::ifstream(path).rdbuf(); return s.str(); }
void write(const char *path) { std::ofstream(path) << std::ostringstream("a").str(); }
void call(std::function<void()> &function) { function(); }
int value(std::expected<int, int> &result) { return result.value(); }
auto keep(int error) { return std::make_exception_ptr(error); }
#if _LIBCPP_AVAILABILITY_HAS_SYNC
void wait(std::atomic<int> &flag) { flag.wait(0); flag.notify_all(); }
void meet() { std::barrier<>(2).arrive_and_wait(); }
#endif
#if _LIBCPP_AVAILABILITY_HAS_TO_CHARS_FLOATING_POINT
auto text(char *to, double x) { return std::to_chars(to, to + 9, x); }
#endif
#if _LIBCPP_AVAILABILITY_HAS_PMR
void *pool() { return new std::pmr::unsynchronized_pool_resource; }
#endif
"""


@pytest.fixture(scope="module")
def headers():
    if not (pinned := Store().find(Project(STOCK).recipes()["darwin"].pin)):
        pytest.skip("run `./scons libc10` first, as `./scons test` does")
    return Tree(str(pinned.folder), None)


def clang(headers, target, language, source, *flags):
    command = [tool("clang"), f"--target={target}", *header_flags(headers, language), *flags]
    return subprocess.run(
        [*command, f"-x{language}", "-"], input=source.encode(), capture_output=True
    )


@pytest.mark.parametrize(
    ("system", "target", "oldest"), [("ios", "arm64", "13.0"), ("macos", "x86_64", "10.15")]
)
def test_the_table_agrees_with_every_attribute_of_the_c_headers(headers, system, target, oldest):
    target = f"{target}-apple-{system}{oldest}"
    listed = read_symbols((STOCK / "third_party/darwin/libSystem.headers").read_text())
    source = "".join(
        f"#if __has_include(<{name}>)\n#include <{name}>\n#endif\n"
        for name in (*listed, *MORE_HEADERS)
    )
    with open(headers.path("libc/darwin/libSystem.tbd")) as stub:
        names = set(map(identifier, exported(stub.read(), "arm64-macos")))
    names |= {"crc32_combine", "crc32_combine_gen", "crc32_combine_op"}
    names &= set(re.findall(r"\w+", clang(headers, target, "c", source, "-E").stdout.decode()))
    source += f"void use(void) {{ {''.join(f'(void)&{name};' for name in sorted(names))} }}"
    flags = ("-fsyntax-only", "-fno-builtin", "-Wunguarded-availability", "-ferror-limit=0")
    flags += ("-fno-caret-diagnostics", "-fno-spell-checking")
    said = clang(headers, target, "c", source, *flags).stderr.decode()
    late = dict(re.findall(r"'(\w+)' is only available on \w+ ([\d.]+)", said))
    names -= UNMARKED | set(
        re.findall(r"(?:identifier '|')(\w+)'(?: is unavailable|$)", said, re.M)
    )

    def in_table(name):
        return max(getattr(arrival_of(f"_{name}"), system, None) or (), parse_version(oldest))

    assert len(names) > 2000 and len(late) > 50
    assert {
        n: late.get(n) for n in names if in_table(n) != parse_version(late.get(n, oldest))
    } == {}


def test_the_table_has_what_libcxx_keeps_from_an_older_system(headers):
    def imports(version, *flags):
        target = f"arm64-apple-ios{version}"
        done = clang(headers, target, "c++", CPP, "-std=c++23", "-c", "-o-", *flags)
        assert done.returncode == 0, done.stderr.decode()
        nm = subprocess.run([tool("llvm-nm"), "-uj", "-"], input=done.stdout, capture_output=True)
        return set(nm.stdout.decode().split())

    def too_new(names, version):
        return {n for n in names if arrival_of(n) and arrival_of(n).ios > parse_version(version)}

    oldest, usual = imports("13.0"), imports("17.0")
    newest = imports("17.0", "-D_LIBCPP_HAS_NO_VENDOR_AVAILABILITY_ANNOTATIONS")
    assert too_new(oldest, "13.0") == too_new(usual, "17.0") == set()
    assert too_new(newest, "17.0") == newest - usual != set()
    # The code that only a newer system gets also uses some old symbols.
    old = "steady_clock|sleep_for|__throw_"
    later = {name for name in usual - oldest if "St3__1" in name and not re.search(old, name)}
    assert too_new(usual, "13.0") == later != set()


@pytest.mark.parametrize(
    ("symbol", "minimum", "form", "refused"),
    [
        ("preadv", "13.0", "bound", True),
        ("preadv", "13.0", "looked up", True),
        ("preadv", "13.0", "weak", False),
        ("preadv", "14.0", "bound", False),
        ("sgesv$NEWLAPACK", "16.3", "bound", True),
        ("sgesv$NEWLAPACK", "16.4", "bound", False),
    ],
)
def test_a_wheel_imports_nothing_newer_than_its_tag(tmp_path, symbol, minimum, form, refused):
    source = calling(symbol)
    if form == "weak":
        source = source.replace(";", " __attribute__((weak_import));", 1)
    how = {"links": {SYSTEM: [symbol]}}
    if form == "looked up":
        how = {"flags": ["-undefined", "dynamic_lookup"]}
    binary = link(named("demo.lib"), source, minimum=minimum, sdk="18.1", **how)
    tag = f"cp313-cp313-ios_{minimum.replace('.', '_')}_arm64_iphoneos"
    found = verdicts(make_wheel(tmp_path, {"demo/lib.so": binary}, tag=tag))
    assert found - {"error dynamic-lookup"} == ({"error unavailable-symbol"} if refused else set())
