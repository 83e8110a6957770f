"""The lite runtime's generator, on the real torchgen."""

import re
import subprocess
import sys

import pytest

from torchkiln.declare.project import STOCK


def test_the_whole_lite_runtime_has_each_quantized_header_that_it_includes(tmp_path):
    tree = STOCK / "build/src/pytorch"
    if not tree.is_dir():
        pytest.skip("run `./scons sources` first; `./scons test` fetches them too")
    for folder in ("aten", "torchgen"):
        (tmp_path / folder).symlink_to(tree / folder)
    (tmp_path / "out").mkdir()
    (tmp_path / "selection.txt").write_text("*\n")
    script = (STOCK / "third_party/pytorch/select_operators.py").read_text()
    subprocess.run([sys.executable, "-B", "-c", script], cwd=tmp_path, check=True)

    out = tmp_path / "out"
    texts = [file.read_text() for file in out.rglob("*") if file.is_file()]
    pattern = r"#include <(ATen/QuantizedCPU\S+|\S+_quantizedcpu_dispatch\.h)>"
    wanted = {name for text in texts for name in re.findall(pattern, text)}
    assert {"ATen/QuantizedCPUFunctions.h", "ATen/ops/clone_quantizedcpu_dispatch.h"} <= wanted
    assert [name for name in wanted if not (out / "include" / name).is_file()] == []
