"""The report of `try-mac`, in Markdown."""

from __future__ import annotations

import os
import subprocess
import textwrap
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from drivers.mac.trial import FAILED, Result
from torchkiln.declare.project import STOCK
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file
from torchkiln.support.programs import attempt
from torchkiln.support.redaction import Redactor
from torchkiln.support.version import version

_QUESTIONS = {
    "macOS": "sw_vers -productVersion",
    "Machine": "sysctl -n machdep.cpu.brand_string hw.model hw.ncpu hw.memsize",
    "Xcode": "xcodebuild -version",
    "iOS SDK": "xcrun --sdk iphoneos --show-sdk-version",
    "clang": "xcrun clang --version",
    "Linker": "xcrun ld -v",
    "Simulators": "xcrun simctl list runtimes",
    "Swift": "swift --version",
    "CocoaPods": "pod --version",
    "CMake": "cmake --version",
    "Rust": "rustc --version",
}
_LONGEST_LINE = 400


def versions(python: str) -> dict[str, str]:
    return {
        "torchkiln": version(),
        "Commit": _answer("git", "-C", str(STOCK), "describe", "--always", "--dirty"),
        "Python": python,
        **{name: _answer(*question.split()) for name, question in _QUESTIONS.items()},
    }


def _answer(*command: str) -> str:
    try:
        done = attempt(command, stderr=subprocess.STDOUT, timeout=120)
    except KilnError as error:
        return f"unknown ({error.cause})"
    said = "; ".join(filter(None, os.fsdecode(done.stdout).splitlines()))
    return f"unknown ({said})" if done.returncode else said


def _row(*cells: str) -> str:
    return "| " + " | ".join(" ".join(cell.replace("|", r"\|").split()) for cell in cells) + " |"


def _tail(log: Path, count: int) -> str:
    with log.open(encoding="utf-8", errors="replace") as stream:
        lines = [line.rstrip()[:_LONGEST_LINE] for line in deque(stream, count)]
    return textwrap.indent("\n".join(lines), "    ")


def write_report(file: Path, found: Mapping[str, str], results: Mapping[str, Result]) -> None:
    lines = ["# torchkiln on a Mac", "", _row("Part", "Version"), "|---|---|"]
    lines += [_row(*each) for each in found.items()]
    lines += ["", _row("Step", "Result", "Seconds"), "|---|---|---|"]
    lines += [_row(name, str(each), f"{each.seconds:.0f}") for name, each in results.items()]
    for name, result in results.items():
        if result.log:
            tail = _tail(result.log, 80 if result.outcome == FAILED else 10)
            lines += ["", f"## {name} {result.outcome}", "", f"{result.log.name} ends:", "", tail]
    write_file(file, Redactor()("\n".join([*lines, ""])).encode(errors="backslashreplace"))
