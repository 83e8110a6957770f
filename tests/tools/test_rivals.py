import ctypes
import json
import math
import os
import runpy
import subprocess
import sys
from array import array
from contextlib import closing
from xml.etree import ElementTree

import pytest

from measure.rivals import benchmark, counter, models, report
from measure.rivals.rows import LLAMA, ONNX, PLAIN, PREPARED, ROWS, UPSTREAM, choose_rows
from measure.rivals.runtimes import Runtime
from measure.rivals.store import SCRIPTS
from torchkiln.commands.grammar import run_command
from torchkiln.declare.project import STOCK, Project
from torchkiln.run.launch import Launch
from torchkiln.support.errors import KilnError
from torchkiln.toolchain.llvm import find_llvm

ROW = {row.name: row for row in ROWS}
WORKER = runpy.run_path(str(SCRIPTS / "worker.py"))

# As qemu does, it shows a block to the plugin once, and then does the plugin's operation on the
# running thread's own count each time that the block runs.
QEMU = """
#include <stddef.h>
#include <stdint.h>
typedef uint64_t u64;
typedef struct { u64 *board; size_t offset; } Entry;
typedef struct { size_t length; Entry entry; int operation; u64 operand; } Block;
typedef void OnCall(u64, unsigned, int64_t, u64, u64, u64, u64, u64, u64, u64, u64);
static u64 board[2];
static void (*on_block)(u64, Block *);
static OnCall *on_call;
void *qemu_plugin_scoreboard_new(size_t size) { return size == sizeof(u64) ? board : NULL; }
u64 qemu_plugin_u64_sum(Entry entry) { return entry.board[0] + entry.board[1]; }
size_t qemu_plugin_tb_n_insns(Block *block) { return block->length; }
void qemu_plugin_register_vcpu_tb_exec_inline_per_vcpu(Block *block, int op, Entry entry, u64 n) {
    *block = (Block){block->length, entry, op, n};
}
void qemu_plugin_register_vcpu_tb_trans_cb(u64 id, void (*f)(u64, Block *)) { on_block = f; }
void qemu_plugin_register_vcpu_syscall_cb(u64 id, OnCall *f) { on_call = f; }
void run_block(int thread, int length, int times) {
    Block block = {length};
    on_block(0, &block);
    u64 *count = &block.entry.board[thread];
    while (times--) *count = block.operand + (block.operation == 0 ? *count : 0);
}
void system_call(int number, int file, int size, int offset) {
    on_call(0, 0, number, file, 0, size, offset, 0, 0, 0, 0);
}
"""


@pytest.mark.skipif(sys.platform != "linux", reason="qemu's user mode is for Linux")
def test_the_counter_gives_every_threads_instructions_between_two_marks(tmp_path, monkeypatch):
    command = [find_llvm().clang, "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "qemu.so"]
    subprocess.run(command, input=QEMU.encode(), check=True)
    qemu = ctypes.CDLL(str(tmp_path / "qemu.so"), ctypes.RTLD_GLOBAL)
    plugin = ctypes.CDLL(str(counter.compile_counter(tmp_path)))
    assert plugin.qemu_plugin_install(ctypes.c_uint64(0), None, 0, None) == 0
    first = [10**6]

    def work(tick):
        qemu.run_block(0, 50, 7)
        tick()
        qemu.run_block(0, 1, first.pop() if first else 0)  # only the warm-up pays this
        qemu.run_block(0, 500, 10**7)
        tick()
        qemu.run_block(1, 3, 4)
        tick()
        qemu.run_block(0, 50, 7)
        return b"output"

    with pytest.raises(RuntimeError, match="not running under qemu"):
        WORKER["count_instructions"](work)

    def pread(file, size, offset, real=os.pread):
        qemu.system_call(67, file, size, offset)
        return real(file, size, offset)

    monkeypatch.setattr(os, "pread", pread)
    monkeypatch.setattr("gc.freeze", lambda: None)
    assert WORKER["count_instructions"](work) == ((500 * 10**7 + 12) / 2, b"output")

    with (tmp_path / "other").open("wb") as other:
        for number, size, offset in (63, 8, WORKER["MARK"]), (67, 9, WORKER["MARK"]), (67, 8, 0):
            qemu.system_call(number, other.fileno(), size, offset)
    assert (tmp_path / "other").read_bytes() == b""


def line_of(folder, title):
    lines = (folder / "rivals.md").read_text().splitlines()
    (line,) = (each for each in lines if each.startswith(f"| {title} |"))
    return [cell.strip() for cell in line.split("|")[2:-1]]


def test_the_table_and_the_chart_show_losses_and_gaps(tmp_path):
    counts = {PLAIN: 4e8, PREPARED: 1.5e8, "ExecuTorch": 1e8, ONNX: 2e8}
    row = ROW["MobileNetV2, instructions"]
    report.record(tmp_path, row, {name: {"figure": each} for name, each in counts.items()})
    token = {PLAIN: {"fault": "failed"}, PREPARED: {"figure": 0.008}}
    token[LLAMA] = {"figure": 0.01, "version": "7"}
    report.record(tmp_path, ROW["SmolLM2 token, 4 bits, one thread"], token)
    prompt = {LLAMA: {"fault": "could not be had"}, UPSTREAM: {"figure": 0.3, "error": 0.9}}
    report.record(tmp_path, ROW["SmolLM2 prompt, 8 bits, one thread"], prompt)

    verdict = "**1.50 of ExecuTorch**, 0.75 of ONNX Runtime"
    assert line_of(tmp_path, "MobileNetV2") == ["400", "150", "100", "200", "", "", verdict]
    assert line_of(tmp_path, "SmolLM2 token, 4 bits") == [
        *("failed", "8.00 (125 a second)", "", "", "10.0 (100 a second)", "", "0.80 of llama.cpp")
    ]
    assert line_of(tmp_path, "SmolLM2 prompt, 8 bits") == [
        *("not run", "not run", "", "", "could not be had", "300 (output off by 90%)", "")
    ]
    assert "The rivals are llama.cpp 7." in (tmp_path / "rivals.md").read_text()
    texts = [each.text for each in ElementTree.parse(tmp_path / "rivals.svg").iter()][1:]
    texts = list(filter(None, texts))
    assert texts[-5:] == [
        *("MobileNetV2, instructions (ExecuTorch)", "4.00", "1.50"),
        *("SmolLM2 token, 4 bits, one thread (llama.cpp)", "0.80"),
    ]


def test_counts_of_two_runs_are_joined_but_times_are_not(tmp_path):
    for name in ("ResNet-18, instructions", "ResNet-18, one thread"):
        for entrant in (ONNX, PLAIN):
            report.record(tmp_path, ROW[name], {entrant: {"figure": 1}})
    assert [list(each) for each in report.read_results(tmp_path).values()] == [
        [ONNX, PLAIN],
        [PLAIN],
    ]


@pytest.mark.parametrize("name", ["rivals.json", "rivals.md"])
def test_a_file_of_the_users_is_refused_before_any_work(tmp_path, name):
    (tmp_path / name).write_text("[]")
    with pytest.raises(KilnError, match="did not write"):
        run_command("measure", ["rivals", "--into", str(tmp_path)], Project(STOCK))
    assert [(each.name, each.read_text()) for each in tmp_path.iterdir()] == [(name, "[]")]


def test_words_and_the_variant_narrow_the_rows():
    def names(*words, variant=None):
        return [row.name for row in choose_rows(words, variant)]

    assert names() == list(ROW)
    assert names("resnet", "TWO") == ["ResNet-18, two threads"]
    assert names("resnet", variant="ios-device") == ["ResNet-18, instructions"]
    with pytest.raises(KilnError, match="did you mean 'perplexity'"):
        names("perplexty")
    with pytest.raises(KilnError, match="use ios-device or linux-host"):
        names(variant="macos")


def floats(*values):
    return array("f", values).tobytes()


def test_a_common_offset_hides_no_error():
    assert benchmark.distance(floats(1001, 999), floats(999, 1001)) == pytest.approx(2)
    assert benchmark.distance(floats(1), floats(1, 2)) == math.inf


RUNTIME = """
import array, json, os
def cnn(request):
    print("noise", flush=True)
    plan = json.loads((request.folder / "plan").read_text())[request.way]
    if plan == "crash":
        os._exit(3)
    return lambda tick: (tick(), tick(), array.array("f", plan).tobytes())[2]
"""


@pytest.fixture
def bench(tmp_path, monkeypatch):
    """Its runtime answers with what the file `plan` says, through the real worker."""
    (tmp_path / "scripted.py").write_text(RUNTIME)
    (tmp_path / "expected").write_bytes(floats(1, 2, 3))
    python = Launch((sys.executable, "-B"), {"PYTHONPATH": str(tmp_path)})
    monkeypatch.setattr(models, "cnn", lambda function: tmp_path)
    monkeypatch.setattr(benchmark, "ROUNDS", 2)
    with closing(benchmark.Bench(Runtime(python, "1", {"module": "scripted"}))) as bench:
        yield bench


@pytest.mark.parametrize(
    ("plan", "fault", "message"),
    [
        ([1, 2, 3.1], "wrong output", "off by 0.07"),
        ([1, 2, math.nan], "wrong output", "off by nan"),
        (["text"], "failed", "TypeError"),
        ("crash", "failed", "exited with status 3\nnoise"),
    ],
)
def test_a_fault_costs_only_its_own_figure(bench, tmp_path, capsys, plan, fault, message):
    (tmp_path / "plan").write_text(json.dumps({"plain": plan, "prepared": [1, 2, 3]}))
    results = bench.run(ROW["ResNet-18, one thread"], [PLAIN, PREPARED])
    assert results[PLAIN] == {"fault": fault}
    assert results[PREPARED]["error"] == 0 < results[PREPARED]["figure"]
    assert message in capsys.readouterr().err


def test_a_rival_that_cannot_be_had_is_named_so(bench, monkeypatch):
    def refuse(emulated):
        raise KilnError("pip", "it failed", "check the network.")

    monkeypatch.setitem(benchmark._RIVALS, ONNX, refuse)
    assert bench.run(ROW["ResNet-18, one thread"], [ONNX]) == {ONNX: {"fault": "could not be had"}}
