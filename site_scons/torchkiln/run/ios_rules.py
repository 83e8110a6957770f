"""Make this Linux process follow the rules that CPython lives under on iOS.

This finds mistakes; it is no sandbox. Native code can still do what Linux allows.
"""

from __future__ import annotations

import atexit
import errno
import importlib
import importlib.machinery
import os
import site
import sys
import sysconfig
import types
from typing import Any

from torchkiln.run.app_bundle import WRITABLE, HostApp, bundle_state

# From the iOS section of CPython's configure.ac.
ABSENT_MODULES = (
    *("_curses", "_curses_panel", "_gdbm", "_multiprocessing", "_posixshmem", "_posixsubprocess"),
    *("_scproxy", "_tkinter", "grp", "nis", "pwd", "readline", "spwd", "syslog"),
)

# configure.ac turns the first two off, and Darwin has none of the rest.
_ABSENT_FUNCTIONS = (
    *("system", "getgroups", "sched_getaffinity", "sched_setaffinity", "memfd_create", "eventfd"),
    *("pidfd_open", "posix_fadvise", "posix_fallocate", "getrandom", "unshare", "setns"),
)

_PROCESS_EVENTS = frozenset(
    {"os.fork", "os.forkpty", "os.exec", "os.posix_spawn", "os.spawn", "os.system"}
)

# For each audit event that changes a file: the positions of the path and of its `dir_fd`.
_WRITE_EVENTS: dict[str, tuple[tuple[int, int | None], ...]] = {
    "os.chmod": ((0, 2),),
    "os.chown": ((0, 3),),
    "os.link": ((1, 3),),
    "os.mkdir": ((0, 2),),
    "os.remove": ((0, 1),),
    "os.rename": ((0, 2), (1, 3)),
    "os.rmdir": ((0, 1),),
    "os.symlink": ((1, 2),),
    "os.truncate": ((0, None),),
    "os.utime": ((0, 3),),
}
_WRITE_FLAGS = os.O_WRONLY | os.O_RDWR | os.O_CREAT | os.O_TRUNC

#: What UIDevice reports as the system's name on each kind of device.
SYSTEM_NAMES = {"iPhone": "iOS", "iPad": "iPadOS"}
_RELEASE = "17.0"


def enforce(app: HostApp, device: str, state: str, *, simulator: bool = False) -> None:
    """`state` is the bundle's as the program starts."""
    _become_ios(device, simulator)
    _load_from_frameworks(app)
    sys.addaudithook(_AuditHook(app).audit)
    # As an app's start-up code does. It runs the packages' .pth files.
    site.addsitedir(str(app.packages))
    # Handlers run last to first, so this one sees what the script's own have done.
    atexit.register(_check_bundle, app, state)


def _become_ios(device: str, simulator: bool) -> None:
    # These two would look for Apple's files once the platform has changed.
    sysconfig.get_config_vars()
    importlib.import_module("ctypes.util")

    sys.platform = "ios"
    for name in ABSENT_MODULES:
        sys.modules[name] = None  # type: ignore[assignment]
    for name in _ABSENT_FUNCTIONS:
        vars(os).pop(name, None)
    vars(os)["process_cpu_count"] = os.cpu_count
    # It decides at import whether processes exist.
    importlib.reload(importlib.import_module("subprocess"))

    # The real module asks UIKit. `platform` builds all its answers on this one.
    support = types.ModuleType("_ios_support")
    vars(support)["get_platform_ios"] = lambda: (SYSTEM_NAMES[device], _RELEASE, device, simulator)
    vars(support)["objc"] = None  # With this, webbrowser imports, and opens nothing.
    sys.modules[support.__name__] = support


def _load_from_frameworks(app: HostApp) -> None:
    # AppleFrameworkLoader finds the bundle through the executable.
    sys.executable = str(app.executable)
    # Ask for the loaders again, as start-up did, now that the platform is iOS.
    loaders = importlib.import_module("importlib._bootstrap_external")._get_supported_file_loaders()
    sys.path_hooks[-1] = importlib.machinery.FileFinder.path_hook(*loaders)
    sys.path_importer_cache.clear()
    sys.path.insert(0, str(app.packages))


class _AuditHook:
    """Refuses, as the kernel would, what Python announces that it is about to do."""

    def __init__(self, app: HostApp) -> None:
        self._read_only = (f"{app.bundle}/", f"{app.container}/")
        self._writable = tuple(f"{app.container / name}/" for name in WRITABLE)

    def audit(self, event: str, arguments: tuple[Any, ...]) -> None:
        if event == "open":
            path, _, flags = arguments
            if isinstance(path, int):
                return
            if os.fsdecode(path).startswith(("/proc/", "/sys/")):
                raise FileNotFoundError(errno.ENOENT, "iOS has no such file", path)
            if flags & _WRITE_FLAGS:
                self._check_write(path, None)
        elif event in _WRITE_EVENTS:
            for position, folder in _WRITE_EVENTS[event]:
                path = arguments[position]
                # Making a folder that exists fails as "exists", which callers rely on.
                if not (event == "os.mkdir" and os.path.isdir(path)):
                    self._check_write(path, None if folder is None else arguments[folder])
        elif event in _PROCESS_EVENTS:
            raise PermissionError(errno.EPERM, f"iOS does not let an app start processes ({event})")

    def _check_write(self, path: Any, folder: int | None) -> None:
        if isinstance(path, int):
            return
        base = "" if folder is None or folder < 0 else f"/proc/self/fd/{folder}"
        real = os.path.realpath(os.path.join(base, os.fsdecode(path))) + "/"
        if real.startswith(self._read_only) and not real.startswith(self._writable):
            reason = f"iOS lets an app write only in ~/{', ~/'.join(WRITABLE)}"
            raise PermissionError(errno.EPERM, reason, path)


def _check_bundle(app: HostApp, before: str) -> None:
    """Catch the writes of native code, which raise no audit event."""
    if bundle_state(app) != before:
        sys.stdout.flush()
        print(f"ios-python: {app.bundle} was written to, which iOS forbids", file=sys.stderr)
        sys.stderr.flush()
        os._exit(1)
