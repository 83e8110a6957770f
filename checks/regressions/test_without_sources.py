"""What works, and what says why not, in an app that ships only bytecode."""

import _imp
import importlib.util
import inspect
import os
import py_compile
import sys
from types import SimpleNamespace

import pytest
import torch
from torch import nn


@pytest.fixture(autouse=True)
def _no_sources(monkeypatch):
    def findsource(thing):
        raise OSError("could not get source code")

    monkeypatch.setattr(inspect, "findsource", findsource)


def import_again(name, monkeypatch):
    """Runs a module as a new one beside the first, which may have been loaded with its source."""
    original = importlib.util.find_spec(name)
    module = importlib.util.module_from_spec(original)
    module.__name__ = f"{name}_again"
    monkeypatch.setitem(sys.modules, module.__name__, module)
    exec(original.loader.get_code(name), vars(module))
    return module


@pytest.mark.filterwarnings("error:Unable to retrieve source")
@pytest.mark.parametrize(
    ("name", "member"),
    [
        ("torch._dynamo.config", "cache_size_limit"),
        ("torch.fx.experimental._config", "translation_validation"),
        ("torch.distributed.optim.functional_sgd", "_FunctionalSGD"),
        ("torch.nn.modules.rnn", "LSTM"),
        ("torch.utils.mkldnn", "to_mkldnn"),
    ],
)
def test_a_module_that_reads_its_source_imports(name, member, monkeypatch):
    assert hasattr(import_again(name, monkeypatch), member)


def test_a_model_trains_and_is_traced():
    torch.manual_seed(0)
    model, x = nn.LSTM(2, 2), torch.ones(3, 2)
    before = model(x)[0].sum()
    before.backward()
    torch.optim.AdamW(model.parameters()).step()
    assert torch.jit.trace(model, x)(x)[0].sum() < before


def test_a_quantized_model_is_traced():
    model = torch.ao.quantization.quantize_dynamic(nn.Sequential(nn.Linear(2, 2)))
    x = torch.ones(1, 2)
    assert torch.equal(torch.jit.trace(model, x)(x), model(x))


def test_forward_mode_has_its_decompositions(monkeypatch):
    graphs = {}
    monkeypatch.setattr(torch.jit, "_register_decomposition", graphs.__setitem__)
    import_again("torch._decomp.decompositions_for_jvp", monkeypatch)
    operator = torch.ops.aten._softmax_backward_data.default
    decomposed = torch._C._create_function_from_graph("decomposed", graphs[operator])
    arguments = torch.tensor([1.0, 2.0]), torch.tensor([0.25, 0.75]), 0, torch.float32
    torch.testing.assert_close(decomposed(*arguments), operator(*arguments))


@pytest.mark.group("fixes")
def test_dynamo_knows_a_package_by_its_bytecode():
    from torch._dynamo.trace_rules import _module_dir

    assert _module_dir(SimpleNamespace(__file__="/app/torch/__init__.pyc")) == "/app/torch/"


@pytest.mark.group("fixes")
def test_dynamo_knows_code_that_was_compiled_elsewhere(monkeypatch):
    from torch._dynamo import trace_rules

    for function, folder in ((inspect.unwrap, "library"), (nn.Linear.forward, "site/torch/nn")):
        name = os.path.basename(function.__code__.co_filename)
        moved = function.__code__.replace(co_filename=f"/builder/{folder}/{name}")
        monkeypatch.setattr(function, "__code__", moved)
    code = torch._bytecode.__loader__.get_code("torch._bytecode")
    _imp._fix_co_filename(code, "/builder/site/torch/_bytecode.py")
    again = {"__file__": torch._bytecode.__file__}
    exec(code, again)
    monkeypatch.setattr(torch._bytecode, "source_path", again["source_path"])

    assert trace_rules.check(inspect.unwrap)
    assert trace_rules.check(nn.Linear.forward)
    assert not trace_rules.check(nn.Linear.forward, is_inlined_call=True)
    assert not trace_rules.check_file("/builder/app/main.py").skipped


@pytest.mark.skipif(sys.version_info >= (3, 14), reason="dynamo does not run on Python 3.14")
@pytest.mark.group("fixes")
def test_an_exported_module_is_exported_again():
    model, x = nn.Linear(2, 2), torch.ones(1, 2)
    first = torch.export.export(model, (x,)).module()
    assert torch.equal(torch.export.export(first, (x,)).module()(x), model(x))


@pytest.mark.group("fixes")
def test_dynamo_finds_a_backend_without_its_source(tmp_path, monkeypatch):
    from torch._dynamo.utils import import_submodule

    (tmp_path / "bare").mkdir()
    for name in ("__init__", "backend"):
        (tmp_path / "source.py").write_text("FOUND = True")
        py_compile.compile(tmp_path / "source.py", tmp_path / f"bare/{name}.pyc")
    monkeypatch.syspath_prepend(tmp_path)
    import_submodule(package := importlib.import_module("bare"))
    assert package.backend.FOUND


class Doubler(nn.Module):
    def forward(self, x):
        return x * 2


class Plain:
    def __init__(self):
        self.count = 0


@pytest.mark.parametrize("thing", [Doubler(), nn.Linear(1, 1), Plain, Doubler.forward])
def test_scripting_says_what_to_do(thing):
    with pytest.raises(OSError, match=r"requires source access.*torch\.jit\.load"):
        torch.jit.script(thing)
