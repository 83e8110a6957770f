"""The steps that build each GPU feature, and run `back_ends.py` on it."""

from __future__ import annotations

from drivers import requirements
from drivers.mac.bench import SCRIPTS, Bench
from torchkiln.declare.project import Project

_SCRIPT = SCRIPTS / "back_ends.py"
_COREMLTOOLS = "coremltools==9.0"
_LOWERED = "coreml.ptl"


def build(feature: str, variant: str, bench: Bench) -> Project:
    project = bench.side_project(feature, variant, feature)
    bench.build(variant, "-k", "all", "wheel", project=project)
    return project


def build_mps(bench: Bench) -> None:
    """It also loads the libraries, which a Mac without a GPU can do."""
    dist = bench.dist("macos-arm64", build("mps", "macos-arm64", bench))
    python = bench.install("mps", *bench.files(dist, "torch-*.whl"), "numpy")
    bench.run(python, "-c", "import torch; assert torch.backends.mps.is_built()")


def run_mps(bench: Bench) -> None:
    bench.run(bench.python("mps"), _SCRIPT, "mps")


def lower_for_coreml(bench: Bench) -> None:
    """Only the official wheel for macOS has the part of the delegate that writes models."""
    wanted = (*requirements.OFFICIAL, _COREMLTOOLS)
    python = bench.install("official", *wanted, version=requirements.OFFICIAL_PYTHON)
    bench.run(python, _SCRIPT, "lower", bench.scratch / _LOWERED)


def run_in_simulator(feature: str, bench: Bench) -> None:
    model = [bench.scratch / _LOWERED] if feature == "coreml" else []
    project = bench.side_project(feature, "ios-simulator", feature)
    bench.simulate(_SCRIPT, feature, *model, project=project)
