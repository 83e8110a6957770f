"""The Python packages that run beside the built torch. None of them is shipped."""

from torchkiln.declare.project import STOCK, Project

_STOCK = Project(STOCK)
_TORCH, _AUDIO, _VISION = (
    _STOCK.recipes()[name].version for name in ("pytorch", "torchaudio", "torchvision")
)

#: What `import torch` needs, with NumPy.
RUNTIME = _STOCK.host_packages()

# pip fills each folder below by itself. Repeating RUNTIME keeps it from choosing other versions
# of the same packages.

#: Judges exported models. `onnx` is left out on purpose: iOS has no wheel of it.
ACCEPTANCE = (*RUNTIME, "onnxruntime==1.24.1")

#: Later releases of typer need `pydantic-core`.
TRANSFORMERS_ON_IOS = ("transformers==5.27.1", "huggingface-hub==2.8.0", "typer==0.27.3")
#: Our packages that it needs.
FOR_TRANSFORMERS = ("pyyaml", "regex", "safetensors", "tokenizers")
#: The official builds of what our recipes build for transformers.
_TOKENIZERS = ("tokenizers==0.23.3", "safetensors==0.8.0", "regex==2026.12.25")
TRANSFORMERS = (*RUNTIME, *TRANSFORMERS_ON_IOS, *_TOKENIZERS)

_DIFFUSERS = "diffusers==0.43.0"
#: What `checks/libraries.py` needs on Linux, but for the packages that depend on torch. psutil,
#: which accelerate and peft ask for, is left out on purpose: iOS has no build of it.
LIBRARIES = (
    *TRANSFORMERS,
    _DIFFUSERS,
    "lightning-utilities==0.15.3",
    "pillow==13.0.0",
    "scikit-learn==1.10.0",
    "scipy==1.18.1",
    "sentencepiece==0.2.1",
)
#: These two are installed without their dependencies, or pip would add a second torch. The
#: official torchaudio reads WAV files with soundfile.
LIBRARIES_ON_TORCH = (
    "accelerate==1.16.0",
    "lightning==2.6.6",
    "peft==0.22.0",
    "timm==1.0.32",
    "sentence-transformers==6.3.0",
    "torchmetrics==1.9.0",
)
OFFICIAL_ON_TORCH = (
    f"torchaudio=={_AUDIO}",
    f"torchvision=={_VISION}",
    "soundfile==0.14.0",
    "cffi==2.1.1",
    "pycparser==3.12",
)
#: The same for an app. A name with no version is one of our wheels.
LIBRARIES_ON_IOS = (
    *TRANSFORMERS_ON_IOS,
    *LIBRARIES_ON_TORCH,
    _DIFFUSERS,
    *("sentencepiece", "torchaudio", "torchkiln_nn", "torchvision"),
)

#: The build that ours is compared with, which has no wheel for Python 3.14.
OFFICIAL = (*RUNTIME, f"torch=={_TORCH}")
OFFICIAL_PYTHON = "3.13"
#: The release that people train with today.
TODAY = ("torch==2.14.1", "numpy==2.2.4")

PYTEST = "pytest==8.3.5"
#: The packages that `wheels` leaves out, and what their own tests import.
SLOW = ("scipy", "scikit-learn")
SCIPY_TESTS = (PYTEST, "hypothesis==6.131.0")
#: What `checks/regressions/` needs on Linux. torchvision imports Pillow.
REGRESSIONS = (PYTEST, "pillow==13.0.0")

#: What PyTorch's own test files import.
UPSTREAM_ON_IOS = (
    *RUNTIME,
    "expecttest==0.3.0",
    "hypothesis==6.131.0",
    "packaging==24.2",
    PYTEST,
    "pyyaml==6.0.3",
    "scipy==1.15.2; python_version < '3.14'",
    "scipy==1.16.2; python_version >= '3.14'",
)
# It refuses to import on iOS, and the tests can do without it.
UPSTREAM = (*UPSTREAM_ON_IOS, "psutil==7.0.0")
