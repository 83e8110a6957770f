"""Run `checks/libraries.py` on an official torch and on ours, and compare what they record."""

from __future__ import annotations

import ast
import json
import math
import shutil
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from drivers import requirements, suites
from drivers.junit import Case, count, write_junit
from drivers.process import environment, launcher
from torchkiln.declare.project import STOCK
from torchkiln.package.zips import unzip_folder
from torchkiln.run.launch import Launch
from torchkiln.support.files import remove, user_folder
from torchkiln.support.programs import call, describe_exit
from torchkiln.toolchain.interpreter import find_interpreter, install_requirements

SCRIPT = suites.CHECKS / "libraries.py"
#: Both relative and absolute. A wrong kernel or weight is out by far more.
TOLERANCE = 1e-3

# With one of these, our run would not show where an app's models go.
_CACHE_VARIABLES = ("HF_HOME", "HF_HUB_CACHE", "HUGGINGFACE_HUB_CACHE")


def library_names() -> list[str]:
    """The script's checks, in its order."""
    return [
        node.name
        for node in ast.parse(SCRIPT.read_bytes()).body
        if isinstance(node, ast.FunctionDef) and "library" in map(ast.unparse, node.decorator_list)
    ]


def official_python() -> Launch:
    python = find_interpreter(requirements.OFFICIAL_PYTHON)
    packages = [
        install_requirements(python, requirements.OFFICIAL_ON_TORCH, dependencies=False),
        *_library_folders(python),
        install_requirements(python, requirements.OFFICIAL),
        STOCK / "third_party/torchkiln_nn",
    ]
    return Launch(
        (str(python), "-S", f"-Xpycache_prefix={user_folder()}/python/bytecode"),
        environment(*packages),
    )


def host_python(dist: Path, version: str, unpacked: Path) -> Launch:
    """`ios-python`, with the wheels in `dist` ahead of any other build of the same packages."""
    remove(unpacked)
    for wheel in sorted(dist.glob("*.whl")):
        name, *_, python_tag, abi, _ = wheel.stem.split("-")
        fits = abi in ("none", "abi3") or python_tag == f"cp{version.replace('.', '')}"
        if name != "torch" and fits:
            unzip_folder(wheel, unpacked)
    packages = [unpacked, *_library_folders(find_interpreter(version))]
    return Launch((str(launcher(dist, "ios-python")),), environment(*packages))


def _library_folders(python: Path) -> list[Path]:
    return [
        install_requirements(python, requirements.LIBRARIES_ON_TORCH, dependencies=False),
        install_requirements(python, requirements.LIBRARIES),
    ]


def run_libraries(
    official: Launch, ours: Launch, photo: Path, reports: Path, *, emulated: bool = False
) -> bool:
    folder = reports.absolute() / "libraries"
    remove(folder)
    folder.mkdir(parents=True)
    shutil.copyfile(photo, folder / "photo.jpg")
    names = library_names()
    variables = {k: value for k, value in ours.environment.items() if k not in _CACHE_VARIABLES}
    # The emulator has no sockets.
    variables |= {"HF_HUB_OFFLINE": "1"} if emulated else {}
    faults = _record("official", official.command, official.environment, folder, names)
    faults = faults or _record("ours", ours.command, variables, folder, names)
    cases = [judge(folder, name) for name in names]
    cases += faults
    for case in cases:
        print(f"{case.name:<24}{case.outcome:<8}{case.detail}")
    write_junit(reports / "libraries.xml", "libraries", cases)
    return not count(cases, "failed")


def _record(
    side: str,
    python: Sequence[str],
    variables: Mapping[str, str],
    folder: Path,
    names: Sequence[str],
) -> list[Case]:
    status = call([*python, SCRIPT, side, folder, *names], env=variables)
    return [Case(side, "failed", f"the run {describe_exit(status)}")] if status else []


def judge(folder: Path, name: str) -> Case:
    records = []
    for side in ("official", "ours"):
        file = folder / side / f"{name}.json"
        if not file.exists():
            return Case(name, "failed", f"{side}: it did not finish")
        record = json.loads(file.read_bytes())
        if "error" in record:
            return Case(name, "failed", f"{side}: {record['error']}")
        records.append(record)
    official, ours = records
    if wrong := list(_differences(ours["result"], official["result"], name)):
        return Case(name, "failed", f"{len(wrong)} differ; {wrong[0]}", ours["seconds"])
    return Case(name, "passed", seconds=ours["seconds"])


def _differences(ours: object, official: object, where: str) -> Iterator[str]:
    if isinstance(ours, dict) and isinstance(official, dict) and ours.keys() == official.keys():
        for key in ours:
            yield from _differences(ours[key], official[key], f"{where}.{key}")
    elif isinstance(ours, list) and isinstance(official, list) and len(ours) == len(official):
        for index, (one, other) in enumerate(zip(ours, official, strict=True)):
            yield from _differences(one, other, f"{where}[{index}]")
    elif not _agree(ours, official):
        yield f"{where} is {ours!r:.200}, and officially {official!r:.200}"


def _agree(ours: object, official: object) -> bool:
    if isinstance(ours, float) and isinstance(official, float):
        return math.isclose(ours, official, rel_tol=TOLERANCE, abs_tol=TOLERANCE)
    return ours == official
