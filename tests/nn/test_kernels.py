"""torchkiln_nn's inner loops, on each kind of processor. checks/regressions/ tests its layers."""

import platform
from pathlib import Path

import pytest

from run.conftest import emulator  # noqa: F401
from run.machos import build, run
from torchkiln.declare.project import STOCK
from torchkiln.support import programs
from torchkiln.toolchain.llvm import find_llvm

PROGRAM = Path(__file__).with_name("kernels.cpp")
EXTENDED = {"x86_64": ["-mavx2", "-mfma", "-mf16c"], "arm64": ["-march=armv8.2-a+dotprod"]}


def flags(kind, arch):
    file = STOCK / f"third_party/torchkiln_nn/csrc/{kind}.cpp"
    return [f'-DKERNELS="{file}"', "-std=c++17", "-O1", *EXTENDED[arch] * (kind == "extended")]


@pytest.mark.parametrize("kind", ["baseline", "extended"])
def test_this_machines_kernels_agree_with_plain_loops(tmp_path, kind):
    arch = "x86_64" if platform.machine() == "x86_64" else "arm64"
    compiler = [find_llvm().clang, "--driver-mode=g++", *flags(kind, arch)]
    programs.run([*compiler, PROGRAM, "-o", tmp_path / "main"])
    assert programs.run([tmp_path / "main"]) == b"0 wrong\n"


@pytest.mark.parametrize(("kind", "device"), [("baseline", "a10"), ("extended", "a17")])
def test_a_phones_kernels_agree_with_plain_loops(emulator, tmp_path, kind, device):  # noqa: F811
    source = PROGRAM.read_text()
    program = build(tmp_path / "main", source, *flags(kind, "arm64"), language="c++")
    done = run(emulator, program, device=device)
    assert done.stdout == "0 wrong\n", done.stderr
