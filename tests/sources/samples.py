"""Small archives and pins for them."""

import hashlib
import io
import tarfile
import zipfile

from torchkiln.declare.pin import Pin

SELECTED = {"LICENSE": b"free\r\n", "src/a.c": b"int a;\n", "src/café au lait.h": b""}
EVERYTHING = {**SELECTED, "src/a_test.c": b"int t;\n", "docs/index.md": b"# Zlib\n"}


def hash_of(files):
    lines = (f"{hashlib.sha256(files[path]).hexdigest()}  {path}\n" for path in sorted(files))
    return hashlib.sha256("".join(lines).encode()).hexdigest()


def pin_for(**changes):
    fields = {
        "package": "demo",
        "version": "1.0",
        "sha256": hash_of(SELECTED),
        "files": ("LICENSE", "src/**"),
        "exclude": ("**/*_test.c",),
        "recipe_file": "third_party/demo.yaml",
    }
    return Pin(**{**fields, **changes})


def member(name, **attributes):
    info = tarfile.TarInfo(name)
    for attribute, value in attributes.items():
        setattr(info, attribute, value)
    return info


def tar_of(files=EVERYTHING, top="demo-1.0/", compression="gz", extra=()):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode=f"w:{compression}") as tar:
        for path, data in files.items():
            tar.addfile(member(top + path, size=len(data)), io.BytesIO(data))
        for info in extra:
            tar.addfile(info, io.BytesIO(bytes(info.size)))
    return buffer.getvalue()


def zip_of(files=EVERYTHING, top=""):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as zipped:
        for path, data in files.items():
            zipped.writestr(zipfile.ZipInfo(top + path), data, zipfile.ZIP_DEFLATED)
    return buffer.getvalue()


def content(pristine):
    return {path: pristine.read(path) for path in pristine.files}
