"""What is made or downloaded once, and kept in the user folder."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from pathlib import Path

from torchkiln.declare.project import STOCK
from torchkiln.sources.apt import download_packages
from torchkiln.sources.store import Store
from torchkiln.support.files import digest_bytes, digest_file, replacing, user_folder
from torchkiln.support.locks import locked
from torchkiln.support.programs import run
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.terminal import say

SCRIPTS = STOCK / "checks/rivals"


def kept(name: str, facts: Sequence[str | Path], make: Callable[[Path], object]) -> Path:
    """A folder that `make` fills once for each set of facts. A Path stands for its content."""
    words = [digest_file(each) if isinstance(each, Path) else each for each in facts]
    folder = user_folder() / "rivals" / f"{name}-{digest_bytes(ascii(words).encode())[:12]}"
    with locked(folder):
        if not folder.exists():
            say(f"Making {folder}")
            with replacing(folder) as fresh:
                fresh.mkdir()
                make(fresh)
    return folder


def debian_root(suite: str, architecture: str, packages: Sequence[str]) -> Path:
    """The packages, unpacked. The file `versions` has the names of their archives."""

    def unpack(root: Path) -> None:
        with scratch_folder() as scratch:
            archives = download_packages(
                packages, architecture, suite, Store().folder / "apt", scratch
            )
            for archive in archives:
                run(["dpkg-deb", "--extract", archive, root], "check that the disk has room.")
        (root / "versions").write_text("".join(f"{each.name}\n" for each in archives))

    return kept(f"{suite}-{architecture}", packages, unpack)
