"""Operators give the right results where PyTorch 2.6.0 gave wrong ones, or crashed."""

import math

import pytest
import torch
import torch.nn.functional as F
from torch.testing import assert_close

pytestmark = pytest.mark.group("fixes")

NAN, INF = math.nan, math.inf
halves = pytest.mark.parametrize("dtype", [torch.float16, torch.bfloat16])
floats = pytest.mark.parametrize("dtype", [torch.float32, torch.float16, torch.bfloat16])
# Today's PyTorch confirms every test without this mark.
beyond_upstream = pytest.mark.skipif(
    not hasattr(torch.version, "patch_groups") and torch.__version__ >= "2.7",
    reason="upstream has not fixed this",
)


@pytest.fixture(autouse=True)
def seed():
    torch.manual_seed(0)


def gradients(function, *inputs, seed=None):
    inputs = [each.detach().requires_grad_() for each in inputs]
    output = function(*inputs)
    return torch.autograd.grad(output, inputs, torch.ones_like(output) if seed is None else seed)


def assert_rounded(got, expected):
    """Compares with a result of higher precision, to a few steps of the lower one."""
    steps = 8 * torch.finfo(got.dtype).eps
    scale = expected.abs().max().item()
    assert_close(got.to(expected.dtype), expected, rtol=steps, atol=steps * scale)


# 16 bits


@halves
@pytest.mark.parametrize(("scale", "eps"), [(0.02, None), (1e-4, 1e-8)])
def test_rms_norm_computes_in_float32(dtype, scale, eps):
    x, weight = (torch.randn(4, 64) * scale).to(dtype), torch.randn(64).to(dtype)
    expected = F.rms_norm(x.float(), (64,), weight.float(), eps).to(dtype)
    assert torch.equal(F.rms_norm(x, (64,), weight, eps), expected)


@halves
def test_log_softmax_over_channels(dtype):
    x = (torch.randn(2, 5, 8, 19) * 40).to(dtype)
    assert_rounded(x.log_softmax(1), x.float().log_softmax(1))


def test_batch_norm_gradient_sums_in_float32():
    x = torch.rand(4, 2, 200, 200).half().contiguous(memory_format=torch.channels_last)
    seed = torch.rand(x.shape).half()

    def norm(x, weight, bias):
        return F.batch_norm(x, None, None, weight, bias, training=True)

    got = gradients(norm, x, torch.ones(2), torch.zeros(2), seed=seed)
    expected = gradients(norm, x.float(), torch.ones(2), torch.zeros(2), seed=seed.float())
    assert_rounded(got[0], expected[0])
    assert_close(got[1:], expected[1:], rtol=1e-3, atol=0.1)


def test_softmax_gradient_sums_in_float32():
    seed = torch.tensor([5.0, 5.004]).half()
    (got,) = gradients(lambda x: x.softmax(0), torch.zeros(2).half(), seed=seed)
    assert got.tolist() == [-(2**-10), 2**-10]


@halves
def test_softshrink_is_zero_at_its_threshold(dtype):
    assert not F.softshrink(torch.tensor([0.3, -0.3] * 17, dtype=dtype), 0.3).any()


def test_vector_products_have_wide_terms():
    matrix = torch.tensor([[300.0, -300.0, 1.0]] * 2).half()
    vector = torch.tensor([300.0, 0.0, 300.0, 0.0, 2.0]).half()[::2]
    assert torch.mv(matrix, vector).tolist() == [2, 2]
    assert torch.dot(matrix[0], vector) == 2


# Fused optimizers


@halves
@pytest.mark.parametrize(
    "options",
    [
        {},
        {"momentum": 0.9, "dampening": 0.1, "weight_decay": 0.1},
        {"momentum": 0.9, "nesterov": True, "maximize": True},
    ],
)
def test_fused_sgd_moves_every_element(dtype, options):
    start, gradient = torch.randn(2, 70).to(dtype)

    def train(dtype):
        weight = start.to(dtype, copy=True)
        weight.grad = gradient.to(dtype)
        optimizer = torch.optim.SGD([weight], lr=0.5, fused=True, **options)
        for _ in range(3):
            optimizer.step()
        return weight

    assert_rounded(train(dtype), train(torch.float32))


@beyond_upstream
@pytest.mark.parametrize("name", ["SGD", "Adam", "AdamW", "Adagrad"])
def test_fused_optimizers_refuse_mixed_layouts(name):
    weight = torch.zeros(4, 3, 2, 2).contiguous(memory_format=torch.channels_last)
    optimizer = getattr(torch.optim, name)([weight], lr=0.5, fused=True)
    weight.grad = torch.ones_like(weight)
    optimizer.step()
    assert (weight < 0).all()
    weight.grad = torch.ones(weight.shape)
    with pytest.raises(RuntimeError, match="same shape and strides"):
        optimizer.step()


# Attention

attend = F.scaled_dot_product_attention


def plain_attention(query, key, value, attn_mask=None, is_causal=False, scale=None):
    group = query.size(-3) // key.size(-3)
    key, value = (each.double().repeat_interleave(group, -3) for each in (key, value))
    scores = query.double() @ key.mT * (query.size(-1) ** -0.5 if scale is None else scale)
    if is_causal:
        scores = scores.masked_fill(torch.ones_like(scores, dtype=torch.bool).triu(1), -INF)
    return (scores if attn_mask is None else scores + attn_mask).softmax(-1) @ value


def grouped_attention(query, key, value, **options):
    return attend(query, key, value, enable_gqa=True, **options)


@floats
@pytest.mark.parametrize(("heads", "length"), [(1, 9), (2, 9), (3, 520)])
@pytest.mark.parametrize("masked", [False, True])
def test_grouped_attention_is_fused_and_right(dtype, heads, length, masked):
    query, seed = torch.randn(2, 2, 6, 35, 8).to(dtype)
    key, value = torch.randn(2, 2, length, heads, 8).to(dtype).transpose(2, 3)
    options = (
        {"attn_mask": torch.randn(1, 6, 35, length).to(dtype)} if masked else {"is_causal": True}
    )
    inputs = [each.requires_grad_() for each in (query, key, value)]
    output = grouped_attention(*inputs, **options)
    assert "FlashAttention" in output.grad_fn.name()
    assert output.grad_fn._saved_key.data_ptr() == key.data_ptr()
    assert_rounded(output, plain_attention(*inputs, **options))
    wide = [each.double() for each in inputs]
    expected = gradients(lambda *each: plain_attention(*each, **options), *wide, seed=seed.double())
    for got, right in zip(torch.autograd.grad(output, inputs, seed), expected, strict=True):
        assert_rounded(got, right)


def test_grouped_attention_under_vmap():
    query, key = torch.randn(3, 1, 4, 5, 8), torch.randn(3, 1, 2, 7, 8)
    got = torch.vmap(torch.func.grad(lambda k, q: grouped_attention(q, k, k).sum()))(key, query)
    assert_rounded(got, gradients(lambda k: plain_attention(query, k, k), key.double())[0])


def test_grouped_attention_without_data():
    from torch._subclasses import FakeTensorMode

    def shapes(device):
        inputs = [torch.empty(1, heads, 5, 8, device=device) for heads in (4, 2, 2)]
        return [each.size(1) for each in gradients(grouped_attention, *inputs)]

    assert shapes("meta") == [4, 2, 2]
    with FakeTensorMode():
        assert shapes("cpu") == [4, 2, 2]


def test_grouped_attention_decomposes():
    from torch._decomp.decompositions import (
        scaled_dot_product_flash_attention_for_cpu as decomposed,
    )

    query, key = torch.randn(1, 4, 5, 8), torch.randn(1, 2, 7, 8)
    assert_rounded(decomposed(query, key, key)[0], plain_attention(query, key, key))


@beyond_upstream
@floats
@pytest.mark.parametrize("length", [1, 3, 7, 16, 40, 515])
@pytest.mark.parametrize("path", ["fused", "causal", "masked", "unfused"])
def test_attention_keeps_nan(dtype, length, path):
    query, key = torch.randn(1, 1, 3, 8).to(dtype), torch.randn(1, 1, length, 8).to(dtype)
    value = key[..., :4] if path == "unfused" else key
    mask = torch.ones(3, length, dtype=torch.bool) if path == "masked" else None
    query[0, 0, 1, 0] = NAN
    output = attend(query, key, value, mask, is_causal=path == "causal")
    assert output[0, 0, 1].isnan().all()
    assert output[0, 0, ::2].isfinite().all()


@beyond_upstream
@pytest.mark.parametrize("training", [False, True])
@pytest.mark.parametrize("length", [3, 19])
def test_multi_head_attention_keeps_nan(training, length):
    layer = torch.nn.MultiheadAttention(8, 2, batch_first=True).train(training)
    x = torch.randn(2, length, 8)
    x[0, 1] = NAN
    for padding in (None, (torch.arange(length) == 2).expand(2, -1)):
        with torch.no_grad():
            output, _ = layer(x, x, x, key_padding_mask=padding, need_weights=False)
        assert output[0].isnan().all()
        assert output[1].isfinite().all()


@halves
def test_attention_scores_stay_in_float32(dtype):
    query, key = (torch.randn(2, 1, 1, 9, 64) + 40).to(dtype)
    value = torch.randn(1, 1, 9, 64).to(dtype)
    got = attend(query, key, value, scale=0.005)
    assert_rounded(got, plain_attention(query, key, value, scale=0.005))


@beyond_upstream
@pytest.mark.parametrize(
    "options",
    [{"is_causal": True, "scale": -0.5}, {"is_causal": True, "scale": 0.0}, {"attn_mask": None}],
)
def test_attention_with_unusual_options(options):
    inputs = torch.randn(3, 1, 2, 20, 8, dtype=torch.float64)
    if "attn_mask" in options:
        options = {"attn_mask": torch.randn(20, 20)}
    assert_close(attend(*inputs, **options), plain_attention(*inputs, **options))
    expected = gradients(lambda *each: plain_attention(*each, **options), *inputs)
    assert_close(gradients(lambda *each: attend(*each, **options), *inputs), expected)


@beyond_upstream
def test_fused_attention_reads_any_strides():
    def fused(*inputs):
        return torch.ops.aten._scaled_dot_product_flash_attention_for_cpu(*inputs)[0]

    inputs = torch.randn(3, 1, 2, 8, 9, dtype=torch.float64).mT
    assert_close(fused(*inputs), plain_attention(*inputs))
    assert_close(gradients(fused, *inputs), gradients(plain_attention, *inputs))


# int8


@beyond_upstream
@floats
@pytest.mark.parametrize("width", [1, 13, 20, 40, 64])
def test_int8_weights_of_any_width(dtype, width):
    x = torch.randn(5 * width + 1).to(dtype)[1:].view(5, width)
    weight = torch.randint(-128, 128, (7, width), dtype=torch.int8)
    scales = torch.rand(14).to(dtype)[::2]
    expected = x.double() @ weight.double().T * scales.double()
    assert_rounded(torch._weight_int8pack_mm(x, weight, scales), expected)


@pytest.fixture
def qnnpack():
    engine = torch.backends.quantized.engine
    torch.backends.quantized.engine = "qnnpack"
    yield
    torch.backends.quantized.engine = engine


def dynamic_linear(weight):
    scales, zeros = torch.ones(len(weight)), torch.zeros(len(weight), dtype=torch.int64)
    quantized = torch.quantize_per_channel(weight, scales, zeros, 0, torch.qint8)
    packed = torch.ops.quantized.linear_prepack(quantized, None)
    return lambda x: torch.ops.quantized.linear_dynamic(x, packed)


@beyond_upstream
@pytest.mark.parametrize("value", [INF, -INF, NAN])
def test_dynamic_int8_refuses_what_is_not_finite(qnnpack, value):
    layer, x = dynamic_linear(torch.ones(4, 8)), torch.ones(2, 8)
    before = layer(x)
    with pytest.raises(RuntimeError, match="finite input"):
        layer(x.index_fill(1, torch.tensor(0), value))
    assert torch.equal(layer(x), before)


@beyond_upstream
@pytest.mark.parametrize("shape", [(0, 15), (48, 0)])
def test_dynamic_int8_refuses_an_empty_weight(qnnpack, shape):
    with pytest.raises(RuntimeError):
        dynamic_linear(torch.ones(shape))(torch.ones(2, shape[1]))


@pytest.mark.parametrize(
    ("dtype", "zero"), [(torch.quint8, 3), pytest.param(torch.qint8, -3, marks=beyond_upstream)]
)
def test_quantization_saturates(dtype, zero):
    x, levels = torch.tensor([1e30, -1e30] * 9 + [-INF]), torch.iinfo(dtype)
    got = torch.quantize_per_tensor(x, 0.1, zero, dtype).int_repr()
    assert got.tolist() == [levels.max, levels.min] * 9 + [levels.min]


def test_fake_quantization_saturates():
    x = torch.tensor([INF, 1e30, -1e30, -INF])
    assert torch.fake_quantize_per_tensor_affine(x, 0.5, 3, 0, 255).tolist() == [
        126,
        126,
        -1.5,
        -1.5,
    ]


# Linear algebra


def test_lstsq_pivots_each_matrix_afresh():
    a, b = torch.randn(6, 5, 4, dtype=torch.float64), torch.randn(6, 5, 1, dtype=torch.float64)
    for index, matrix in enumerate(a):
        matrix[:, index % 4] = 0
    result = torch.linalg.lstsq(a, b)
    assert result.rank.tolist() == [3] * 6
    assert_close(result.solution, torch.linalg.pinv(a) @ b)


@pytest.mark.parametrize("upper", [False, True])
def test_cholesky_factor_is_triangular(upper):
    a = torch.eye(130) + 1
    factor = torch.linalg.cholesky(a, upper=upper)
    lower = factor.T if upper else factor
    assert not lower.triu(1).any()
    assert_close(lower @ lower.T, a)


@pytest.mark.parametrize(
    ("matrix", "cofactors"),
    [
        ([[0.0]], [[1.0]]),
        pytest.param([[1.0, 2], [2, 4]], [[4.0, -2], [-2, 1]], marks=beyond_upstream),
    ],
)
def test_gradient_of_a_singular_determinant(matrix, cofactors):
    assert_close(gradients(torch.linalg.det, torch.tensor(matrix))[0], torch.tensor(cofactors))


def test_ldl_solve_takes_pivots_of_blocks():
    a, b = torch.tensor([[0.0, 1, 2], [1, 0, 3], [2, 3, 0]]), torch.randn(3, 2)
    factor, pivots = torch.linalg.ldl_factor(a)
    assert (pivots < 0).any()
    assert_close(a @ torch.linalg.ldl_solve(factor, pivots, b), b)


# Gradients


@floats
def test_hardswish_gradient_at_its_corners(dtype):
    (got,) = gradients(F.hardswish, torch.tensor([-3.0, 3.0] * 17, dtype=dtype))
    assert got.tolist() == [0, 1] * 17


@pytest.mark.parametrize("shape", [(5, 2), (2, 5), (3, 3), (4, 1), (0, 2), (2, 0)])
def test_trace_gradient(shape):
    assert torch.equal(gradients(torch.trace, torch.ones(shape))[0], torch.eye(*shape))


def test_embedding_bag_scales_by_each_frequency():
    def bag(weight):
        indices = torch.tensor([[3, 1, 1, 1, 0, 3, 2, 2, 2, 2]])
        return F.embedding_bag(indices, weight, mode="sum", scale_grad_by_freq=True)

    assert_close(gradients(bag, torch.ones(4, 2))[0], torch.ones(4, 2))


@beyond_upstream
def test_embedding_bag_gradient_ignores_indices_after_the_last_bag():
    def bag(weight):
        indices, offsets = torch.tensor([0, 1, 2]), torch.tensor([0, 2])
        return F.embedding_bag(indices, weight, offsets, mode="sum", include_last_offset=True)

    # The row that follows the gradient in memory must not be read.
    (got,) = gradients(bag, torch.ones(3, 1), seed=torch.ones(2, 1)[:1])
    assert got.flatten().tolist() == [1, 1, 0]


def test_gradient_of_an_empty_determinant():
    assert gradients(torch.linalg.det, torch.ones(0, 0))[0].shape == (0, 0)


def test_instance_norm_keeps_its_statistics_in_evaluation():
    statistics = torch.tensor([[0.1], [0.7]])
    F.instance_norm(torch.ones(257, 1, 9), *statistics, use_input_stats=False)
    assert torch.equal(statistics, torch.tensor([[0.1], [0.7]]))


@beyond_upstream
def test_batch_norm_gradient_with_strided_parameters():
    mean, variance, weight = (torch.rand(3, 3) + 1).T
    (got,) = gradients(
        lambda x: F.batch_norm(x, mean, variance, weight, eps=1e-9), torch.ones(31, 3)
    )
    assert_close(got, (weight / variance.sqrt()).expand(31, 3))


@beyond_upstream
@pytest.mark.parametrize("layout", [torch.contiguous_format, torch.channels_last])
def test_max_pool_gradient_of_a_window_in_the_padding(layout):
    x = torch.ones(2, 2, 1, 3).contiguous(memory_format=layout)
    assert not gradients(lambda x: F.max_pool2d(x, 2, 1, (1, 0), 2, True), x)[0].any()


@beyond_upstream
@pytest.mark.parametrize("dtype", [torch.float32, torch.float64])
@pytest.mark.parametrize("padding", ["border", "reflection"])
@pytest.mark.parametrize("corners", [False, True])
def test_grid_sample_clips_nan_to_the_border(dtype, padding, corners):
    def sample(image, grid):
        return F.grid_sample(image, grid, "bilinear", padding, corners)

    image, grid = torch.randn(1, 1, 8, 9, dtype=dtype), torch.full((1, 5, 5, 2), NAN, dtype=dtype)
    assert (sample(image, grid) == image[0, 0, 0, 0]).all()
    of_image, of_grid = gradients(sample, image, grid)
    assert of_image[0, 0, 0, 0] == of_image.sum() == 25
    assert not of_grid.any()


def test_atan2_gradient_at_the_origin():
    got = gradients(torch.atan2, torch.tensor([0.0, 1.0]), torch.tensor([0.0, 1.0]))
    assert [each.tolist() for each in got] == [[0, 0.5], [0, -0.5]]


@beyond_upstream
@pytest.mark.parametrize(
    ("norm", "dim"),
    [
        (lambda x: F.layer_norm(x, (3,)), 1),
        (lambda x: F.batch_norm(x, None, None, training=True), 0),
    ],
)
def test_third_derivative_of_norms(norm, dim):
    x, *directions = torch.randn(4, 4, 3, dtype=torch.float64)

    def third(function):
        leaf = x.clone().requires_grad_()
        result = function(leaf)
        for direction in directions:
            (result,) = torch.autograd.grad(result, leaf, direction, create_graph=True)
        return result

    def plain(x):
        return (x - x.mean(dim, True)) / (x.var(dim, correction=0, keepdim=True) + 1e-5).sqrt()

    assert_close(third(norm), third(plain))


@pytest.mark.parametrize(
    ("function", "point", "expected"),
    [
        (lambda x: x.clamp(0, 1), [0], [0]),
        (lambda x: x.clamp(0, 1), [1], [0]),
        (lambda x: x.clamp(0, 1), [0.5], [1]),
        (lambda x: x.clamp(min=0), [0], [0]),
        (lambda x: x.clamp(max=0), [0], [0]),
        (lambda x: x.clamp_min(0), [0], [0]),
        (lambda x: x.clamp_max(0), [0], [0]),
        (torch.clamp, [0, 0], [0.5, 0.5]),
        (torch.clamp, [0, 0, 1], [0.5, 0.5, 0]),
        (torch.clamp, [1, 0, 1], [0.5, 0, 0.5]),
        (torch.clamp, [1, 1, 1], [1, 0, 0]),
        (torch.clamp, [0, 1, 1], [0, 1, 0]),
        (torch.clamp, [1, 2, 1], [0, 0, 1]),
        (torch.clamp, [2, 2, 1], [0, 0, 1]),
        *[
            (each, [0, 0], [0.5, 0.5])
            for each in (torch.clamp_min, torch.clamp_max, torch.fmin, torch.fmax)
        ],
        *[(each, [0, 1], [0, 1]) for each in (torch.clamp_min, torch.fmax)],
        *[(each, [0, 1], [1, 0]) for each in (torch.clamp_max, torch.fmin)],
    ],
)
def test_derivatives_at_bounds_and_ties(function, point, expected):
    inputs = torch.tensor(point, dtype=torch.float32).unbind()
    assert [each.item() for each in gradients(function, *inputs)] == expected
    tangents = torch.eye(len(point))
    assert [
        torch.func.jvp(function, inputs, each.unbind())[1].item() for each in tangents
    ] == expected


# Random numbers


def drawn(make):
    torch.manual_seed(0)
    return make()


@halves
def test_uniform_numbers_are_those_of_float32(dtype):
    got = drawn(lambda: torch.empty(9999, dtype=dtype).uniform_(-0.3, 0.7))
    expected = drawn(lambda: torch.empty(9999).uniform_(-0.3, 0.7)).to(dtype)
    assert torch.equal(got, expected.masked_fill(expected == torch.tensor(0.7, dtype=dtype), -0.3))


def test_uniform_numbers_exclude_the_upper_bound():
    assert torch.empty(99).uniform_(1, 1 + 2**-22).max() < 1 + 2**-22


@halves
def test_normal_numbers_are_those_of_float32(dtype):
    got = drawn(lambda: torch.empty(40, dtype=dtype).normal_(0.3, 0.02))
    expected = drawn(lambda: torch.empty(48).normal_(0.3, 0.02)).to(dtype)
    assert_close(got, torch.cat([expected[:24], expected[32:]]))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_large_random_integers(dtype):
    assert drawn(lambda: torch.randint(2**28, (2,), dtype=dtype)).tolist() == [130329135, 136432832]
    assert drawn(lambda: torch.randint(2**28 - 1, (2,), dtype=dtype)).tolist() == [
        209652404,
        130329144,
    ]


# Unusual numbers


def test_integer_arange_counts_fractional_steps():
    assert torch.arange(0, 5.5, 1, dtype=torch.int64).tolist() == [0, 1, 2, 3, 4, 5]
    assert torch.arange(2**62, 2**62 + 2).tolist() == [2**62, 2**62 + 1]


@pytest.mark.parametrize("bound", ["min", "max"])
def test_clamp_passes_on_a_nan_bound(bound):
    assert torch.zeros(19).clamp(**{bound: NAN}).isnan().all()


@pytest.mark.parametrize(
    ("dtype", "power", "exponent"),
    [(torch.float16, -10, 20), (torch.float32, -100, 150), (torch.float64, 1000, -1500)],
)
def test_ldexp_overflows_only_with_its_result(dtype, power, exponent):
    x, expected = torch.tensor([[2.0**power, 0], [2.0 ** (power + exponent), 0]], dtype=dtype)
    assert_close(torch.ldexp(x, torch.tensor([exponent])), expected, rtol=0, atol=0)
    assert torch.equal(x.ldexp_(torch.tensor([exponent])), expected)


@beyond_upstream
def test_triangle_into_permuted_batches():
    x, out = torch.randn(2, 2, 3, 3), torch.empty(3, 3, 2, 2).permute(3, 2, 1, 0)
    assert torch.equal(torch.triu(x, out=out), x.triu())


def test_triangle_beyond_the_matrix():
    x = torch.ones(3, 4)
    sums = [
        part(x, k).sum().item() for part in (torch.triu, torch.tril) for k in (2**63 - 1, -(2**63))
    ]
    assert sums == [0, 12, 12, 0]


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_lowest_integer_divided_by_minus_one(dtype):
    lowest = torch.iinfo(dtype).min
    a, b = torch.tensor([lowest, 7], dtype=dtype), torch.tensor([-1, -1], dtype=dtype)
    assert (a // b).tolist() == [lowest, -7]
    assert (a % b).tolist() == a.fmod(b).tolist() == [0, 0]


# Bad arguments

ones, integers = torch.ones, torch.tensor
REFUSED = {
    "concat": lambda: torch.concat([], "N"),
    "concatenate": lambda: torch.concatenate([], "N", out=ones(0)),
    "lu_unpack": lambda: torch.lu_unpack(ones(3, 3), ones(0).int()),
    "ldl_solve": lambda: torch.linalg.ldl_solve(
        ones(3, 3), integers([10**8, 2, 3]).int(), ones(3, 1)
    ),
    "lstm_cell": lambda: torch.lstm_cell(ones(1, 2), [ones(1, 2)] * 2, ones(1, 2), ones(1, 2)),
    "gru_cell": lambda: torch.gru_cell(*[ones(1, 2)] * 4),
    "pad_packed": lambda: torch._pad_packed_sequence(ones(0, 2), ones(0).long(), False, 0, -1),
    "repeats": lambda: torch.repeat_interleave(integers([10**8, -(10**8), 3]), output_size=3),
    "channel_shuffle": lambda: torch.native_channel_shuffle(ones(1, 4, 2), 0),
    "pixel_shuffle": lambda: F.pixel_shuffle(ones(1, 4, 2, 2), 2**32),
}
REFUSED_ONLY_HERE = {
    "ctc_loss": lambda: F.ctc_loss(ones(5, 1, 3), integers([[1, 3]]), [5], [2]),
    "embedding_bag": lambda: F.embedding_bag(
        integers([0, 1]), ones(3, 2), ones(0).long(), mode="max"
    ),
    "weight_norm": lambda: torch._weight_norm(ones(300, 3), ones(0, 1), 0),
    "batch_norm_statistics": lambda: torch.native_batch_norm(
        ones(2, 9), *[None] * 4, False, 0.1, 1e-5
    ),
    "batch_norm_weight": lambda: torch.native_batch_norm(
        ones(2, 9), ones(1), *[None] * 3, True, 0.1, 1e-5
    ),
    "more_values_than_keys": lambda: attend(ones(1, 2, 3, 8), ones(1, 2, 4, 8), ones(1, 2, 9, 8)),
    "no_heads_of_keys": lambda: grouped_attention(ones(1, 2, 3, 4), *[ones(1, 0, 3, 4)] * 2),
    "no_heads": lambda: torch._native_multi_head_attention(
        *[ones(1, 2, 4)] * 3, 4, 0, ones(12, 4), ones(12), ones(4, 4), ones(4)
    ),
}


@pytest.mark.parametrize(
    "name", [*REFUSED, *[pytest.param(name, marks=beyond_upstream) for name in REFUSED_ONLY_HERE]]
)
def test_bad_arguments_raise(name):
    # Today's PyTorch has no named dimensions, so its error for one is a TypeError.
    errors = (RuntimeError, TypeError) if name.startswith("concat") else (RuntimeError, ValueError)
    with pytest.raises(errors):
        (REFUSED | REFUSED_ONLY_HERE)[name]()


def test_a_sparse_product_sees_a_lazy_conjugate():
    matrix = torch.eye(2, dtype=torch.cfloat) * 1j
    assert_close(matrix.to_sparse_csr() @ matrix.conj(), torch.eye(2, dtype=torch.cfloat))


@halves
@pytest.mark.parametrize("pool", [F.adaptive_max_pool2d, F.adaptive_max_pool3d])
def test_adaptive_pooling_does_not_round_its_indices(dtype, pool):
    x = torch.zeros(1, 1, 1, 5000, dtype=dtype)
    x[..., 4097] = 1
    assert pool(x, 1, return_indices=True)[1].item() == 4097


@beyond_upstream
def test_batch_norms_gradient_ignores_the_stride_of_a_dimension_of_one():
    x = torch.randn(3, 130, 5).as_strided((3, 5, 1, 130), (650, 1, 1, 5))
    seed = torch.randn(x.shape)

    def normalize(x):
        return F.batch_norm(x, None, None, training=True)

    assert_close(*(gradients(normalize, each, seed=seed) for each in (x, x.contiguous())))


def test_a_number_too_large_for_float8_saturates():
    numbers = torch.tensor([448.0, 465.0, -1e9, math.inf, math.nan])
    got = numbers.to(torch.float8_e4m3fn).float()
    assert got[:4].tolist() == [448, 448, -448, 448]
    assert got[4].isnan()


@pytest.mark.parametrize("degree", [math.inf, -math.inf, math.nan, 1e30])
def test_a_polynomial_whose_degree_no_integer_holds_is_zero(degree):
    for name in [name for name in dir(torch.special) if "_polynomial_" in name]:
        assert getattr(torch.special, name)(torch.tensor([2.5]), torch.tensor([degree])) == 0, name
