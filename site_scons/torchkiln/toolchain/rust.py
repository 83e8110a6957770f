"""Finds Rust, with its standard library for a variant."""

from __future__ import annotations

import os
import re
import shutil
from functools import cache
from pathlib import Path
from typing import NamedTuple

from torchkiln.declare.variant import Variant
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import ask


class Rust(NamedTuple):
    """One installation, by its own programs and not by rustup's proxies."""

    sysroot: Path
    version: str
    host: str

    def program(self, name: str) -> str:
        own = self.sysroot / "bin" / name
        return str(own) if own.is_file() else shutil.which(name) or name

    def own_linker(self, clang: str) -> str:
        """It links build scripts. On a Mac, only this one finds an SDK without being given it."""
        return "/usr/bin/cc" if self.host.endswith("-apple-darwin") else clang


def rust_target(variant: Variant) -> str:
    if not variant.ios:
        return f"{variant.machine}-{'apple-darwin' if variant.apple else 'unknown-linux-gnu'}"
    # Intel's is the simulator's without saying so.
    simulator = variant.system.environment and variant.arch == "arm64"
    return f"{variant.machine}-apple-ios{'-sim' if simulator else ''}"


def linker_variable(target: str) -> str:
    return f"CARGO_TARGET_{target.upper().replace('-', '_')}_LINKER"


def pyo3_settings(python: str) -> str:
    """For PYO3_CONFIG_FILE, without which PyO3 would ask this machine's Python."""
    return (
        f"implementation=CPython\nversion={python}\nshared=true\npointer_width=64\n"
        "suppress_build_script_link_lines=true\n"
    )


@cache
def _installed(path: str) -> Rust | None:
    """`path` is PATH, on which the answer depends."""
    about, sysroot = ask("rustc", "-vV"), ask("rustc", "--print", "sysroot")
    host = re.search(r"^host: (\S+)$", about, re.MULTILINE)
    if not (host and sysroot and shutil.which("cargo", path=path)):
        return None
    return Rust(Path(sysroot), about.splitlines()[0], host[1])


def find_rust(variant: Variant, where: str) -> Rust:
    """`where` is the line of the recipe that needs it."""
    rust, target = _installed(os.environ.get("PATH", "")), rust_target(variant)
    if rust and any(rust.sysroot.glob(f"lib/rustlib/{target}/lib/libstd-*.rlib")):
        return rust
    lack = f"{rust.version} has no standard library for {target}" if rust else "PATH has none"
    fix = (
        f"run `rustup target add {target}`{'' if rust else ' after installing rustup'}, or "
        f"`micromamba create -p ~/rust -c conda-forge rust rust-std-{target}` "
        "and put ~/rust/bin first on PATH."
    )
    raise KilnError(where, f"this package is written in Rust, and {lack}", fix)
