"""The tasks on our torch. `request.way` is plain, prepared, or upstream for PyTorch's own means."""

import json
import math
import sys
from pathlib import Path

import torch

sys.path.append(str(Path(__file__).parents[1]))
import speed


def begin(request):
    """Before anything else, since the first number of threads sizes some pools for good."""
    torch.set_num_threads(request.threads)
    import torchkiln_nn

    return torchkiln_nn


def between_ticks(calls):
    @torch.inference_mode()
    def work(tick):
        tick()
        outputs = [call(*given) for call, *given in calls]
        tick()
        return torch.cat(outputs, 1).numpy().tobytes()

    return work


def cnn(request):
    ours, model = begin(request), getattr(speed, request.size)().eval()
    model.load_state_dict(torch.load(request.folder / "weights.pt", weights_only=True))
    pixels = bytearray((request.folder / "image").read_bytes())
    image = torch.frombuffer(pixels, dtype=torch.float32).view(1, 3, 224, 224).clone()
    if request.way == "prepared":
        model = ours.prepare(model, image)
    return between_ticks([(model, image)])


def layers(request):
    ours, saved = begin(request), torch.load(request.folder / "layers.pt", weights_only=True)
    inputs = [each["input"][: request.size] for each in saved.values()]
    if request.way == "upstream":
        product, calls = torch._weight_int4pack_mm_for_cpu, []
        for each, given in zip(saved.values(), inputs, strict=True):
            packed = torch._convert_weight_to_int4pack_for_cpu(each["levels"].int(), 1)
            scales = torch.stack([each["scales"].T, torch.zeros_like(each["scales"].T)], 2)
            calls.append((product, given, packed, 32, scales.contiguous()))
        return between_ticks(calls)
    model = torch.nn.ModuleDict()
    for name, each in saved.items():
        model[name] = torch.nn.Linear(*reversed(each["weight"].shape), bias=False, device="meta")
        model[name].weight = torch.nn.Parameter(each["weight"])
    return between_ticks(list(zip(ours.quantize(model, bits=4).values(), inputs, strict=True)))


def float_model(request):
    from transformers import AutoModelForCausalLM

    return AutoModelForCausalLM.from_pretrained(
        request.folder / "model", dtype=torch.float32
    ).eval()


def tokens(request, name):
    return torch.tensor([json.loads((request.folder / "tokens.json").read_bytes())[name]])


class Streamer:
    """`generate` gives it the prompt, and then each token as it is chosen."""

    def __init__(self, tick, skipped):
        self.tick, self.skipped = tick, skipped

    def put(self, _):
        if self.skipped:
            self.skipped -= 1
        else:
            self.tick()

    def end(self):
        pass


def generation(request, name, skipped, units):
    """Measure `units` steps after the `skipped` ones, and return the first one's logits."""
    ours, given = begin(request), tokens(request, name)
    if request.way == "upstream":
        quantize = torch.ao.quantization.quantize_dynamic
        model = quantize(float_model(request), {torch.nn.Linear}, inplace=True)
    elif request.size == 32:
        model = float_model(request)
    else:
        model = ours.load(str(request.folder / f"{request.size}.gguf"))
    if request.way == "prepared":
        model = ours.prepare(model, given)

    @torch.inference_mode()
    def work(tick):
        result = model.generate(
            given,
            attention_mask=torch.ones_like(given),
            do_sample=False,
            min_new_tokens=skipped + units,
            max_new_tokens=skipped + units,
            streamer=Streamer(tick, skipped),
            output_logits=True,
            return_dict_in_generate=True,
        )
        return result.logits[skipped].numpy().tobytes()

    return work


def prompt(request):
    return generation(request, "prompt", 0, 1)


def token(request):
    return generation(request, "opening", 1, request.tokens)


def perplexity(request):
    """As llama-perplexity does, score the second half of each chunk, but for its first token."""
    ours, model = begin(request), float_model(request)
    if request.size != 32:
        model = ours.quantize(model, bits=request.size)
    count, length = request.chunks
    chunks, half = tokens(request, "text")[0, : count * length].view(count, length), length // 2

    def loss(chunk):
        logits = model(chunk[None], logits_to_keep=half, use_cache=False).logits[0, :-1]
        return torch.nn.functional.cross_entropy(logits, chunk[half + 1 :]).item()

    return torch.inference_mode()(lambda: math.exp(sum(map(loss, chunks)) / count))
