"""Puts the models in the app's resources, which Briefcase copies into the bundle.

    pip install transformers ../../third_party/torchkiln_nn
    python fetch_weights.py PHOTO

PHOTO is any JPEG or PNG. The app opens with it, since the simulator has no camera.
"""

import shutil
import sys
from pathlib import Path

import torchkiln_nn
from huggingface_hub import hf_hub_download
from transformers import AutoModelForCausalLM

RESOURCES = Path(__file__).parent / "src/kilndemo/resources"
WRITER = "HuggingFaceTB/SmolLM2-135M-Instruct"
# Both are under the Apache 2.0 licence. Their cards, which credit the authors, go along.
MODELS = {
    "timm/resnet18.a1_in1k": ["README.md", "model.safetensors"],
    WRITER: ["README.md", "config.json", "tokenizer.json", "tokenizer_config.json"],
}


def main(photo):
    RESOURCES.mkdir(exist_ok=True)
    shutil.copyfile(photo, RESOURCES / "photo")
    for model, files in MODELS.items():
        folder = RESOURCES / model.partition("/")[2]
        folder.mkdir(exist_ok=True)
        for name in files:
            shutil.copyfile(hf_hub_download(model, name), folder / name)
        print(f"Fetched {model} into {folder}")
    writer = torchkiln_nn.quantize(AutoModelForCausalLM.from_pretrained(WRITER))
    torchkiln_nn.save(writer, RESOURCES / WRITER.partition("/")[2] / "four-bits.gguf")


if __name__ == "__main__":
    if len(sys.argv) != 2 or not Path(sys.argv[1]).is_file():
        sys.exit(__doc__)
    main(sys.argv[1])
