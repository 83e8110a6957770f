"""A program: pip, resolving for iOS as its first argument says, which is a JSON object.

pip's --platform and --python-version choose wheels, but it has no option for environment markers,
and would take them from this machine.
"""

import importlib
import json
import re
import runpy
import sys
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any


def _vendored(name: str) -> ModuleType:
    return importlib.import_module(f"pip._vendor.packaging.{name}")


def _judge_conditions_by(target: dict[str, str]) -> None:
    vars(_vendored("markers"))["default_environment"] = target.copy
    if not _vendored("markers").Marker("sys_platform == 'ios'").evaluate():
        sys.exit("this version of pip cannot be made to judge conditions for iOS")


def _serve_ipads_too() -> None:
    """An app also runs there, and Python then calls the system iPadOS."""
    kind = _vendored("markers").Marker
    judge = kind.evaluate

    def judge_for_both(self: Any, environment: Any = None, *more: Any, **named: Any) -> bool:
        ipad = {**(environment or {}), "platform_system": "iPadOS"}
        places = [environment, *[ipad] * ("iPadOS" in str(self))]
        return any(judge(self, each, *more, **named) for each in places)

    kind.evaluate = judge_for_both


def _do_without(optional: Collection[str]) -> None:
    """Pass over a dependency on one of these that is made by the processor's name."""
    kind = _vendored("requirements").Requirement
    parse, never = kind.__init__, _vendored("markers").Marker("sys_platform != 'ios'")

    def parse_for_ios(self: Any, text: str) -> None:
        parse(self, text)
        name = re.sub(r"[-_.]+", "-", self.name).lower()
        if name in optional and "platform_machine" in str(self.marker):
            self.marker = never

    kind.__init__ = parse_for_ios


def _waive(waived: dict[str, list[str]]) -> None:
    """Pass over these dependencies of these packages. Anyone else who asks still gets them."""
    kind = importlib.import_module("pip._internal.resolution.resolvelib.provider").PipProvider
    ask = kind.get_dependencies

    def ask_for_fewer(self: Any, candidate: Any) -> list[Any]:
        unwanted = waived.get(candidate.project_name, ())
        return [each for each in ask(self, candidate) if each.project_name not in unwanted]

    kind.get_dependencies = ask_for_fewer


def _fall_back_on_pre_releases() -> None:
    """PEP 440 takes one where nothing else fits. Most versions of pip do so only for a bare name.

    A package's first wheels for iOS are often those of a pre-release.
    """
    kind = _vendored("specifiers").SpecifierSet
    choose = kind.filter

    def choose_any(
        self: Any, releases: Iterable[Any], prereleases: bool | None = None, **more: Any
    ) -> Iterator[Any]:
        releases = list(releases)
        found = list(choose(self, releases, prereleases, **more))
        if not found and prereleases is None:
            found = list(choose(self, releases, True, **more))
        return iter(found)

    kind.filter = choose_any


def _refuse_the_network(event: str, arguments: tuple[Any, ...]) -> None:
    """--no-index leaves pip the addresses in requirements and find-links, its own and git's."""
    remote = event == "subprocess.Popen" and re.search(r"(?<!file)://", str(arguments[1]))
    if remote or event in ("socket.getaddrinfo", "socket.connect"):
        raise OSError("torchkiln is offline")


def main() -> None:
    settings = json.loads(sys.argv.pop(1))
    if settings["offline"]:
        sys.addaudithook(_refuse_the_network)
    _judge_conditions_by(settings["markers"])
    _serve_ipads_too()
    _do_without(settings["optional"])
    _waive(settings["waived"])
    _fall_back_on_pre_releases()
    watch = runpy.run_path(str(Path(__file__).with_name("missing_wheels.py")))["watch"]
    watch(settings["markers"]["python_full_version"])
    runpy.run_module("pip", run_name="__main__", alter_sys=True)


if __name__ == "__main__":
    main()
