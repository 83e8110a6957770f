"""How to start a Python that can call each runtime, on this machine or on the emulated A17."""

from __future__ import annotations

import os
import platform
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from drivers import requirements, suites
from drivers.emulated import emulated_python, is_emulated
from drivers.process import environment
from measure.rivals import models
from measure.rivals.counter import counting_qemu
from measure.rivals.llama import Llama
from measure.rivals.store import SCRIPTS, debian_root, kept
from torchkiln.plan.plan import Plan
from torchkiln.run.devices import DEVICES
from torchkiln.run.launch import Launch
from torchkiln.run.parts import SUITE, Parts, set_up_parts
from torchkiln.support.files import user_folder
from torchkiln.support.programs import run
from torchkiln.toolchain.interpreter import find_interpreter, install_requirements
from torchkiln.toolchain.llvm import find_llvm

PACKAGE = "torchkiln_nn"
_ONNX_RUNTIME = "onnxruntime==1.32.0"
A17 = DEVICES["a17"]
_ARM64 = ("manylinux_2_28_aarch64", "manylinux_2_27_aarch64", "manylinux2014_aarch64")


@dataclass(frozen=True)
class Runtime:
    """A Python, and what each request to it holds."""

    python: Launch
    version: str
    settings: Mapping[str, str] = field(default_factory=dict)


def ours(plan: Plan) -> Runtime:
    target, settings = plan.target, {"module": "on_torch"}
    version = plan.context.project.recipes()["pytorch"].version
    if is_emulated(plan):
        python = emulated_python(plan, A17, (PACKAGE, *requirements.TRANSFORMERS_ON_IOS))
        command = (*counting_qemu(), *python.command[1:])
        return Runtime(Launch(command, python.environment), version, settings)
    python = suites.host_python(
        Path(target.dist), "python", target.python, requirements.TRANSFORMERS
    )
    package = Path(plan.home_of(PACKAGE).dist, "site-packages").absolute()
    path = {"PYTHONPATH": f"{package}{os.pathsep}{python.environment['PYTHONPATH']}"}
    return Runtime(Launch(python.command, {**python.environment, **path}), version, settings)


def onnx_runtime(emulated: bool) -> Runtime:
    wanted, interpreter = (_ONNX_RUNTIME, "numpy==2.2.4"), find_interpreter(Parts.version)
    packages = install_requirements(interpreter, wanted, _ARM64 if emulated else ())
    python = _python(emulated, packages=[packages])
    return Runtime(python, _ONNX_RUNTIME.partition("==")[2], {"module": "on_onnxruntime"})


def executorch(emulated: bool) -> Runtime:
    wanted = (find_interpreter(models.EXPORTING_PYTHON), [models.EXECUTORCH])
    home = install_requirements(*wanted, _ARM64 if emulated else (), dependencies=False)
    headers, libraries = home / "executorch/include", home / "executorch/lib"
    flags = ["-std=c++17", "-DC10_USING_CUSTOM_GENERATED_MACROS", "-DET_EVENT_TRACER_ENABLED"]
    flags += [f"-I{headers}", f"-I{headers}/executorch/runtime/core/portable_type/c10"]
    if emulated:
        standard = debian_root(SUITE, "arm64", ["libstdc++-14-dev"]) / "usr/include"
        flags += [f"-isystem{standard}/c++/14", f"-isystem{standard}/aarch64-linux-gnu/c++/14"]
    parts = ("", "_backend_xnnpack", "_kernels_optimized", "_threadpool")
    flags += [f"-L{libraries}", *(f"-lexecutorch{part}" for part in parts)]
    settings = {"module": "on_executorch", "library": _compile("executorch.cpp", flags, emulated)}
    return Runtime(_python(emulated), models.EXECUTORCH.partition("==")[2], settings)


def llama_cpp(emulated: bool) -> Runtime:
    llama = Llama("aarch64" if emulated else platform.machine())
    flags = [f"-I{llama.root}/usr/include", f"-L{llama.libraries}", "-lllama", "-lggml"]
    library = _compile("llama.c", flags, emulated)
    loader = llama.loader(set_up_parts().libraries) if emulated else llama.loader()
    settings = {"module": "on_llama", "library": library, "kernels": str(llama.kernels)}
    return Runtime(_python(emulated, loader), llama.version, settings)


def _compile(name: str, flags: Sequence[str], emulated: bool) -> str:
    """A library that finds what it links against where -L has found it."""
    llvm = find_llvm("ld.lld")
    command = [llvm.clang, "-O2", "-DNDEBUG", "-shared", "-fPIC", "-nostdlib", str(SCRIPTS / name)]
    command += [f"--ld-path={llvm.tool('ld.lld')}", *flags]
    command += [word for f in flags if f[:2] == "-L" for word in ("-Xlinker", f"-rpath={f[2:]}")]
    if emulated:
        command += ["--target=aarch64-linux-gnu", "-mno-outline-atomics"]
        command += [f"--sysroot={set_up_parts().root}"]
    facts: list[str | Path] = [*command, SCRIPTS / name]
    return str(kept(name, facts, lambda to: run([*command, "-o", to / "calls.so"])) / "calls.so")


def _python(emulated: bool, loader: Sequence[str] = (), packages: Sequence[Path] = ()) -> Launch:
    variables = environment(*packages) | {"OPENBLAS_NUM_THREADS": "1"}
    variables["PYTHONPYCACHEPREFIX"] = str(user_folder() / "rivals/bytecode")
    if not emulated:
        return Launch((*loader, str(find_interpreter(Parts.version)), "-S"), variables)
    parts = set_up_parts()
    own = (str(parts.libraries / "ld-linux-aarch64.so.1"), "--library-path", str(parts.libraries))
    qemu = (*counting_qemu(), "-cpu", A17.qemu_cpu)
    return Launch((*qemu, *(loader or own), str(parts.python), "-S"), variables)
