"""One step of `try-mac`, and what came of it."""

from __future__ import annotations

import shutil
import time
import traceback
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import NamedTuple

from drivers.mac.bench import Bench
from torchkiln.support.errors import KilnError, as_kiln_error
from torchkiln.support.files import write_file

PASSED, FAILED, NOT_TRIED = "passed", "failed", "not tried"


class Trial(NamedTuple):
    """An action, with the steps that must have passed and the programs that must be installed."""

    action: Callable[[Bench], object]
    needs: tuple[str, ...] = ()
    programs: tuple[str, ...] = ()


class Lacking(Exception):
    """This Mac, or the command line, lacks what the step would try."""


class Result(NamedTuple):
    """A step's outcome, with the reason for any but a pass."""

    outcome: str
    reason: str = ""
    seconds: float = 0
    log: Path | None = None

    def __str__(self) -> str:
        return f"{self.outcome}: {self.reason}" if self.reason else self.outcome


def attempt(trial: Trial, earlier: Mapping[str, Result], bench: Bench, log: Path) -> Result:
    if missing := [name for name in trial.needs if earlier[name].outcome != PASSED]:
        return Result(NOT_TRIED, f"it needs {' and '.join(missing)}")
    if missing := [name for name in trial.programs if not shutil.which(name)]:
        return Result(NOT_TRIED, f"install {' and '.join(missing)}")
    write_file(log, b"")
    bench.log, start, reason = log, time.monotonic(), ""
    try:
        trial.action(bench)
    except Lacking as lack:
        return Result(NOT_TRIED, str(lack))
    except (KilnError, OSError) as fault:
        error = as_kiln_error(fault)
        bench.note(str(error))
        reason = f"{error.where}: {error.cause}".splitlines()[0]
    except Exception as fault:  # A fault of ours must not cost the other steps.
        bench.note(traceback.format_exc())
        reason = repr(fault)
    return Result(FAILED if reason else PASSED, reason, time.monotonic() - start, log)
