"""KilnStep takes what Command takes or refuses it, and destroys nothing that it did not make."""

import pytest

from graph.test_sconscript import script

CALLS = """
env["ENV"]["GREETING"] = "hello"
steps = [
    ("folder", ["assets"], "cat $SOURCES/* > $TARGET"),
    ("lines", [], "cd /; echo a > /dev/null\\necho b > $TARGET # it's quick"),
    ("listed", [], ["-false", "@echo $LATE $$GREETING > $TARGET"]),
    ("value", [Value(ARGUMENTS.get("size", "small"))], "echo $SOURCES > $TARGET"),
    ("unlisted", [], "sh tool.sh > $TARGET"),
    ("link", ["link.txt"], "cat $SOURCE > $TARGET"),
]
for name, sources, action in steps:
    Default(env.KilnStep(f"ours/{name}", sources, action))
    AlwaysBuild(env.Command(f"theirs/{name}", sources, action))
env.KilnStep("ours/override", [], "echo $SIZE > $TARGET", SIZE=ARGUMENTS.get("size", "small"))
env.Command("theirs/override", [], "echo $SIZE > $TARGET", SIZE=ARGUMENTS.get("size", "small"))
env["LATE"] = "late"
"""


def files_in(folder):
    return {file.name: file.read_text() for file in folder.iterdir()}


def test_it_makes_what_command_makes_and_sees_each_change(fresh):
    script(fresh, CALLS)
    (fresh.root / "link.txt").symlink_to("behind.txt")
    for size in ("small", "large"):
        for path in (f"assets/{size}.txt", "behind.txt"):
            fresh.write(path, size)
        fresh.write("tool.sh", f"echo {size}")
        fresh.build("ours", "theirs", f"size={size}")
        assert files_in(fresh.root / "ours") == files_in(fresh.root / "theirs")
    assert files_in(fresh.root / "ours")["listed"] == "late hello\n"
    assert fresh.build("ours", "size=large").ran == []


@pytest.mark.parametrize(
    ("call", "cause"),
    [
        ('"out", [], lambda target, source, env: 0', "only shell commands"),
        ('"out", "true"', "KilnStep(TARGETS, SOURCES, COMMAND)"),
        ('"variants", [], "true"', "makes only files"),
        ('"out", "out", "true"', "both its source and its target"),
        ('"out", [], "true", chdir=1', "does not take chdir="),
        ('"out", [], "echo ${1 +}"', "for the shell's $"),
        ('"out", ".", "true"', "holds the build's own state"),
    ],
)
def test_anything_else_is_refused(fresh, call, cause):
    script(fresh, f"env.KilnStep({call})")
    assert cause in fresh.refusal("out")


def test_a_file_that_it_did_not_make_is_kept(fresh):
    def kept():
        return sorted(file.read_text() for file in fresh.root.glob("build/kept/*/model.bin"))

    script(fresh, 'env.KilnStep("model.bin", "model.txt", "grep weights $SOURCE > $TARGET")')
    neighbour = fresh.write("model.backup.tmp", "mine")
    fresh.write("model.txt", "a fault")
    fresh.write("model.bin", "a week of training")
    assert "build/kept" in fresh.refusal("model.bin")
    fresh.write("model.txt", "weights")
    assert "build/kept" not in fresh.build("model.bin").output
    model = fresh.write("model.bin", "tuned by hand")
    fresh.build("model.bin")
    assert (kept(), model.read_text()) == (["a week of training", "tuned by hand"], "weights\n")
    assert neighbour.exists()


@pytest.mark.parametrize("earlier", [[], ["echo old > $TARGET"], ["false"]])
def test_what_a_killed_step_left_is_set_aside_once_the_step_is_gone(fresh, earlier):
    for command in (*earlier, "echo half > $TARGET; kill -9 0"):
        script(fresh, f'Default(env.KilnStep("dist/half.txt", [], "{command}"))')
        fresh.attempt("dist/half.txt")
    assert (fresh.root / "dist/half.txt").read_text() == "half\n"
    script(fresh, 'Default(env.KilnStep("dist/other.txt", [], "echo > $TARGET"))')
    fresh.build("dist/other.txt")
    assert not (fresh.root / "dist/half.txt").exists()
    assert [file.read_text() for file in fresh.root.glob("build/kept/*/dist/*")] == ["half\n"]


def test_a_file_that_a_failed_step_gave_back_stays_once_the_step_is_gone(fresh):
    mine = fresh.write("dist/mine.txt", "mine")
    script(fresh, 'Default(env.KilnStep("dist/mine.txt", [], "false"))')
    fresh.refusal("dist/mine.txt")
    script(fresh, 'Default(env.KilnStep("dist/other.txt", [], "echo > $TARGET"))')
    fresh.build("dist/other.txt")
    assert mine.read_text() == "mine"
