"""Measure a variant. It is built first if need be."""

from __future__ import annotations

import os
from argparse import ArgumentParser, Namespace
from pathlib import Path

from measure.built import Built
from measure.cold import measure_cold
from measure.exports import compare_exports
from measure.ld64 import compare_linkers
from measure.loop import measure_loop
from measure.rivals.benchmark import measure_rivals
from measure.speed import measure_speed
from measure.syntax import NEWEST_LLVM, check_syntax
from torchkiln.commands.grammar import add_variables, variables_in
from torchkiln.declare.project import Project
from torchkiln.plan.request import VARIABLES
from torchkiln.steps.schedule import default_jobs

ACTIONS = {
    "loop": "time a null build, and edits to a patch",
    "cold": "compare a cold build's CPU time with one file per compile",
    "exports": "compare libtorch_cpu's exports with an official macOS wheel's",
    "ld64": "link again with Apple's ld64, and compare the results with lld's",
    "speed": "time whole models beside the official torch, or on the iOS binaries",
    "rivals": "count and time models beside ExecuTorch, ONNX Runtime and llama.cpp",
    "syntax": "check that a newer clang and its libc++ accept every file",
}


def add_arguments(parser: ArgumentParser, action: str) -> None:
    add_variables(parser, [name for name in VARIABLES if name not in ("jobs", "offline")])
    parser.add_argument("-j", "--jobs", help=VARIABLES["jobs"].help)
    usual = {"speed": "linux-host", "rivals": None}
    parser.set_defaults(variant=usual.get(action, VARIABLES["variant"].default))
    if action == "exports":
        parser.add_argument("wheel", type=lambda name: Path(name).absolute())
    elif action == "ld64":
        parser.add_argument("prefix", help="the tools' path, up to 'ld' and 'otool'")
    elif action == "speed":
        parser.add_argument("words", nargs="*", metavar="WORD", help="time only the models with it")
    elif action == "rivals":
        parser.add_argument("--only", choices=("ours", "rivals"), help="run one side alone")
        parser.add_argument("--into", metavar="FOLDER", help="for the results (build/rivals)")
        parser.add_argument("words", nargs="*", metavar="WORD", help="run the rows with every one")
    elif action == "syntax":
        parser.add_argument("--llvm", type=int, default=NEWEST_LLVM, help="default: %(default)s")
        parser.add_argument("words", nargs="*", metavar="WORD", help="check only the paths with it")


def run(arguments: Namespace, project: Project) -> int:
    variables = variables_in(arguments, VARIABLES)
    if arguments.action == "syntax":
        plan = Built(project, variables, "sources", "generated").plan
        jobs = int(arguments.jobs or default_jobs())
        return check_syntax(plan, arguments.llvm, jobs, arguments.words)
    if arguments.action == "rivals":
        into = Path(arguments.into or project.root / "build/rivals").absolute()
        return measure_rivals(project, variables, arguments.words, arguments.only or "", into)
    if "/" in (prefix := getattr(arguments, "prefix", "")):
        prefix = os.path.join(os.getcwd(), prefix)
    built = Built(project, variables)
    if arguments.action == "exports":
        return compare_exports(built, arguments.wheel)
    if arguments.action == "ld64":
        return compare_linkers(built, prefix)
    if arguments.action == "speed":
        measure_speed(built, arguments.words)
    else:
        {"loop": measure_loop, "cold": measure_cold}[arguments.action](built)
    return 0
