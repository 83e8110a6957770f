"""The `measure` command."""

from __future__ import annotations

import argparse
from pathlib import Path

from torchkiln.declare.project import Project
from torchkiln.measure.built import Built
from torchkiln.measure.cold import measure_cold
from torchkiln.measure.exports import compare_exports
from torchkiln.measure.ld64 import compare_linkers
from torchkiln.measure.loop import measure_loop
from torchkiln.measure.speed import measure_speed


def main(argv: list[str], project: Project) -> int:
    parser = argparse.ArgumentParser(
        prog="./scons measure", description="Measure a variant. It is built first if need be."
    )
    kinds = parser.add_subparsers(dest="kind", required=True)
    for kind, variant, text in (
        ("loop", "ios-device", "time a null build, and edits to a patch"),
        ("cold", "ios-device", "compare a cold build's CPU time with one file per compile"),
        ("exports", "ios-device", "compare libtorch_cpu's exports with an official macOS wheel's"),
        ("ld64", "ios-device", "link again with Apple's ld64, and compare the results with lld's"),
        ("speed", "linux-host", "time the built torch beside an official one"),
    ):
        command = kinds.add_parser(kind, help=text, description=text)
        command.add_argument("--variant", default=variant, help=f"default: {variant}")
    kinds.choices["exports"].add_argument("wheel", type=Path)
    kinds.choices["ld64"].add_argument("prefix", help="the tools' path, up to 'ld' and 'otool'")
    arguments = parser.parse_args(argv)
    built = Built(project, arguments.variant)
    if arguments.kind == "exports":
        return compare_exports(built, arguments.wheel)
    if arguments.kind == "ld64":
        return compare_linkers(built, arguments.prefix)
    {"loop": measure_loop, "cold": measure_cold, "speed": measure_speed}[arguments.kind](built)
    return 0
