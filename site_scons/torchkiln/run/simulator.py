"""Running Python in the iOS simulator, inside CPython's own testbed app."""

from __future__ import annotations

import json
import re
import shutil
import sys
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path

from torchkiln.apple.macho import Version
from torchkiln.embed.app import PACKAGES
from torchkiln.run import simulator_main
from torchkiln.run.testbed import APP, clone_testbed, open_python
from torchkiln.support.errors import KilnError, as_kiln_error
from torchkiln.support.files import write_file
from torchkiln.support.programs import call
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.terminal import complain
from torchkiln.toolchain.simctl import choose_simulator

_MAIN = "_torchkiln_main"
#: The package whose tree holds the pinned testbed.
TESTBED = "python3.13"


def run_in_simulator(
    testbed: Path,
    python_xcframework: Path,
    arch: str,
    minimum: Version,
    work: Path,
    words: Sequence[str],
    cwd: Path,
) -> int:
    """Run `python WORDS` in the folder `cwd` of the Mac, with the app_packages in `work`.

    `testbed` is the pinned one, for a Python that came with none. CPython's stock step, not ours,
    makes the frameworks. Returns the program's status, or xcodebuild's if it did not finish.
    """
    python = open_python(python_xcframework, arch)
    simulator = choose_simulator(arch, minimum)
    # The testbed's packaging step leaves a path unquoted, and so fails below a spaced one.
    unsafe = re.search(r"[\s*?\[\\]", str(work.resolve()))
    with scratch_folder() if unsafe else nullcontext(work) as home:
        clone = home.resolve() / "testbed"
        clone_testbed(python, testbed, simulator.deployment_target, clone)
        shutil.copytree(work / PACKAGES, clone / APP / PACKAGES, dirs_exist_ok=True)
        status = clone / "status"
        _write_program(clone / APP / "app", words, cwd, status)
        outer = call([sys.executable, clone, "run", "--simulator", str(simulator), "--", _MAIN])
        if status.is_file():
            return int(status.read_text()) or outer
    if not outer:
        cause = "it succeeded without running the program to its end"
        raise KilnError("xcodebuild", cause, "read its output above.")
    return outer


def _script(words: Sequence[str], cwd: Path) -> Path | None:
    if len(words) > 1 and words[0] in ("-c", "-m"):
        return None
    if not words or words[0].startswith("-"):
        cause = "the simulator was given nothing that it can run"
        raise KilnError(" ".join(["python", *words]), cause, "give a script, -c CODE or -m MODULE.")
    if not (cwd / words[0]).is_file():
        raise KilnError(words[0], "there is no such script", "check the path.")
    return (cwd / words[0]).absolute()


def _write_program(app: Path, words: Sequence[str], cwd: Path, status: Path) -> None:
    script = _script(words, cwd)
    if script:
        # A copy, because macOS may keep a simulator out of Desktop and Documents.
        write_file(app / script.name, script.read_bytes())
    job = {
        "arguments": [script.name, *words[1:]] if script else words,
        "cwd": str(cwd),
        "path": [str(script.parent if script else cwd)],
        "status": str(status),
    }
    write_file(app / f"{_MAIN}.json", json.dumps(job).encode())
    write_file(app / f"{_MAIN}.py", Path(simulator_main.__file__).read_bytes())


if __name__ == "__main__":
    pinned, xcframework, arch, minimum, work = json.loads(sys.argv[1])
    try:
        facts = (Path(pinned), Path(xcframework), arch, tuple(minimum), Path(work))
        sys.exit(run_in_simulator(*facts, sys.argv[2:], Path.cwd()))
    except (KilnError, OSError) as error:
        complain(as_kiln_error(error))
        sys.exit(2)
    except KeyboardInterrupt:
        sys.exit(130)
