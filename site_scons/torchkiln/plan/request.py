"""The one table of the build's variables. To add one, give Request a field, and read it."""

from __future__ import annotations

import os
import re
import shlex
import shutil
from collections.abc import Callable
from dataclasses import dataclass, field, fields
from typing import Any, NamedTuple

from torchkiln.declare.variant import DEFAULT_PYTHON
from torchkiln.run.devices import device_named
from torchkiln.support.errors import KilnError, read_switch
from torchkiln.support.redaction import Redactor

# Takes the text, and the setting as errors are to name it. Paths start at the current folder.
_Converter = Callable[[str, str], object]


def _matching(pattern: str, example: str) -> Callable[[str, str], str]:
    def convert(text: str, where: str) -> str:
        if not re.fullmatch(pattern, text, re.ASCII):
            raise KilnError(where, "this value is not valid", f"write one like {example}.")
        return text

    return convert


def _text(text: str, where: str) -> str:
    return text


def _path(text: str, where: str) -> str:
    return text and os.path.abspath(os.path.expanduser(text))


def _identity(text: str, where: str) -> str:
    return _path(text, where) if text != "-" and os.path.isfile(_path(text, where)) else text


def _names(text: str, where: str) -> tuple[str, ...]:
    valid = _matching(r"[^, ]+(,[^, ]+)*", "ios-device,ios-simulator")
    return tuple(valid(re.sub(r" *, *| +", ",", text.strip()), where).split(","))


def _push(text: str, where: str) -> bool | str:
    try:
        return "required" if text.strip().lower() == "required" else read_switch(text, where)
    except KilnError as error:
        raise KilnError(where, error.cause, "write on, off or required.") from None


def _device(text: str, where: str) -> str:
    return text and device_named(text).name


def _launcher(text: str, where: str) -> tuple[str, ...]:
    if text.lower() in ("", "0", "no", "off", "none", "false"):
        return ()
    try:
        first, *rest = [text] if shutil.which(text) else shlex.split(os.path.expanduser(text))
    except ValueError:
        raise KilnError(where, "this is no command", "close its quotations.") from None
    # These two are programs, and neither would compile anything.
    if first in ("true", "yes") or not (program := shutil.which(first)):
        raise KilnError(where, f"{first} is not a program that launches", "name one, like ccache.")
    return (os.path.abspath(program), *rest)


def _public_url(text: str, where: str) -> str:
    if text and Redactor().would_leak(text):
        cause = "it holds a user, password or token, which the index and manifests would publish"
        fix = "give the address alone. pip and Xcode read credentials from ~/.netrc."
        raise KilnError(where.partition("=")[0] + "=", cause, fix)
    return _URL(text, where)


_PYTHON = _matching(r"3\.(1[3-9]|[2-9]\d)", "3.13 (iOS support starts there)")
_URL = _matching(r"|https://[\w.:/~%+@=-]+", "https://example.org/releases/1.2.0")
_JOBS = _matching(r"|[1-9]\d{0,3}", "8")
_SLICES = "ios-device,ios-simulator,macos-arm64"


class Variable(NamedTuple):
    """How a variable is written, and what `-h` says of it."""

    default: str
    convert: _Converter
    help: str
    released: bool  # `release` passes it on to its builds

    @property
    def is_switch(self) -> bool:
        """Written as an option, a switch takes no value from the next word."""
        return self.convert in (read_switch, _push)

    def read(self, name: str, text: str) -> Any:
        if self.default and not text:
            raise KilnError(f"{name}=", "it has no value", "give it one, or leave it out.")
        return self.convert(text, f"{name}={text}")


def _entry(default: str, convert: _Converter, says: str, *, released: bool = False) -> Any:
    variable = Variable(default, convert, says, released)
    return field(default=convert(default, ""), metadata={"variable": variable})


@dataclass(frozen=True)
class Request:
    """What the user asked for."""

    variant: str = _entry("ios-device", _text, "what to build for")
    python: str = _entry(DEFAULT_PYTHON, _PYTHON, "the version of CPython to build for")
    python_xcframework: str = _entry(
        "", _path, "take CPython's headers from this Python.xcframework", released=True
    )
    sdk: str = _entry(
        "", _path, "an Apple SDK of your own, such as iPhoneOS.sdk, on any machine", released=True
    )
    identity: str = _entry("-", _identity, "the signing identity; - is ad hoc")
    dsym: bool = _entry("0", read_switch, "1 also writes a dSYM for each framework")
    slices: tuple[str, ...] = _entry(_SLICES, _names, "what `xcframework` joins")
    release_url: str = _entry(
        "", _public_url, "where the zips and wheels will be served", released=True
    )
    cache: str = _entry(
        "", _text, "a folder, a URL or off; by default, the user's cache folder", released=True
    )
    cache_push: bool | str = _entry(
        "0", _push, "1 also writes to a cache at a URL; required fails if it cannot", released=True
    )
    launcher: tuple[str, ...] = _entry(
        "", _launcher, "compile through distcc, icecc, ccache or sccache", released=True
    )
    jobs: str = _entry("", _JOBS, "steps at once; by default, all that fit", released=True)
    verbose: bool = _entry("0", read_switch, "1 shows each command", released=True)
    offline: bool = _entry("0", read_switch, "1 forbids the network, as TORCHKILN_OFFLINE=1 does")
    json: bool = _entry("0", read_switch, "1 prints only JSON: the summary, or a target's answer")
    device: str = _entry(
        "", _device, "what iOS checks emulate: a10 or a17; by default, all that suit"
    )
    patch: str = _entry("", _text, "the patch that `impact` is about")
    fetch: bool = True  # not a variable: a dry run downloads nothing


VARIABLES: dict[str, Variable] = {
    each.name: each.metadata["variable"] for each in fields(Request) if each.metadata
}
