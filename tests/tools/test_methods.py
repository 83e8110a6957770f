import pytest

from measure.cold import choose_sample, name_strata
from measure.exports import family
from measure.ld64 import loader_facts
from torchkiln.commands.grammar import run_command
from torchkiln.declare.project import STOCK, Project
from torchkiln.declare.stock import stock_module
from torchkiln.support.errors import KilnError


@pytest.mark.parametrize(
    ("symbol", "expected"),
    [
        ("__ZN2at4_ops10add_Tensor4callERKNS_6TensorES4_RKN3c106ScalarE", "at::_ops"),
        ("__ZN2at4_ops3abs10redispatchEN3c1014DispatchKeySetERKNS_6TensorE", "at::_ops"),
        ("__ZN2at6native3mps12getMPSShapeEv", "at::native::mps"),
        ("__ZN2at6native3absERKNS_6TensorE", "at::native"),
        ("__ZNK2at6Tensor5printEv", "at"),
        ("__ZTVN4c10d12ProcessGroupE", "c10d"),
        ("__ZN5torch11distributed3rpc7Message2idEv", "torch::distributed"),
        ("__ZNSt3__16vectorIiE5clearEv", "std"),
        ("__Z3foov", "global"),
        ("_Sleef_sinf4_u10", "Sleef* (C)"),
    ],
)
def test_a_symbol_belongs_to_its_namespace(symbol, expected):
    assert family(symbol) == expected


def test_the_sample_is_fixed_and_stratified():
    strata = {
        "operators: Shard": [f"gen/Shard_{n}.cpp" for n in range(5)],
        "large": [f"large/{n}.cpp" for n in range(300)],
        "medium": [f"medium/{n}.cpp" for n in range(100)],
        "tiny": ["tiny/only.c"],
    }
    sample = choose_sample(strata, 42)
    counts = {name: len(set(files) & set(sample)) for name, files in strata.items()}
    assert counts == {"operators: Shard": 1, "large": 30, "medium": 10, "tiny": 1}
    assert sample == choose_sample({name: files[::-1] for name, files in strata.items()}, 42)


def test_a_c_file_does_not_stand_for_cpp_files():
    files = ["src/a.cpp", "src/b.c", "gen/c_0.cpp", "gen/c_1.cpp", "gen/d.cpp"]
    assert name_strata("x", files, ("gen/",)) == ["x", "x (C)", "x: c", "x: c", "x: d"]
    assert name_strata("x", ["src/a.c", "src/b.S"], ("gen/",)) == ["x", "x"]


def test_linkers_are_compared_on_what_the_loader_reads():
    listing = """\
MH_MAGIC_64 ARM64 ALL 0x00 DYLIB 3 900 NOUNDEFS DYLDLINK TWOLEVEL
Load command 0
     cmd LC_UUID
    uuid 4C4C44FB-5555-3144-A1D8-7DC27A59A1B0
Load command 1
       cmd LC_BUILD_VERSION
  platform IOS
     minos 17.0
      tool LD
   version 956.6
Load command 2
          cmd LC_RPATH
         path @loader_path/.. (offset 12)
"""
    assert loader_facts(listing) == {
        "DYLIB",
        "TWOLEVEL",
        "LC_BUILD_VERSION platform IOS",
        "LC_BUILD_VERSION minos 17.0",
        "LC_RPATH path @loader_path/..",
    }


def test_measure_takes_every_variable_of_the_build(monkeypatch):
    class Started(Exception):
        pass

    def start(command):
        raise Started(*command)

    monkeypatch.setattr(stock_module("measure.built"), "call", start)
    words = ["variant=linux-host", "python=3.14", "cache=off", "dsym=1", "jobs=3"]
    with pytest.raises(Started) as started:
        run_command("measure", ["loop", *words], Project(STOCK))
    assert set(words) <= set(started.value.args)
    with pytest.raises(KilnError, match=r"python=2\.7: this value is not valid"):
        run_command("measure", ["loop", "python=2.7"], Project(STOCK))
