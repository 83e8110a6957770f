"""check-official and check-today: the work in `comparison/`, on our torch and on another."""

from __future__ import annotations

import contextlib
import json
import pickle
import signal
from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path
from typing import Any

from drivers import emulated, requirements, suites
from drivers.causes import judge, read_causes
from drivers.differences import Difference, compare, is_slow
from drivers.process import environment, launcher
from drivers.references import OFFICIAL, TODAY, Reference, run_script
from drivers.targets import Check, judged, needs
from torchkiln.plan.plan import Plan
from torchkiln.run.launch import Launch
from torchkiln.support.errors import KilnError
from torchkiln.support.files import digest_bytes, walk
from torchkiln.support.programs import ProgramError, attempt
from torchkiln.support.scratch import scratch_folder
from torchkiln.support.terminal import say

Sample = dict[str, Any]

SCRIPTS = suites.CHECKS / "comparison"
#: Each part of the work: the script that makes it, those that this imports, and their packages.
_PARTS = {
    "operators": (("make_operators.py", "work.py"), requirements.UPSTREAM),
    "shapes": (("make_shapes.py", "draws.py", "work.py"), ()),
}
_RUNNER = [SCRIPTS / name for name in ("run_work.py", "tensors.py", "work.py")]
#: How many samples of each kind the emulator takes, and the most that one may cost.
_EMULATED = {"operators": (1800, 20_000), "modules": (60, 5000), "shapes": (1000, 500_000)}
_AT_LEAST = 20_000


def plan_official(name: str, plan: Plan) -> Check:
    return _plan(name, plan, OFFICIAL, "official")


def plan_today(name: str, plan: Plan) -> Check:
    return _plan(name, plan, TODAY, "today")


def _plan(name: str, plan: Plan, reference: Reference, stem: str) -> Check:
    return Check(["all"], needs(name, plan), judged(name, plan, partial(_check, reference, stem)))


def _check(reference: Reference, stem: str, plan: Plan, reports: Path, jobs: int) -> bool:
    causes = read_causes(suites.CHECKS / f"{stem}.yaml")
    work, theirs = _reference_run(reference)
    if not emulated.is_emulated(plan):
        found = _on_host(Path(plan.target.dist), reference, work, theirs)
        return judge(found, causes, reports / stem, emulated=False)
    passed = []
    for device in emulated.chosen_devices(plan):
        python, taken = emulated.emulated_python(plan, device), fixed_sample(work)
        say(f"Running {len(taken)} samples on the emulated {device.name}")
        found = _compare_all(taken, run_work(python, taken, "ours"), theirs)
        found += _missing_names(python, "ios-names") if reference is OFFICIAL else []
        passed.append(judge(found, causes, reports / f"{stem}-{device.name}", emulated=True))
    return all(passed)


def _on_host(
    dist: Path, reference: Reference, work: list[Sample], theirs: dict[str, Any]
) -> list[Difference]:
    python, as_ios = (
        Launch((str(launcher(dist, name)),), environment()) for name in ("python", "ios-python")
    )
    say(f"Running {len(work)} samples")
    ours = run_work(python, work, "ours")
    found = _compare_all(work, ours, theirs)
    # A later release has more names and quicker kernels, and we promise neither.
    if reference is OFFICIAL:
        suspects = [each for each in work if is_slow(each, *_both(each, ours, theirs))]
        found += _confirm_slow(python, suspects)
        found += [*_missing_names(python, "names"), *_missing_names(as_ios, "ios-names")]
        found += _failed_imports(python)
    return found


def _reference_run(reference: Reference) -> tuple[list[Sample], dict[str, Any]]:
    work: list[Sample] = []
    records: dict[str, Any] = {}
    for part, (scripts, packages) in _PARTS.items():
        make = partial(_make_work, scripts[0], packages)
        file = OFFICIAL.kept(f"{part}-work", [SCRIPTS / each for each in scripts], make)
        samples = pickle.loads(file.read_bytes())
        record = partial(_record, reference, samples)
        work += samples
        records |= pickle.loads(
            reference.kept(f"{part}-records", [file, *_RUNNER], record).read_bytes()
        )
    if len(records) < _AT_LEAST:
        cause = f"only {len(records)} samples ran on the {reference.name} torch"
        raise KilnError(SCRIPTS, cause, f"there must be {_AT_LEAST}; correct the scripts.")
    return work, records


def _make_work(script: str, packages: Sequence[str], file: Path) -> None:
    run_script(OFFICIAL.python(packages), SCRIPTS / script, file)


def _record(reference: Reference, samples: list[Sample], file: Path) -> None:
    file.write_bytes(pickle.dumps(run_work(reference.python(), samples, "reference")))


def fixed_sample(work: Sequence[Sample]) -> list[Sample]:
    """Samples are taken in the order of their names' hashes, so they are fixed but not picked."""
    taken: set[str] = set()
    for kind, (count, cost) in _EMULATED.items():
        names = [s["name"] for s in work if s["name"].startswith(kind) and s["cost"] <= cost]
        taken.update(sorted(names, key=lambda name: digest_bytes(name.encode()))[:count])
    return [s for s in work if s["name"] in taken]


def run_work(
    python: Launch, work: Sequence[Sample], role: str, script: Path = _RUNNER[0]
) -> dict[str, Any]:
    """Each sample's record, by its name. One in which the process ended has none."""
    with scratch_folder() as folder:
        given, file, begun = folder / "work", folder / "records", folder / "begun"
        given.write_bytes(pickle.dumps(work))
        file.touch()
        begun.touch()
        command = [*python.command, str(script), str(given), str(file), str(begun), role]
        while (before := begun.stat().st_size) < len(work):
            done = attempt(command, env=python.environment)
            # Status 1 is an exception in the script itself, which would come again.
            stopped = done.returncode in (-signal.SIGINT, -signal.SIGTERM)
            raised = done.returncode == 1 and begun.stat().st_size < len(work)
            if stopped or raised or begun.stat().st_size == before:
                raise ProgramError(command, done.returncode, done.stderr, "correct what it says.")
        records = {}
        with file.open("rb") as stream, contextlib.suppress(EOFError):
            while True:
                name, records[name] = pickle.load(stream)
        return records


def _both(sample: Sample, *sides: dict[str, Any]) -> Iterator[Any]:
    return (side.get(sample["name"]) for side in sides)


def _compare_all(
    work: Sequence[Sample], ours: dict[str, Any], theirs: dict[str, Any]
) -> list[Difference]:
    return [found for each in work for found in compare(each, *_both(each, ours, theirs))]


def _confirm_slow(python: Launch, suspects: Sequence[Sample]) -> list[Difference]:
    """Both run again, now and several times, since one time can be a first call's or a busy one."""
    say(f"Timing {len(suspects)} samples again")
    ours = run_work(python, suspects, "ours-timing")
    theirs = run_work(OFFICIAL.python(), suspects, "reference-timing") if suspects else {}
    found = []
    for each in suspects:
        if is_slow(each, *_both(each, ours, theirs)):
            times = (1000 * record["seconds"] for record in _both(each, ours, theirs))
            detail = "takes {:.1f} ms, not {:.1f}".format(*times)
            found.append(Difference(each["name"], "time", detail, each["text"]))
    return found


def _missing_names(python: Launch, label: str) -> list[Difference]:
    script = SCRIPTS / "names.py"
    wanted = OFFICIAL.kept(
        "names", [script], lambda file: run_script(OFFICIAL.python(), script, "list", file)
    )
    with scratch_folder() as folder:
        run_script(python, script, "miss", wanted, folder / "missing")
        missing = json.loads((folder / "missing").read_bytes())
    return [Difference(f"{label}/{name}", "name", stage) for name, stage in missing.items()]


def public_modules(site: Path) -> list[str]:
    """Those with no leading underscore in their path, and each package above them."""
    found = set()
    for file in walk(site / "torch"):
        parts = ["torch", *file.removesuffix(".py").removesuffix("__init__").split("/")]
        if file.endswith(".py") and not any(part.startswith("_") for part in parts):
            parts = list(filter(None, parts))
            found |= {".".join(parts[: end + 1]) for end in range(len(parts))}
    return sorted(found)


def _failed_imports(python: Launch) -> list[Difference]:
    """Some need a package that neither side has, such as TensorBoard, and so fail alike."""
    modules = public_modules(OFFICIAL.folder())
    say(f"Importing each of {len(modules)} public modules first")
    ours = _import_first(python, modules)
    again = [each for each in modules if any(f"{name}.".startswith(f"{each}.") for name in ours)]
    theirs = _import_first(OFFICIAL.python(), again) if again else {}
    failed = {name: why for name, why in ours.items() if theirs.get(name) != why}
    return [Difference(f"imports/{name}", "import", why) for name, why in failed.items()]


def _import_first(python: Launch, modules: Sequence[str]) -> dict[str, str]:
    with scratch_folder() as folder:
        (folder / "modules").write_text("\n".join(modules))
        (folder / "failures").touch()
        run_script(python, SCRIPTS / "first_imports.py", folder / "modules", folder / "failures")
        return dict(map(json.loads, (folder / "failures").read_bytes().splitlines()))
