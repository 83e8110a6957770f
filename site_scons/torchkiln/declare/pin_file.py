"""Reads a recipe's `pin:`."""

from __future__ import annotations

from torchkiln.declare.document import NAME, Node
from torchkiln.declare.flags import read_patterns
from torchkiln.declare.pin import (
    CondaSource,
    DebianSource,
    Pin,
    SdistSource,
    UpstreamSource,
    WheelSource,
)
from torchkiln.support.version import PROGRAM

VERSION = r"[A-Za-z0-9][A-Za-z0-9.+~:-]*"


def read_pin(node: Node, package: str, version: str) -> Pin:
    fields = node.fields(
        "sha256", "files", "exclude", "debian", "wheel", "sdist", "conda", "upstream"
    )
    debian = wheel = sdist = conda = upstream = None
    if "debian" in fields:
        route = fields["debian"].fields("package", "version", "suites", "part", "root")
        debian = DebianSource(
            route["package"].matching(r"[a-z0-9][a-z0-9.+-]+", "libpng1.6"),
            route["version"].matching(VERSION, "1.2.0+dfsg"),
            tuple(suite.matching(NAME, "trixie") for suite in route["suites"].items()),
            route["part"].choice(("orig", "debian")) if "part" in route else "orig",
            route.text("root", "*"),
        )
    if "wheel" in fields:
        route = fields["wheel"].fields("requirement", "platform", "python", "root")
        wheel = WheelSource(
            route["requirement"].matching(f"{NAME}=={VERSION}", "numpy==2.2.4"),
            route.text("platform", "any"),
            route.text("python", "3.13"),
            route.text("root", "."),
        )
    if "sdist" in fields:
        route = fields["sdist"].fields("requirement", "root")
        requirement = route["requirement"].matching(f"{NAME}=={VERSION}", "regex==2025.11.3")
        sdist = SdistSource(requirement, route.text("root", "*"))
    if "conda" in fields:
        route = fields["conda"].fields("package", "platform", "root")
        conda = CondaSource(
            route["package"].matching(rf"{NAME}={VERSION}(=[\w*]+)?", "python=3.14.4"),
            route["platform"].matching(r"[a-z]+(-\w+)?", "linux-aarch64"),
            route["root"].matching(r"\w[\w.+-]*(/\w[\w.+-]*)*", "include/python3.14"),
        )
    if "upstream" in fields:
        route = fields["upstream"].fields("url", "root")
        url = route["url"].matching(r"(https?|file)://\S+", "https://example.org/a.tar.gz")
        upstream = UpstreamSource(url, route.text("root", "*"))
    sha256 = fields["sha256"].matching("[0-9a-fA-F]{64}", f"the output of '{PROGRAM} pin PACKAGE'")
    files = read_patterns(fields, "files") or ("**",)
    exclude = read_patterns(fields, "exclude")
    routes = (debian, wheel, upstream, sdist, conda)
    return Pin(package, version, sha256.lower(), files, exclude, str(node.file), *routes)
