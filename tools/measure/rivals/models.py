"""The models in each runtime's format, with the outputs of an official torch to judge them by."""

from __future__ import annotations

import json
from functools import cache
from pathlib import Path

from drivers import requirements
from drivers.process import environment
from measure.rivals.llama import run_tool
from measure.rivals.store import SCRIPTS, kept
from torchkiln.support.errors import KilnError
from torchkiln.support.files import user_folder
from torchkiln.support.network import require_network
from torchkiln.support.programs import run
from torchkiln.toolchain.interpreter import find_interpreter, install_requirements

#: A later release needs a later torch, and its Linux wheels hold CUDA code.
EXECUTORCH = "executorch==1.5.1"
EXPORTING_PYTHON = "3.11"
_EXPORTER = (
    *("torch==2.13.0", "numpy==2.2.4", "onnx==1.24.0", "gguf==0.19.0"),
    *("flatbuffers==25.2.10", "ruamel.yaml==0.18.10", "tabulate==0.9.0"),
)
# These go without their dependencies, most of which serve other back ends.
_LOWERING = (EXECUTORCH, "torchao==0.18.0")


def _export(script: str, *words: str | Path, lowering: bool = False) -> None:
    python = find_interpreter(EXPORTING_PYTHON)
    folders = [install_requirements(python, (*_EXPORTER, *requirements.TRANSFORMERS_ON_IOS))]
    if lowering:
        folders += [install_requirements(python, [each], dependencies=False) for each in _LOWERING]
    bytecode = {"PYTHONPYCACHEPREFIX": str(user_folder() / "rivals/bytecode")}
    run([python, "-S", SCRIPTS / script, *words], env=environment(*folders) | bytecode)


@cache
def cnn(function: str) -> Path:
    """`function` is the one in checks/speed.py that makes the model."""
    facts = (*_EXPORTER, *_LOWERING, SCRIPTS / "export_cnn.py", SCRIPTS.parent / "speed.py")
    return kept(function, facts, lambda to: _export("export_cnn.py", function, to, lowering=True))


@cache
def language_model() -> Path:
    """Its GGUF files are named by their bits, and llama.cpp has made those of 8 and 4."""

    def make(folder: Path) -> None:
        require_network("Hugging Face")
        _export("export_language.py", folder)
        floats, text = folder / "32.gguf", folder / "text"
        for bits in (8, 4):
            run_tool("llama-quantize", floats, folder / f"{bits}.gguf", f"Q{bits}_0")
        listed = run_tool("llama-tokenize", "-m", floats, "-f", text, "--ids", "--no-escape")
        theirs = next(line for line in listed.splitlines() if line.startswith("["))
        if json.loads(theirs) != json.loads((folder / "tokens.json").read_bytes())["text"]:
            cause = "llama.cpp and transformers cut the text into different tokens"
            raise KilnError(SCRIPTS / "export_language.py", cause, "choose other TOPICS.")

    facts = (*_EXPORTER, *requirements.TRANSFORMERS_ON_IOS, SCRIPTS / "export_language.py")
    return kept("smollm2", facts, make)
