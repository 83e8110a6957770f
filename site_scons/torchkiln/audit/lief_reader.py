"""A program that reads symbols with LIEF: a JSON list of paths in, a JSON line per path out.

It runs apart from the audit because LIEF is native code that a damaged file can crash or stall.
"""

from __future__ import annotations

import json
import resource
import signal
import sys
from typing import Any

SECONDS_PER_FILE = 120
MEMORY_LIMIT = 4 << 30

WRITABLE_SECTIONS = ("__data", "__bss", "__common")
_DEBUGGING, _PRIVATE_EXTERNAL, _EXTERNAL = 0xE0, 0x10, 0x01
_WEAK_DEFINITION = 0x80


def _text(name: str | bytes) -> str:
    return name if isinstance(name, str) else name.decode(errors="backslashreplace")


def _describe(image: Any) -> dict[str, object]:
    trie = image.dyld_exports_trie or image.dyld_info
    exported = [each.symbol for each in trie.exports] if trie else image.exported_symbols
    writable = {
        number
        for number, section in enumerate(image.sections, 1)
        if section.name in WRITABLE_SECTIONS
    }
    return {
        "exports": [_text(symbol.name) for symbol in exported if symbol],
        "imports": [
            (_text(each.name), each.description, each.numberof_sections)
            for each in image.imported_symbols
            # LIEF takes the debugger's entry for a global variable for an import.
            if not each.raw_type & _DEBUGGING
        ],
        "variables": [
            _text(each.name)
            for each in image.symbols
            if each.numberof_sections in writable
            and each.raw_type & (_EXTERNAL | _PRIVATE_EXTERNAL)
            and not (each.raw_type & _DEBUGGING or each.description & _WEAK_DEFINITION)
        ],
    }


def main() -> None:
    import lief

    lief.logging.disable()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    if sys.platform == "linux" and resource.getrlimit(resource.RLIMIT_AS)[0] < 0:
        resource.setrlimit(resource.RLIMIT_AS, (MEMORY_LIMIT, MEMORY_LIMIT))
    config = lief.MachO.ParserConfig()
    # The symbol table says which library each import is bound to, at a fraction of the cost.
    config.parse_dyld_bindings = config.parse_dyld_rebases = False
    print("ready", flush=True)
    for path in json.load(sys.stdin):
        signal.alarm(SECONDS_PER_FILE)
        fat = lief.MachO.parse(path, config)
        images = [_describe(image) for image in fat or () if image.header.is_64bit]
        print(json.dumps(images), flush=True)


if __name__ == "__main__":
    main()
