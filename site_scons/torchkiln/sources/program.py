"""Run the package managers that download for us."""

from __future__ import annotations

import os
import subprocess
from pathlib import Path

from torchkiln.errors import KilnError

_TIMEOUT_SECONDS = 1800
_SHOWN_LINES = 6


def run(name: str, command: list[str], folder: Path) -> str:
    """Return what `command` prints when run in `folder`, or fail with its last complaints."""
    fix = f"check the network and this machine's {name} configuration."
    try:
        done = subprocess.run(
            command,
            cwd=folder,
            env={**os.environ, "LC_ALL": "C"},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            encoding="utf-8",
            errors="replace",
            timeout=_TIMEOUT_SECONDS,
        )
    except subprocess.TimeoutExpired:
        raise KilnError(name, f"it did not finish in {_TIMEOUT_SECONDS} s", fix) from None
    except OSError as error:
        raise KilnError(name, f"it could not be run ({error})", fix) from None
    if done.returncode:
        lines = (done.stderr.strip() or done.stdout.strip()).splitlines()[-_SHOWN_LINES:]
        raise KilnError(name, "\n      ".join([f"exit status {done.returncode}", *lines]), fix)
    return done.stdout
