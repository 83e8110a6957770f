"""Each kind of edit reruns the steps that it must, and no others."""

import os

from graph.tiny import DEMO, change, diff, set_value

WORK = ("Compile", "Precompile", "Generate", "Link", "Bundle", "Sign")
CORE = ["Bundle demo.lib.libcore.framework", "Link libcore", "Sign demo.lib.libcore.framework"]


def test_a_second_build_does_nothing(tiny):
    assert tiny.build().output == "scons: `all' is up to date.\nphone is up to date.\n"


def test_touching_renaming_or_rewording_a_patch_compiles_nothing(tiny):
    patch = tiny.patch("0001-a", set_value("a", 1))
    tiny.build()
    os.utime(patch)
    assert tiny.build().ran == []
    patch.write_text(set_value("a", 1).replace("Why.", "Because."))
    patch.rename(patch.with_name("0007-other.patch"))
    assert tiny.build().ran == ["Write manifest.json"]


def test_a_python_patch_compiles_links_and_signs_nothing(tiny):
    tiny.patch("0001-python", change("py/demo/__init__.py", "0", "42"))
    assert tiny.build().ran == ["Install app_packages", "Patch demo", "Write manifest.json"]
    assert (tiny.root / "dist/phone/app_packages/demo/__init__.py").read_text() == "ANSWER = 42\n"


def test_a_source_hunk_compiles_that_file_and_relinks_only_its_library(tiny):
    tiny.patch("0001-a", set_value("a", 1))
    assert tiny.build().did("Compile") == ["Compile core-1", "Compile core/a.cpp"]
    tiny.patch("0001-a", set_value("a", 2))
    assert tiny.build().did(*WORK) == sorted(["Compile core/a.cpp", *CORE])


def test_a_new_export_relinks_the_library_above(tiny):
    tiny.patch("0001-new", diff("core/new.cpp", None, "int novel() { return 1; }\n"))
    run = tiny.build()
    assert run.did("Compile") == ["Compile core/new.cpp"]
    assert run.did("Link") == ["Link libcore", "Link libtop"]


def test_a_comment_stops_at_the_object(tiny):
    tiny.patch("0001-comment", change("top/top.cpp", "int a(void);", "int a(void); // why"))
    assert tiny.build().did(*WORK) == ["Compile top/top.cpp"]


def test_a_header_hunk_compiles_only_what_includes_it(tiny):
    tiny.patch("0001-limit", change("late/limit.h", "0", "5"))
    assert tiny.build().did("Compile", "Precompile") == ["Compile core-1"]


def test_a_generator_that_writes_the_same_compiles_nothing(tiny):
    tiny.patch("0001-same", diff("ops.txt", DEMO["ops.txt"], "add\n\n"))
    assert tiny.build().did(*WORK) == ["Generate ops"]


def test_switching_variants_and_targets_rebuilds_nothing(tiny):
    other = tiny.build("variant=simulator")
    assert other.did("Patch", "Unpack", "Generate") == ["Generate config"]
    for words in (["variant=phone"], ["variant=simulator"], ["libcore"], []):
        assert tiny.build(*words).ran == []
    assert "build/phone/" in os.readlink(tiny.root / "compile_commands.json")


def test_a_lost_signature_file_rebuilds_nothing(tiny):
    (tiny.root / "build/state/sconsign.dblite").unlink()
    assert tiny.build().ran == []


def test_why_names_the_patch_behind_every_step(tiny):
    tiny.patch("0001-bonus", change("include/demo/api.h", "BONUS 0", "BONUS 1"))
    tiny.build()
    answers = dict(line.split(": ", 1) for line in tiny.build("why").output.splitlines())
    cause = "build/src/demo/include/demo/api.h (patched by 0001-bonus.patch) changed"
    assert answers["Compile top/top.cpp"] == cause
    assert answers["Compile core-1"].endswith(f", because {cause}")
    assert answers["Sign demo.lib.libcore.framework"].endswith(f", because {cause}")


def test_impact_lists_what_a_patch_would_rebuild_and_builds_nothing(tiny):
    tiny.patch("0001-top", set_value("top", 1))
    tiny.build()
    answer = tiny.build("impact", "patch=0001")
    assert "Compile top/top.cpp: build/src/demo/top/top.cpp (patched by 0001-top" in answer.output
    assert "Sign demo.lib.libtop.framework" in answer.output
    assert "libcore" not in answer.output
    assert tiny.build().ran == []
    assert "did you mean '0001-top.patch'" in tiny.refusal("impact", "patch=0002-top.patch")
