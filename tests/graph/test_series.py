"""Groups, added files and versions, through a whole build of the small project."""

import json
import runpy

import pytest

from graph.test_hand_edits import patch
from graph.test_release import releasing
from graph.tiny import set_value
from torchkiln.support.version import version

GROUPS = 'groups:\n  speed: {description: Quicker., for_python: "3.14"}\nfeatures:'
ADDED = "third_party/demo/added/speed/core/fast.cpp"


@pytest.fixture
def project(tiny):
    tiny.replace("third_party/demo.yaml", "features:", GROUPS)
    keys = "  local_version: on\n  version_file: demo/util.py\n  summary:"
    tiny.replace("third_party/demo.yaml", "  summary:", keys)
    tiny.patch("0001-fast", f"Group: speed\n{set_value('a', 1)}")
    tiny.write(ADDED, "int fast() { return 1; }\n")
    return tiny


def facts(project, variant="phone"):
    return runpy.run_path(project.root / f"dist/{variant}/app_packages/demo/util.py")


def test_leaving_a_group_out_regroups_nothing_and_gives_a_clean_builds_bytes(
    project, clean_results
):
    assert "Compile core/fast.cpp" in project.build().ran
    tuned = facts(project)
    assert (tuned["NAME"], tuned["patch_groups"]) == ("util", ("speed",))
    assert tuned["__version__"] == f"1.0+kiln.{version()}.0"
    project.write("patches/series.yaml", "leave_out: [speed]\n")
    assert project.build().did("Compile", "Generate") == ["Compile core/a.cpp"]
    assert facts(project)["patch_groups"] == ()
    assert facts(project)["build_id"] != tuned["build_id"]
    manifest = json.loads((project.root / "dist/phone/manifest.json").read_text())
    assert (manifest["left_out"], manifest["torchkiln"]) == (["speed"], version())
    assert project.results() == clean_results(project)
    assert "which python=3.14 needs" in project.refusal("python=3.14")


def test_each_difference_gives_another_id_and_keeping_a_hand_edit_does_not(project):
    def built():
        project.build()
        return facts(project)["build_id"]

    seen = [built()]
    project.replace("build/src/demo/core/fast.cpp", "1", "2")
    seen.append(built())
    patch(project, "refresh")
    assert "2" in (project.root / ADDED).read_text()
    assert built() == seen[-1]
    project.replace("variants/phone.yaml", "arch:", "features: {extension: off}\narch:")
    seen.append(built())
    assert len(set(seen)) == 3


def test_a_device_and_its_simulator_have_one_id(project):
    project.build()
    project.build("variant=simulator")
    assert facts(project, "simulator")["build_id"] == facts(project)["build_id"]


def test_the_compiler_names_the_original_of_an_added_file(project):
    project.write(ADDED, "int fast() { return slow; }\n")
    assert f"{ADDED}:1:" in project.attempt().output


def test_a_release_with_other_patches_has_the_next_revision(project):
    def released():
        releasing(project).build("phone", "--no-xcframeworks")
        return [each.name.split("-")[1] for each in project.root.glob("dist/*/demo-*.whl")]

    assert released() == released() == [f"1.0+kiln.{version()}.1"] * 2
    project.patch("0002-mine", set_value("b", 1))
    assert released() == [f"1.0+kiln.{version()}.2"] * 2
