"""Makes this machine's Python describe the target's, and calls a back end's hook (PEP 517).

It is copied beside a build, where a .pth file imports it, so that it also holds in each Python
that the back end starts. It runs in the version of Python that is being built for.
"""

from __future__ import annotations

import importlib
import json
import os
import platform
import sys
import sysconfig
from pathlib import Path
from typing import Any

# Imported later, these would look for Apple's modules, or believe that no process can start.
_IMPORTED_FIRST = ("ctypes.util", "multiprocessing.util", "subprocess", "urllib.request", "uuid")


def _refuse_the_network(event: str, arguments: tuple[Any, ...]) -> None:
    if event in ("socket.getaddrinfo", "socket.gethostbyname") or (
        event == "socket.connect" and isinstance(arguments[1], tuple)
    ):
        raise OSError("a package's build may not use the network")


def _become_apple(facts: dict[str, Any]) -> None:
    for name in _IMPORTED_FIRST:
        importlib.import_module(name)
    ios, release = facts["system"] == "iOS", facts["release"]
    sys.platform = "ios" if ios else "darwin"
    vars(sys.implementation)["_multiarch"] = facts["variables"]["MULTIARCH"]
    vars(sysconfig)["get_platform"] = lambda: facts["platform"]
    names = (facts["system"], "", release, "", facts["machine"])
    vars(platform).update(uname=lambda: platform.uname_result(*names))
    vars(platform).update(processor=lambda: "arm" if facts["machine"] == "arm64" else "i386")
    vars(os)["uname"] = lambda: os.uname_result(("Darwin", "", "23.0.0", "", facts["machine"]))
    if ios:
        about = vars(platform)["IOSVersionInfo"]("iOS", release, "iPhone", facts["simulator"])
        vars(platform)["ios_ver"] = lambda *given, **named: about
    else:
        vars(platform)["mac_ver"] = lambda *given, **named: (release, ("",) * 3, facts["machine"])


def start() -> None:
    facts = json.loads(Path(__file__).with_suffix(".json").read_bytes())
    sys.addaudithook(_refuse_the_network)
    variables, headers = sysconfig.get_config_vars(), facts["variables"]["INCLUDEPY"]
    variables.update(dict.fromkeys((name for name in variables if name.startswith("HAVE_")), 0))
    with open(f"{headers}/pyconfig.h", encoding="utf-8") as stream:
        sysconfig.parse_config_h(stream, variables)
    variables.update(facts["variables"])
    for scheme in vars(sysconfig)["_INSTALL_SCHEMES"].values():
        scheme.update(include=headers, platinclude=headers)
    if facts["system"]:
        _become_apple(facts)


def main() -> None:
    """Run in the package's folder. Its one argument says what to call, as JSON."""
    call = json.loads(sys.argv.pop())
    sys.path[:0] = map(os.path.abspath, call["path"])
    module, _, names = call["backend"].partition(":")
    backend: Any = importlib.import_module(module)
    for name in filter(None, names.split(".")):
        backend = getattr(backend, name)
    answer = getattr(backend, call["hook"])(*call["arguments"])
    Path(call["answer"]).write_text(json.dumps(answer))


if __name__ == "__main__":
    main()
