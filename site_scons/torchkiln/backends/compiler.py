"""A program: clang as a back end gets it, aimed at the target whatever its command line says.

Its arguments are a file of settings, c or c++, and then the compiler's own. It starts thousands of
times in one build, so it imports little.
"""

from __future__ import annotations

import json
import os
import re
import sys
from collections.abc import Iterator

# These describe the build machine, or a desktop's way of finding Python's symbols.
_DROPPED = re.compile(
    r"-m(macosx?|iphoneos|ios(-simulator)?)-version-min=.*|-m(arch|cpu|tune)=native"
    r"|--(target|sysroot)=.*|-lpython3.*|-Wl,-undefined,(dynamic_lookup|suppress)"
    r"|-Wl,-(flat_namespace|rpath[,=]/.*|bundle_loader,.*)|-flat_namespace"
)
_DROPPED_WITH_VALUE = ("-arch", "-target", "-isysroot", "--sysroot", "-undefined", "-bundle_loader")
_FOR_LINKER_WITH_VALUE = ("-Wl,-undefined", "-Wl,-rpath", "-Wl,-bundle_loader")
_FOLDERS = ("-I", "-L", "-F", "-isystem", "-iquote", "-idirafter")
_NO_LINK = {"-c", "-E", "-S", "-M", "-MM", "-fsyntax-only", "--version"}
_LIBRARY = ("-bundle", "-Wl,-bundle", "-shared", "-dynamiclib")


def is_inside(path: str, folders: list[str]) -> bool:
    return f"{os.path.realpath(path)}/".startswith(tuple(f"{each}/" for each in folders))


def _moved(path: str, moves: dict[str, str]) -> str:
    real = f"{os.path.realpath(path)}/"
    found = (new + real[len(old) : -1] for old, new in moves.items() if real.startswith(f"{old}/"))
    return next(found, path)


def _joined(words: list[str]) -> list[str]:
    """Spell each option for the linker as one word, with its value."""
    joined: list[str] = []
    for word in words:
        if joined[-1:] == ["-Xlinker"] and "," not in word:
            word = f"-Wl,{word}"
            joined.pop()
        if word.startswith("-Wl,") and joined and joined[-1] in _FOR_LINKER_WITH_VALUE:
            word = joined.pop() + word.removeprefix("-Wl")
        joined.append(word)
    return joined


def for_apple(words: list[str], allowed: list[str], moves: dict[str, str]) -> Iterator[str]:
    """Only what lies in the `allowed` folders may be read. `moves` replaces some folders."""
    rest = iter(_joined(words))
    for word in rest:
        if word in _DROPPED_WITH_VALUE:
            next(rest, "")
        elif word == "-framework":
            yield from () if (name := next(rest, "")) == "Python" else (word, name)
        elif word == "-o":
            yield from (word, next(rest, ""))
        elif option := next(filter(word.startswith, _FOLDERS), ""):
            folder = _moved(word.removeprefix(option) or next(rest, ""), moves)
            yield from [option + folder] * is_inside(folder, allowed)
        elif os.path.isfile(word):
            if not is_inside(file := _moved(word, moves), allowed):
                sys.exit(f"{word} belongs to this machine, and cannot go into a build for another")
            yield file
        elif not _DROPPED.fullmatch(word):
            yield "-dynamiclib" if word in _LIBRARY else word


def main() -> None:
    with open(sys.argv[1], "rb") as stream:
        settings = json.load(stream)
    language, words = sys.argv[2], sys.argv[3:]
    links = _NO_LINK.isdisjoint(words) and words != ["-v"]
    ours = [*settings["compile"][language], *(settings["link"] if links else [])]
    if settings["apple"]:
        words = list(for_apple(words, settings["allowed"], settings["moves"]))
        os.environ.update(CC_PRINT_HEADERS="1", CC_PRINT_HEADERS_FILE=settings["headers"])
        if "-dynamiclib" in words and "-o" in words and "install_name" not in " ".join(words):
            # By default it is the whole path, which would then reach the library's UUID.
            ours += ["-install_name", f"@rpath/{os.path.basename(words[words.index('-o') + 1])}"]
    start = [*([] if links else settings["launcher"]), settings["clang"]]
    start += ["--driver-mode=g++"] if language == "c++" else []
    # A back end's own -x would make the libraries among ours into sources.
    ours = ["-x", "none", *ours] if links else ours
    command = [*start, *words, "--start-no-unused-arguments", *ours, "--end-no-unused-arguments"]
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
