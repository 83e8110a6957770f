"""The hook through which the engine reaches the stock product, checks and tools."""

from __future__ import annotations

import importlib
import sys
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import module_from_spec
from pathlib import Path
from types import ModuleType
from typing import NamedTuple

from torchkiln.declare.document import read_document
from torchkiln.declare.project import STOCK
from torchkiln.support.errors import KilnError

_PACKAGES = {"drivers": "checks", "measure": "tools"}
#: The commands that are not the engine's, each with its module.
STOCK_COMMANDS = {"measure": "measure.command", "try-mac": "drivers.mac.command"}


class CheckTarget(NamedTuple):
    """An entry of checks/targets.yaml."""

    help: str
    module: str
    function: str


class Product(NamedTuple):
    """The package that the stock recipes are for, as product.yaml in its folder describes it."""

    folder: Path
    distribution: str
    targets: dict[str, str]
    podspec: dict[str, str]
    libraries: tuple[str, ...]
    runtimes: dict[str, str]


@cache
def product() -> Product:
    if not (file := next(STOCK.glob("third_party/*/product.yaml"), None)):
        # A copy of torchkiln may have other recipes in place of the stock ones.
        return Product(STOCK / "third_party/PACKAGE", "the build", {}, {}, (), {})
    fields = read_document(file).fields(*Product._fields[1:])
    targets, podspec, runtimes = (
        {name: node.text() for name, node in fields.entries(key).items()}
        for key in ("targets", "podspec", "runtimes")
    )
    name, libraries = fields["distribution"].text(), fields.texts("libraries")
    return Product(file.parent, name, targets, podspec, libraries, runtimes)


@cache
def check_targets() -> dict[str, CheckTarget]:
    found = {}
    for name, node in read_document(STOCK / "checks/targets.yaml").entries().items():
        entry = node.fields("help", "driver")
        driver = entry["driver"].matching(r"\w+(\.\w+)+", "drivers.targets.plan_acceptance")
        module, _, function = driver.rpartition(".")
        found[name] = CheckTarget(entry["help"].text(), module, function)
    return found


def stock_module(name: str) -> ModuleType:
    """Their folders stay off sys.path, where the scripts in them would hide a project's modules."""
    for package, folder in _PACKAGES.items():
        spec = PathFinder.find_spec(package, [str(STOCK / folder)])
        if spec is None or spec.loader is None:
            raise KilnError(STOCK / folder / package, "it is missing", "install torchkiln again.")
        if getattr(sys.modules.get(package), "__file__", None) != spec.origin:
            sys.modules[package] = module_from_spec(spec)
            spec.loader.exec_module(sys.modules[package])
    return importlib.import_module(name)
