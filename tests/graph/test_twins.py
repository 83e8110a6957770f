"""A simulator's build reuses the device's objects only where a compile would give the same."""

import re
import shutil

import pytest

from graph.tiny import change, set_value
from torchkiln.apple.macho import read_slices

SIMULATOR = "variant=simulator"
DIFFERENT = "#ifdef __APPLE_EMBEDDED_SIMULATOR__\nAPI int simulated = 1;\n#endif\n"


@pytest.fixture
def project(tiny):
    tiny.replace("variants/simulator.yaml", "platform:", "cpu: apple-a10\nplatform:")
    return tiny


@pytest.fixture
def compiled(project, clean_results):
    """Build the simulator, compare it with a clean build, and say what clang really compiled."""

    def build():
        output = project.build(SIMULATOR, "verbose=1").output
        ours = {k: v for k, v in project.results().items() if k.startswith("simulator/")}
        assert ours == clean_results(project, SIMULATOR)
        return sorted(re.findall(r" -c \S*/(\S+) -MD", output))

    return build


def test_only_what_tests_for_the_simulator_is_compiled(project, compiled):
    project.patch("0001-top", change("top/top.cpp", "int a(void);\n", f"int a(void);\n{DIFFERENT}"))
    project.build()
    assert compiled() == ["top.cpp"]

    # What it read was recorded, although nothing compiled it.
    project.patch("0002-limit", change("late/limit.h", "LIMIT 0", "LIMIT 4"))
    assert len(compiled()) == 1


def test_a_minimum_that_clang_raises_for_the_simulator_is_raised(project, compiled):
    project.replace("variants/phone.yaml", '"17.0"', '"13.0"')
    project.replace("variants/simulator.yaml", "apple-a10", "apple-a8")
    project.build()
    assert compiled() == []
    (ours,) = project.root.glob("build/simulator/obj/top/**/*.o")
    assert read_slices(ours)[0].build_version.minimum == (14, 0, 0)
    reused = ours.read_bytes()
    shutil.rmtree(project.root / "build/phone")
    ours.unlink()
    assert (compiled(), ours.read_bytes()) == (["top.cpp"], reused)


@pytest.mark.parametrize(
    "patch", [set_value("top", 3), change("include/demo/api.h", "BONUS 0", "BONUS 2")]
)
def test_a_twin_that_is_out_of_date_is_not_used(project, compiled, patch):
    project.patch("0001-edit", patch)
    assert "top.cpp" in compiled()


def test_a_damaged_twin_is_not_used(project, compiled):
    (twin,) = project.root.glob("build/phone/obj/top/**/*.o")
    twin.write_bytes(twin.read_bytes() + b"\0")
    assert compiled() == ["top.cpp"]


def test_a_twin_with_other_flags_is_not_used(project, compiled):
    case = "cases: [{when: iphonesimulator, flags: [-fno-inline]}]"
    project.replace("third_party/demo.yaml", "{into: libtop, ", f"{{into: libtop, {case}, ")
    assert compiled() == ["top.cpp"]


def test_a_fault_in_the_devices_variant_does_not_stop_the_simulator(project, compiled):
    project.write("variants/aaa.yaml", "extends: phone\ncpu: apple-a17\n")
    (project.root / "build/aaa/obj").mkdir(parents=True)
    assert compiled() == []


@pytest.mark.parametrize(
    ("builtin", "calls"),
    [
        ("LINE", "ON_DEVICE(at())\nON_SIMULATOR(at())"),
        ("COLUMN", "ON_DEVICE(at()) ON_SIMULATOR(at())"),
    ],
)
def test_the_same_text_at_another_place_is_compiled(project, compiled, builtin, calls):
    text = (
        "#ifdef __APPLE_EMBEDDED_SIMULATOR__\n#define ON_DEVICE(x)\n#define ON_SIMULATOR(x) x\n"
        "#else\n#define ON_DEVICE(x) x\n#define ON_SIMULATOR(x)\n#endif\n"
        f"static int at(int place = __builtin_{builtin}()) {{ return place; }}\n"
        f"API int place() {{ return\n{calls}; }}\n"
    )
    project.patch("0001-top", change("top/top.cpp", "int a(void);\n", f"int a(void);\n{text}"))
    project.build("libtop")
    assert compiled() == ["top.cpp"]
