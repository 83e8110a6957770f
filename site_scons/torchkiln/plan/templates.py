"""Fills in the configuration templates that packages write for CMake."""

from __future__ import annotations

import re
from collections.abc import Mapping

_DEFINE = re.compile(r"^#([ \t]*)cmakedefine(01)?[ \t]+(\w+)([^\r\n]*)", re.MULTILINE)
_VARIABLE = re.compile(r"@(\w+)@|\$\{(\w+)\}")
_FALSE = ("", "0", "OFF", "NO", "FALSE")


def fill_template(text: str, values: Mapping[str, str]) -> str:
    """As with CMake, a name without a value is false and expands to nothing."""

    def define(found: re.Match[str]) -> str:
        indent, binary, name, rest = found.groups()
        on = values.get(name, "").upper() not in _FALSE
        if binary:
            return f"#{indent}define {name} {int(on)}"
        return f"#{indent}define {name}{rest}" if on else f"/* #undef {name} */"

    text = _DEFINE.sub(define, text)
    return _VARIABLE.sub(lambda found: values.get(found[1] or found[2], ""), text)
