"""`./scons audit PATH...`: say what an upload or dyld would refuse."""

from __future__ import annotations

import argparse
import json
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING

from torchkiln.audit.audit import audit_paths
from torchkiln.audit.rules import Finding

if TYPE_CHECKING:
    from torchkiln.declare.project import Project


def as_text(findings: Sequence[Finding], prefix: str = "") -> str:
    count = {0: "no findings", 1: "1 finding"}.get(len(findings), f"{len(findings)} findings")
    return "\n".join([*(f"{prefix}{finding}" for finding in findings), f"Audit: {count}."])


def as_json(findings: Sequence[Finding]) -> str:
    return json.dumps({"findings": [asdict(finding) for finding in findings]}, indent=2)


def main(argv: list[str], project: Project) -> int:
    parser = argparse.ArgumentParser(
        prog="./scons audit",
        description="Check against Apple's upload rules, and load on paper as dyld would. "
        "The exit status is 1 if there is any finding.",
    )
    parser.add_argument(
        "paths",
        nargs="+",
        type=Path,
        metavar="PATH",
        help="a framework, xcframework, wheel, .app, .ipa, binary, or a folder of them",
    )
    parser.add_argument("--json", action="store_true", help="print the findings as JSON")
    parser.add_argument(
        "--provided",
        action="append",
        default=[],
        metavar="NAME",
        help="a library that the app will supply: an install name, or NAME.framework",
    )
    parser.add_argument(
        "--reviewed",
        type=Path,
        metavar="FOLDER",
        help="allow only the system symbols in this folder's lists, such as third_party/darwin",
    )
    arguments = parser.parse_intermixed_args(argv)
    findings = audit_paths(
        arguments.paths, provided=arguments.provided, reviewed=arguments.reviewed, quick=False
    )
    print(as_json(findings) if arguments.json else as_text(findings))
    return 1 if findings else 0
