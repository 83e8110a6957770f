"""A program for the app's version of Python: a JSON list of sources in, those compiled out.

compileall is not used because it would write every hash-checked file again each time.
"""

import importlib.util
import json
import os
import py_compile
import sys
import warnings

# Times do not survive installation on a device, so the bytecode names its source by hash.
_MODE = py_compile.PycInvalidationMode.CHECKED_HASH
_CHECKED_HASH_FLAGS = (0b11).to_bytes(4, "little")


def _is_current(source: str) -> bool:
    with open(source, "rb") as stream:
        digest = importlib.util.source_hash(stream.read())
    try:
        with open(importlib.util.cache_from_source(source), "rb") as stream:
            return stream.read(16) == importlib.util.MAGIC_NUMBER + _CHECKED_HASH_FLAGS + digest
    except OSError:
        return False


def main() -> None:
    wanted, folder = sys.argv[1:]
    if (actual := "{}.{}".format(*sys.version_info)) != wanted:
        sys.exit(f"it is Python {actual}, and the app has {wanted}")
    os.chdir(folder)  # Relative names keep this machine's paths out of the bytecode.
    warnings.simplefilter("ignore")
    written = []
    for source in json.load(sys.stdin):
        if not _is_current(source):
            try:
                py_compile.compile(source, doraise=True, invalidation_mode=_MODE)
            except py_compile.PyCompileError:
                continue  # Packages ship templates, and code for other versions of Python.
            written.append(source)
    json.dump(written, sys.stdout)


if __name__ == "__main__":
    main()
