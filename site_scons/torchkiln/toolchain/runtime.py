"""Builds what LLVM needs of a compiler runtime for Apple's systems. Xcode brings its own."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

# A link takes a member only if its own objects lack the function, and never exports it.
RUNTIME = "runtime.a"
SOURCES = ("availability.c", "complex_arithmetic.c", "wide_arithmetic.c")
EMPTY_ARCHIVE = b"!<arch>\n"
_FLAGS = ("-O2", "-w", "-fvisibility=hidden", "-ffp-contract=off", "-c")


def runtime_archive(
    run: Callable[[Sequence[str]], object],
    clang: Sequence[str],
    ar: str,
    sources: Sequence[str],
    scratch: Path,
) -> bytes:
    """`clang` is the command that compiles C for the target."""
    objects = [f"{scratch}/{Path(source).stem}.o" for source in sources]
    for source, output in zip(sources, objects, strict=True):
        run([*clang, *_FLAGS, source, "-o", output])
    run([ar, "qcsD", "--format=darwin", f"{scratch}/{RUNTIME}", *objects])
    return (scratch / RUNTIME).read_bytes()
