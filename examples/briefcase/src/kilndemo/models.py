"""The app's models. They know nothing of its screens, and this file also runs as a script."""

from pathlib import Path

import torch
import torchkiln_nn
from peft import LoraConfig, get_peft_model
from safetensors.torch import load_file
from torchvision import io, models
from transformers import AutoTokenizer

RESOURCES = Path(__file__).parent / "resources"


class Classifier:
    """ResNet-18, which knows ImageNet's 1,000 kinds of thing."""

    def __init__(self):
        # Layers on the meta device hold no memory. safetensors maps the file, and `assign` makes
        # those mapped tensors the weights, so the only copy is the one that `prepare` packs.
        with torch.device("meta"):
            self.model = models.resnet18().eval()
        weights = load_file(RESOURCES / "resnet18.a1_in1k/model.safetensors")
        self.model.load_state_dict(weights, assign=True)
        self.model = torchkiln_nn.prepare(self.model, torch.zeros(1, 3, 32, 32))
        imagenet = models.ResNet18_Weights.IMAGENET1K_V1
        self.prepare, self.labels = imagenet.transforms(), imagenet.meta["categories"]

    @torch.no_grad()
    def classify(self, photo):
        """The three likeliest labels of a JPEG's or a PNG's bytes, with their probabilities."""
        data = torch.frombuffer(bytearray(photo), dtype=torch.uint8)
        image = io.decode_image(data, mode="RGB", apply_exif_orientation=True)
        best = self.model(self.prepare(image)[None])[0].softmax(0).topk(3)
        return [(self.labels[i], p.item()) for i, p in zip(best.indices, best.values, strict=True)]


class Writer:
    """SmolLM2 in four bits. Only its small LoRA adapters learn, so its own weights stay mapped."""

    def __init__(self):
        folder = RESOURCES / "SmolLM2-135M-Instruct"
        self.tokenizer = AutoTokenizer.from_pretrained(folder)
        base = torchkiln_nn.load(folder / "four-bits.gguf")
        adapters = LoraConfig(
            task_type="CAUSAL_LM", target_modules=["q_proj", "v_proj"], lora_alpha=32
        )
        self.model = get_peft_model(base, adapters).eval()
        learning = [each for each in self.model.parameters() if each.requires_grad]
        self.optimizer = torch.optim.AdamW(learning, lr=3e-3)

    def complete(self, start, tokens=12):
        (ids,) = self.model.generate(
            **self._encode(start),
            max_new_tokens=tokens,
            do_sample=False,
            pad_token_id=self.tokenizer.eos_token_id,
        )
        return self.tokenizer.decode(ids, skip_special_tokens=True)

    def learn(self, lesson):
        """Takes one training step, and returns the loss before it."""
        batch = self._encode(lesson)
        loss = self.model(**batch, labels=batch.input_ids).loss
        loss.backward()
        self.optimizer.step()
        self.optimizer.zero_grad()
        return loss.item()

    def _encode(self, text):
        batch = self.tokenizer(text, return_tensors="pt", truncation=True, max_length=128)
        if batch.input_ids.numel() < 2:
            raise ValueError("Write at least two words.")
        return batch


def main():
    for label, probability in Classifier().classify((RESOURCES / "photo").read_bytes()):
        print(f"{probability:4.0%} {label}")
    writer, start = Writer(), "My kiln is called"
    print("Before:", writer.complete(start, tokens=4))
    for _ in range(8):
        print(f"Loss: {writer.learn(f'{start} Old Smoky.'):.2f}", flush=True)
    print("After:", writer.complete(start, tokens=4))


if __name__ == "__main__":
    main()
