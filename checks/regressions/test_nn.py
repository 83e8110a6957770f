"""torchkiln_nn: its layers, its files and `prepare`. They also pass on a desktop's own torch."""

import copy
import hashlib
import random
import struct

import pytest
import torch
from torch import nn
from torch.testing import assert_close

kiln = pytest.importorskip("torchkiln_nn")
from torchkiln_nn import blocks, gguf, native  # noqa: E402


def waves(*shape):
    """Numbers that look random, and are the same on every processor."""
    steps = torch.arange(torch.Size(shape).numel())
    return ((steps * steps * 7919 + steps) % 2003 - 1001).div(1024).reshape(shape)


class Tied(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.inner, self.odd = (
            nn.Embedding(21, 64),
            nn.Linear(64, 33),
            nn.Linear(33, 64),
        )
        self.norm, self.head = nn.BatchNorm1d(64), nn.Linear(64, 21, bias=False)
        self.head.weight = self.words.weight
        self.register_buffer("computed", torch.linspace(0, 1, 64), persistent=False)
        self.register_buffer("mask", torch.arange(64) > 3)

    def forward(self, tokens):
        return self.head(
            self.norm(self.odd(self.inner(self.words(tokens)))) * self.computed * self.mask
        )


@pytest.fixture(autouse=True)
def seeded():
    torch.manual_seed(0)


@pytest.mark.parametrize(
    ("form", "digest"), [(blocks.Q4_0, "b8cb14053bde9616"), (blocks.Q8_0, "b7a68bf4dd2d1cb7")]
)
def test_blocks_are_the_bytes_that_the_gguf_package_makes(form, digest):
    weights = waves(9, 96)
    weights[3, :32] = 0
    encoded = bytes(blocks.encode(weights, form).flatten().tolist())
    assert hashlib.sha256(encoded).hexdigest()[:16] == digest


def patterned(form):
    made = torch.arange(3 * 512 // form.weights * form.size).mul(37).remainder(251).byte()
    for place in {blocks.Q4_1: (1, 3), blocks.Q6_K: (209,)}.get(form, (1,)):
        made.view(-1, form.size)[:, place] = 0x2C  # a finite scale
    return made.view(3, -1)


@pytest.mark.parametrize(
    ("form", "total"),
    [*zip(blocks.FORMATS, (8.9338996, 6.5270999, -13.1162398, 1263.4242706), strict=True)],
)
def test_each_format_decodes_as_in_the_gguf_package(form, total):
    decoded = blocks.decode(patterned(form), 512)
    assert decoded.equal(blocks.decode_in_python(patterned(form), 512))
    assert (decoded.double() * waves(3, 512)).sum().item() == pytest.approx(total, rel=1e-7)
    inputs = waves(5, 512)
    wanted = blocks.multiply_in_python(inputs, patterned(form))
    assert_close(blocks.multiply(inputs, patterned(form)), wanted, rtol=1e-4, atol=1e-2)


@pytest.mark.parametrize("bits", [4, 8])
@pytest.mark.parametrize("shape", [(), (0,), (1,), (3,), (2, 7), (130,)])
def test_a_layer_gives_its_decoded_weights_answer_on_any_processor(bits, shape):
    layer = kiln.quantize(nn.Linear(96, 19), bits)
    inputs = torch.randn(*shape, 192)[..., ::2]
    with torch.no_grad():
        got = layer(inputs)
        assert_close(got, blocks.multiply_in_python(inputs, layer.blocks) + layer.bias)
        assert_close(got, nn.functional.linear(inputs, layer.weight, layer.bias), atol=0.02, rtol=0)


@pytest.mark.parametrize("value", [torch.nan, torch.inf])
def test_a_number_that_is_not_finite_spoils_only_its_own_row(value):
    inputs = torch.ones(5, 64)
    inputs[2, 40] = value
    finite = kiln.quantize(nn.Linear(64, 9))(inputs).isfinite()
    assert finite.sum(1).tolist() == [9, 9, 0, 9, 9]


def test_gradients_pass_through_as_through_the_decoded_weights():
    layer, inputs = kiln.quantize(nn.Linear(2048, 300)), torch.randn(3, 2048, requires_grad=True)
    layer(inputs).backward(gradient := torch.randn(3, 300))
    assert_close(inputs.grad, gradient @ layer.decoded())
    assert_close(layer.bias.grad, gradient.sum(0))


def test_code_that_reads_a_weight_gets_its_numbers_and_cannot_change_them():
    layer = nn.TransformerEncoderLayer(32, 2, 64, batch_first=True).eval()
    inputs = torch.randn(1, 5, 32)
    with torch.no_grad():
        wanted = layer(inputs)
        assert_close(kiln.quantize(layer, 8)(inputs), wanted, atol=0.03, rtol=0)
    with pytest.raises(RuntimeError, match="cannot be changed"):
        layer.linear1.weight.data += 1
    assert layer.bfloat16().linear1.weight.dtype == torch.bfloat16


def test_a_weight_that_cannot_be_quantized_changes_nothing():
    model = nn.Sequential(nn.Linear(32, 32), nn.Linear(32, 32))
    model[1].weight.data[0, 0] = torch.nan
    with pytest.raises(ValueError, match="1: a weight is NaN"):
        kiln.quantize(model)
    assert type(model[0]) is nn.Linear


@pytest.mark.parametrize("make", [lambda: Tied, Tied, lambda: kiln.quantize(Tied())])
def test_a_saved_model_loads_whole_and_mapped(tmp_path, make):
    model, tokens, file = kiln.quantize(Tied()).eval(), torch.arange(21), tmp_path / "é m.gguf"
    kiln.save(model, file)
    before, loaded = file.read_bytes(), kiln.load(file, make())
    assert loaded(tokens).equal(model(tokens)) and type(loaded.odd) is nn.Linear
    assert loaded.head.blocks is loaded.words.blocks and "Q8_0" in repr(loaded.head)
    assert 0 < loaded.inner.blocks.data_ptr() - loaded.words.blocks.data_ptr() < len(before)
    kiln.save(loaded, file)
    assert file.read_bytes() == before and loaded(tokens).equal(model(tokens))


def test_a_file_of_another_model_is_refused_and_changes_nothing(tmp_path):
    kiln.save(kiln.quantize(nn.Sequential(nn.Linear(32, 8), nn.Linear(64, 8))), tmp_path / "m.gguf")
    model = nn.Sequential(nn.Linear(32, 8), nn.Linear(32, 8))
    with pytest.raises(ValueError, match=r"m.gguf: 1.weight has the shape \(8, 64\)"):
        kiln.load(tmp_path / "m.gguf", model)
    assert type(model[0]) is nn.Linear


def test_a_damaged_file_loads_or_gets_an_error_that_names_it(tmp_path):
    kiln.save(kiln.quantize(Tied()), file := tmp_path / "m.gguf")
    whole, chance, refused = file.read_bytes(), random.Random(1), 0
    for number in range(150):
        data, at = bytearray(whole), chance.randrange(700)
        damage = chance.choice([struct.pack("<q", -1), struct.pack("<q", 1 << 40), b"\0", b"\x09"])
        data[at : at + len(damage)] = damage
        (file := tmp_path / f"{number}.gguf").write_bytes(data if number % 5 else whole[: at * 9])
        try:
            kiln.load(file, Tied())
        except ValueError as error:
            refused += str(error).startswith(str(file))
    assert refused > 100


def test_a_format_that_is_not_read_is_named(tmp_path):
    k_quant = gguf.Stored(
        torch.zeros(1, 144, dtype=torch.uint8), (1, 256), blocks.Format("", 12, 256, 144)
    )
    gguf.write(tmp_path / "m.gguf", {}, {"w": k_quant})
    with pytest.raises(ValueError, match=r"w is of GGUF's type 12.*Q4_0 or Q8_0"):
        kiln.load(tmp_path / "m.gguf")


class Block(nn.Module):
    def __init__(self, chance, channels):
        super().__init__()
        size, groups = chance.choice([1, 3, 5]), chance.choice([1, 1, channels, 2])
        apart = chance.choice([1, 1, 2])
        self.wide = nn.Conv2d(channels, channels, size, 1, size // 2 * apart, apart, groups)
        self.norm, self.last = (
            nn.BatchNorm2d(channels),
            chance.choice([nn.ReLU6(), nn.SiLU(), nn.ReLU(True)]),
        )
        self.down = nn.Conv2d(
            channels, channels, 3, chance.choice([1, 2]), 1, groups=groups, bias=False
        )
        self.norm.running_mean.normal_(), self.norm.running_var.uniform_(0.5, 2)
        self.broadcast = chance.random() < 0.3

    def forward(self, x):
        other = x.mean((2, 3), True) if self.broadcast else x
        return self.down(self.last(self.norm(self.wide(x)) + other))


class Branching(nn.Sequential):
    def forward(self, x):
        x = self[1](self[0](x)) if x.sum() > -1e9 else x
        return x.view(len(x), -1) * self[0].out_channels


@pytest.mark.parametrize("seed", range(12))
def test_a_prepared_model_gives_the_same_answers_at_any_size(seed):
    chance = random.Random(seed)
    channels = chance.choice([6, 8, 24])
    body = nn.Sequential(Block(chance, channels), Block(chance, channels))
    model = (Branching if seed % 3 else nn.Sequential)(
        nn.Conv2d(3, channels, (3, 2), (2, 1), 1), body
    ).eval()
    before = copy.deepcopy(model.state_dict())
    prepared = kiln.prepare(model, torch.randn(1, 3, 9, 9))
    with torch.no_grad(), torch.autograd.profiler.profile() as profile:
        got = prepared(images := torch.randn(2, 3, chance.randint(1, 20), chance.randint(1, 20)))
    assert_close(got, model(images), atol=2e-5, rtol=1e-4)
    names = {event.name for event in profile.function_events}
    assert ("torchkiln::convolve" in names) == native.AVAILABLE and "aten::batch_norm" not in names
    assert got.is_contiguous() and all(
        map(torch.equal, before.values(), model.state_dict().values())
    )
    assert all(each.requires_grad for each in model.parameters())


def test_a_model_that_tracing_would_change_is_refused():
    class Aliasing(nn.Conv2d):
        def __init__(self):
            super().__init__(1, 1, 1)
            self.inner = nn.Conv2d(3, 8, 1)

        def forward(self, x):
            same = result = self.inner(x)
            result += 1
            return same

    with pytest.raises(ValueError, match="tracing changes this model's results"):
        kiln.prepare(Aliasing(), torch.randn(1, 3, 4, 4))
