"""Checks that a torch build works, by value. Needs only torch and NumPy, so it runs on a device.

    python acceptance.py [--junit FILE] [--list] [WORD ...]

Words select the checks whose names contain them. In an app, call `acceptance.main([])`; it
returns 0 when all is well.
"""

import argparse
import contextlib
import ctypes
import functools
import gc
import importlib.util
import io
import json
import math
import mmap
import os
import platform
import random
import re
import resource
import sys
import tempfile
import textwrap
import threading
import time
import traceback
import warnings
import weakref
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from xml.etree import ElementTree

# ruff: noqa: E402
TORCH_WAS_IN_USE = "torch" in sys.modules  # By an app, or by an earlier run of the checks.

import numpy as np
import torch
import torch.nn.functional as F
from torch import nn
from torch.utils.data import DataLoader, TensorDataset

IOS = sys.platform == "ios"
HAS_DYNAMO = sys.version_info < (3, 14)
CHECKS: list[Callable[[], None]] = []


class Skipped(Exception):
    pass


def check(function):
    CHECKS.append(function)
    return function


def require(condition, reason):
    if not condition:
        raise Skipped(reason)


def needs(group):
    """Skip a check where this group of patches was left out."""

    def decorate(function):
        @functools.wraps(function)
        def checked():
            applied = getattr(torch.version, "patch_groups", [group])
            require(group in applied, f"this torch was built without the group {group}")
            function()

        return checked

    return decorate


def array(value):
    return value.detach().resolve_conj().numpy() if torch.is_tensor(value) else np.asarray(value)


def close(actual, expected, tolerance=1e-5):
    """NumPy judges, so that a broken torch comparison cannot pass itself."""
    actual, expected = array(actual), array(expected)
    assert actual.shape == expected.shape, f"shape {actual.shape}, not {expected.shape}"
    np.testing.assert_allclose(actual, expected, rtol=tolerance, atol=tolerance, equal_nan=False)


@contextlib.contextmanager
def raises(kind, pattern):
    try:
        yield
    except kind as error:
        assert re.search(pattern, str(error)), f"{error!r} does not mention {pattern!r}"
    else:
        raise AssertionError(f"{kind.__name__} was not raised")


@contextlib.contextmanager
def warns_once(pattern):
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", UserWarning)
        yield
    shown = [str(each.message) for each in caught if each.category is UserWarning]
    assert len(shown) == 1 and re.search(pattern, shown[0]), shown


def small_network():
    return nn.Sequential(nn.Linear(4, 8), nn.ReLU(), nn.Linear(8, 2))


def network_in_numpy(network, x):
    w1, b1, w2, b2 = map(array, network.parameters())
    return np.maximum(array(x) @ w1.T + b1, 0) @ w2.T + b2


def convolve(x, weight, bias):
    windows = np.lib.stride_tricks.sliding_window_view(array(x), weight.shape[2:], axis=(2, 3))
    return np.einsum("nchwij,ocij->nohw", windows, array(weight)) + array(bias)[:, None, None]


def softmax(x):
    powers = np.exp(x - x.max(-1, keepdims=True))
    return powers / powers.sum(-1, keepdims=True)


# Start-up and memory


@check
def startup_names():
    """These come with torch, or with the first optimizer, and programs rely on it."""
    assert torch.fx.Graph and torch.export.export and torch.distributions.Normal
    assert torch.utils._pytree.tree_leaves(torch.Size([2, 3])) == [2, 3]
    torch.optim.SGD(small_network().parameters())
    assert torch.utils.checkpoint.checkpoint and torch._dynamo.disable


@check
def startup_meta_kernels():
    # TorchScript makes the tensor in C++, and cholesky's only meta kernel is in Python.
    body = "return torch.cholesky(torch.ones(3, 3).to(torch.device('meta'))).shape"
    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(script(body, "()")).result() == [3, 3]


def page_faults_to_read(tensor):
    def so_far():
        usage = resource.getrusage(resource.RUSAGE_SELF)
        return usage.ru_minflt + usage.ru_majflt

    pages = array(tensor)[:: mmap.PAGESIZE]
    before = so_far()
    pages.max()
    return so_far() - before


@check
def mapped_weights():
    weights = torch.full((32 << 20,), 7, dtype=torch.uint8)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "weights.pt")
        torch.save(weights, path)
        path.chmod(0o444)  # As in an app's bundle.
        contents = path.read_bytes()
        mapped = torch.load(path, mmap=True)
        # A mapping keeps the file's layout, and its pages arrive only as they are read. One fault
        # can bring 2 MB, and a copy needs none.
        offset = contents.index(bytes([7]) * 64)
        assert (mapped.data_ptr() - offset) % mmap.PAGESIZE == 0
        assert page_faults_to_read(mapped) >= 8
        assert (array(mapped) == 7).all()
        mapped[0] = 1
        assert path.read_bytes() == contents


@check
def default_thread_count():
    require(not TORCH_WAS_IN_USE, "the app may have chosen the number")
    require(not {"OMP_NUM_THREADS", "MKL_NUM_THREADS"} & set(os.environ), "a variable sets it")
    system = ctypes.CDLL(None)
    require(hasattr(system, "sysctlbyname"), "only on Apple's systems")
    cores, size = ctypes.c_int(), ctypes.c_size_t(4)
    name, nothing = b"hw.perflevel0.physicalcpu", ctypes.c_size_t(0)
    failed = system.sysctlbyname(name, ctypes.byref(cores), ctypes.byref(size), None, nothing)
    require(not failed, "the system does not tell kinds of core apart")
    assert torch.get_num_threads() == cores.value, (torch.get_num_threads(), cores.value)


# Tensors


@check
def tensor_arithmetic():
    close(torch.arange(4.0) * 2 + 1, [1, 3, 5, 7])
    close(torch.tensor([7, -7]) // 2, [3, -4])
    close(torch.tensor([1 + 2j]) / torch.tensor([3 - 4j]), [-0.2 + 0.4j])
    assert (torch.ones(1, dtype=torch.int8) + torch.ones(1, dtype=torch.half)).dtype == torch.half
    # Long and odd, to reach the vector code, its scalar tail and the thread pool.
    x = torch.rand(100_003, dtype=torch.float64) + 0.1
    for name in ("exp", "log", "sin", "cos", "tanh", "sqrt", "log1p", "expm1"):
        close(getattr(torch, name)(x), getattr(np, name)(array(x)), 1e-12)
        close(getattr(torch, name)(x.float()), getattr(np, name)(array(x)))


@check
def tensor_reductions():
    x = torch.randn(300, 301, dtype=torch.float64)
    for name in ("sum", "mean", "argmax", "cumsum"):
        close(getattr(x, name)(1), getattr(array(x), name)(1))
    close(x.std(0), array(x).std(0, ddof=1))
    close(x.sort(1).values, np.sort(array(x), 1))
    close(torch.tensor([3, 1, 3, 2]).unique(), [1, 2, 3])
    close(torch.tensor([3, 9, 1, 7]).topk(2).indices, [1, 3])


@check
def tensor_broadcasting():
    close(torch.tensor([[10], [20]]) + torch.arange(3), [[10, 11, 12], [20, 21, 22]])
    with raises(RuntimeError, "must match the size"):
        torch.ones(2) + torch.ones(3)


@check
def tensor_loops_of_every_length():
    """Whole vectors, the elements after them, and rows that are strided or one number."""
    numbers = np.random.default_rng(0)
    for kind in (np.float32, np.float64, np.int8, np.int64):
        for length in (1, 3, 7, 8, 9, 16, 31, 33, 63, 64, 65, 130):
            a, b = numbers.integers(-9, 9, (2, 3, 2 * length)).astype(kind)
            for left in (a[:, :length], a[:, ::2], a[:, :1]):
                for right in (b[:, :length], b[:, ::2], b[:, :1]):
                    x, y = torch.from_numpy(left), torch.from_numpy(right)
                    close(x - y, left - right, 0)
                    close(torch.where(x < y, x * y, y), np.where(left < right, left * right, right))


@check
def tensor_sorting_in_any_layout():
    rows = np.random.default_rng(0).integers(0, 9, (5, 40)).astype(np.float32)
    for values in (torch.empty(5, 40), torch.empty(40, 5).t()):
        for indices in (torch.empty(5, 40).long(), torch.empty(40, 5).long().t()):
            torch.sort(torch.from_numpy(rows), stable=True, dim=1, out=(values, indices))
            close(values, np.sort(rows), 0)
            close(indices, np.argsort(rows, kind="stable"), 0)


@check
def tensor_indexing():
    x = torch.arange(12).reshape(3, 4)
    close(x[1:, ::2], [[4, 6], [8, 10]])
    close(x[[0, 2], [1, 3]], [1, 11])
    close(x[x % 5 == 0], [0, 5, 10])
    close(x.gather(1, torch.tensor([[3], [0], [1]])), [[3], [4], [9]])
    x[:, 0] = -1
    close(x.sum(1), [5, 17, 29])
    with raises(IndexError, "out of bounds"):
        x[3]


@check
def tensor_shapes():
    x = torch.arange(24).reshape(2, 3, 4)
    close(x.permute(2, 0, 1).flatten(1), array(x).transpose(2, 0, 1).reshape(4, 6))
    close(torch.cat(x.split(1)[::-1]), array(x)[::-1])
    close(torch.stack([x, x], 1), np.stack([array(x)] * 2, 1))
    assert {(2, 3, 4): "found"}[x.shape] == "found"


@check
def tensor_attributes_are_freed():
    for make in (lambda: torch.ones(1), lambda: torch.UntypedStorage(1)):
        owner = make()
        owner.payload = nn.Identity()
        payload = weakref.ref(owner.payload)
        del owner
        assert payload() is None
    cycle = torch.ones(1)
    cycle.itself = cycle
    reference = weakref.ref(cycle)
    del cycle
    gc.collect()
    assert reference() is None


@check
def matrix_products():
    for dtype in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        a, b = torch.randn(3, 65, 33, dtype=dtype), torch.randn(3, 33, 17, dtype=dtype)
        close(a @ b, array(a) @ array(b), 1e-4)
        close(b[0].T @ a[0].T, (array(a[0]) @ array(b[0])).T, 1e-4)
        close(a[0] @ b[0, :, 0], array(a[0]) @ array(b[0, :, 0]), 1e-4)
        close(torch.dot(a[0, 0], b[0, :, 0]), array(a[0, 0]) @ array(b[0, :, 0]), 1e-4)
        close(torch.vdot(a[0, 0], a[0, 1]), np.vdot(array(a[0, 0]), array(a[0, 1])), 1e-4)
    close(torch.einsum("ii->", torch.arange(9).reshape(3, 3)), 12)


@check
def random_numbers():
    # The Mersenne Twister's first outputs from seed 0, cut to 24 bits.
    close(torch.rand(3, generator=torch.Generator().manual_seed(0)), [0.496257, 0.768222, 0.088477])
    sample = torch.randn(50_000)
    close(torch.stack([sample.mean(), sample.std()]), [0, 1], 0.02)


@check
def threads():
    x, results = torch.randn(64, 64), {}

    def differentiate(scale):
        weight = torch.ones(64, 64, requires_grad=True)
        (scale * weight * x).sum().backward()
        results[scale] = weight.grad

    workers = [threading.Thread(target=differentiate, args=(scale,)) for scale in range(4)]
    for worker in workers:
        worker.start()
    for worker in workers:
        worker.join()
    for scale in range(4):
        close(results[scale], scale * array(x))


@check
def thread_names():
    def named():
        torch.multiprocessing._set_thread_name("pt_example")
        return torch.multiprocessing._get_thread_name()

    with ThreadPoolExecutor(1) as pool:
        assert pool.submit(named).result() == "pt_example"


@check
def half_precision_products():
    # Small integers are exact in both types. Odd sizes reach the vector code and its tail.
    a, b = torch.randint(-1, 2, (19, 141)), torch.randint(-1, 2, (23, 141))
    expected = array(a) @ array(b).T
    for dtype in (torch.half, torch.bfloat16):
        x, y = a.to(dtype), b.to(dtype)
        close(F.linear(x, y).float(), expected)
        close((x @ y.T.contiguous()).float(), expected)
        close((x @ y[0]).float(), expected[:, 0])
        close((x[0] @ y[0]).float(), expected[0, 0])


@check
def numpy_shares_memory():
    source = np.zeros((2, 3), dtype=np.float32)
    torch.from_numpy(source)[1, 2] = 7
    assert source[1, 2] == 7
    tensor = torch.zeros(2, 3)
    tensor.numpy()[0, 1] = 5
    assert tensor[0, 1].item() == 5
    assert tensor.T.numpy().ctypes.data == tensor.data_ptr()
    assert torch.from_dlpack(source).data_ptr() == source.ctypes.data


# Tuned kernels. Float64 never reaches them, and small integers are exact in every order of summing.


def integers(*shape):
    return torch.randint(-2, 3, shape, dtype=torch.float64)


def kernels_reached(work):
    with torch.autograd.profiler.profile() as profile:
        work()
    names = (event.name for event in profile.function_events)
    return {name.removeprefix("kernel::") for name in names if name.startswith("kernel::")}


def random_window(choose):
    kernel = [choose.choice([1, 2, 3, 3, 5, 7]) for _ in "yx"]
    stride, dilation = ([choose.choice([1, 1, 2, 3]) for _ in "yx"] for _ in "sd")
    size = [(k - 1) * d + choose.randint(1, 21) for k, d in zip(kernel, dilation, strict=True)]
    return kernel, stride, dilation, size


@check
@needs("kernels")
def tuned_matrix_products():
    choose = random.Random(1)
    for case in range(90):
        dtype = (torch.float32, torch.bfloat16, torch.float16)[case % 3]
        m, n = (choose.choice([1, 1, 2, 4, 5, 37, 70]) for _ in "mn")
        k = choose.choice([1, 7, 8, 24, 141])
        if case < 12:  # more than one block of each kernel
            m, n, k = [(1100, 2, 19), (200, 5, 800), (6, 530, 9), (3, 1030, 50)][case // 3]
        exact = integers(m, n), integers(m, k), integers(k, n)
        # Either way round, and with rows that are longer than the matrix.
        base, a, b = (
            F.pad(each.to(dtype), (0, 3))[:, :-3]
            if choose.random() < 0.5
            else F.pad(each.T.to(dtype).contiguous(), (0, 3))[:, :-3].T
            for each in exact
        )
        alpha, beta = choose.choice([(1, 0), (1, 1), (-2, 0.5)])
        base = base if beta else base * math.nan
        expected = torch.addmm(*exact, alpha=alpha, beta=beta).to(dtype)
        close(torch.addmm(base, a, b, alpha=alpha, beta=beta).double(), expected.double(), 0)
    weight = torch.ones(64, 64, dtype=torch.bfloat16)
    assert kernels_reached(lambda: F.linear(weight, weight)) >= {"widened_panels"}
    assert kernels_reached(lambda: F.linear(weight[:1], weight)).pop().startswith("row_dots")
    assert (weight[:1] * math.inf - math.inf).mm(weight).isnan().all()


@check
@needs("kernels")
def tuned_long_products_round_little():
    """OpenBLAS's error here is about 2 units of rounding, and that of one long sum is 7."""
    numbers = np.random.default_rng(0)
    for m, n, k in ((64, 64, 768), (7, 200, 3072), (70, 37, 700)):
        a, b = (torch.from_numpy(numbers.random(size, np.float32)) for size in ((m, k), (k, n)))
        require("tiles" in kernels_reached(lambda a=a, b=b: a @ b), "a BLAS does these products")
        errors = (a @ b).double() / (a.double() @ b.double()) - 1
        units = errors.square().mean().sqrt().item() * 2**24
        assert units < 2, f"{units:.1f} units of rounding, for {k} terms"


@check
@needs("kernels")
def tuned_convolutions():
    choose = random.Random(2)
    for case in range(60):
        kernel, stride, dilation, size = random_window(choose)
        groups, each_in, each_out = choose.choice([(1, 3, 4), (5, 1, 1), (5, 1, 1), (2, 2, 3)])
        if case == 0:  # several bands
            kernel, stride, dilation, size = [3, 3], [1, 1], [1, 1], [41, 40]
            groups, each_in, each_out = 1, 40, 2
        settings = (stride, [choose.randint(0, 3) for _ in "yx"], dilation, groups)
        exact = [
            integers(choose.randint(1, 3), groups * each_in, *size).requires_grad_(),
            integers(groups * each_out, each_in, *kernel).requires_grad_(),
            *([integers(groups * each_out).requires_grad_()] if case % 2 else []),
        ]
        layout = choose.choice([torch.contiguous_format] * 3 + [torch.channels_last])
        results = []
        for dtype in (torch.float64, torch.float32):
            x, weight, bias = [*(each.to(dtype) for each in exact), None][:3]
            y = F.conv2d(x.contiguous(memory_format=layout), weight, bias, *settings)
            results.append((y, *torch.autograd.grad(y, exact, y.detach().clamp(-2, 2))))
        for expected, actual in zip(*results, strict=True):
            close(actual, expected, 0)
        assert results[0][0].is_contiguous() == results[1][0].is_contiguous()
    x, weight = torch.ones(1, 4, 9, 9), torch.ones(4, 1, 3, 3, requires_grad=True)
    reached = kernels_reached(lambda: F.conv2d(x, weight, groups=4).sum().backward())
    assert reached == {"depthwise", "depthwise_backward"}


@check
@needs("kernels")
def tuned_max_pooling():
    choose = random.Random(3)
    for case in range(60):
        kernel, stride, dilation, size = random_window(choose)
        x = torch.randn(2, 3, *size)
        x[0, 0, 0, 0], x[1, 1] = math.nan, -math.inf
        settings = (
            kernel,
            stride,
            [choose.randint(0, k // 2) for k in kernel],
            dilation,
            case < 30,
        )
        expected = F.max_pool2d(x, *settings, return_indices=True)[0]
        np.testing.assert_array_equal(array(F.max_pool2d(x, *settings)), array(expected))
    assert kernels_reached(lambda: F.max_pool2d(torch.ones(1, 1, 33, 33), 2)) == {"max_pool"}


@check
@needs("kernels")
def tuned_gelu_and_attention():
    x = torch.cat([torch.linspace(-12, 12, 1001), torch.tensor([-1e30, 1e30, 1e-30])])
    for form in ("none", "tanh"):
        close(F.gelu(x, approximate=form), F.gelu(x.double(), approximate=form), 1e-6)
        assert F.gelu(x * math.nan, approximate=form).isnan().all()
    for length in (5, 43, 200):
        query, key, value = (torch.randn(1, 2, length, 16) * 3 for _ in range(3))
        hidden = torch.ones(length, length, dtype=torch.bool).triu(1)
        scores = (query.double() @ key.double().mT / 4).masked_fill(hidden, -math.inf)
        actual = F.scaled_dot_product_attention(query, key, value, is_causal=True)
        close(actual, scores.softmax(-1) @ value.double(), 1e-4)


@check
@needs("kernels")
def tuned_dynamic_int8():
    # The extremes overflow a kernel that sums pairs of products in 16 bits.
    weight, bias = torch.randint(-128, 128, (21, 75)).float(), torch.arange(21.0)
    weight[0] = -128
    packed = torch.ops.quantized.linear_prepack(
        torch.quantize_per_tensor(weight, 1, 0, torch.qint8), bias
    )
    for rows in (2, 9):
        x = torch.randint(0, 256, (rows, 75)).float()
        x[0], x[1, 0] = 0, 255
        close(
            torch.ops.quantized.linear_dynamic(x, packed), array(x) @ array(weight).T + array(bias)
        )
    reached = kernels_reached(lambda: torch.ops.quantized.linear_dynamic(x, packed))
    assert reached == {"xnnpack_dynamic_int8"} or IOS  # QNNPACK stays before the A13


@check
def products_on_several_threads():
    # Each image of a batch is a call to BLAS, on its own thread.
    x, weight = integers(3, 3, 24, 22), integers(4, 3, 3, 3)
    expected = torch.cat([F.conv2d(image[None], weight) for image in x])
    assert all(F.conv2d(x, weight).equal(expected) for _ in range(500))


@check
def number_of_threads_can_change():
    x, usual = integers(300_000), torch.get_num_threads()

    def total(_):
        return sum((x + 1).sum().item() for _ in range(5))

    try:
        for count in (1, 3, 2):
            torch.set_num_threads(count)
            assert torch.get_num_threads() == count
            with ThreadPoolExecutor(3) as pool:
                assert {total(0), *pool.map(total, range(3))} == {5 * (array(x) + 1).sum()}
    finally:
        torch.set_num_threads(usual)


# Neural networks


@check
def nn_linear_and_convolution():
    network, x = small_network(), torch.randn(5, 4)
    close(network(x), network_in_numpy(network, x))
    layer, image = nn.Conv2d(3, 4, 3), torch.randn(2, 3, 9, 9)
    close(layer(image), convolve(image, layer.weight, layer.bias))
    with torch.no_grad():
        last = image.contiguous(memory_format=torch.channels_last)
        close(layer(last), convolve(image, layer.weight, layer.bias))
    square = torch.arange(16.0).reshape(1, 1, 4, 4)
    close(nn.MaxPool2d(2)(square), [[[[5, 7], [13, 15]]]])
    close(nn.AdaptiveAvgPool2d(1)(square), [[[[7.5]]]])


@check
def nn_normalisation_and_embedding():
    x = torch.randn(16, 6)
    for layer, axis in ((nn.BatchNorm1d(6), 0), (nn.LayerNorm(6), 1)):
        centred = array(x) - array(x).mean(axis, keepdims=True)
        close(layer(x), centred / np.sqrt(array(x).var(axis, keepdims=True) + 1e-5))
    table = nn.Embedding(5, 3)
    close(table(torch.tensor([4, 0])), array(table.weight)[[4, 0]])
    close(nn.Dropout(0.5)(torch.ones(1000)).unique(), [0, 2])


@check
def nn_recurrent():
    layer, x = nn.LSTM(3, 2), torch.randn(4, 3)
    w_input, w_hidden, b_input, b_hidden = map(array, layer.parameters())
    hidden = cell = np.zeros(2)
    for step in array(x):
        gates = (w_input @ step + b_input + w_hidden @ hidden + b_hidden).reshape(4, 2)
        opened = 1 / (1 + np.exp(-gates))
        cell = opened[1] * cell + opened[0] * np.tanh(gates[2])
        hidden = opened[3] * np.tanh(cell)
    close(layer(x)[0][-1], hidden)


@check
def nn_attention():
    q, k, v = torch.randn(3, 1, 2, 5, 8)
    weights = softmax(array(q) @ array(k).swapaxes(-1, -2) / math.sqrt(8))
    close(F.scaled_dot_product_attention(q, k, v), weights @ array(v))
    layer = nn.TransformerEncoderLayer(8, 2, 16, dropout=0.0, batch_first=True)
    step_by_step = layer(q[0])
    with torch.no_grad():
        close(layer.eval()(q[0]), step_by_step)  # The fused kernel.


@check
def nn_losses():
    x, y = torch.tensor([0.5, 3.0]), torch.tensor([1.0, 0.0])
    close(nn.MSELoss()(x, y), 4.625)
    close(nn.L1Loss()(x, y), 1.75)
    close(nn.HuberLoss()(x, y), 1.3125)
    close(nn.BCEWithLogitsLoss()(x, y), np.log1p(np.exp([-0.5, 3])).mean())
    close(nn.CrossEntropyLoss()(x[None], torch.tensor([0])), -np.log(softmax(array(x))[0]))


@check
def nn_init():
    weight = torch.empty(200, 300)
    close(nn.init.kaiming_normal_(weight).std(), math.sqrt(2 / 300), 2e-3)
    close(nn.init.xavier_uniform_(weight).abs().max(), math.sqrt(6 / 500), 1e-3)
    close(nn.init.orthogonal_(weight) @ weight.T, np.eye(200), 1e-4)


# Training


@check
def sgd_fits_a_line():
    x = torch.linspace(-1, 1, 32)[:, None]
    model = nn.Linear(1, 1)
    optimizer = torch.optim.SGD(model.parameters(), lr=0.3)
    for _ in range(150):
        optimizer.zero_grad()
        F.mse_loss(model(x), 3 * x + 1).backward()
        optimizer.step()
    close([model.weight.item(), model.bias.item()], [3, 1], 1e-4)


@check
def optimizers():
    rates = {"Adadelta": 30, "Adafactor": 0.1, "Adagrad": 1, "LBFGS": 1, "RMSprop": 0.05}
    usual = ("Adam", "AdamW", "Adamax", "ASGD", "NAdam", "RAdam", "Rprop", "SGD")
    for name, rate in (dict.fromkeys(usual, 0.1) | rates).items():
        x = torch.tensor([1.0, -1.0], requires_grad=True)
        optimizer = getattr(torch.optim, name)([x], lr=rate)

        def loss(x=x, optimizer=optimizer):
            optimizer.zero_grad()
            value = (x - torch.tensor([2.0, -3.0])).square().sum()
            value.backward()
            return value

        for _ in range(200):
            optimizer.step(loss)
        assert loss() < 0.05, f"{name} stopped at {x.tolist()}"
    table = nn.Embedding.from_pretrained(torch.ones(2, 1), freeze=False, sparse=True)
    table(torch.tensor([1])).sum().backward()
    torch.optim.SparseAdam(table.parameters(), lr=0.25).step()
    close(table.weight, [[1], [0.75]])


@check
def schedulers():
    kinds = torch.optim.lr_scheduler
    for kind, settings, expected in (
        (kinds.StepLR, (2, 0.5), [1, 1, 0.5, 0.5]),
        (kinds.MultiStepLR, ([1, 3], 0.1), [1, 0.1, 0.1, 0.01]),
        (kinds.ExponentialLR, (0.5,), [1, 0.5, 0.25, 0.125]),
        (kinds.CosineAnnealingLR, (3,), [1, 0.75, 0.25, 0]),
        (kinds.LinearLR, (0.25, 1.0, 3), [0.25, 0.5, 0.75, 1]),
        (kinds.LambdaLR, (lambda step: 1 / (step + 1),), [1, 1 / 2, 1 / 3, 1 / 4]),
    ):
        optimizer = torch.optim.SGD([torch.zeros(1, requires_grad=True)], lr=1.0)
        scheduler, rates = kind(optimizer, *settings), []
        for _ in expected:
            rates += scheduler.get_last_lr()
            optimizer.step()
            scheduler.step()
        close(rates, expected)


@check
def autograd_node_names():
    x = torch.ones(2, requires_grad=True)
    y = x * 2
    assert y.grad_fn.next_functions[0][0].name() == "torch::autograd::AccumulateGrad"
    y[0] = 1
    assert y.grad_fn.name() == "torch::autograd::CopySlices"


@check
def autograd_higher_orders():
    x = torch.tensor(2.0, requires_grad=True)
    value = x**4
    for expected in (32, 48, 48, 24):
        (value,) = torch.autograd.grad(value, x, create_graph=True)
        close(value, expected)
    hessian = torch.autograd.functional.hessian(lambda v: v[0] ** 2 * v[1], torch.tensor([1.0, 3]))
    close(hessian, [[6, 2], [2, 0]])


@check
def autograd_gradcheck():
    class Cube(torch.autograd.Function):
        @staticmethod
        def forward(context, x, slope):
            context.save_for_backward(x)
            context.slope = slope
            return x**3

        @staticmethod
        def backward(context, gradient):
            return context.slope * context.saved_tensors[0] ** 2 * gradient, None

    x = torch.randn(3, 3, dtype=torch.float64, requires_grad=True)
    assert torch.autograd.gradcheck(lambda a: (a @ a).tanh(), x, check_forward_ad=True)
    assert torch.autograd.gradgradcheck(lambda a: Cube.apply(a, 3), x)
    assert not torch.autograd.gradcheck(lambda a: Cube.apply(a, 2), x, raise_exception=False)


@check
def checkpointing():
    from torch.utils.checkpoint import checkpoint

    for reentrant in (False, True):
        x, calls = torch.tensor([0.5, 1.0], requires_grad=True), []

        def block(value, calls=calls):
            calls.append(None)
            return value.sin().exp()

        checkpoint(block, x, use_reentrant=reentrant).sum().backward()
        close(x.grad, np.exp(np.sin([0.5, 1])) * np.cos([0.5, 1]))
        assert len(calls) == 2


@check
def amp():
    network, x = small_network(), torch.randn(5, 4)
    for dtype in (torch.bfloat16, torch.float16):
        with torch.autocast("cpu", dtype=dtype):
            y = network(x)
        assert y.dtype == dtype
        close(y.float(), network_in_numpy(network, x), 0.03)
    weight, scaler = torch.ones(1, requires_grad=True), torch.amp.GradScaler("cpu")
    scaler.scale(weight.sum()).backward()
    close(weight.grad, [65536])
    scaler.step(torch.optim.SGD([weight], lr=0.25))
    close(weight, [0.75])


@check
def data_loader():
    data = TensorDataset(torch.arange(5))
    assert [x.tolist() for (x,) in DataLoader(data, batch_size=2)] == [[0, 1], [2, 3], [4]]
    order = [int(x) for (x,) in DataLoader(TensorDataset(torch.arange(50)), shuffle=True)]
    assert order != sorted(order) == list(range(50))


@check
def save_and_load():
    network, copy, x = small_network(), small_network(), torch.randn(3, 4)
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "modèle 1.pt")
        torch.save(network.state_dict(), path)
        copy.load_state_dict(torch.load(path))
        close(copy(x), network_in_numpy(network, x))
        close(torch.load(path, mmap=True)["0.bias"], network[0].bias)
    buffer = io.BytesIO()
    torch.save(network, buffer)
    buffer.seek(0)
    close(torch.load(buffer, weights_only=False)(x), network_in_numpy(network, x))


@check
def package():
    from torch.package import PackageExporter, PackageImporter

    network, x, buffer = small_network(), torch.randn(3, 4), io.BytesIO()
    with PackageExporter(buffer) as exporter:
        exporter.save_pickle("model", "network.pkl", network)
    buffer.seek(0)
    loaded = PackageImporter(buffer).load_pickle("model", "network.pkl")
    close(loaded(x), network_in_numpy(network, x))


# Mathematics


@check
def linalg():
    linalg = torch.linalg
    for dtype in (torch.float32, torch.float64, torch.complex64, torch.complex128):
        a = torch.randn(6, 6, dtype=dtype) + 6 * torch.eye(6)
        b, positive = torch.randn(6, 2, dtype=dtype), a @ a.mH
        close(linalg.solve(a, b), np.linalg.solve(array(a), array(b)), 1e-4)
        close(linalg.inv(a), np.linalg.inv(array(a)), 1e-4)
        close(linalg.det(a), np.linalg.det(array(a)), 1e-4)
        close(linalg.svdvals(a), np.linalg.svdvals(array(a)), 1e-4)
        close(linalg.cholesky(positive), np.linalg.cholesky(array(positive)), 1e-4)
        close(linalg.eigvalsh(positive), np.linalg.eigvalsh(array(positive)), 1e-4)
        close(a.triu() @ linalg.solve_triangular(a.triu(), b, upper=True), b, 1e-4)
        close(linalg.lstsq(a[:, :3], b).solution, np.linalg.pinv(array(a)[:, :3]) @ array(b), 1e-4)
        q, r = linalg.qr(a)
        close(q @ r, a, 1e-4)
        close(q.mH @ q, np.eye(6), 1e-4)
        values, vectors = linalg.eig(a)
        close(array(a) @ array(vectors), vectors * values, 1e-4)
    with raises(linalg.LinAlgError, "singular"):
        linalg.inv(torch.zeros(2, 2))


@check
def fft():
    x = torch.randn(6, 35, dtype=torch.float64)
    for name in ("fft", "ifft", "rfft", "fft2", "rfftn"):
        close(getattr(torch.fft, name)(x), getattr(np.fft, name)(array(x)), 1e-10)
    close(torch.fft.irfft(torch.fft.rfft(x.float()), 35), x)


@check
def distributions():
    kinds = torch.distributions
    close(kinds.Normal(0.0, 1.0).log_prob(torch.tensor(1.0)), -0.5 - math.log(2 * math.pi) / 2)
    close(kinds.kl_divergence(kinds.Normal(0.0, 1.0), kinds.Normal(2.0, 1.0)), 2)
    close(kinds.Categorical(torch.ones(4)).entropy(), math.log(4))
    close(kinds.Gamma(3.0, 2.0).sample((20_000,)).mean(), 1.5, 0.02)
    covariance = torch.tensor([[1.0, 0.5], [0.5, 1.0]])
    sample = kinds.MultivariateNormal(torch.zeros(2), covariance).sample((20_000,))
    close(sample.T.cov(), covariance, 0.04)


@check
def sparse():
    matrix = torch.sparse_coo_tensor([[0, 1, 1], [2, 0, 0]], [3.0, 4, 1], (2, 3))
    dense, x = np.array([[0, 0, 3], [5, 0, 0]]), torch.randn(3, 2)
    close(matrix.to_dense(), dense)
    close(torch.sparse.mm(matrix, x), dense @ array(x))
    rows = matrix.coalesce().to_sparse_csr()
    close(rows.crow_indices(), [0, 1, 2])
    close(rows @ x, dense @ array(x))


@check
def nested():
    for layout in (torch.strided, torch.jagged):
        rows = torch.nested.nested_tensor([torch.ones(1, 2), torch.ones(2, 2)], layout=layout)
        padded = torch.nested.to_padded_tensor(rows * 3, 0.0)
        close(padded, [[[3, 3], [0, 0]], [[3, 3], [3, 3]]])


@check
def special():
    x = torch.tensor([0.25, 1.5, 4.0], dtype=torch.float64)
    close(torch.special.erf(x), [math.erf(value) for value in x.tolist()], 1e-12)
    close(torch.special.gammaln(x), [math.lgamma(value) for value in x.tolist()], 1e-12)
    close(torch.special.i0(x), np.i0(array(x)), 1e-12)
    close(torch.special.zeta(torch.tensor(2.0), 1), math.pi**2 / 6)


@check
def masked():
    x, mask = torch.tensor([1.0, 100, 3]), torch.tensor([True, False, True])
    close(torch.masked.mean(x, 0, mask=mask), 2)
    close(torch.masked.masked_tensor(x, mask).sum().get_data(), 4)


@check
def signal():
    close(torch.signal.windows.hann(9), np.hanning(9))
    close(torch.signal.windows.kaiser(9, beta=5.0), np.kaiser(9, 5))
    x, window = torch.randn(256), torch.hann_window(32)
    spectrum = torch.stft(x, 32, window=window, center=False, return_complex=True)
    close(spectrum[:, 0], np.fft.rfft(array(x[:32] * window)), 1e-4)


@check
def func_vmap_and_grad():
    from torch.func import functional_call, grad, jacfwd, jacrev, vmap

    x = torch.randn(5, 3)
    close(vmap(torch.dot)(x, x), (array(x) ** 2).sum(1))
    close(vmap(grad(lambda row: row.sin().sum()))(x), np.cos(array(x)))
    for jacobian in (jacrev, jacfwd):
        close(jacobian(torch.exp)(x[0]), np.diag(np.exp(array(x[0]))))
    layer = nn.Linear(3, 1)
    gradient = grad(lambda weights, row: functional_call(layer, weights, row).sum())
    close(vmap(gradient, (None, 0))(dict(layer.named_parameters()), x)["weight"], x[:, None])


@check
def functorch_extension():
    import functorch

    close(functorch.grad(torch.square)(torch.tensor(3.0)), 6)
    # Its one feature, first-class dimensions, is off on Python 3.12 and later in every
    # PyTorch 2.6. The refusal comes from inside the binary, so the binary has loaded.
    try:
        import functorch._C
    except ImportError as error:
        assert "First class dim" in str(error.__cause__), error
    else:
        raise AssertionError("functorch.dim now works: check its values, and update the docs")


# Graphs and compilers


class Gate(nn.Module):
    history: list[int]
    limit: int | None

    def __init__(self):
        super().__init__()
        self.network = small_network()
        self.history = []
        self.limit = None

    def forward(self, x: torch.Tensor, repeat: int) -> torch.Tensor:
        y = self.network(x)
        for _ in range(repeat):
            y = y * 2
        self.history.append(repeat)
        return y if self.limit is None else -y


def reloaded(module):
    with tempfile.TemporaryDirectory() as folder:
        torch.jit.save(module, Path(folder, "module.pt"))
        return torch.jit.load(Path(folder, "module.pt"))


@check
def jit_script():
    module, x = Gate(), torch.randn(3, 4)
    scripted = reloaded(torch.jit.script(module))
    for repeat in range(4):  # The executor profiles its first runs, and then optimises.
        close(scripted(x, repeat), network_in_numpy(module.network, x) * 2**repeat)
    assert list(scripted.history) == [0, 1, 2, 3]


class Counter:
    total: int  # From Python 3.14, an annotation adds a hidden function to its class.

    def __init__(self, total: int):
        self.total = total


@check
def jit_script_classes():
    def doubled(start: int) -> int:
        return Counter(start).total * 2

    assert torch.jit.script(doubled)(21) == 42


@check
def jit_trace():
    network, x = small_network().eval(), torch.randn(7, 4)
    traced = reloaded(torch.jit.trace(network, torch.randn(1, 4)))
    close(traced(x), network_in_numpy(network, x))
    close(torch.jit.freeze(traced)(x), network_in_numpy(network, x))


@check
def jit_mobile():
    from torch.jit.mobile import _load_for_lite_interpreter
    from torch.utils.mobile_optimizer import optimize_for_mobile

    network, x = small_network().eval(), torch.randn(7, 4)
    optimised = optimize_for_mobile(torch.jit.script(network))
    assert "prepacked::linear_clamp_run" in str(optimised.graph)  # XNNPACK.
    saved = io.BytesIO(optimised._save_to_buffer_for_lite_interpreter())
    close(_load_for_lite_interpreter(saved)(x), network_in_numpy(network, x))


@check
def fx():
    def function(x: torch.Tensor, y: torch.Tensor | None) -> torch.Tensor:
        return torch.add(x, y).relu()

    graph = torch.fx.symbolic_trace(function)
    x, y = torch.tensor([2.0, -3.0]), torch.tensor([5.0, 1.0])
    close(graph(x, y), [7, 0])
    (node,) = graph.graph.find_nodes(op="call_function", target=torch.add)
    node.target = torch.mul
    graph.recompile()
    close(graph(x, y), [10, 0])


@check
def export():
    network, x, buffer = small_network(), torch.randn(7, 4), io.BytesIO()
    shapes = ({0: torch.export.Dim("batch")},)
    program = torch.export.export(network, (torch.randn(3, 4),), dynamic_shapes=shapes)
    assert torch.ops.aten.linear.default in [node.target for node in program.graph.nodes]
    torch.export.save(program, buffer)
    buffer.seek(0)
    close(torch.export.load(buffer).module()(x), network_in_numpy(network, x))


@check
def export_for_training():
    network, x = small_network(), torch.randn(7, 4)
    program = torch.export.export_for_training(network, (x,))
    close(program.module()(x), network_in_numpy(network, x))


@check
def cond():
    def choose():
        return torch.cond(
            torch.tensor(False), lambda x: x.sin(), lambda x: x.cos(), (torch.zeros(1),)
        )

    if HAS_DYNAMO:
        close(choose(), [1])
    else:
        with raises(RuntimeError, "requires dynamo"):
            choose()


def exported_to_onnx(network):
    buffer = io.BytesIO()
    axes = {"x": {0: "batch"}}
    torch.onnx.export(network, (torch.randn(1, 4),), buffer, input_names=["x"], dynamic_axes=axes)
    return buffer.getvalue()


@check
def onnx_export():
    network = small_network()
    model = exported_to_onnx(network)
    # Field 4 of a node is its operator's name.
    assert re.findall(rb"\x22\x04(Gemm|Relu)", model) == [b"Gemm", b"Relu", b"Gemm"]
    for parameter in network.parameters():
        assert array(parameter).tobytes() in model


@check
def onnx_runs_in_onnxruntime():
    require(importlib.util.find_spec("onnxruntime"), "onnxruntime is not installed")
    import onnxruntime

    network, x = small_network(), torch.randn(7, 4)
    providers = ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(exported_to_onnx(network), providers=providers)
    close(session.run(None, {"x": array(x)})[0], network_in_numpy(network, x))


def check_compiled(compiled, network):
    x = torch.randn(3, 4, requires_grad=True)
    y = compiled(x)
    close(y, network_in_numpy(network, x))
    close(torch.autograd.grad(y.sum(), x)[0], torch.autograd.grad(network(x).sum(), x)[0])


@check
def compile_eager_and_aot_eager():
    require(HAS_DYNAMO, "dynamo does not run on Python 3.14")
    from torch._dynamo.utils import counters

    for backend in ("eager", "aot_eager"):
        torch.compiler.reset()
        counters.clear()
        network = small_network()
        check_compiled(torch.compile(network, backend=backend, fullgraph=True), network)
        assert counters["stats"]["calls_captured"] == 3, counters


@check
def compile_without_dynamo_warns():
    require(not HAS_DYNAMO, "only on Python 3.14")
    for backend in ("inductor", "eager", "aot_eager"):
        network = small_network()
        with warns_once("Python 3.14"):
            check_compiled(torch.compile(network, backend=backend), network)


# Quantization and profiling


def quantized(layer, x):
    from torch.ao import quantization

    # No engine is chosen here, since users do not expect to have to.
    model = quantization.QuantWrapper(layer).eval()
    model.qconfig = quantization.get_default_qconfig("qnnpack")
    observed = quantization.prepare(model)
    observed(x)
    converted = quantization.convert(observed)
    assert converted.module.weight().dtype == torch.qint8
    return converted


@check
def grid_sample_far_outside():
    for dtype in (torch.float32, torch.float64):
        image = torch.ones(1, 1, 2, 2, dtype=dtype, requires_grad=True)
        grid = torch.tensor([[[[1e30, 0], [0, 1e30], [-1e30, 1e30], [0, 0]]]], dtype=dtype)
        sampled = nn.functional.grid_sample(image, grid, align_corners=False)
        close(sampled.detach().flatten(), [0, 0, 0, 1])
        sampled.sum().backward()
        close(image.grad.flatten(), [0.25] * 4)


@check
def quantized_linear():
    layer, x = nn.Linear(16, 4), torch.rand(32, 16)
    expected = array(x) @ array(layer.weight).T + array(layer.bias)
    close(quantized(layer, x)(x), expected, 0.03)
    dynamic = torch.ao.quantization.quantize_dynamic(nn.Sequential(layer))
    assert dynamic[0].weight().dtype == torch.qint8
    close(dynamic(x), expected, 0.03)
    close(
        torch.quantize_per_tensor(torch.tensor([-1.0, 2]), 0.5, 9, torch.quint8).int_repr(), [7, 13]
    )


@check
def quantized_convolution():
    layer, x = nn.Conv2d(3, 4, 3), torch.rand(2, 3, 8, 8)
    model, saved = quantized(layer, x), io.BytesIO()
    close(model(x), convolve(x, layer.weight, layer.bias), 0.03)
    torch.jit.save(torch.jit.trace(model, x), saved)
    close(torch.jit.load(io.BytesIO(saved.getvalue()))(x), model(x))


@check
def quantized_signed_products():
    """Signed inputs go to XNNPACK, which has a kernel for each generation of processor."""
    operators = torch.ops.quantized

    def signed(*shape):
        return torch.quantize_per_tensor(torch.randint(-2, 3, shape).float(), 1, 0, torch.qint8)

    x, weight, bias = signed(9, 43), signed(21, 43), torch.arange(21.0)
    result = operators.linear(x, operators.linear_prepack(weight, bias), 1, 0)
    close(result.dequantize(), array(x.dequantize()) @ array(weight.dequantize()).T + array(bias))
    x, weight = signed(1, 5, 7, 7), signed(21, 5, 3, 3)
    packed = operators.conv2d_prepack(weight, bias, [1, 1], [0, 0], [1, 1], 1)
    result = operators.conv2d(x, packed, 1, 0)
    close(result.dequantize(), convolve(x.dequantize(), weight.dequantize(), bias))


@check
def profiler_records_operators():
    network = small_network()
    with torch.profiler.profile(record_shapes=True) as profile:
        network(torch.randn(3, 4))
    products = [event for event in profile.events() if event.name == "aten::addmm"]
    assert [event.input_shapes[1] for event in products] == [[3, 4], [3, 8]]
    assert all(event.cpu_time_total > 0 for event in products)
    assert "aten::relu" in traced_names(profile)


@check
@needs("fixes")
def profiler_with_stack():
    network = small_network()
    with torch.profiler.profile(with_stack=True) as profile:
        network(torch.randn(3, 4))
    assert "nn.Module: Linear_0" in traced_names(profile)


def traced_names(profile):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "trace.json")
        profile.export_chrome_trace(str(path))
        return {event["name"] for event in json.loads(path.read_bytes())["traceEvents"]}


# Recursion on small stacks


def on_small_stacks(function):
    """Run a check with the stack of an app's other threads, and then of its main one."""

    @functools.wraps(function)
    def on_each():
        for kilobytes in (512, 1024):
            usual = threading.stack_size(kilobytes * 1024)
            try:
                with ThreadPoolExecutor(1) as pool:
                    pool.submit(function).result()
            finally:
                threading.stack_size(usual)

    return on_each


@contextlib.contextmanager
def unless_too_deep():
    """How deep is too deep depends on the compiler, so either outcome is right. A crash is not."""
    try:
        yield
    except RuntimeError as error:
        assert "nested too deeply" in str(error), error


def script(body, signature="(x: int) -> int"):
    return torch.jit.CompilationUnit(f"def f{signature}:\n{textwrap.indent(body, '  ')}\n").f


def in_lists(value, depth):
    for _ in range(depth):
        value = [value]
    return value


def innermost(value, depth):
    for _ in range(depth):
        (value,) = value
    return value


@check
@on_small_stacks
def deep_script_expressions():
    assert script("return " + "(1 + " * 40 + "x" + ")" * 40)(2) == 42
    with raises(RuntimeError, "nested too deeply"):
        script("return " + "(" * 20_000 + "x" + ")" * 20_000)
    with unless_too_deep():
        assert script("return x" + " + 1" * 1000)(2) == 1002
    with unless_too_deep():
        branches = "".join(f"elif x == {n}:\n  x = {-n}\n" for n in range(1, 1000))
        assert script(f"if x == 0:\n  pass\n{branches}return x")(7) == -7


@check
@on_small_stacks
def deep_script_calls():
    def call_through(depth, order):
        functions = [f"def f{n}(x: int):\n  return f{n + 1}(x)\n" for n in range(depth)]
        functions.append(f"def f{depth}(x: int):\n  return x + 1\n")
        return torch.jit.CompilationUnit("".join(order(functions))).f0(41)

    # With callers first it is the compiler that recurses, and with callees first the inliner.
    for order in (list, reversed):
        assert call_through(20, order) == 42
        with unless_too_deep():
            assert call_through(2500, order) == 42


@check
@on_small_stacks
def deep_script_chains():
    chain = script("x = -x\n" * 2001 + "return x")
    assert chain(42) == -42
    assert chain.code.count("neg") == 2001


@check
@on_small_stacks
def deep_script_containers():
    holder = nn.Module()
    holder.value = in_lists(7, 40)
    assert innermost(reloaded(torch.jit.script(holder)).value, 40) == 7
    with raises(RuntimeError, "nested too deeply"):
        script("return 0", f"(x: {'List[' * 20_000}int{']' * 20_000})")
    wrap = script(
        "value: List[Any] = [7]\nfor _ in range(x - 1):\n"
        "  outer: List[Any] = [value]\n  value = outer\nreturn value",
        "(x: int) -> List[Any]",
    )
    with unless_too_deep():
        assert innermost(wrap(1500), 1500) == 7


class KeepsItsInput(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.x = x
        return x + 1

    @staticmethod
    def backward(ctx, gradient):
        return gradient


@check
@on_small_stacks
def deep_autograd_chains():
    def assign(y):
        y[0] = 1
        return y

    ones = torch.ones(2)
    for step, length, gradient in (
        (torch.neg, 2000, [1, 1]),
        (assign, 6000, [0, 1]),
        (lambda y: y.copy_(ones), 8000, [0, 0]),
        (KeepsItsInput.apply, 1500, [1, 1]),
    ):
        x = torch.ones(2, requires_grad=True)
        y = x.clone()
        for _ in range(length):
            y = step(y)
        y.backward(ones, retain_graph=True)
        close(x.grad, gradient)
        leaf = weakref.ref(x)
        del x, y
        assert leaf() is None, "the graph was not freed"


class Reenters(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x, depth):
        ctx.depth = depth
        return x.clone()

    @staticmethod
    def backward(ctx, gradient):
        if ctx.depth:
            with torch.enable_grad():
                x = torch.ones((), requires_grad=True)
                Reenters.apply(x, ctx.depth - 1).backward()
            gradient = x.grad + 1
        return gradient, None


@check
@on_small_stacks
def deep_reentrant_backward():
    x = torch.ones((), requires_grad=True)
    Reenters.apply(x, 150).backward()
    close(x.grad, 151)


@check
@on_small_stacks
def deep_save_and_load():
    saved = io.BytesIO()
    torch.save(in_lists(torch.arange(3), 300), saved)
    close(innermost(torch.load(io.BytesIO(saved.getvalue())), 300), [0, 1, 2])


# What iOS forbids


def only_on_ios():
    require(IOS, "only on iOS")


@check
def data_loader_with_workers():
    """Real workers elsewhere; on iOS, the same batches and one warning."""
    data = TensorDataset(torch.arange(5))
    with warns_once("iOS.*num_workers=2") if IOS else contextlib.nullcontext():
        loader = DataLoader(data, 2, num_workers=2, persistent_workers=True, timeout=120)
        for _ in range(2):
            assert [x.tolist() for (x,) in loader] == [[0, 1], [2, 3], [4]]


@check
def ios_default_compile_warns():
    only_on_ios()
    network = small_network()
    with warns_once("iOS.*eager" if HAS_DYNAMO else "Python 3.14"):
        check_compiled(torch.compile(network, mode="max-autotune"), network)


@check
def ios_loads_from_frameworks():
    only_on_ios()
    assert platform.system() in ("iOS", "iPadOS")
    assert torch._C.__file__.endswith(".fwork")
    assert torch._C.__spec__.origin.endswith("Frameworks/torch._C.framework/torch._C")
    torch.ops.load_library(str(Path(torch.__file__).parent / "lib/libc10.so"))
    assert any(path.endswith("libc10.fwork") for path in torch.ops.loaded_libraries)


@check
def ios_caches_are_writable():
    only_on_ios()
    caches = str(Path.home() / "Library/Caches")
    chosen = "TORCH_HOME" in os.environ or os.environ.get("XDG_CACHE_HOME", caches) != caches
    require(not chosen, "the app chose its own cache")
    assert os.environ.get("XDG_CACHE_HOME") == caches and "USE_HUB_KERNELS" in os.environ
    folder = Path(torch.hub.get_dir())
    assert folder.is_relative_to(caches)
    folder.mkdir(parents=True, exist_ok=True)


@check
def ios_refuses_shared_memory():
    only_on_ios()
    for shared in (torch.ones(2).share_memory_, small_network().share_memory):
        with raises(RuntimeError, "Shared memory is not available on iOS"):
            shared()


@check
def ios_refuses_processes():
    only_on_ios()
    with raises(RuntimeError, "iOS does not let an app start processes"):
        torch.multiprocessing.spawn(print)


@check
def ios_refuses_to_compile_cpp():
    only_on_ios()
    from torch._inductor.cpp_builder import get_cpp_compiler
    from torch.utils.cpp_extension import load, load_inline

    for build in (lambda: load_inline("a", "int a;"), lambda: load("a", "a.cpp"), get_cpp_compiler):
        with raises(RuntimeError, "iOS does not let an app compile"):
            build()


@check
def ios_refuses_distributed():
    only_on_ios()
    assert not torch.distributed.is_available()
    assert not torch.distributed.is_initialized()
    with raises(RuntimeError, "not available on iOS"):
        torch.distributed.init_process_group("gloo")
    with raises(RuntimeError, "not available on iOS"):
        nn.parallel.DistributedDataParallel(small_network())


@check
def ios_has_no_gpu_backend():
    only_on_ios()
    assert not torch.backends.mps.is_available() and not torch.cuda.is_available()
    with raises(RuntimeError, "(?i)mps"):
        torch.ones(1, device="mps")


# Running


@dataclass(frozen=True)
class Result:
    name: str
    outcome: str  # "passed", or JUnit's word: "failure" or "skipped".
    detail: str
    seconds: float


def run(function):
    torch.manual_seed(0)
    started = time.perf_counter()
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # Prototype and deprecation notices.
            function()
        outcome, detail = "passed", ""
    except Skipped as reason:
        outcome, detail = "skipped", str(reason)
    except Exception:
        outcome, detail = "failure", traceback.format_exc()
    return Result(function.__name__, outcome, detail, time.perf_counter() - started)


def write_junit(path, results):
    outcomes = [result.outcome for result in results]
    suite = ElementTree.Element(
        "testsuite",
        name=f"acceptance-{sys.platform}",
        tests=str(len(results)),
        failures=str(outcomes.count("failure")),
        skipped=str(outcomes.count("skipped")),
    )
    for result in results:
        case = ElementTree.SubElement(suite, "testcase", classname=suite.get("name"))
        case.attrib.update(name=result.name, time=f"{result.seconds:.3f}")
        if result.outcome != "passed":
            text = re.sub(r"[\x00-\x08\x0b-\x1f]", "?", result.detail)  # XML cannot hold them.
            summary = text.strip().splitlines()[-1]
            ElementTree.SubElement(case, result.outcome, message=summary).text = text
    path.parent.mkdir(parents=True, exist_ok=True)
    ElementTree.ElementTree(suite).write(path, encoding="utf-8", xml_declaration=True)


def main(arguments=None):
    global TORCH_WAS_IN_USE
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--junit", type=Path, metavar="FILE", help="write JUnit XML")
    parser.add_argument("--list", action="store_true", help="name the checks and stop")
    parser.add_argument("words", nargs="*", metavar="WORD", help="run the checks so named")
    options = parser.parse_args(arguments)
    if not __debug__:
        parser.error("Python's -O removes the assertions; run without it")
    chosen = [c for c in CHECKS if any(word in c.__name__ for word in options.words or [""])]
    if not chosen:
        parser.error("no check has such a name; --list shows them")
    if options.list:
        print("\n".join(function.__name__ for function in chosen))
        return 0
    print(f"torch {torch.__version__}, Python {platform.python_version()}, {platform.system()}")
    results = []
    for function in chosen:
        print(f"{function.__name__:<34}", end="", flush=True)  # A crash leaves its name behind.
        results.append(run(function))
        print(results[-1].outcome, results[-1].detail, flush=True)
    TORCH_WAS_IN_USE = True
    if options.junit:
        write_junit(options.junit, results)
    outcomes = [result.outcome for result in results]
    passed, failed, skipped = map(outcomes.count, ("passed", "failure", "skipped"))
    print(f"{passed} passed, {failed} failed, {skipped} skipped")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
