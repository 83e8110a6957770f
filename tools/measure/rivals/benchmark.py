"""Runs the rows, checks each output, and records the figures."""

from __future__ import annotations

import json
import math
import os
import sys
from array import array
from collections.abc import Mapping, Sequence
from contextlib import closing
from itertools import groupby
from pathlib import Path
from typing import cast

from drivers.requirements import FOR_TRANSFORMERS
from measure.built import Built
from measure.rivals import counter, models, runtimes
from measure.rivals.llama import CHUNK, CHUNKS, llama_perplexity
from measure.rivals.report import FAR, Result, cell, read_results, record, table
from measure.rivals.rows import (
    COUNT,
    DEVICE,
    EXECUTORCH,
    LLAMA,
    ONNX,
    PERPLEXITY,
    PLAIN,
    PREPARED,
    UPSTREAM,
    Row,
    choose_rows,
)
from measure.rivals.runtimes import Runtime
from measure.rivals.store import SCRIPTS, kept
from measure.rivals.worker import Worker
from torchkiln.declare.project import Project
from torchkiln.run.parts import check_host
from torchkiln.support.errors import KilnError
from torchkiln.support.terminal import complain, say

ROUNDS = 4
UNAVAILABLE, FAILED, WRONG = "could not be had", "failed", "wrong output"
_TIMED_TOKENS = 32
_ON_OUR_BINARIES = {PLAIN: "plain", PREPARED: "prepared", UPSTREAM: "upstream"}
_RIVALS = {EXECUTORCH: runtimes.executorch, ONNX: runtimes.onnx_runtime, LLAMA: runtimes.llama_cpp}


class WrongOutputError(KilnError):
    """The work ran, but does not agree with the official torch."""


def measure_rivals(
    project: Project, variables: Mapping[str, str], words: Sequence[str], only: str, into: Path
) -> int:
    """`only` is ours, rivals or empty. The status is 1 if a figure is missing through a fault."""
    rows, start, faults = choose_rows(words, variables.get("variant")), Path.cwd(), set()
    read_results(into)
    check_host()
    ours: dict[str, Runtime] = {}
    for variant in dict.fromkeys(row.measure.variant for row in rows if only != "rivals"):
        os.chdir(start)  # where the paths in the variables begin
        targets = ("emulator", *FOR_TRANSFORMERS) if variant == DEVICE else ()
        built = Built(project, {**variables, "variant": variant}, "all", runtimes.PACKAGE, *targets)
        ours[variant] = runtimes.ours(built.plan)
    for measure, group in groupby(rows, lambda row: row.measure):
        with closing(Bench(ours.get(measure.variant))) as bench:
            for row in group:
                mine = [each for each in row.entrants if each in _ON_OUR_BINARIES]
                theirs = [each for each in row.entrants if each not in mine]
                if entrants := {"ours": mine, "rivals": theirs}.get(only, row.entrants):
                    record(into, row, results := bench.run(row, entrants))
                    shown = "; ".join(f"{name} {cell(row, results[name])}" for name in entrants)
                    say(f"{row.name}: {shown}")
                    faults |= {each.get("fault") for each in results.values()}
    say(f"\n{table(read_results(into))}\nThe figures, the table and the chart are in {into}")
    return int(bool(faults & {FAILED, WRONG}))


def distance(output: bytes, expected: bytes) -> float:
    """As a share of the expected values' spread, so that a common offset hides nothing."""
    if len(output) != len(expected):
        return math.inf
    found, wanted = array("f", output), array("f", expected)
    spread = math.dist(wanted, [math.fsum(wanted) / len(wanted)] * len(wanted))
    return math.dist(found, wanted) / spread


def tolerance(row: Row, entrant: str) -> float:
    """Quantized layers also round their inputs, and llama.cpp keeps its cache in float16."""
    if row.task in ("cnn", "layers"):
        return 1e-3 if row.task == "cnn" else 0.03
    if entrant == UPSTREAM:
        # One scale for a whole input ruins this model on any torch. The table gives the distance.
        return sys.float_info.max
    return 0.01 if row.size == 32 else FAR


class Bench:
    """The processes of one measure, and so of one number of threads."""

    def __init__(self, ours: Runtime | None) -> None:
        self._runtimes = dict.fromkeys(_ON_OUR_BINARIES, ours) if ours else {}
        self._workers: dict[str, Worker] = {}

    def close(self) -> None:
        for worker in self._workers.values():
            worker.close()

    def run(self, row: Row, entrants: Sequence[str]) -> dict[str, Result]:
        """The entrants take turns, so that a busy spell does not fall on one alone."""
        folder = models.cnn(str(row.size)) if row.task == "cnn" else models.language_model()
        results: dict[str, Result] = {}
        for _ in range(ROUNDS if row.measure.method == "time" else 1):
            for entrant in entrants:
                if "fault" not in (best := results.get(entrant, {})):
                    new = self._attempt(row, entrant, folder)
                    if new.get("figure", 0) < best.get("figure", math.inf):
                        results[entrant] = new
        return results

    def _attempt(self, row: Row, entrant: str, folder: Path) -> Result:
        fault = UNAVAILABLE
        try:
            if entrant not in self._runtimes:
                self._runtimes[entrant] = _RIVALS[entrant](row.measure == COUNT)
            fault = FAILED
            if entrant in _RIVALS and row.measure.method != "time":
                return self._ask_once(row, entrant, folder)
            return self._ask(row, entrant, folder)
        except KilnError as error:
            complain(f"{row.name}, {entrant}: {error}")
            return {"fault": WRONG if isinstance(error, WrongOutputError) else fault}

    def _ask_once(self, row: Row, entrant: str, folder: Path) -> Result:
        """A rival's counts and perplexities take minutes, and are the same each time."""
        runtime = self._runtimes[entrant]
        scripts = [SCRIPTS / "worker.py", SCRIPTS / f"{runtime.settings['module']}.py"]
        scripts += [*sorted(SCRIPTS.glob("*.c*")), counter.SOURCE]
        facts = [row.name, folder.name, runtime.version, runtimes.A17.qemu_cpu, f"{CHUNKS} {CHUNK}"]
        if row.measure == PERPLEXITY:
            scripts.append(folder / "text")  # It differs between releases of Python.

        def make(fresh: Path) -> None:
            (fresh / "result.json").write_text(json.dumps(self._ask(row, entrant, folder)))

        file = kept("figure", [*facts, *scripts], make) / "result.json"
        return cast(Result, json.loads(file.read_bytes()))

    def _ask(self, row: Row, entrant: str, folder: Path) -> Result:
        runtime = self._runtimes[entrant]
        if (row.measure, entrant) == (PERPLEXITY, LLAMA):
            figure = llama_perplexity(folder / f"{row.size}.gguf", folder / "text")
            return {"figure": figure, "version": runtime.version}
        worker = self._workers.setdefault(runtime.settings["module"], Worker(runtime.python))
        figure, output = worker.ask(
            {
                **runtime.settings,
                "method": row.measure.method,
                "threads": row.measure.threads,
                "task": row.task,
                "size": row.size,
                "way": _ON_OUR_BINARIES.get(entrant),
                "folder": str(folder),
                "tokens": 1 if row.measure == COUNT else _TIMED_TOKENS,
                "chunks": (CHUNKS, CHUNK),
            }
        )
        if row.measure == PERPLEXITY:
            return {"figure": figure} if math.isfinite(figure) else {"fault": WRONG}
        expected = folder / ("expected" if row.task == "cnn" else f"{row.task}-{row.size}")
        error, allowed = distance(output, expected.read_bytes()), tolerance(row, entrant)
        if not error <= allowed:
            cause = f"the output is off by {error:.3g} of its spread, and {allowed} is allowed"
            raise WrongOutputError(expected, cause, "find which layer computes something else.")
        return {"figure": figure, "error": error, "version": runtime.version}
