"""Compiles and runs small iOS binaries, with the headers that the real libc10 is built with."""

import json
import re
import shutil
import subprocess
from dataclasses import replace
from pathlib import Path

from torchkiln.declare.project import STOCK, Project
from torchkiln.plan.sysroot import header_flags
from torchkiln.plan.trees import Tree
from torchkiln.run.devices import DEVICES
from torchkiln.run.footprint import watched
from torchkiln.toolchain.flags import triple
from torchkiln.toolchain.stubs import read_symbols, stub

PROGRAMS = Path(__file__).with_name("programs")
DEVICE = Project(STOCK).variant("ios-device")
SIMULATOR = Project(STOCK).variant("ios-simulator")
# Before iOS 13.4, dyld had no chained fixups.
OLD_IOS = replace(DEVICE, deployment_target="12.0")
LIBSYSTEM = "/usr/lib/libSystem.B.dylib"
_HEADERS = Tree(str(STOCK / "build/src/darwin"), None)


def allowed(library):
    return read_symbols((STOCK / f"third_party/darwin/{library}.symbols").read_text())


def write_stub(path, install_name, symbols, variant=DEVICE):
    path.write_bytes(stub(variant, install_name, symbols))
    return path


def build(output, source, *flags, variant=DEVICE, language="c", extra=()):
    """`extra` are names that the link should believe libSystem to have."""
    apple = re.findall(r"\b_[\w$]+", Path(_HEADERS.path("libc/darwin/libSystem.tbd")).read_text())
    system = {*apple, "dyld_stub_binder", *extra}
    output.parent.mkdir(parents=True, exist_ok=True)
    stubs = [write_stub(output.with_name("System.tbd"), LIBSYSTEM, system, variant)]
    if language == "c++":
        names = allowed("libc++")
        stubs.append(
            write_stub(output.with_name("c++.tbd"), "/usr/lib/libc++.1.dylib", names, variant)
        )
    fixups = "-Wl,-no_fixup_chains" if variant is OLD_IOS else "-Wl,-fixup_chains"
    command = [shutil.which("clang-19") or "clang", f"--target={triple(variant)}", "-O1", "-w"]
    command += [*header_flags(_HEADERS, language), "-nostdlib", "-fuse-ld=lld", fixups]
    command += ["-Wl,-adhoc_codesign", "-Wl,-rpath,@loader_path", "-o", output]
    command += [f"-x{language}", "-", "-xnone", *flags, *stubs]
    subprocess.run(command, input=source, text=True, check=True)
    return output


def library(folder, name, source, *flags, **how):
    install = ["-dynamiclib", "-install_name", f"@rpath/{name}.dylib"]
    return build(folder / f"{name}.dylib", source, *install, *flags, **how)


def execute(launch, *arguments, **how):
    command = [*launch.command, *arguments]
    return subprocess.run(
        command, env=launch.environment, capture_output=True, text=True, timeout=300, **how
    )


def measure(launch, *arguments, limit=0, **how):
    done = execute(watched(launch, "json", limit), *arguments, **how)
    assert done.stderr.endswith("}}\n"), done.stderr
    return done, json.loads(done.stderr.splitlines()[-1])


def run(emulator, program, *arguments, device="a10", **how):
    return execute(replace(emulator, device=DEVICES[device]).program(program), *arguments, **how)
