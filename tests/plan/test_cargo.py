from pathlib import Path
from types import SimpleNamespace

import pytest

from torchkiln.declare.project import STOCK, Project
from torchkiln.plan import cargo
from torchkiln.toolchain.rust import Rust


@pytest.mark.parametrize(
    ("host", "variable", "linker"),
    [
        ("aarch64-apple-darwin", "CARGO_TARGET_AARCH64_APPLE_DARWIN_LINKER", "/usr/bin/cc"),
        ("x86_64-apple-darwin", "CARGO_TARGET_X86_64_APPLE_DARWIN_LINKER", "/usr/bin/cc"),
        ("x86_64-unknown-linux-gnu", "CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER", "clang"),
    ],
)
def test_build_scripts_are_linked_by_a_clang_that_finds_its_system(host, variable, linker):
    """rust-lang/rust#131477: only /usr/bin/cc supplies an SDK, and rustc only does from 1.91."""
    variant = Project(STOCK).variant("ios-device")
    target = SimpleNamespace(variant=variant, toolchain=SimpleNamespace(sdk="iPhoneOS.sdk"))
    places = cargo._Places(*cargo._Places._fields)
    cross = SimpleNamespace(compile={"c": [], "c++": []})
    environment = cargo._environment(target, Rust(Path(), "1.85", host), "work", places, cross)
    assert environment[variable] == linker
    assert environment["CC_aarch64_apple_ios"] == "clang"
