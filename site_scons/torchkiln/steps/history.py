"""What ran in a build and why: its summary, and a timeline that Perfetto opens."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from torchkiln.steps.ledger import Reason
from torchkiln.steps.progress import duration
from torchkiln.steps.report import summary_file
from torchkiln.steps.step import Kind, Step, in_order
from torchkiln.support.files import walk, write_file


class StepRun(NamedTuple):
    """One step's part in a build."""

    step: Step
    reason: Reason
    thread: int
    start: float
    seconds: float
    outcome: str  # built, restored, failed or interrupted


def timeline_file(variant: str) -> Path:
    return Path("build", variant, "timeline.json")


def root_causes(reasons: Mapping[Step, Reason]) -> dict[Step, str]:
    """Trace each reason back through the steps that made its files, to a file that people edit."""
    causes: dict[Step, str] = {}
    for step in in_order(reasons):
        if reason := reasons.get(step):
            makers = [
                need
                for need in (*step.needs, *(deeper for n in step.needs for deeper in n.needs))
                if need in causes and need.expected is None and any(map(need.owns, reason.paths))
            ]
            causes[step] = causes[makers[0]] if makers else reason.text
    return causes


def explained(reasons: Mapping[Step, Reason]) -> dict[Step, str]:
    return {
        step: reasons[step].text + ("" if cause == reasons[step].text else f", because {cause}")
        for step, cause in root_causes(reasons).items()
    }


def write_timeline(variant: str, events: Sequence[StepRun]) -> None:
    why = explained({event.step: event.reason for event in events})
    trace = [
        {
            "name": event.step.label,
            "cat": event.step.kind,
            "ph": "X",
            "pid": 1,
            "tid": event.thread + 1,
            "ts": round(event.start * 1e6),
            "dur": round(event.seconds * 1e6),
            "args": {"target": event.step.target, "outcome": event.outcome, "why": why[event.step]},
        }
        for event in sorted(events, key=lambda event: event.start)
    ]
    write_file(timeline_file(variant), json.dumps({"traceEvents": trace}, indent=0).encode())


def last_steps(variant: str) -> list[dict[str, object]]:
    """The steps of the last build that ran any."""
    try:
        trace = json.loads(timeline_file(variant).read_bytes())["traceEvents"]
        return [
            {"step": event["name"], "seconds": event["dur"] / 1e6}
            | {name: event["args"][name] for name in ("target", "outcome", "why")}
            for event in trace
        ]
    except (OSError, ValueError, KeyError, TypeError):
        return []


def last_build_was_idle(variant: str) -> bool:
    """Whether a build that ran none of our steps has followed the one in the timeline."""
    try:
        return not json.loads(summary_file(variant).read_bytes())["timeline"]
    except (OSError, ValueError, KeyError, TypeError):
        return False


def why_report(variant: str) -> str:
    if not (steps := last_steps(variant)):
        return f"No step has run for {variant} yet."
    idle = ["The last build ran no step. These are from the last one that did."]
    lines = [f"{each['step']}: {each['why']}" for each in steps]
    return "\n".join([*idle, *lines] if last_build_was_idle(variant) else lines)


def size_of(step: Step) -> int:
    paths = [f"{step.folder}/{name}" for name in walk(step.folder)] if step.folder else []
    return sum(os.lstat(path).st_size for path in paths or [step.target])


def summary(
    variant: str,
    events: Sequence[StepRun],
    seconds: float,
    sizes: Mapping[Step, int],
    others: int,
    named: Sequence[str] = (),
) -> str:
    """`named` are the targets, if they are less than the whole variant."""
    subject = f"{', '.join(named)} for {variant}" if named else variant
    if not events and not others:
        return f"{subject} {'are' if len(named) > 1 else 'is'} up to date."
    restored = sum(event.outcome == "restored" for event in events)
    work = f"{len(events) - restored + others} steps run, {restored} from the cache"
    lines = [f"Built {subject} in {duration(seconds)}: {work}."]
    lines += [f"{size / 1e6:9.1f} MB  {step.folder or step.target}" for step, size in sizes.items()]
    signed = {Path(s.folder or ""): size for s, size in sizes.items() if s.kind == Kind.SIGN}
    # One step signs all that a back end has made.
    count = sum(1 if each.suffix == ".framework" else len(os.listdir(each)) for each in signed)
    if count > 1:
        lines.append(f"{sum(signed.values()) / 1e6:9.1f} MB  in {count} frameworks")
    return "\n".join(lines)
