"""Run PyTorch's own test files against a build, through crashes and interruptions."""

from __future__ import annotations

import os
import shutil
import signal
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from drivers.junit import Case, count
from drivers.upstream_journal import read_journal, record, record_launch
from drivers.upstream_plan import Suite, SuiteList
from drivers.upstream_report import report
from torchkiln.run.app_bundle import source_state
from torchkiln.run.launch import Launch
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, digest_file, remove, write_file
from torchkiln.support.locks import locked
from torchkiln.support.programs import describe_exit, start
from torchkiln.support.version import PROGRAM

#: The name under which a fault that belongs to no one test is reported.
WHOLE_FILE = "(whole file)"

_STOPPED = (-signal.SIGINT, -signal.SIGTERM, -signal.SIGHUP)
_LOG_TAIL_BYTES = 4000


@dataclass(frozen=True)
class UpstreamRun:
    """One run of PyTorch's tests, in a folder that keeps its progress."""

    python: Launch  # with the packages that the tests import
    driver: Path
    built: Sequence[Path]
    tests: Path | None  # None if they are part of what is installed
    folder: Path
    seconds_per_test: float = 1200
    fixtures: Path | None = None  # the folder of C++ libraries that the tests load
    _stop: threading.Event = field(default_factory=threading.Event)

    def check(self, plan: SuiteList, jobs: int) -> bool:
        for suite in plan.suites:
            if self.tests and not (self.tests / suite.script).is_file():
                fix = f"run `{PROGRAM} sources`, or correct its name in {plan.file}."
                raise KilnError(self.tests / suite.script, "there is no such file", fix)
        with locked(self.folder):
            self._prepare()
            with ThreadPoolExecutor(max(1, jobs)) as pool:
                try:
                    results = list(pool.map(self._run_suite, plan.suites))
                except BaseException:
                    self._stop.set()
                    raise
            return report(dict(zip(plan.suites, results, strict=True)), self.folder, plan.file)

    def _prepare(self) -> None:
        """Drop results that are about other code, and copy the tests: they write beside them."""
        parts = [
            *map(source_state, filter(None, [*self.built, self.tests])),
            digest_file(self.driver),
        ]
        wanted = digest_bytes(
            os.fsencode(" ".join([*parts, self.python.environment.get("PYTHONPATH", "")]))
        ).encode()
        stamp = self.folder / "stamp"
        if stamp.exists() and stamp.read_bytes() == wanted:
            return
        remove(self.folder)
        (self.folder / "test").mkdir(parents=True)
        if self.tests:
            how: dict[str, Any] = {"copy_function": shutil.copyfile, "dirs_exist_ok": True}
            shutil.copytree(self.tests, self.folder / "test", **how)
        for folder, _, _ in os.walk(self.folder / "test"):
            os.chmod(folder, 0o755)
        write_file(stamp, wanted)

    def _run_suite(self, suite: Suite) -> list[Case]:
        selection = digest_bytes(suite.selection.encode())[:8]
        journal = self.folder / f"{suite.name}.{selection}.jsonl"
        log = self.folder / f"{suite.name}.log"
        faults = []
        while not (before := read_journal(journal)).finished:
            print(f"Test {suite.name} ({len(before.cases)} already done)", flush=True)
            record_launch(journal)
            status = self._launch(suite, journal, log)
            after = read_journal(journal)
            detail = f"{_tail(log)}\nThe process {describe_exit(status)}; see {log}"
            if after.running:
                record(journal, Case(after.running, "failed", detail))
            elif after.finished and status:
                record(journal, Case(WHOLE_FILE, "failed", detail))
            elif not after.finished and len(after.cases) == len(before.cases):
                # Not recorded, so that the next run tries again.
                faults.append(Case(WHOLE_FILE, "failed", detail))
                break
        cases = [*read_journal(journal).cases.values(), *faults]
        if count(cases, "skipped") == len(cases):
            cases.append(Case(WHOLE_FILE, "failed", "No test ran."))
        return cases

    def _launch(self, suite: Suite, journal: Path, log: Path) -> int:
        command = [*self.python.command, str(self.driver), str(journal), str(self.seconds_per_test)]
        # The JIT's fuser would look only for the compiler that built it, under its plain name.
        variables = {"CXX": "c++", **self.python.environment}
        variables["TORCHKILN_FIXTURES"] = str(self.fixtures or "")
        with log.open("ab") as output:
            process = start(
                [*command, suite.script, suite.selection],
                cwd=self.folder / "test",
                env=variables,
                stdout=output,
                stderr=output,
            )
        while process.poll() is None:
            if self._stop.wait(0.05):
                process.kill()
        if self._stop.is_set() or process.returncode in _STOPPED:
            self._stop.set()
            raise KilnError(suite.name, "the tests were interrupted", "run again to resume.")
        return process.returncode


def _tail(log: Path) -> str:
    with log.open("rb") as stream:
        stream.seek(max(0, log.stat().st_size - _LOG_TAIL_BYTES))
        return stream.read().decode(errors="replace")
