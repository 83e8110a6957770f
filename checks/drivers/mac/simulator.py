"""A simulator, and a Python to run in it."""

from __future__ import annotations

from drivers.mac.bench import Bench
from torchkiln.apple.macho import parse_version
from torchkiln.run.testbed import open_python
from torchkiln.sources.web import web_route
from torchkiln.support.errors import KilnError
from torchkiln.toolchain.simctl import Simulator, choose_simulator

RELEASES = "https://github.com/beeware/Python-Apple-support/releases/download"
#: For each version, BeeWare's build and the SHA-256 of its archive.
PINS = {
    "3.13": ("b14", "8b5cb76ef8d8a2946052479358eeec9d54b4496cb60920e175ec1489b5cf7963"),
    "3.14": ("b10", "200ef60eb67be0483ceb638daa9048f84f41a9a952707a5ad4c3198037c7b583"),
}
_FIX = "give python_xcframework=PATH/Python.xcframework, with that version."


def chosen(bench: Bench, name: str = "ios-simulator") -> Simulator:
    variant = bench.project.variant(name)
    return choose_simulator(variant.arch, parse_version(variant.deployment_target) or (0, 0, 0))


def prepare(bench: Bench) -> None:
    simulator, wanted = chosen(bench), bench.request.python
    if not bench.request.python_xcframework:
        _download(bench, wanted)
    python = open_python(bench.xcframework, simulator.arch)
    if python.version != wanted:
        raise KilnError(python.folder, f"it holds Python {python.version}, not {wanted}", _FIX)
    bench.note(f"{simulator.name} with iOS {simulator.system}, and {python.folder}")


def _download(bench: Bench, version: str) -> None:
    if version not in PINS:
        raise KilnError(f"python={version}", "no build of it for the simulator is pinned", _FIX)
    build, digest = PINS[version]
    url = f"{RELEASES}/{version}-{build}/Python-{version}-iOS-support.{build}.tar.gz"
    route, archives = web_route("BeeWare", url, "."), bench.home / "archives"
    archive = route.kept(archives)
    if not archive or archive.parent.name != digest:
        archive = route.renew(archives)
    if archive.parent.name != digest:
        raise KilnError(url, f"its SHA-256 is {archive.parent.name}, not {digest}", _FIX)
    (folder := bench.scratch / "python").mkdir()
    bench.run("tar", "-xzf", archive, cwd=folder)
    bench.xcframework = folder / "Python.xcframework"
