"""Where the megabytes of what was embedded go."""

from __future__ import annotations

import os
import re
import zlib
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from torchkiln.embed.receipt import RECEIPT, framework_of, read_receipt
from torchkiln.support.data import CHUNK

# A part with fewer bytes than this gets no row of its own.
_SMALLEST_SHOWN = 500_000
_LARGEST_COMPRESSED = 64_000_000
_OTHERS = "others"


def _part_of(path: str) -> str:
    if path == RECEIPT:
        return _OTHERS
    # Both NAME-1.0.dist-info and NAME.module.framework count as NAME.
    name = re.split(r"[-.]", path.split("/")[1])[0] or _OTHERS
    return f"{name} (frameworks)" if framework_of(path) else name


def _measure(file: Path) -> tuple[int, int]:
    size = file.stat().st_size
    # Of a very large file, some pieces stand for the whole.
    step, read, packed = CHUNK * (1 + size // _LARGEST_COMPRESSED), 0, 0
    with open(file, "rb") as stream:
        for start in range(0, size, step):
            piece = os.pread(stream.fileno(), CHUNK, start)
            read += len(piece)
            packed += len(zlib.compress(piece, wbits=-zlib.MAX_WBITS))
    # An .ipa is a zip file, which stores what it cannot shrink.
    return size, min(size, size * packed // (read or 1))


def size_table(app: Path) -> str:
    """What embedding has added to the app: as it is installed, and as a zip file holds it."""
    paths = [path for path in (*read_receipt(app).digests, RECEIPT) if (app / path).is_file()]
    installed, compressed = Counter[str](), Counter[str]()
    with ThreadPoolExecutor() as pool:
        sizes = pool.map(_measure, (app / path for path in paths))
        for path, (whole, packed) in zip(paths, sizes, strict=True):
            installed[_part_of(path)] += whole
            compressed[_part_of(path)] += packed
    large = [n for n, size in installed.most_common() if size >= _SMALLEST_SHOWN and n != _OTHERS]
    groups = {name: [name] for name in large}
    groups |= {_OTHERS: list(installed.keys() - large)} if large else {}
    groups["Total"] = list(installed)
    width = max(map(len, [*groups, "Added, in MB"]))
    lines = [f"{'Added, in MB':<{width}}  Installed  Compressed"]
    for title, names in groups.items():
        whole, packed = (sum(column[name] for name in names) for column in (installed, compressed))
        lines.append(f"{title:<{width}}  {whole / 1e6:9.1f}  {packed / 1e6:10.1f}")
    return "\n".join(lines)
