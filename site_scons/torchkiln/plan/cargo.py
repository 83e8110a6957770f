"""Cargo steps. Cargo makes a static library, which is then linked like any other object."""

from __future__ import annotations

import json
import os
import re
import shlex
import tomllib
from pathlib import Path
from typing import NamedTuple

from torchkiln.declare.recipe import Binary, Crate
from torchkiln.plan.context import Context, Target, whole_sdk
from torchkiln.plan.sysroot import CrossFlags, cross_flags
from torchkiln.plan.tree import Tree
from torchkiln.plan.trees import SourceTrees
from torchkiln.sources.crates import CrateFetcher, Crates, offline_options
from torchkiln.sources.store import Store
from torchkiln.sources.workspace import LOCK, Workspace
from torchkiln.steps.command import Command, Located
from torchkiln.steps.folders import Content, fill
from torchkiln.steps.step import Kind, Step
from torchkiln.support.files import write_file, write_if_changed
from torchkiln.toolchain.rust import Rust, find_rust, linker_variable, pyo3_settings, rust_target

_LICENCE = re.compile(r"(?i)(licen[cs]e|copying|notice|unlicense)\b.*")


class CompiledCrate(NamedTuple):
    """The step that makes a crate's archive, and the one that writes two accounts of it."""

    step: Step
    accounts: Step
    listing: str
    licences: str


class LockedCrates(NamedTuple):
    """A workspace's crates, which a dry run may lack, and where cargo runs."""

    crates: Crates | None
    top: str = ""
    package: str = ""


class _Places(NamedTuple):
    """This machine's paths in cargo's environment. A key has their names instead."""

    root: str
    rust: str
    rustc: str
    vendor: str
    clang: str
    ar: str
    sdk: str


def vendored_crates(
    context: Context, rust: Rust, tree: Tree, manifest: str, name: str, where: str
) -> LockedCrates:
    if not tree.read:
        return LockedCrates(None)
    files, own_lock = tree.files or {}, Path(f"third_party/{name}.{LOCK}")
    workspace = Workspace(files, tree.read, manifest, where)
    fetcher = CrateFetcher(Store().folder, workspace, files, tree.read, own_lock)
    crates = fetcher.fetch(rust.program("cargo")) if context.request.fetch else fetcher.find()
    return LockedCrates(crates, workspace.folder, workspace.package)


def accounts_step(name: str, vendored: LockedCrates, build: Step, used: str) -> Step:
    """Its target lists the crates that `build` has used, and its output holds their licences."""
    crates, stem = vendored.crates, used.removesuffix(".used")
    listing, licences = f"{stem}.crates.json", f"{stem}.licences"

    def describe() -> None:
        assert crates
        lock = os.path.join(vendored.top, LOCK)
        _describe(crates, lock, Path(used).read_text(), listing, licences)

    return Step(
        Kind.WRITE,
        f"the crates of {name}",
        listing,
        describe,
        settings=(crates.digest, crates.route) if crates else (),
        inputs=(used,),
        needs=(build,),
        outputs=(licences,),
    )


def plan_crate(
    context: Context,
    target: Target,
    trees: SourceTrees,
    stubs: Step | None,
    binary: Binary,
    crate: Crate,
) -> CompiledCrate:
    tree, stem = trees[binary.package], f"{target.python_work}/cargo/{binary.name}"
    archive, used = f"{stem}.a", f"{stem}.used"
    rust, triple = find_rust(target.variant, crate.where), rust_target(target.variant)
    vendored = vendored_crates(context, rust, tree, crate.manifest, binary.name, crate.where)
    files, (crates, top, package) = tree.files or {}, vendored
    chosen = ["--package", package, "--locked", "--target", triple]
    chosen += [f"--features={each}" for each in crate.features]
    vendor = crates.folder / "vendor" if crates else Path()
    program = Located("cargo", lambda: [rust.program("cargo"), *offline_options(vendor)])
    # Any setting in such a table makes cargo skip the build script of that library's crate.
    options = [f"--config=target.{triple}.{name}.rustc-cfg=[]" for name in crate.supplied]
    static = ("--lib", "--crate-type=staticlib", "--message-format=json-render-diagnostics")
    plain = ("--edges=normal,no-proc-macro", "--prefix=none", "--format={p}")
    build = Command((program, *options, "rustc", "--release", *static, *chosen))
    report = Command((program, *options, "tree", *plain, *chosen))
    pyo3 = pyo3_settings(target.python)

    def environment(at: _Places) -> dict[str, str]:
        return _environment(
            target, rust, stem, at, cross_flags(target, trees, stubs, f"{at.root}/")
        )

    def run() -> None:
        assert crates
        sources: dict[str, Content] = {path: Path(tree.path(path)) for path in files}
        fill(f"{stem}/sources", {**sources, **crates.overlay})
        write_if_changed(f"{stem}/pyo3.txt", pyo3.encode())
        tools = (target.toolchain.clang, target.toolchain.tool("ar"), target.toolchain.sdk)
        here = _Places(os.getcwd(), str(rust.sysroot), rust.program("rustc"), str(vendor), *tools)
        cwd, env = Path(stem, "sources", top).absolute(), environment(here)
        messages = context.shell.run(build.argv(), cwd=cwd, env=env).decode()
        made = [name for line in messages.splitlines() for name in _files_in(line)]
        write_file(archive, Path(made[-1]).read_bytes())
        lines = context.shell.run(report.argv(), cwd=cwd, env=env)
        write_file(used, b"\n".join(re.findall(rb"(?m)^\S+ v\S+", lines)))  # without their paths

    portable = environment(_Places(*(f"<{name}>" for name in _Places._fields)))
    digest = crates.digest if crates else ""
    step = Step(
        Kind.CARGO,
        binary.name,
        archive,
        run,
        settings=(
            *(rust.version, target.toolchain.compiler_identity, digest, top, pyo3),
            *map("=".join, portable.items()),
            *filter(None, [whole_sdk(context.ledger, target.toolchain)]),
        ),
        commands=(build, report),
        inputs=tuple(map(tree.path, files)),
        needs=(tree.step, *cross_flags(target, trees, stubs, "").needs),
        outputs=(used,),
        byproducts=(stem,),
        cached=True,
        seconds=120,
    )
    accounts = accounts_step(binary.name, vendored, step, used)
    return CompiledCrate(step, accounts, accounts.target, *accounts.outputs)


def _files_in(message: str) -> list[str]:
    """The static libraries that one of cargo's messages announces."""
    names = json.loads(message).get("filenames", ()) if message.startswith("{") else ()
    return [name for name in names if name.endswith(".a")]


def _environment(
    target: Target, rust: Rust, stem: str, at: _Places, cross: CrossFlags
) -> dict[str, str]:
    variant, work, flags = target.variant, f"{at.root}/{stem}", cross.compile
    triple = rust_target(variant).replace("-", "_")
    # Later entries win, so the folders inside the project come after it.
    moves = [f"{at.root}=.", f"{at.rust}=rust", f"{at.vendor}=crates", f"{work}=cargo"]
    options = [f"--remap-path-prefix={move}" for move in moves]
    options += [f"-Ctarget-cpu={variant.cpu}"] if variant.cpu else []
    # For the C and C++ that crates compile with the `cc` crate.
    common = ["-O2", "-w", *variant.flags, *(f"-ffile-prefix-map={move}" for move in moves)]
    sysroot = at.sdk if target.toolchain.sdk else cross.sysroot
    common += ["-isysroot", sysroot] if sysroot else []
    system = "IPHONEOS" if variant.ios else "MACOSX"
    return {
        "RUSTC": at.rustc,
        "CARGO_HOME": f"{work}/home",
        "CARGO_TARGET_DIR": f"{work}/target",
        "CARGO_ENCODED_RUSTFLAGS": "\x1f".join(options),
        "CARGO_PROFILE_RELEASE_DEBUG": "false",
        linker_variable(rust.host): rust.own_linker(at.clang),
        "PYO3_CONFIG_FILE": f"{work}/pyo3.txt",
        "CRATE_CC_NO_DEFAULTS": "1",
        "CC_SHELL_ESCAPED_FLAGS": "1",
        f"CC_{triple}": at.clang,
        f"CXX_{triple}": at.clang,
        f"AR_{triple}": at.ar,
        f"CFLAGS_{triple}": shlex.join([*flags["c"], *common]),
        f"CXXFLAGS_{triple}": shlex.join([*flags["c++"], *common]),
        **({f"{system}_DEPLOYMENT_TARGET": variant.deployment_target} if variant.apple else {}),
    }


def _describe(crates: Crates, lock: str, tree: str, listing: str, licences: str) -> None:
    """Write which crates are in the archive, by `cargo tree`, and the text of their licences."""
    used = set(re.findall(r"^(\S+) v(\S+)", tree, re.MULTILINE))
    locked = tomllib.loads(crates.overlay[lock].read_text("utf-8"))["package"]
    checksums = {(each["name"], each["version"]): each.get("checksum", "") for each in locked}
    entries, texts = [], []
    for folder in sorted((crates.folder / "vendor").iterdir()):
        about = tomllib.loads((folder / "Cargo.toml").read_text("utf-8"))["package"]
        if (key := (about["name"], about["version"])) not in used:
            continue
        licence = about.get("license", "").replace("/", " OR ")
        exact = re.fullmatch(r"[0-9a-f]{64}", checksums[key]) and crates.route == "registry"
        entries.append(
            {
                "name": key[0],
                "version": key[1],
                "licence": licence,
                "checksum": checksums[key] if exact else "",
                "source": crates.route,
            }
        )
        texts.append(f"==== {' '.join(key)}: {licence}\n".encode())
        named = (file for file in sorted(folder.iterdir()) if _LICENCE.fullmatch(file.name))
        texts += [file.read_bytes() for file in named if file.is_file()]
    write_file(listing, f"{json.dumps(entries, indent=1)}\n".encode())
    write_file(licences, b"\n".join(texts))
