"""A running checks/rivals/worker.py. It outlives a row, because importing torch is slow."""

from __future__ import annotations

import base64
import json
import subprocess
import tempfile
from collections.abc import Mapping
from contextlib import suppress

from measure.rivals.store import SCRIPTS
from torchkiln.run.launch import Launch
from torchkiln.support.errors import KilnError
from torchkiln.support.programs import describe_exit, start

_SHOWN_BYTES = 3000


class Worker:
    """Starts at the first request, and again after a crash."""

    def __init__(self, python: Launch) -> None:
        self._python = python
        self._process: subprocess.Popen[bytes] | None = None

    def ask(self, request: Mapping[str, object]) -> tuple[float, bytes]:
        """The figure, and the output of the work."""
        if not self._process:
            self._log = tempfile.TemporaryFile()  # noqa: SIM115
            pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": self._log}
            command = [*self._python.command, str(SCRIPTS / "worker.py")]
            self._process = start(command, env=self._python.environment, **pipes)
        assert self._process.stdin and self._process.stdout
        with suppress(BrokenPipeError):
            self._process.stdin.write(json.dumps(request).encode() + b"\n")
            self._process.stdin.flush()
        if (line := self._process.stdout.readline()).endswith(b"\n"):
            answer = json.loads(line)
        else:
            ending = describe_exit(self._process.wait())
            self._log.seek(0)
            printed = self._log.read()[-_SHOWN_BYTES:].decode(errors="replace")
            answer = {"fault": f"it {ending}\n{printed}"}
            self.close()
        if "fault" in answer:
            raise KilnError(request["module"], answer["fault"].rstrip(), "correct what it reports.")
        return answer["figure"], base64.b64decode(answer["output"])

    def close(self) -> None:
        if process := self._process:
            self._process = None
            with suppress(BrokenPipeError), self._log, process:
                process.kill()
