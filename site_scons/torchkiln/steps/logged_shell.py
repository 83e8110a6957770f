"""Puts each tool's command and output in the build's log.

It is apart from shell.py, which is in every step's key.
"""

from __future__ import annotations

import itertools
import shlex
import threading
from collections.abc import Mapping, Sequence
from pathlib import Path

from torchkiln.steps.log import BuildLog
from torchkiln.steps.shell import Shell
from torchkiln.support.programs import describe_exit

# Past this, a tool's standard output is a result, such as a symbol list, and not a message.
_LONGEST_MESSAGE = 100_000
_RUN = threading.local()


class LoggedShell(Shell):
    """Numbers each command, as the output of one comes after others have started."""

    def __init__(self, log: BuildLog, *, verbose: bool, inherit: Sequence[int]) -> None:
        super().__init__(verbose=verbose, inherit=inherit)
        self._log, self._numbers = log, itertools.count(1)

    def run(
        self,
        command: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        launched: bool = False,
    ) -> bytes:
        _RUN.name = f"#{next(self._numbers)}"
        place = f"cd {shlex.quote(str(cwd))} && " if cwd else ""
        self._log.note(f"{_RUN.name} $ {place}{shlex.join(command)}")
        return super().run(command, cwd=cwd, env=env, launched=launched)

    def ended(self, status: int, output: bytes, errors: bytes) -> None:
        if not status and (len(output) > _LONGEST_MESSAGE or b"\0" in output):
            output = b"(%d bytes, which the step read)\n" % len(output)
        text = (output + errors).decode(errors="backslashreplace")
        if text or status:
            self._log.note(f"{_RUN.name} {describe_exit(status)}\n{text}".rstrip())
