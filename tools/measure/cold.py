"""Compares a cold build's CPU time with upstream's method: one file per compile, -O3, no PCH."""

from __future__ import annotations

import json
import os
import re
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from pathlib import Path
from statistics import mean

from measure.built import Built
from torchkiln.plan.compiler import driver
from torchkiln.steps.digests import digest_words
from torchkiln.steps.schedule import default_jobs
from torchkiln.steps.shell import cpu_seconds
from torchkiln.steps.step import Kind
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, write_file

SAMPLE = 125
_QUICK = (".c", ".S")
_SHARD = re.compile(r"_\d+$")
# Upstream's builds do not set this. See torchkiln.steps.shell.
_PLAIN_ENVIRONMENT = {"GLIBC_TUNABLES": ""}


def name_strata(component: str, files: Sequence[str], generated: tuple[str, ...]) -> list[str]:
    """A C file says nothing of the time of the C++ files beside it, so each kind is sampled.

    Nor does one generated file say anything of another, unless they are numbered shards of one.
    """
    mixed = not all(file.endswith(_QUICK) for file in files)
    return [
        f"{component}: {_SHARD.sub('', Path(file).stem)}"
        if file.startswith(generated)
        else component + (" (C)" if mixed and file.endswith(_QUICK) else "")
        for file in files
    ]


def choose_sample(strata: Mapping[str, Sequence[str]], size: int) -> list[str]:
    """One file of each stratum, and the rest by the strata's sizes.

    Files are taken in the order of their names' hashes, so the sample is fixed but not chosen.
    """
    ranked = []
    for files in strata.values():
        order = sorted(files, key=lambda file: digest_bytes(file.encode()))
        for index, file in enumerate(order):
            # C files are many and quick, so they would crowd out the files that take the time.
            weight = len(files) / (10 if file.endswith(_QUICK) else 1)
            ranked.append((index / weight, file))
    return [file for _, file in sorted(ranked)[: max(size, len(strata))]]


def measure_cold(built: Built) -> None:
    records = {step: built.context.ledger.records.get(step.target) for step in built.steps}
    ours = {step: record.seconds if record else 0 for step, record in records.items()}
    if untimed := [step for step, seconds in ours.items() if not seconds]:
        cause = f"{len(untimed)} steps came from the cache, so their cost is not known"
        raise KilnError(untimed[0].target, cause, "clean with -c, and build with cache=off.")

    strata: dict[str, list[str]] = {}
    commands: dict[str, list[str]] = {}
    costs: dict[str, float] = {}
    generated = tuple(f"{tree.folder}/" for tree in built.plan.trees.generated.values())
    for component, compiled in built.plan.binaries.compiled.items():
        firsts = [each.files[0] for each in compiled]
        for each, name in zip(compiled, name_strata(component, firsts, generated), strict=True):
            strata.setdefault(name, []).extend(each.files)
            costs[name] = costs.get(name, 0) + ours[each.step]
            for file in each.files:
                commands[file] = [*driver(built.plan.target).find(), *each.flags, "-O3", "-c", file]
    sample = choose_sample(strata, SAMPLE)
    times = _compile_each(built, {file: commands[file] for file in sample})

    print(f"{'CPU seconds':<68}{'files':>6}{'sampled':>8}{'baseline':>10}{'ours':>8}")
    baseline = 0.0
    for name, files in strata.items():
        found = [times[file] for file in files if file in times]
        baseline += (estimate := mean(found) * len(files))
        print(f"{name:<68}{len(files):6}{len(found):8}{estimate:10.0f}{costs[name]:8.0f}")
    headers = sum(seconds for step, seconds in ours.items() if step.kind == Kind.PRECOMPILE)
    total = sum(ours.values())
    shared = total - headers - sum(costs.values())
    print(f"{'precompiled headers':<82}{0:10}{headers:8.0f}")
    print(f"{'generators, tools, links, signing':<82}{shared:10.0f}{shared:8.0f}")
    print(f"{'Total':<68}{len(commands):6}{len(sample):8}{baseline + shared:10.0f}{total:8.0f}")
    print(f"A cold build costs 1/{(baseline + shared) / total:.2f} of the baseline.")


def _compile_each(built: Built, commands: Mapping[str, list[str]]) -> dict[str, float]:
    """The baseline takes longer than the build, so its times are kept as they come."""
    context, target = built.context, built.plan.target
    journal = Path(target.work, "baseline.json")
    known: dict[str, float] = json.loads(journal.read_bytes()) if journal.exists() else {}
    keys = {
        file: digest_words([target.toolchain.version, context.ledger.digests[file], *command])
        for file, command in commands.items()
    }

    def compile_one(file: str) -> tuple[str, float]:
        start = cpu_seconds()
        context.shell.run([*commands[file], "-o", os.devnull], env=_PLAIN_ENVIRONMENT)
        return file, cpu_seconds() - start

    pool = ThreadPoolExecutor(default_jobs())
    try:
        pending = [pool.submit(compile_one, f) for f in commands if keys[f] not in known]
        for number, future in enumerate(as_completed(pending), 1):
            file, seconds = future.result()
            known[keys[file]] = seconds
            write_file(journal, json.dumps(known).encode())
            print(f"[{number}/{len(pending)}] {seconds:5.1f} s  {file}", flush=True)
    finally:
        pool.shutdown(cancel_futures=True)
    return {file: known[key] for file, key in keys.items()}
