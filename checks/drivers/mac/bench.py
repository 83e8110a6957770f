"""What the steps of `try-mac` share: its folders, and ways to run programs into a step's log."""

from __future__ import annotations

import os
import shlex
import signal
import subprocess
import sys
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path
from tempfile import TemporaryFile

import torchkiln
from drivers.process import environment
from torchkiln.declare.project import STOCK, Project
from torchkiln.embed.built import dist_of
from torchkiln.plan.request import Request
from torchkiln.support.errors import KilnError
from torchkiln.support.files import write_file
from torchkiln.support.network import require_network
from torchkiln.support.programs import describe_exit, start
from torchkiln.support.redaction import Redactor
from torchkiln.toolchain.interpreter import find_interpreter

SCRIPTS = STOCK / "checks/mac"
KILN = (sys.executable, "-P", "-m", "torchkiln")
#: The seconds after which a build, or any other program, is taken to hang.
BUILD_LIMIT, LIMIT = 3 * 3600, 3600
_FIX = "read its output above."


class Bench:
    """`home` is kept between runs, and `scratch` is not."""

    def __init__(self, project: Project, request: Request, home: Path, scratch: Path) -> None:
        self.project, self.request, self.home, self.scratch = project, request, home, scratch
        self.xcframework = Path(request.python_xcframework).absolute()
        self.log = Path(os.devnull)

    def note(self, text: str) -> None:
        """xcodebuild prints the whole environment, and the logs are meant to be sent on."""
        with self.log.open("a", encoding="utf-8", errors="backslashreplace") as stream:
            stream.write(f"{Redactor()(text.rstrip())}\n")

    def run(
        self,
        *command: str | Path,
        cwd: Path | None = None,
        env: Mapping[str, str] | None = None,
        limit: int | None = None,
    ) -> str:
        """Return all that a program prints. It must succeed."""
        self.note(f"$ {shlex.join(map(str, command))}")
        name, limit = "torchkiln" if command[0 : len(KILN)] == KILN else command[0], limit or LIMIT
        # A file, because a daemon that the program leaves behind would hold a pipe open.
        with TemporaryFile() as output:
            how = {"stdout": output, "stderr": output, "start_new_session": True}
            process = start(command, cwd=cwd or self.scratch, env=env or environment(), **how)
            try:
                process.wait(limit)
            except subprocess.TimeoutExpired:
                raise KilnError(name, f"it did not finish in {limit} s", _FIX) from None
            finally:
                _stop(process)
                output.seek(0)
                self.note(said := output.read().decode(errors="replace"))
        if process.returncode:
            raise KilnError(name, f"it {describe_exit(process.returncode)}", _FIX)
        return said

    def kiln(self, *words: str | Path, project: Project | None = None) -> str:
        variables = {
            "TORCHKILN_PROJECT": str((project or self.project).root),
            "PYTHONPATH": str(Path(torchkiln.__file__).parents[1]),
        }
        limit = LIMIT if words[0] == "run" else BUILD_LIMIT
        return self.run(*KILN, *words, env=os.environ | variables, limit=limit)

    def build(self, variant: str, *words: str, project: Project | None = None) -> None:
        self.kiln(f"variant={variant}", f"python={self.request.python}", *words, project=project)

    def simulate(self, *words: str | Path, project: Project | None = None) -> None:
        python = (f"python={self.request.python}", f"python_xcframework={self.xcframework}")
        self.kiln("run", "variant=ios-simulator", *python, *words, project=project)

    def dist(self, variant: str, project: Project | None = None) -> Path:
        return dist_of(project or self.project, variant, self.request.python)

    def files(self, folder: Path, pattern: str) -> list[Path]:
        if not (found := sorted(folder.glob(pattern))):
            raise KilnError(folder, f"it has no {pattern}", "read the log of its build.")
        return found

    def side_project(self, name: str, variant: str, *features: str) -> Project:
        """The stock recipes in a folder of their own, so that the user's dist/ stays as it is.

        The variant keeps its name, so the cache gives each object that the features leave alone.
        """
        root, switches = self.home / name, ", ".join(f"{each}: on" for each in features)
        text = f"extends: {variant}\nfeatures: {{{switches}}}\n"
        write_file(root / f"variants/{variant}.yaml", text.encode())
        return Project(root)

    def python(self, name: str) -> Path:
        return self.scratch / f"{name}-python/bin/python"

    def install(self, name: str, *requirements: str | Path, version: str = "") -> Path:
        """Make the environment whose program is `python(name)`."""
        require_network("pip")
        python = self.python(name)
        self.run(find_interpreter(version or self.request.python), "-m", "venv", python.parents[1])
        self.run(python, "-m", "pip", "install", "--no-input", *requirements)
        return python


def _stop(process: subprocess.Popen[bytes]) -> None:
    """If it still runs, end it with all that it started."""
    if process.poll() is None:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            with suppress(OSError, subprocess.TimeoutExpired):
                os.killpg(process.pid, ending)
                process.wait(10)
