"""A qemu that counts instructions. Debian's, which the emulator uses, cannot load plugins."""

from __future__ import annotations

from pathlib import Path

from measure.rivals.store import kept
from torchkiln.sources.conda import make_environment
from torchkiln.support.files import user_folder
from torchkiln.support.programs import run
from torchkiln.toolchain.llvm import find_llvm

SOURCE = Path(__file__).with_name("counter.c")
_VERSION = "10.2.2"  # counter.c declares this release's interface


def compile_counter(folder: Path) -> Path:
    plugin = folder / "counter.so"
    run([find_llvm().clang, "-std=gnu23", "-O2", "-shared", "-fPIC", SOURCE, "-o", plugin])
    return plugin


def counting_qemu() -> list[str]:
    """The words that take the place of qemu's path."""
    prefix = user_folder() / f"rivals/qemu-{_VERSION}"
    make_environment(prefix, [f"qemu-execve-aarch64={_VERSION}"])
    plugin = str(kept("counter", [SOURCE], compile_counter) / "counter.so")
    option = "file=" + plugin.replace(",", ",,")
    return [str(prefix / "bin/qemu-execve-aarch64"), "-plugin", option]
