"""The file of results, and the table and chart that are drawn from it."""

from __future__ import annotations

import json
from collections.abc import Mapping
from pathlib import Path
from typing import TypedDict

from measure.chart import bar_chart
from measure.rivals.rows import OURS, PERPLEXITY, RIVALS, ROWS, UPSTREAM, Row
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file
from torchkiln.support.locks import locked

#: An output that is further than this from the official torch's is not the same model's.
FAR = 0.15
_FORMAT = "torchkiln rivals 1"
_NOTES = (
    "Less is better in every row, and our losses are in bold. The PyTorch column is upstream's own "
    "4-bit operator or `quantize_dynamic`, on our binaries. A count of instructions cannot show "
    "memory bandwidth, caches, how many instructions a core runs at once, or other cores. Our "
    "float products that go to Accelerate are counted in OpenBLAS, without Apple's matrix unit."
)


class Result(TypedDict, total=False):
    """A figure, or a fault that stands in its place."""

    figure: float  # instructions, seconds or perplexity
    error: float  # the output's distance from the official torch's, where its spread is 1
    version: str
    fault: str


#: By the row's name, and then by the entrant.
Results = dict[str, dict[str, Result]]


def read_results(folder: Path) -> Results:
    file = folder / "rivals.json"
    if not any(file.with_suffix(each).exists() for each in (".json", ".md", ".svg")):
        return {}
    try:
        return dict(json.loads(file.read_bytes())[_FORMAT])
    except (FileNotFoundError, ValueError, LookupError, TypeError):
        cause = "it has a rivals.json, rivals.md or rivals.svg that this command did not write"
        raise KilnError(folder, cause, "move that, or name another folder in --into.") from None


def record(folder: Path, row: Row, new: Mapping[str, Result]) -> None:
    """Times are comparable only within one run, so a timed row keeps none of its old figures."""
    with locked(folder / "rivals.json"):
        results = read_results(folder)
        old = {} if row.measure.method == "time" else results.get(row.name, {})
        results[row.name] = {**old, **new}
        write_file(folder / "rivals.json", json.dumps({_FORMAT: results}, indent=1).encode())
        write_file(folder / "rivals.md", table(results).encode())
        write_file(folder / "rivals.svg", chart(results).encode())


def _figures(results: Mapping[str, Result], entrants: tuple[str, ...]) -> dict[str, float]:
    return {each: results[each]["figure"] for each in entrants if "figure" in results.get(each, {})}


def cell(row: Row, result: Result) -> str:
    if "figure" not in result:
        return result.get("fault", "not run")
    value = result["figure"] * row.measure.scale
    decimals = 2 if value < 10 or row.measure == PERPLEXITY else 1 if value < 100 else 0
    text = f"{value:,.{decimals}f}"
    if (row.task, row.measure.method) == ("token", "time"):
        text += f" ({1 / result['figure']:.0f} a second)"
    if (error := result.get("error", 0)) > FAR:
        text += f" (output off by {error:.0%})"
    return text


def _verdict(row: Row, results: Mapping[str, Result]) -> str:
    if not (ours := _figures(results, OURS)):
        return ""
    words = []
    for rival, figure in _figures(results, RIVALS).items():
        ratio = min(ours.values()) / figure
        shown = f"{ratio:.{3 if row.measure == PERPLEXITY or ratio < 0.2 else 2}f}"
        words.append(f"**{shown} of {rival}**" if float(shown) > 1 else f"{shown} of {rival}")
    return ", ".join(words)


def table(results: Results) -> str:
    entrants, heading = (*OURS, *RIVALS), ""
    lines = [["", *entrants, "Our best"], ["---", *["--:"] * len(entrants), "---"]]
    versions: dict[str, set[str]] = {}
    for row in ROWS:
        if found := results.get(row.name):
            if heading != (heading := row.measure.heading):
                lines.append([f"*{heading}*", *[""] * (len(entrants) + 1)])
            cells = (cell(row, found.get(e, {})) if e in row.entrants else "" for e in entrants)
            lines.append([row.title, *cells, _verdict(row, found)])
            for rival in RIVALS:
                if rival != UPSTREAM and (version := found.get(rival, {}).get("version")):
                    versions.setdefault(rival, set()).add(version)
    named = ", ".join(f"{name} {' and '.join(sorted(each))}" for name, each in versions.items())
    notes = _NOTES + f" The rivals are {named}." * bool(named)
    return "".join(f"| {' | '.join(line)} |\n" for line in lines) + f"\n{notes}\n"


def chart(results: Results) -> str:
    bars: dict[str, list[float | None]] = {}
    for row in ROWS:
        ours, rivals = (_figures(results.get(row.name, {}), side) for side in (OURS, RIVALS))
        if ours and rivals:
            best = min(rivals, key=rivals.__getitem__)
            ratios = [ours[way] / rivals[best] if way in ours else None for way in OURS]
            bars[f"{row.name} ({best})"] = ratios
    title = "Our cost, where the best rival's is 1. Past the line, we lose"
    return bar_chart(title, OURS, bars, left=350)
