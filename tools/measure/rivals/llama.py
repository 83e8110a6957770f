"""llama.cpp, from Debian sid, with the C library that it needs.

Debian's build chooses its kernels by the processor. conda-forge's for x86-64 has only SSE, which
would flatter us, and it has none for arm64.
"""

from __future__ import annotations

import platform
import re
from dataclasses import dataclass
from pathlib import Path

from measure.rivals.store import debian_root
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import ProgramError, attempt

#: checks/rivals/on_torch.py scores the same chunks.
CHUNKS, CHUNK = 8, 512
_PACKAGES = (
    *("libllama0", "libllama-dev", "libggml0", "libggml-dev"),
    *("libc6", "libgcc-s1", "libgomp1", "libstdc++6", "libssl3t64", "libzstd1", "zlib1g"),
    *("llama.cpp-tools", "llama.cpp-tools-extra"),
)


@dataclass(frozen=True)
class Llama:
    """The unpacked packages for x86_64 or aarch64."""

    machine: str

    @property
    def root(self) -> Path:
        return debian_root("sid", "arm64" if self.machine == "aarch64" else "amd64", _PACKAGES)

    @property
    def libraries(self) -> Path:
        return self.root / f"usr/lib/{self.machine}-linux-gnu"

    @property
    def kernels(self) -> Path:
        return next(self.libraries.glob("ggml/backends*"))

    @property
    def version(self) -> str:
        archive = (self.root / "versions").read_text().split()[0]
        return archive.split("_")[1].rpartition("%3a")[2]

    def loader(self, *more: Path) -> list[str]:
        """The words that start a program on these libraries."""
        path = ":".join(map(str, [self.libraries, self.libraries / "llama", *more]))
        return [str(next(self.libraries.glob("ld-linux*"))), "--library-path", path]


def run_tool(name: str, *words: str | Path) -> str:
    """Return all that it prints."""
    llama = Llama(platform.machine())
    command = [*llama.loader(), llama.root / "usr/bin" / name, *words]
    # It looks for its kernels where Debian installs them, and in the current folder.
    done = attempt(command, cwd=llama.kernels)
    if done.returncode:
        raise ProgramError(command, done.returncode, done.stderr, "correct what it reports.")
    return (done.stdout + done.stderr).decode(errors="replace")


def llama_perplexity(model: Path, text: Path) -> float:
    sizes = ("-c", str(CHUNK), "-b", str(CHUNK), "--chunks", str(CHUNKS), "-t", "1")
    printed = run_tool("llama-perplexity", "-m", model, "-f", text, "--no-escape", *sizes)
    if not (found := re.search(r"Final estimate: PPL = ([\d.]+)", printed)):
        raise KilnError("llama-perplexity", f"it gave no figure\n{printed[-2000:]}", "read that.")
    return float(found[1])
