"""The shape of the package: the order of its layers, and one of each piece of plumbing."""

import ast
import graphlib
import re
from collections import Counter
from pathlib import Path

import pytest

from torchkiln.declare.project import STOCK, Project
from torchkiln.declare.stock import check_targets, stock_module
from torchkiln.steps.code import Code
from torchkiln.steps.digests import Digests
from torchkiln.steps.memory import Memory

ROOT = Path(__file__).parent.parent / "site_scons"
# Lowest first, as docs/architecture.md lists them.
LAYERS = (
    *("support", "declare", "sources", "patching", "apple", "toolchain", "audit", "cache", "steps"),
    *("package", "backends", "embed", "run", "plan", "graph", "commands", "cli", "__main__"),
)
MODULES = {
    ".".join(file.relative_to(ROOT).with_suffix("").parts): ast.parse(file.read_bytes())
    for file in ROOT.glob("torchkiln/**/*.py")
    if file.name != "__init__.py"
}


def imports(tree, types=True):
    """Wherever they stand, also in a function."""
    for node in ast.iter_child_nodes(tree):
        if isinstance(node, ast.Import):
            yield from (alias.name for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            inside = {f"{node.module}.{alias.name}" for alias in node.names} & MODULES.keys()
            yield from inside or [node.module]
        elif types or not (isinstance(node, ast.If) and ast.unparse(node.test) == "TYPE_CHECKING"):
            yield from imports(node, types)


def ours(module, types=True):
    return {name for name in imports(MODULES[module], types) if name.startswith("torchkiln")}


def test_imports_go_only_downward():
    def level(module):
        return LAYERS.index(module.split(".")[1])

    assert [(a, b) for a in MODULES for b in ours(a) if level(b) > level(a)] == []


def test_the_engine_imports_neither_the_checks_nor_the_tools():
    names = {name.split(".")[0] for tree in MODULES.values() for name in imports(tree)}
    assert names & {"drivers", "measure"} == set()


def test_each_check_target_has_its_driver():
    assert "check" in check_targets()
    for entry in check_targets().values():
        assert callable(getattr(stock_module(entry.module), entry.function))


def test_there_is_no_import_cycle():
    order = graphlib.TopologicalSorter({module: ours(module) for module in MODULES}).static_order()
    assert set(order) == MODULES.keys()


def test_the_architecture_lists_the_layers_in_this_order():
    text = (ROOT.parent / "docs/architecture.md").read_text()
    rows = [line.split("`")[1] for line in text.splitlines() if line.startswith("| `")]
    assert [row[:-1] for row in rows if row[:-1] in LAYERS] == list(LAYERS[:-2])


@pytest.mark.parametrize(
    ("library", "users"),
    [
        ("SCons", ("torchkiln.graph.", "torchkiln.cli")),
        ("cyclonedx", "torchkiln.package.sbom"),
        ("dumb_pypi", "torchkiln.package.index"),
        ("fcntl", "torchkiln.support.locks"),
        ("urllib3", ("torchkiln.support.http", "torchkiln.cache.", "torchkiln.sources.web")),
    ],
)
def test_a_library_is_used_in_one_place(library, users):
    found = [m for m in MODULES if any(n.split(".")[0] == library for n in imports(MODULES[m]))]
    assert found
    assert [module for module in found if not module.startswith(users)] == []


def test_one_module_starts_processes():
    starters = {f"subprocess.{name}" for name in ("Popen", "run", "call", "check_output")}
    assert {
        module
        for module, tree in MODULES.items()
        for node in ast.walk(tree)
        if isinstance(node, ast.Call) and ast.unparse(node.func) in starters
    } == {"torchkiln.support.programs"}


def test_each_class_has_a_name_of_its_own_and_says_what_it_is():
    classes = [n for tree in MODULES.values() for n in tree.body if isinstance(n, ast.ClassDef)]
    assert [name for name, count in Counter(c.name for c in classes).items() if count > 1] == []
    assert [c.name for c in classes if not ast.get_docstring(c)] == []


def test_a_steps_key_covers_all_that_its_module_can_import(tmp_path):
    code = Code(Digests(Memory(tmp_path)))
    for module in MODULES:
        if not module.endswith("__init__"):
            assert ours(module, types=False) <= code.behind(module)


def lines_with(pattern, files):
    return [
        f"{file}:{number}"
        for file in files
        for number, line in enumerate(file.read_text().splitlines(), 1)
        if re.search(pattern, line)
    ]


def test_the_engine_knows_nothing_of_torch():
    """But for the name of one option of `embed`, which every project has."""
    assert lines_with(r"(?i)(?<!--no-)torch(?!kiln)|c10|\baten\b|\.ptl", ROOT.rglob("*.py")) == []


def test_the_version_of_pytorch_stands_once():
    patterns = (
        "site_scons/**/*.py",
        "third_party/**/*.yaml",
        "checks/drivers/*.py",
        ".github/**/*",
    )
    patterns += ("tools/**/*.py", "examples/**/*.yaml", "examples/*/*.txt", "examples/*/*.toml")
    files = [file for pattern in patterns for file in STOCK.glob(pattern) if file.is_file()]
    files = [file for file in files if file.name != "libraries.yaml"]  # other packages' versions
    recipe = Project(STOCK).recipes()["pytorch"]
    version = rf"^[^#]*(?<![\w.])(?<!numpy==){re.escape(recipe.version)}\b"
    assert lines_with(version, files) == lines_with("^version:", [recipe.file])


def test_no_meaning_is_read_from_the_text_that_a_step_prints():
    files = [*ROOT.glob("torchkiln/[gps]*/*.py"), *STOCK.glob("checks/drivers/*.py")]
    assert lines_with(r"(?<!message)\.(subject|label)(\.\w+\(| [=!]=)", files) == []


def test_messages_leave_the_name_of_the_command_to_one_module():
    def texts(tree):
        docstrings = {node.value for node in ast.walk(tree) if isinstance(node, ast.Expr)}
        nodes = (node for node in ast.walk(tree) if node not in docstrings)
        return [str(node.value) for node in nodes if isinstance(node, ast.Constant)]

    found = {name for name in MODULES if any("./scons" in text for text in texts(MODULES[name]))}
    # Only ./scons runs the second.
    allowed = {"support.version", "sources.environment"}
    assert found == {f"torchkiln.{name}" for name in allowed}
