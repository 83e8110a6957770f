"""The GPU features' commands, planned for a stand-in Xcode and compared with upstream's CMake."""

import itertools
import re
import runpy
import shlex
import subprocess
import sys
from functools import cache

import pytest

from apple.xcode import Xcode
from toolchain.installed import tool
from torchkiln.declare.project import STOCK, Project
from torchkiln.plan.context import Context
from torchkiln.plan.plan import Plan
from torchkiln.plan.request import Request
from torchkiln.sources.store import Store
from torchkiln.steps.ledger import Ledger
from torchkiln.steps.shell import Shell
from torchkiln.support.errors import KilnError
from torchkiln.support.globs import matcher

ATEN = "aten/src/ATen/"
#: Each feature's variant, its option in CMake, and its components.
FEATURES = {
    "metal": ("ios-device", "USE_PYTORCH_METAL", ("metal", "metal-c++", "metal-export")),
    "coreml": ("ios-device", "USE_COREML_DELEGATE", ("coreml", "coreml-backend", "coreml-c++")),
    "mps": ("macos-arm64", "USE_MPS", ("mps", "mps-c++")),
}


@pytest.fixture(scope="module")
def upstream():
    pristine = Store().find(Project(STOCK).recipes()["pytorch"].pin)
    if pristine is None:
        pytest.skip("run `./scons sources` first; `./scons test` fetches them too")
    return pristine


@pytest.fixture(scope="module")
def plan(tmp_path_factory, upstream):
    @cache
    def make(base, features, xcode=True):
        root = tmp_path_factory.mktemp("gpu")
        (root / "variants").mkdir()
        (root / "variants/gpu.yaml").write_text(f"extends: {base}\nfeatures: {features}\n")
        with pytest.MonkeyPatch.context() as patch:
            if xcode:
                patch.setenv("PATH", str(Xcode(root / "Xcode.app").folder), prepend=":")
            patch.chdir(root)
            made = Plan(Context(Project(root), Request("gpu", fetch=False), Ledger(), Shell()))
            made.binaries.shipped()
        return made

    return make


@pytest.fixture(params=FEATURES)
def feature(request):
    return request.param


@pytest.fixture
def planned(plan, feature):
    return plan(FEATURES[feature][0], f"{{{feature}: on}}")


def globbed(upstream, *variables):
    """What ATen's CMakeLists.txt puts in these variables."""
    text, patterns = upstream.read(f"{ATEN}CMakeLists.txt").decode(), []
    for variable in variables:
        kind, words = re.search(rf"file\((GLOB\w*) {variable} ([^)]*)\)", text).groups()
        wild = "/**" if kind == "GLOB_RECURSE" else "/*"
        patterns += [ATEN + word.replace("/*", wild) for word in re.findall(r'"(.*?)"', words)]
    return set(filter(matcher(patterns), upstream.files))


def flags_by_file(plan, *components):
    return {
        file.removeprefix("build/src/pytorch/"): each.flags
        for name in components
        for each in plan.binaries.compiled[name]
        for file in each.files
    }


def frameworks(plan):
    link = plan.binaries.link("libtorch_cpu").flags
    return {name for flag, name in itertools.pairwise(link) if flag == "-framework"}


def words_of(upstream, file, pattern):
    """The flags that a pattern's group finds in one of upstream's files."""
    return [w for found in re.findall(pattern, upstream.read(file).decode()) for w in found.split()]


def upstreams_flags(upstream, feature, file):
    """What upstream's release build on clang gives a file of this feature."""
    top, library = "CMakeLists.txt", "caffe2/CMakeLists.txt"
    # CMake compiles a .mm file with the flags of C++, unless Objective-C++ is enabled.
    enablers = words_of(upstream, library, r"if\((.*)\)\n *enable_language\(OBJC OBJCXX")
    if file.endswith(".mm") and FEATURES[feature][1] in enablers:
        flags = words_of(upstream, top, r'CMAKE_OBJCXX_FLAGS " (.*)"') if feature == "mps" else []
    else:
        flags = [
            # The version of the ABI is for Linux alone.
            *words_of(upstream, top, r'if_supported\("(-f(?!abi-version)\S+)" CMAKE_CXX_FLAGS\)'),
            *words_of(upstream, "cmake/MiscCheck.cmake", r'CAFFE2_VISIBILITY_FLAG "(.*)"'),
            *words_of(upstream, "cmake/public/utils.cmake", r"LANGUAGE:CXX>: (-f\S+)>"),
        ]
    if feature != "mps" and file.endswith(".mm"):
        flags.append("-fobjc-arc")  # from scripts/build_ios.sh, which the pin leaves out
    own = rf'{re.escape(file.removeprefix("torch"))} PROPERTIES COMPILE_FLAGS "(.*)"'
    return flags + words_of(upstream, library, own)


@cache
def in_effect(target, suffix, *flags):
    """What clang's driver makes of them, once it has applied its defaults and the overrides."""
    language = {"mm": "objective-c++", "cpp": "c++"}[suffix]
    command = [tool("clang"), "-###", target, "-std=gnu++17", "-O2", *flags, "-x", language]
    said = subprocess.run([*command, "-c", "-"], capture_output=True, text=True, check=True).stderr
    # The driver passes these on if it is told to, though the compiler assumes them for C++17.
    assumed = {"-faligned-allocation", "-ffp-exception-behavior=ignore", "-fvisibility=default"}
    return set(shlex.split(said.splitlines()[-1])) - assumed


def bear_on_code(flags):
    """The level of optimization and the processor are ours to choose, for the whole library."""
    others = r"-(D|I|O|W|w$|mcpu=|std=|-target=|ffile-prefix-map=|f(color-)?diagnostics)"
    return [flag for flag in flags if not re.match(others, flag)]


def macros(flags):
    return {flag[2:] for flag in flags if flag.startswith("-D")}


def test_the_files_are_upstreams(planned, feature, upstream):
    listed = words_of(upstream, "caffe2/CMakeLists.txt", r"set\(COREML_DELEGATE_SRCS([^)]*)\)")
    wanted = {
        "metal": globbed(upstream, "native_metal_srcs") - globbed(upstream, "metal_test_srcs"),
        "coreml": {name.replace("${TORCH_SRC_DIR}", "torch") for name in listed},
        "mps": globbed(upstream, "mps_cpp", "mps_mm", "native_mps_cpp", "native_mps_mm")
        | {"build/gen/torchgen-mps/ATen/RegisterMPS.cpp"},
    }
    assert flags_by_file(planned, *FEATURES[feature][2]).keys() == wanted[feature]


def test_no_flag_is_missing_and_none_is_extra(planned, feature, upstream):
    differences = {}
    for file, flags in flags_by_file(planned, *FEATURES[feature][2]).items():
        target = next(flag for flag in flags if flag.startswith("--target="))
        ours, theirs = (
            in_effect(target, file.rpartition(".")[2], *bear_on_code(each))
            for each in (flags, upstreams_flags(upstream, feature, file))
        )
        if ours != theirs:
            differences[file] = {"missing": theirs - ours, "extra": ours - theirs}
    assert differences == {}


def test_no_macro_is_missing_and_none_is_extra(plan, planned, feature, upstream):
    """Upstream gives its macros to the whole library, and we to each file that can see them.

    So the other objects stay those of a build without Metal or Core ML. Upstream leaves
    USE_PYTORCH_METAL out of the .mm files, though only one of those reads it, to register Metal.
    """
    base, option, components = FEATURES[feature]
    appended = rf'if\({option}\)\n(?: *string\(APPEND \w+ ".*"\)\n)+'
    block = re.search(appended, upstream.read("CMakeLists.txt").decode())[0]
    private = rf"(?s)if\({option}\)\n  if[^\n]*\n *add_dep.*?definitions\(torch_cpu PRIVATE (\w+)"
    theirs = {*re.findall(r"-D(\w+)", block), *words_of(upstream, "caffe2/CMakeLists.txt", private)}
    (usual,) = {
        frozenset(macros(flags)) for flags in flags_by_file(plan(base, "{}"), "aten").values()
    }
    own = [macros(flags) for flags in flags_by_file(planned, *components).values()]
    assert all(each >= usual for each in own)
    assert set().union(*own) - usual == theirs

    compiled = flags_by_file(planned, *planned.binaries.compiled)
    pattern = re.compile(rf"\b({'|'.join(theirs)})\b".encode())
    for file in filter(matcher(["{aten,c10,caffe2,torch}/**.{h,cpp,mm}"]), upstream.files):
        if read := set(map(bytes.decode, pattern.findall(upstream.read(file)))):
            # Any file may include a header.
            readers = flags_by_file(planned, "aten", "python-core") if file[-2:] == ".h" else [file]
            assert all(read <= macros(compiled[each]) for each in readers), file


def test_the_frameworks_are_upstreams_and_those_that_the_files_import(planned, feature, upstream):
    """Upstream links MPS's weakly, for systems older than ours. For iOS it links nothing."""
    folders = {
        "metal": f"{ATEN}native/metal",
        "coreml": "torch/csrc/jit/backends/coreml/objc",
        "mps": f"{ATEN}{{mps,native/mps}}",
    }
    files = filter(matcher([f"{folders[feature]}/**.{{h,mm}}"]), upstream.files)
    code = b"".join(map(upstream.read, files)).decode()
    imported = set(re.findall(r"#(?:import|include) <([A-Z]\w+)/", code)) - {"ATen"}
    assert frameworks(planned) - {"Accelerate"} == imported
    if feature == "mps":
        assert imported == set(words_of(upstream, "CMakeLists.txt", r"-weak_framework (\w+)"))


def test_mps_exports_what_libtorch_python_calls(plan, upstream, tmp_path):
    """PyTorch's cmake/public/utils.cmake:430 hides symbols in C++ files only."""
    header = upstream.read(f"{ATEN}native/mps/MetalShaderLibrary.h")
    assert b"\nclass MetalKernelFunction {" in header  # with no TORCH_API
    file = f"{ATEN}native/mps/OperationUtils.mm"
    assert b"MetalKernelFunction::startEncoding" in upstream.read(file)
    flags = flags_by_file(plan("macos-arm64", "{mps: on}"), "mps")[file]
    (tmp_path / "a.mm").write_text("struct Kernel { void start(); }; void Kernel::start() {}")
    subprocess.run([tool("clang"), *flags, "-c", "a.mm"], cwd=tmp_path, check=True)
    listing = subprocess.check_output([tool("llvm-nm"), "-m", "a.o"], cwd=tmp_path)
    assert b") external __ZN6Kernel5startEv" in listing


def test_the_headers_with_mps_hide_the_ordinary_ones(plan):
    planned = plan("macos-arm64", "{mps: on}")
    for flags in flags_by_file(planned, "native", "python-bindings").values():
        assert flags.index("-Ibuild/gen/torchgen-mps") < flags.index("-Ibuild/gen/torchgen")


def test_every_shader_header_that_mps_includes_is_made(upstream, tmp_path, monkeypatch):
    for path in globbed(upstream, "native_mps_metal"):
        (tmp_path / path.rpartition("/")[2]).write_bytes(upstream.read(path))
    monkeypatch.setattr(sys, "argv", ["", str(tmp_path), str(tmp_path / "out")])
    runpy.run_path(str(STOCK / "third_party/pytorch/embed_shaders.py"))
    code = b"".join(map(upstream.read, globbed(upstream, "native_mps_mm"))).decode()
    included = set(re.findall(r"<ATen/native/mps/(\w+_metallib\.h)>", code))
    assert included
    assert included <= {file.name for file in (tmp_path / "out").iterdir()}


@pytest.mark.skipif(sys.platform == "darwin", reason="a Mac has Xcode's SDK")
@pytest.mark.parametrize(
    ("base", "feature"), [("ios-device", "metal"), ("ios-device", "coreml"), ("macos-arm64", "mps")]
)
def test_the_open_sysroot_refuses_them(plan, base, feature):
    with pytest.raises(KilnError, match=f"feature {feature}: the open sysroot lacks its headers"):
        plan(base, f"{{{feature}: on}}", xcode=False)
