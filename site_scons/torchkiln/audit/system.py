"""What Apple's systems offer: SDK versions, libraries, and symbols that every app has.

Without an SDK there is no full list of public symbols, so these tables name the known exceptions.
"""

from __future__ import annotations

import datetime
import re
from pathlib import Path

from torchkiln.apple.macho import Version
from torchkiln.declare.stock import product
from torchkiln.support.errors import KilnError

# The last minor version of each major SDK. After these, Apple numbers by the coming year.
_IOS_SDKS = {7: 1, 8: 4, 9: 3, 10: 3, 11: 4, 12: 4, 13: 7, 14: 5, 15: 5, 16: 4, 17: 5, 18: 5}
_MAC_SDKS = {10: 16, 11: 3, 12: 3, 13: 3, 14: 5, 15: 5}
_FIRST_YEAR_SDK = 26
# Uploads have needed an app built with this SDK since April 2026. Apple raises it every spring.
OLDEST_UPLOAD_SDK = (26, 0, 0)

_SYSTEM_FOLDERS = ("/usr/lib/", "/System/Library/", "/System/iOSSupport/")
_NEVER_SHIPPED = re.compile(
    "/usr/lib/(lib(g?omp|gfortran|openblas|python3|protobuf)"
    + "".join(f"|{name}" for name in product().libraries)
    + ")"
)
_NOT_ON_IOS = re.compile(
    r"/System/Library/PrivateFrameworks/|/System/iOSSupport/|.*\.framework/Versions/(?!A/IOKit)"
    r"|/System/Library/Frameworks/(AppKit|Cocoa|Carbon|ApplicationServices|OpenCL|OpenGL)\."
    r"|/usr/lib/lib(ssl|crypto|curl|edit|ncurses|stdc\+\+)\."
)

# Symbols of the system libraries that Foundation brings into every app: C++, Objective-C and zlib.
ALWAYS_LOADED = re.compile(
    r"__Z(T[ISTV])?N?K?(St|Ss|10__cxxabiv1)|__Z(n[wa]|d[la])|___(cxa_|gxx_|dynamic_cast)|_objc_"
    r"|_OBJC_(META)?CLASS_\$_NS|_k?(CF|NS)[A-Z]|_(in|de)flate|_(crc|adler)32$|_zlibVersion$"
)


def sdk_exists(platform: str, sdk: Version) -> bool:
    major, minor, _ = sdk
    if major >= _FIRST_YEAR_SDK:
        return major <= max(_FIRST_YEAR_SDK, datetime.date.today().year - 1999) and minor < 10
    return minor <= (_MAC_SDKS if platform == "macosx" else _IOS_SDKS).get(major, -1)


def is_system_path(path: str) -> bool:
    return f"{path}/".startswith(_SYSTEM_FOLDERS) and ".." not in path.split("/")


def system_lacks(install_name: str, ios: bool) -> bool:
    """Whether a library in a system folder is known to be absent, or closed to apps."""
    return bool(_NEVER_SHIPPED.match(install_name) or (ios and _NOT_ON_IOS.match(install_name)))


def library_stem(install_name: str) -> str:
    """libSystem for /usr/lib/libSystem.B.dylib, and Accelerate for its framework."""
    return install_name.rpartition("/")[2].partition(".")[0]


def read_reviewed(folder: Path) -> dict[str, frozenset[str]]:
    """Read each LIBRARY.symbols in `folder`: symbols, and # comments."""
    lists = {}
    for path in sorted(folder.glob("*.symbols")):
        lines = path.read_text(encoding="utf-8-sig", errors="replace").splitlines()
        lists[path.stem] = frozenset(w for line in lines for w in line.partition("#")[0].split())
    if not lists:
        raise KilnError(folder, "it holds no .symbols file", "name the folder of reviewed lists.")
    return lists
