"""Measures on request: each line of JSON that it reads gets one line in answer.

`./scons measure rivals` starts one for each runtime and number of threads. A runtime's module has a
function for each task, which returns `work(tick)`. That calls `tick` before and after each unit of
work, and returns its output as float32 bytes.
"""

import base64
import functools
import gc
import importlib
import json
import os
import sys
import tempfile
import time
import traceback
from pathlib import Path
from types import SimpleNamespace

MARK = 0x1C0C0DE  # as in tools/measure/rivals/counter.c
SECONDS = 0.25


def measure(work, clock):
    """What one unit takes, and the output."""
    ticks = []
    output = work(lambda: ticks.append(clock()))
    return (ticks[-1] - ticks[0]) / (len(ticks) - 1), output


def best_time(work):
    deadline = time.perf_counter() + SECONDS
    runs = [measure(work, time.perf_counter)]
    while time.perf_counter() < deadline:
        runs.append(measure(work, time.perf_counter))
    return min(runs)


def count_instructions(work):
    with tempfile.TemporaryFile() as file:

        def clock():
            if not (count := os.pread(file.fileno(), 8, MARK)):
                raise RuntimeError("this is not running under qemu with the counter")
            return int.from_bytes(count, "little")

        work(clock)
        gc.freeze()  # Or a rare collection of every module's objects could fall in the count.
        return measure(work, clock)


def score(work):
    return work(), b""


METHODS = {"time": best_time, "instructions": count_instructions, "score": score}


@functools.lru_cache(4)  # the entrants of one row
def prepare(line):
    request = SimpleNamespace(**json.loads(line))
    request.folder = Path(request.folder)
    work = getattr(importlib.import_module(request.module), request.task)(request)
    return functools.partial(METHODS[request.method], work)


def main():
    answers = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)  # The runtimes print too.
    for line in sys.stdin:
        try:
            figure, output = prepare(line)()
            answer = {"figure": figure, "output": base64.b64encode(output).decode()}
        except Exception:
            answer = {"fault": traceback.format_exc()}
        print(json.dumps(answer), file=answers, flush=True)


if __name__ == "__main__":
    main()
