"""After any sequence of edits, dist/ and an app are those of a clean build at another path."""

import os
import random
from unittest import mock

import pytest

from apple.dylibs import snapshot
from audit.containers import make_app
from embed.fixtures import isolated  # noqa: F401
from graph.edits import OWN_FILES, OWN_STEPS, OWN_STEPS_FILES, PATCHES, add_own_package
from graph.tiny import PHONE, SCONSTRUCT, change
from torchkiln.commands.grammar import run_command
from torchkiln.declare.project import Project
from torchkiln.support.files import walk

# TORCHKILN_TEST_SEEDS=1000 runs that many sequences.
SEEDS = range(int(os.environ.get("TORCHKILN_TEST_SEEDS", "10")))
ROUNDS, EDITS_IN_A_ROUND = 2, 4
MINE = ("dist/phone/notes.txt", "dist/phone/demo-0.9-py3-none-any.whl")


def series(tiny):
    return sorted(tiny.root.glob("patches/demo/*.patch"))


def add_or_edit_patch(tiny, rng):
    kind = rng.choice(sorted(PATCHES))
    names = [patch.stem for patch in series(tiny) if patch.stem[5:] == kind]
    name = names[0] if names else f"{rng.randrange(10_000):04}-{kind}"
    tiny.patch(name, PATCHES[kind](rng.randint(1, 3)))


def remove_patch(tiny, rng):
    if series(tiny):
        rng.choice(series(tiny)).unlink()


def reorder_patches(tiny, rng):
    for patch in series(tiny):
        patch.rename(patch.with_name(f"{rng.randrange(10_000):04}{patch.name[4:]}"))


def change_variant(tiny, rng):
    features = ", ".join(f"{f}: {rng.choice(['on', 'off'])}" for f in ("extension", "fancy"))
    text = PHONE.replace("17.0", rng.choice(["17.0", "17.10"]))
    text = text.replace("org.example", rng.choice(["org.example", "org.other"]))
    flags = rng.choice(["", "-DEXTRA=3", "-DOTHER -DEXTRA=4"])
    tiny.write("variants/phone.yaml", f"{text}features: {{{features}}}\nflags: [{flags}]\n")


def change_recipe(tiny, rng):
    recipe = tiny.root / "third_party/demo.yaml"
    lines = [line for line in recipe.read_text().splitlines() if not line.startswith("    group:")]
    lines.insert(lines.index("    precompile: core/common.h"), f"    group: {rng.randint(1, 4)}")
    recipe.write_text("\n".join([*lines, ""]))


def damage_outputs(tiny, rng):
    made = [f"{top}/{name}" for top in ("build", "dist") for name in walk(tiny.root / top)]
    for path in rng.sample(made, min(6, len(made))):
        file = tiny.root / path
        if path in MINE or (path.startswith("build/src/") and path.count("/") == 2):
            continue  # the user's files, and the memory of which are
        # SCons takes an edit to what its own Builders made as meant, and keeps it.
        plain = path.startswith("build/own/") and not path.endswith(".c")
        if path.startswith("build/src/") or rng.random() < 0.5 or plain:
            file.unlink()
        else:
            times = file.stat()
            file.write_bytes(bytes(byte ^ 1 for byte in file.read_bytes()))
            os.utime(file, ns=(times.st_atime_ns, times.st_mtime_ns))


def fail_then_revert(tiny, rng):
    broken = tiny.patch("9999-broken", change("core/b.cpp", "b_x = 0", "b_x = oops"))
    assert "oops" in tiny.refusal()
    broken.unlink()


def write_or_remove(tiny, rng, path, text):
    if rng.random() < 0.7:
        tiny.write(path, text)
    else:
        (tiny.root / path).unlink(missing_ok=True)


def change_what_the_assembler_reads(tiny, rng):
    name = rng.choice(["inline.bin", "macro.bin", "nested.bin", "more.inc"])
    text = f'.ascii "{rng.randint(1, 3)}"\n'
    if rng.random() < 0.5:
        tiny.write(f"third_party/mine/late/{name}", text)
    else:
        write_or_remove(tiny, rng, f"third_party/mine/{name}", text)


def change_a_mode(tiny, rng):
    (tiny.root / "third_party/mine" / rng.choice(sorted(OWN_FILES))).chmod(0o755)
    (tiny.root / "third_party/mine/py/tool.sh").chmod(rng.choice([0o644, 0o755]))


def hide_a_header(tiny, rng):
    folder = rng.choice(["outside", "third_party/mine", "third_party/mine/late", None])
    if folder:
        write_or_remove(tiny, rng, f"{folder}/stddef.h", f"#define FOUND {rng.randint(1, 3)}\n")
    else:
        tiny.write("third_party/mine/names.txt", rng.choice(["stddef.h", "other.h"]))


def edit_as_the_build_starts(tiny, rng):
    """An SConscript runs when the plan has been made, and no step has run."""
    path = "third_party/mine/late/inline.bin"
    kept = f"kept {rng.randint(1, 3)}"
    tiny.write(path, kept)
    script = tiny.write("SConscript", f"open({path!r}, 'w').write('undone')\n")
    assert "Traceback" not in tiny.attempt("mine").output
    script.unlink()
    tiny.write(path, kept)


def edit_a_patched_tree_by_hand(tiny, rng):
    file = tiny.root / "build/src/demo/core/b.cpp"
    if file.exists():
        before = file.read_text()
        file.write_text(mine := before.replace("b_y = 0", f"b_y = {rng.randint(1, 3)}"))
        run = tiny.attempt(rng.choice(["all", "-c"]))
        # It is refused if the series has changed that file since the last build.
        assert run.status == 0 or "patch merge" in run.output, run.output
        assert "core/b.cpp" in run.output
        assert file.read_text() == mine
        file.write_text(before)


def kill_a_build(tiny, rng):
    script = tiny.write(
        "SConscript",
        "import itertools, os\nrename, count = os.replace, itertools.count()\n"
        f"last = {rng.randrange(30)}\n"
        "os.replace = lambda *a: os.killpg(0, 9) if next(count) == last else rename(*a)",
    )
    tiny.attempt("all", "wheel")
    script.unlink()


def clean_a_target(tiny, rng):
    tiny.build("-c", rng.choice(["mine", "generated", "compile_commands"]))


def declare_own_steps(tiny, rng):
    chosen = [line.format(n=rng.randint(1, 2)) for line in OWN_STEPS if rng.random() < 0.75]
    tiny.write("outside/SConscript", "\n".join(['Import("env")', *chosen, ""]))


def change_what_own_steps_read(tiny, rng):
    path = rng.choice([*sorted(OWN_STEPS_FILES), "outside/assets/more.txt"])
    text = OWN_STEPS_FILES.get(path, "{n}").format(n=rng.randint(1, 3))
    tiny.write(path, text) if path in OWN_STEPS_FILES else write_or_remove(tiny, rng, path, text)


def embed_in(app, project):
    words = [str(app), "--variant=phone", "--no-compile", "--no-deps", "--warn-only"]
    # The audit changes no file, and would take a third of the time.
    with mock.patch("torchkiln.commands.embed.audit_paths", return_value=[]):
        assert run_command("embed", words, Project(project.root, None)) == 0


def with_own_steps(project):
    """Some edits write an SConscript of their own, so these steps are in another file."""
    return project.write("SConstruct", SCONSTRUCT + 'SConscript("#outside/SConscript", "env")\n')


EDITS = [add_or_edit_patch] * 8 + [remove_patch] * 2
EDITS += [change_what_the_assembler_reads, change_a_mode, hide_a_header] * 3
EDITS += [reorder_patches, change_variant, change_recipe, damage_outputs, fail_then_revert]
EDITS += [edit_as_the_build_starts, edit_a_patched_tree_by_hand, kill_a_build, clean_a_target]
EDITS += [declare_own_steps, change_what_own_steps_read] * 5


@pytest.fixture(scope="module")
def start(tmp_path_factory, _built):
    project = _built.copy(tmp_path_factory.mktemp("random") / "project")
    add_own_package(project)
    for path, text in OWN_STEPS_FILES.items():
        project.write(path, text.format(n=0))
    project.write("outside/SConscript", "\n".join(['Import("env")', *OWN_STEPS]).format(n=1))
    with_own_steps(project)
    project.build("all", "wheel")
    embed_in(make_app(project.root / "products", minimum="17.10"), project)
    return project


@pytest.mark.parametrize("seed", SEEDS)
def test_random_edits_give_a_clean_builds_results(start, tmp_path, seed):
    rng, tiny = random.Random(seed), start.copy(tmp_path / "mon café")
    tiny.defaults.append(f"cache={tmp_path / 'cache'}" if seed % 2 else "cache=off")
    for path in MINE:
        tiny.write(path, "mine")
    (app,) = tiny.root.glob("products/*.app")
    for _ in range(ROUNDS):
        for edit in rng.choices(EDITS, k=EDITS_IN_A_ROUND):
            edit(tiny, rng)
        tiny.build("all", "wheel")
        embed_in(app, tiny)
    for path in MINE:
        assert (tiny.root / path).read_text() == "mine"
        (tiny.root / path).unlink()
    other = tiny.clone(tmp_path / "clean=0")
    with_own_steps(other)
    other.build("all", "wheel")
    assert tiny.results() == other.results()
    embed_in(fresh_app := make_app(other.root / "products", minimum="17.10"), other)
    assert snapshot(app) == snapshot(fresh_app)
