"""Reads a recipe's YAML. docs/recipes.md describes each key."""

from __future__ import annotations

import re
import shlex
from collections.abc import Mapping
from typing import Any

from torchkiln.declare.document import NAME, Fields, Node, read_document
from torchkiln.declare.flags import read_defines, read_flags, read_patterns
from torchkiln.declare.groups import read_groups
from torchkiln.declare.pin_file import VERSION, read_pin
from torchkiln.declare.recipe import (
    BINARY_KINDS,
    Backend,
    Binary,
    Component,
    Condition,
    Copy,
    Crate,
    Distribution,
    Feature,
    Generator,
    GeneratorAction,
    Kit,
    Recipe,
    Settings,
    TreePath,
    local_tree,
)
from torchkiln.declare.security import UNDECLARED, read_security

_CONDITION = ("when", "unless")
_SETTINGS = (*_CONDITION, "use", "include", "defines", "flags", "undefine", "cases")
_COMPONENT = ("into", "sources", "exclude", "optimize", "precompile", "group", "alone", "seconds")
_NAMED_SECTIONS = ("features", "settings", "generators", "components", "binaries")
_SECTIONS = (*_NAMED_SECTIONS, "distribution", "kit", "security", "backend")
_REQUIREMENT = r"[\w.-]+ *(\[[\w., -]*\])? *([(<>=!~@;][ -~]*)?"
_VERSION_PART = re.compile(r"\$\((?:([\w.+-]+)\.)?(version|major|minor|patch)\)")


def read_recipe(document: Node, others: Mapping[str, Node]) -> Recipe:
    """`others` are the project's recipes, whose versions this one may name."""
    file, name = document.file, document.file.stem
    keys = ("version", "licence", "licence_files", "optional", "slow", "pin", "parts", "groups")
    fields = _with_parts(document.fields(*keys, *_SECTIONS))
    fields.present["version"] = _spelt(fields["version"], "", others)
    version = fields["version"].matching(VERSION, "1.2.0")
    for node in fields.present.values():
        _spell_versions(node, version, others)
    pin = read_pin(fields["pin"], name, version) if "pin" in fields else None
    distribution = _distribution(fields["distribution"], name) if "distribution" in fields else None
    if "backend" in fields:
        for key in sorted(fields.present.keys() & {"binaries", "distribution", "optional"}):
            raise fields[key].error(f"with 'backend:', '{key}:' has no use", "remove it.")
        own = pin.sdist.requirement.partition("==")[0] if pin and pin.sdist else name
        distribution = Distribution(re.sub(r"\W+", "_", own).lower(), "", (), (), "", True)
    for key in ("optional", "slow"):
        if fields.switch(key) and not distribution:
            raise fields[key].error("it would make no wheel", "add a 'distribution:'.")
    components = fields.entries("components")
    return Recipe(
        name=name,
        file=file,
        version=version,
        pin=pin,
        licence=fields["licence"].text(),
        licence_files=tuple(map(_relative, fields.items("licence_files"))),
        features={key: _feature(node) for key, node in fields.entries("features").items()},
        settings={
            key: _settings(node.fields(*_SETTINGS), name)
            for key, node in fields.entries("settings").items()
        },
        generators={k: _generator(n, name) for k, n in fields.entries("generators").items()},
        components=tuple(_component(node, name, components) for node in components.values()),
        binaries={key: _binary(node, name) for key, node in fields.entries("binaries").items()},
        distribution=distribution,
        kit=_kit(fields["kit"], name) if "kit" in fields else None,
        optional=fields.switch("optional") or fields.switch("slow") or "backend" in fields,
        groups=read_groups(fields),
        security=read_security(fields["security"]) if "security" in fields else UNDECLARED,
        backend=_backend(fields["backend"]) if "backend" in fields else None,
        slow=fields.switch("slow"),
    )


def _spelt(node: Node, own: str, others: Mapping[str, Node]) -> Node:
    """Replace $(version), $(major), $(minor) and $(patch), and $(RECIPE.version) and its like."""

    def value(found: re.Match[str]) -> str:
        version = own
        if found[1]:
            other = others[Node(node.file, node.line, "recipe", found[1]).choice(others)]
            version = Fields(other, other.entries())["version"].text().strip()
        if not version or "$(" in version:
            raise node.error(f"{found[0]} is itself taken from a version", "name its source.")
        numbers = [*re.split(r"[^\d.]", version)[0].strip(".").split("."), "0", "0"]
        parts = dict(zip(("major", "minor", "patch"), numbers, strict=False))
        return parts.get(found[2], version) or "0"

    return Node(node.file, node.line, node.label, _VERSION_PART.sub(value, node.text()))


def _spell_versions(node: Node, own: str, others: Mapping[str, Node]) -> None:
    if isinstance(node.value, str):
        return
    members: Any = node.value
    for key, member in members.items() if isinstance(members, dict) else enumerate(members):
        if not isinstance(member.value, str):
            _spell_versions(member, own, others)
        elif "$(" in member.value:
            members[key] = _spelt(member, own, others)


def _with_parts(top: Fields) -> Fields:
    """A long recipe keeps some of its sections in files of its own folder."""
    merged = dict(top.present)
    for link in top.items("parts"):
        part = read_document(top.node.file.with_suffix("") / _relative(link))
        for key, node in part.fields(*_SECTIONS).present.items():
            if key in merged:
                named = key in _NAMED_SECTIONS
                former = merged[key].entries() if named else {key: merged[key]}
                added = node.entries() if named else {key: node}
                for name in sorted(former.keys() & added.keys()):
                    cause = f"{name!r} is already given at {former[name].where}"
                    raise added[name].error(cause, "keep one of them.")
                merged[key] = node._replace(value=former | added)
            else:
                merged[key] = node
    return Fields(top.node, merged)


def _feature(node: Node) -> Feature:
    fields = node.fields("description", "default", "requires")
    requires = Condition(node.where, frozenset(fields.texts("requires")), frozenset())
    return Feature(fields["description"].text(), fields.switch("default", True), requires)


def _condition(fields: Fields) -> Condition:
    when, unless = (frozenset(fields.texts(key)) for key in _CONDITION)
    return Condition(fields.node.where, when, unless)


def _inside(node: Node, path: str) -> str:
    if path.startswith("/") or ".." in path.split("/") or not path.isprintable():
        raise node.error(f"{path!r} leaves its tree", "use a relative path without '..'.")
    return "" if path == "." else path.rstrip("/")


def _relative(node: Node) -> str:
    return _inside(node, node.text())


def _place(node: Node, package: str) -> TreePath:
    tree, _, path = node.text().rpartition(":")
    tree = local_tree(package) if tree == "local" else tree or package
    return TreePath(node.where, tree, _inside(node, path))


def _settings(fields: Fields, package: str) -> Settings:
    return Settings(
        _condition(fields),
        fields.texts("use"),
        tuple(_place(node, package) for node in fields.items("include")),
        read_defines(fields),
        read_flags(fields),
        tuple(_settings(node.fields(*_SETTINGS), package) for node in fields.items("cases")),
        tuple(name.matching(r"\w+", "MY_MACRO") for name in fields.items("undefine")),
    )


def _component(node: Node, package: str, siblings: dict[str, Node]) -> Component:
    fields = node.fields("like", *_COMPONENT, *_SETTINGS)
    if "like" in fields:
        model = siblings[fields["like"].choice(siblings)].fields(*_COMPONENT, *_SETTINGS)
        fields = Fields(node, model.present | fields.present)
    levels = ("0", "1", "2", "3", "s", "z")
    return Component(
        name=node.label,
        into=tuple(binary.text() for binary in fields["into"].items()),
        settings=_settings(fields, package),
        sources=tuple(_place(source, package) for source in fields["sources"].items()),
        exclude=read_patterns(fields, "exclude"),
        optimize=fields["optimize"].choice(levels) if "optimize" in fields else "2",
        precompile=_place(fields["precompile"], package) if "precompile" in fields else None,
        group=int(fields["group"].matching(r"[1-9]\d{0,3}", "12")) if "group" in fields else 1,
        alone=read_patterns(fields, "alone"),
        seconds=fields.number("seconds", 1),
    )


def _generator(node: Node, package: str) -> Generator:
    fields = node.fields("inputs", "selects", "tools", "values", "actions", "seconds")
    values = []
    for item in fields.items("values"):
        case = item.fields("set", *_CONDITION)
        values.append((_condition(case), {k: v.text() for k, v in case["set"].entries().items()}))
    return Generator(
        name=node.label,
        inputs=tuple(_place(item, package) for item in fields.items("inputs")),
        selects=fields.switch("selects"),
        tools=fields.texts("tools"),
        values=tuple(values),
        actions=tuple(map(_action, fields["actions"].items())),
        seconds=fields.number("seconds", 0.1),
        where=node.where,
    )


def _action(node: Node) -> GeneratorAction:
    kinds = ("run", "template", "write")
    fields = node.fields(*kinds, "to", *_CONDITION)
    if sum(kind in fields for kind in kinds) != 1:
        raise node.error("an action does exactly one thing", "give it run, template or write.")
    try:
        command = tuple(shlex.split(fields.text("run")))
    except ValueError:
        raise fields["run"].error("a quotation is not closed", "close it.") from None
    return GeneratorAction(
        _condition(fields),
        command,
        _relative(fields["template"]) if "template" in fields else "",
        fields.text("write"),
        _relative(fields["to"]) if "to" in fields or not command else "",
    )


def _binary(node: Node, package: str) -> Binary:
    fields = node.fields(
        "kind", "path", "links", "system", "python", "hide", "borrows", "cargo", *_CONDITION
    )
    kind = fields["kind"].choice(BINARY_KINDS)
    system: list[tuple[Condition, str]] = []
    for item in fields.items("system"):
        library = item.fields("name", *_CONDITION)
        names = (name.matching(NAME, "Accelerate") for name in library["name"].items())
        system += [(_condition(library), name) for name in names]
    return Binary(
        name=node.label,
        package=package,
        condition=_condition(fields),
        kind=kind,
        path="" if kind == "tool" else fields["path"].matching(r"\w+(/\w+)*", "demo/lib/libcore"),
        links=fields.texts("links"),
        system=tuple(system),
        python=fields.switch("python", kind == "extension"),
        hide=tuple(item.matching(r"[\w*]+", "_ZN3fmt*") for item in fields.items("hide")),
        borrows=read_patterns(fields, "borrows") or ("*",),
        crate=_crate(fields["cargo"], kind) if "cargo" in fields else None,
    )


def _crate(node: Node, kind: str) -> Crate:
    if kind != "extension":
        raise node.error(f"cargo builds Python modules, not a {kind}", "write 'kind: extension'.")
    fields = node.fields("manifest", "features", "supplied")
    features = (item.matching(r"\w[\w+./?-]*", "pyo3/abi3") for item in fields.items("features"))
    manifest = _relative(fields["manifest"]) if "manifest" in fields else "Cargo.toml"
    supplied = (item.matching(r"[\w-]+", "onig") for item in fields.items("supplied"))
    return Crate(node.where, manifest, tuple(features), tuple(supplied))


def _backend(node: Node) -> Backend:
    fields, pinned = (
        node.fields("requires", "settings", "environment", "cargo"),
        f"{NAME}(=={VERSION})?",
    )
    settings = fields.entries("settings")
    return Backend(
        node.where,
        tuple(item.matching(pinned, "setuptools==80.9.0") for item in fields.items("requires")),
        tuple((key, tuple(e.text() for e in n.items() or [n])) for key, n in settings.items()),
        tuple((key, value.text()) for key, value in fields.entries("environment").items()),
        _relative(fields["cargo"]) if "cargo" in fields else "",
    )


def _copy(node: Node, package: str) -> Copy:
    fields = node.fields("from", "files", "exclude", "to", *_CONDITION)
    source = _place(fields["from"], package)
    to = _relative(fields["to"]) if "to" in fields else source.path
    files = read_patterns(fields, "files") or ("**",)
    return Copy(_condition(fields), source, files, read_patterns(fields, "exclude"), to)


def _distribution(node: Node, package: str) -> Distribution:
    fields = node.fields("name", "summary", "requires", "copy", "version_file", "local_version")
    return Distribution(
        fields["name"].matching(r"\w+", "demo"),
        " ".join(fields["summary"].text().split()),
        tuple(item.matching(_REQUIREMENT, "sympy==1.13.1") for item in fields.items("requires")),
        tuple(_copy(item, package) for item in fields.items("copy")),
        _relative(fields["version_file"]) if "version_file" in fields else "",
        fields.switch("local_version"),
    )


def _kit(node: Node, package: str) -> Kit:
    fields = node.fields(
        "name", "pod", "shared", "static", "lite", "include_path", "copy", "in_wheels", "for_builds"
    )
    return Kit(
        node.where,
        fields["name"].matching(r"lib\w+", "libdemo"),
        fields["pod"].matching(r"[A-Za-z][\w-]*", "LibDemo-Lite"),
        tuple(item.text() for item in fields["shared"].items()),
        fields["static"].text(),
        fields["lite"].text(),
        tuple(map(_relative, fields.items("include_path"))),
        tuple(_copy(item, package) for item in fields.items("copy")),
        _relative(fields["in_wheels"]) if "in_wheels" in fields else "",
        tuple(_copy(item, package) for item in fields.items("for_builds")),
    )
