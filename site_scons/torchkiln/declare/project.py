"""A project: the folder being built, whose files add to or override the stock ones."""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import cached_property
from pathlib import Path

from torchkiln.declare.document import NAME, Node, read_document
from torchkiln.declare.groups import BUILT_IN, SERIES_FILE, Group, read_left_out
from torchkiln.declare.recipe import ADDED, Condition, Recipe, Settings
from torchkiln.declare.recipe_file import read_recipe
from torchkiln.declare.variant import TRAITS, Variant, describe, read_variant
from torchkiln.support.errors import KilnError, suggest

_PACKAGE = Path(__file__).resolve().parent.parent
# An installed copy carries the stock files inside the package; a checkout has them at its top.
STOCK = _PACKAGE / "stock" if (_PACKAGE / "stock").is_dir() else _PACKAGE.parent.parent
RELEASES_FILE = "patches/releases.txt"
_RESERVED = {
    "tree": r"local|python|.*\.(local|pin|tree|state|files|names|editing|discarded|lock)",
    "feature": "|".join(TRAITS),
    "binary": "python|unstripped",
}


class Project:
    """The variants, recipes and patches of one folder, laid over the stock ones."""

    def __init__(self, root: Path, stock: Path | None = STOCK) -> None:
        self.root = root.resolve()
        self.layers = [self.root] if stock in (None, self.root) else [stock or root, self.root]
        self._recipes: dict[str, Recipe] | None = None

    def recipes(self) -> dict[str, Recipe]:
        if self._recipes is None:
            documents = self._documents
            recipes = {name: read_recipe(documents[name], documents) for name in documents}
            _check_names(recipes.values())
            self._recipes = recipes
        return self._recipes

    @cached_property
    def _documents(self) -> dict[str, Node]:
        files = self._yaml_files("third_party")
        return {name: read_document(files[name][-1]) for name in sorted(files)}

    def main_recipe(self) -> Recipe | None:
        """The default build's chief distribution, which also takes the binaries that have none."""
        wheels = [each for each in self.recipes().values() if each.distribution]
        default = [each for each in wheels if not each.optional]
        return min(default, key=lambda each: (not each.kit, not each.pin), default=None)

    def variant(self, name: str) -> Variant:
        defaults = {
            key: feature.default
            for recipe in self.recipes().values()
            for key, feature in recipe.features.items()
        }
        return read_variant(name, self._yaml_files("variants"), defaults)

    def variants(self) -> dict[str, str]:
        """Each buildable variant's description."""
        described = {name: describe(f[-1]) for name, f in self._yaml_files("variants").items()}
        return {name: text for name, text in sorted(described.items()) if text is not None}

    def recipe_files(self, name: str) -> tuple[Path, ...]:
        """Each recipe's file of this name. Where the project's folder lacks it, the stock one."""
        found = {
            file.parent.name: file
            for layer in self.layers
            for file in layer.glob(f"third_party/*/{name}")
        }
        recipes = found.keys() & self._yaml_files("third_party").keys()
        return tuple(found[recipe] for recipe in sorted(recipes))

    def host_packages(self) -> tuple[str, ...]:
        """What linux-host's bin/python finds beside the built packages."""
        lists = map(read_document, self.recipe_files("host_packages.yaml"))
        return tuple(node.text() for each in lists for node in each.items())

    def patch_folders(self, package: str) -> list[Path]:
        return [layer / "patches" / package for layer in self.layers]

    def added_folders(self, package: str) -> list[Path]:
        """Without a pin, all of a recipe's folder is its sources, and nothing is added to them."""
        layers = self.layers if self.recipes()[package].pin else []
        return [layer / "third_party" / package / ADDED for layer in layers]

    @cached_property
    def groups(self) -> dict[str, Group]:
        """A recipe that is replaced still declares its groups, since its patches still apply."""
        files = self._yaml_files("third_party").values()
        hidden = (read_document(file) for layers in files for file in layers[:-1])
        replaced = [read_recipe(document, self._documents) for document in hidden]
        recipes = (*replaced, *self.recipes().values())
        return {name: group for each in recipes for name, group in each.groups.items()} | BUILT_IN

    @cached_property
    def left_out(self) -> frozenset[str]:
        """The groups that this project builds without."""
        return read_left_out(self.root / SERIES_FILE, self.groups)

    def check_patch_folders(self) -> None:
        """A series under a misspelt name would otherwise be skipped in silence."""
        others = ("README.md", Path(SERIES_FILE).name, Path(RELEASES_FILE).name)
        for entry in self.root.glob("patches/[!.]*"):
            if entry.name not in (*self.recipes(), *others):
                fix = f"put patches in patches/PACKAGE/; {suggest(entry.name, self.recipes())}"
                raise KilnError(entry, "no recipe has this name", fix)

    def _yaml_files(self, folder: str) -> dict[str, list[Path]]:
        found: dict[str, list[Path]] = {}
        for layer in self.layers:
            for file in sorted((layer / folder).glob("[!.#]*")):
                if file.suffix.lower() not in (".yaml", ".yml"):
                    continue
                if not re.fullmatch(NAME, file.stem):
                    fix = "rename it with letters, digits and _.+- only."
                    raise KilnError(file, "its name cannot be used as a target's name", fix)
                twins = found.setdefault(file.stem, [])
                if twins and twins[-1].parent == file.parent:
                    raise KilnError(file, f"{twins[-1].name} has the same name", "keep one.")
                twins.append(file)
        return found


def _nested(settings: Settings) -> Iterator[Settings]:
    yield settings
    for case in settings.cases:
        yield from _nested(case)


def _check_names(recipes: Collection[Recipe]) -> None:
    """Refuse names that mean nothing, even in parts that this variant does not build."""
    owners: dict[tuple[str, str], Path] = {}
    spellings: dict[tuple[str, str], str] = {}
    for recipe in recipes:
        declared = [
            *(("settings", name) for name in recipe.settings),
            *(("tree", name) for name in recipe.generators),
            *(("binary", name) for name in recipe.binaries),
            *(("feature", name) for name in recipe.features),
            *(("group", name) for name in recipe.groups),
            *(("component", component.name) for component in recipe.components),
            *([("kit", "kit")] if recipe.kit else []),
        ]
        for kind, name in (("tree", recipe.name), *declared):
            if re.fullmatch(_RESERVED.get(kind, "(?!)"), name):
                cause = f"torchkiln has its own use for {name!r} as the name of a {kind}"
                raise KilnError(recipe.file, cause, "rename it.")
            if spellings.setdefault((kind, name.lower()), name) != name:
                cause = (
                    f"{name!r} and {spellings[kind, name.lower()]!r} are one name on a Mac's disk"
                )
                raise KilnError(recipe.file, cause, "rename one of them.")
            if (kind, name) in owners:
                cause = f"the name {name!r} is already used by {owners[kind, name]}"
                raise KilnError(recipe.file, cause, "rename one of them.")
            owners[kind, name] = recipe.file

    def require(where: str, kind: str, names: Collection[str]) -> None:
        for name in sorted(names):
            if (kind, name) not in owners:
                choices = [other for other_kind, other in owners if other_kind == kind]
                choices += TRAITS if kind == "feature" else ()
                raise KilnError(where, f"unknown {kind} {name!r}", suggest(name, choices))

    for recipe in recipes:
        conditions: list[Condition] = [feature.requires for feature in recipe.features.values()]
        for top in [*recipe.settings.values(), *(c.settings for c in recipe.components)]:
            for settings in _nested(top):
                require(settings.condition.where, "settings", settings.use)
                conditions.append(settings.condition)
        for component in recipe.components:
            require(component.settings.condition.where, "binary", component.into)
        for binary in recipe.binaries.values():
            require(binary.condition.where, "binary", binary.links)
            conditions += [binary.condition, *(condition for condition, _ in binary.system)]
        for generator in recipe.generators.values():
            require(generator.where, "binary", generator.tools)
            conditions += [condition for condition, _ in generator.values]
            conditions += [action.condition for action in generator.actions]
        if recipe.distribution:
            conditions += [copy.condition for copy in recipe.distribution.copies]
        if kit := recipe.kit:
            require(kit.where, "binary", [*kit.shared, kit.static, kit.lite])
            conditions += [copy.condition for copy in (*kit.copies, *kit.for_builds)]
        for condition in conditions:
            require(condition.where, "feature", (condition.when | condition.unless) - TRAITS)
