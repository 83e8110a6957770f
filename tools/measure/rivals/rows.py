"""What is measured, and on what."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from torchkiln.support.errors import KilnError, suggest

PLAIN, PREPARED = OURS = ("Ours", "Ours, prepared")
EXECUTORCH, ONNX, LLAMA, UPSTREAM = RIVALS = ("ExecuTorch", "ONNX Runtime", "llama.cpp", "PyTorch")
DEVICE, HOST = "ios-device", "linux-host"


@dataclass(frozen=True)
class Measure:
    """A part of the table. Less is better in each."""

    name: str
    heading: str
    method: str  # one of checks/rivals/worker.py's
    scale: float  # from the figure to the heading's unit
    variant: str = HOST
    threads: int = 1


COUNT = Measure("instructions", "Millions of instructions on the A17", "instructions", 1e-6, DEVICE)
TIMES = (
    Measure("one thread", "Milliseconds on one thread", "time", 1e3),
    Measure("two threads", "Milliseconds on two threads", "time", 1e3, threads=2),
)
PERPLEXITY = Measure("perplexity", "Perplexity", "score", 1)


@dataclass(frozen=True)
class Row:
    """One piece of work, in one measure."""

    measure: Measure
    title: str
    task: str  # a function of each runtime's module in checks/rivals/
    size: int | str  # a function of checks/speed.py, the layers' tokens, or the weights' bits
    entrants: Sequence[str]

    @property
    def name(self) -> str:
        return f"{self.title}, {self.measure.name}"


def _rows() -> Iterator[Row]:
    for measure in (COUNT, *TIMES):
        for title, function in (("MobileNetV2", "mobilenet_v2"), ("ResNet-18", "resnet18")):
            yield Row(measure, title, "cnn", function, (*OURS, EXECUTORCH, ONNX))
        yield Row(measure, "SmolLM2 token, 4 bits", "token", 4, (*OURS, LLAMA))
        if measure == COUNT:
            yield Row(measure, "4-bit layers, 1 token", "layers", 1, (PLAIN, UPSTREAM))
            yield Row(measure, "4-bit layers, 64 tokens", "layers", 64, (PLAIN, UPSTREAM))
        else:
            yield Row(measure, "SmolLM2 prompt, float32", "prompt", 32, (PLAIN, LLAMA))
            yield Row(measure, "SmolLM2 prompt, 8 bits", "prompt", 8, (*OURS, LLAMA, UPSTREAM))
            yield Row(measure, "SmolLM2 prompt, 4 bits", "prompt", 4, (*OURS, LLAMA))
    for bits, kind in ((32, "float32"), (8, "8 bits"), (4, "4 bits")):
        yield Row(PERPLEXITY, f"SmolLM2, {kind}", "perplexity", bits, (PLAIN, LLAMA))


ROWS = tuple(_rows())


def choose_rows(words: Sequence[str], variant: str | None) -> list[Row]:
    """Those of the variant with all of the words in their names."""
    if variant not in (None, DEVICE, HOST):
        cause = "it is not measured beside the rivals"
        raise KilnError(f"variant={variant}", cause, f"use {DEVICE} or {HOST}, or leave it out.")
    rows = [row for row in ROWS if variant in (None, row.measure.variant)]
    chosen = [row for row in rows if all(word.lower() in row.name.lower() for word in words)]
    if not chosen:
        known = {word for row in rows for word in row.name.replace(",", "").split()}
        cause = "no row has all of these words in its name"
        raise KilnError(" ".join(words), cause, suggest(words[-1], known))
    return chosen
