"""Runs tools in a fixed environment, so that the user's variables cannot change a result."""

from __future__ import annotations

import itertools
import os
import shlex
import signal
import subprocess
import threading
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

from torchkiln.support.programs import ProgramError, start
from torchkiln.support.terminal import say, warn

_FIXED = {
    "PATH": "/usr/bin:/bin:/usr/sbin:/sbin",
    "LC_ALL": "C",
    "SOURCE_DATE_EPOCH": "315532800",
    "ZERO_AR_DATE": "1",
    "PYTHONHASHSEED": "0",
    "PYTHONDONTWRITEBYTECODE": "1",
    "PYTHONUTF8": "1",
    # On Linux, huge pages take about a sixth off clang's time, and longer free lists 2% more.
    "GLIBC_TUNABLES": ":".join(
        f"glibc.malloc.{each}" for each in ("hugetlb=1", "top_pad=67108864", "tcache_count=4096")
    ),
}
_PASSED = ("HOME", "TMPDIR", "DEVELOPER_DIR")
_SPENT = threading.local()


class Shell:
    """Runs the tools of steps, counts their CPU time, and can stop them all."""

    def __init__(self, *, verbose: bool = False, inherit: Sequence[int] = ()) -> None:
        """Tools inherit the build's lock, so that a killed run's orphans finish before the next."""
        self.stopped = False
        self._verbose = verbose
        self._inherit = tuple(inherit)
        self._warnings = itertools.count()
        self._running: set[int] = set()

    def run(
        self,
        command: Sequence[str],
        *,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        launched: bool = False,
    ) -> bytes:
        """Return the standard output. A launcher may leave a daemon, so it gets no lock."""
        if self._verbose:
            say(shlex.join(command))
        passed = {name: os.environ[name] for name in _PASSED if name in os.environ}
        with TemporaryFile() as errors:
            process = start(
                command,
                cwd=cwd,
                env={**_FIXED, **passed, **(env or {})},
                stdout=subprocess.PIPE,
                stderr=errors,
                pass_fds=() if launched else self._inherit,
            )
            output = self._wait(process)
            errors.seek(0)
            said = errors.read()
        self.ended(process.returncode, output, said)
        if process.returncode:
            fix = "correct what it reports, then build again; finished steps are kept."
            raise ProgramError(command, process.returncode, output + said, fix)
        # distcc compiles locally when its workers fail, and says so only here.
        if launched and said.strip() and next(self._warnings) == 0:
            warn(f"the launcher said:\n{said.strip().decode(errors='replace')}")
        return output

    def ended(self, status: int, output: bytes, errors: bytes) -> None:
        """Tells a subclass what a tool wrote, in the thread that ran it."""

    def _wait(self, process: subprocess.Popen[bytes]) -> bytes:
        assert process.stdout is not None
        self._running.add(process.pid)
        if self.stopped:
            self.stop()
        try:
            with process.stdout:
                output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
        finally:
            self._running.discard(process.pid)
        process.returncode = os.waitstatus_to_exitcode(status)
        _SPENT.seconds = getattr(_SPENT, "seconds", 0) + usage.ru_utime + usage.ru_stime
        return output

    def stop(self) -> None:
        self.stopped = True
        for pid in list(self._running):
            with suppress(ProcessLookupError):
                os.kill(pid, signal.SIGTERM)


def cpu_seconds() -> float:
    """What this thread has used, with the tools that it ran."""
    return time.thread_time() + float(getattr(_SPENT, "seconds", 0))
