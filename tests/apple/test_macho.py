import subprocess

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from apple.dylibs import PYTHON, SYSTEM, calling, link, otool, tool
from torchkiln.apple.edit import relink
from torchkiln.apple.macho import (
    LC,
    join_slices,
    parse_slice,
    parse_slices,
    parse_version,
    read_slices,
)
from torchkiln.apple.signature import sign_slice, verify_slice
from torchkiln.support.errors import KilnError


def module(**options):
    links = {PYTHON: ["PyList_New"], SYSTEM: ["puts"]}
    return link(source=calling("puts", "PyList_New"), links=links, **options)


def test_symbols_agree_with_nm(tmp_path):
    (tmp_path / "demo").write_bytes(module())
    image = parse_slice(module(), "demo")
    for option, symbols in (("-u", image.imports()), ("-gU", image.definitions())):
        listed = subprocess.check_output([tool("llvm-nm"), "-j", option, tmp_path / "demo"])
        assert sorted(symbol.name for symbol in symbols) == listed.decode().split()
    bound = {symbol.name: image.dependencies[symbol.ordinal - 1] for symbol in image.imports()}
    assert (bound["_puts"], bound["_PyList_New"]) == (SYSTEM, PYTHON)


def test_a_large_file_reads_and_signs_as_its_bytes_do(tmp_path):
    large = link(source=calling() + "const char table[17 << 20] = {1};")
    parts = [link(platform="macosx", arch="x86_64"), large]
    (tmp_path / "fat").write_bytes(join_slices(parts))
    images = read_slices(tmp_path / "fat")
    (tmp_path / "fat").unlink()  # as signing does, when it replaces the file
    assert [image.data for image in images] == parts
    assert sign_slice(images[1], "demo") == sign_slice(parse_slice(large, "demo"), "demo")


def test_lipo_reads_our_fat_files(tmp_path):
    slices = [link(platform="macosx", arch=arch) for arch in ("x86_64", "arm64")]
    (tmp_path / "fat").write_bytes(join_slices(slices))
    command = [tool("llvm-lipo"), "fat", "-thin", "arm64", "-output", "thin"]
    subprocess.run(command, cwd=tmp_path, check=True)
    assert (tmp_path / "thin").read_bytes() == slices[1]


def test_otool_confirms_new_names(tmp_path):
    old = parse_slice(module(flags=("-headerpad", "0x400", "-rpath", "/old")), "demo")
    new = relink(
        old,
        install_name="@rpath/né.dylib",
        dependencies={PYTHON: "@rpath/P"},
        rpaths=["@loader_path"],
    )
    (tmp_path / "new").write_bytes(sign_slice(new, "new"))
    names = [line.split()[0] for line in otool(tmp_path / "new", "-L").splitlines()[1:]]
    assert names == ["@rpath/né.dylib", SYSTEM, "@rpath/P"]
    commands = otool(tmp_path / "new", "-l")
    assert "path @loader_path " in commands and "/old" not in commands
    assert (new.first(LC.UUID), new.imports()) == (old.first(LC.UUID), old.imports())


def test_a_bundle_becomes_a_dylib(tmp_path):
    new = relink(parse_slice(module(kind="-bundle"), "demo"), install_name="@rpath/demo")
    (tmp_path / "new").write_bytes(new.data)
    assert " DYLIB " in otool(tmp_path / "new", "-hv")
    assert otool(tmp_path / "new", "-D").splitlines()[1] == "@rpath/demo"


def test_code_is_never_overwritten_for_want_of_room():
    image = parse_slice(link(platform="macosx", flags=("-headerpad", "0")), "demo")
    with pytest.raises(KilnError, match="headerpad"):
        relink(image, install_name="x" * 900)


def test_every_truncation_is_refused():
    data = module()
    for length in [*range(0, 1200, 7), *range(1200, len(data), 997), len(data) - 1]:
        with pytest.raises(KilnError, match="demo: not a usable Mach-O"):
            parse_slices(data[:length], "demo")


@settings(derandomize=True, deadline=None, max_examples=300, database=None)
@given(st.lists(st.tuples(st.integers(0, 1500), st.integers(0, 255)), min_size=1, max_size=4))
def test_a_damaged_header_is_refused_or_signs_validly(damage):
    data = bytearray(module())
    for offset, value in damage:
        data[offset] = value
    try:
        image = parse_slices(bytes(data), "demo")[0]
        image.imports()
        signed = sign_slice(relink(image, install_name="@rpath/x", rpaths=[]), "x")
    except KilnError as error:
        assert error.where == "demo"
    else:
        assert verify_slice(parse_slice(signed, "demo")).identifier == "x"


@pytest.mark.parametrize(
    ("text", "version"),
    [("17", (17, 0, 0)), ("17.10.1", (17, 10, 1)), ("1.2.3.4", None), ("1.0\n", None), (17, None)],
)
def test_versions(text, version):
    assert parse_version(text) == version
