"""Records what each library computes on this torch, for comparison with another build.

    python libraries.py official FOLDER [NAME ...]
    ios-python libraries.py ours FOLDER [NAME ...]

FOLDER starts with photo.jpg. The first run downloads the models and adds the other inputs. The
second reads the same files, as an app would from its bundle. Each writes SIDE/NAME.json there.
"""

import hashlib
import importlib
import json
import math
import os
import sys
import tempfile
import time
import traceback
from itertools import pairwise
from pathlib import Path

# Nothing imports torch up here, so that `huggingface_hub` below shows that it need not be first.

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
MODELS = {
    "distilbert/distilgpt2": ["*config.json", "tokenizer.json", "model.safetensors"],
    SMOL: ["*config.json", "tokenizer.json", "model.safetensors"],
    "google-t5/t5-small": ["spiece.model"],
    "sentence-transformers/all-MiniLM-L6-v2": ["*.json", "model.safetensors"],
    "timm/resnet18.a1_in1k": ["config.json", "model.safetensors"],
}
SENTENCE = "The kiln was hot enough to"
UNICODE = "Crème brûlée, 窯 and 🔥 at 1,200 °C"

LIBRARIES = {}
inputs = Path()


def library(function):
    """A function returns what the two builds must agree on, and asserts what each must do alone."""
    LIBRARIES[function.__name__] = function
    return function


def make_inputs():
    from huggingface_hub import snapshot_download
    from PIL import Image

    folders = {
        name: snapshot_download(name, allow_patterns=files) for name, files in MODELS.items()
    }
    (inputs / "models.json").write_text(json.dumps(folders))
    small = Image.open(inputs / "photo.jpg").resize((48, 56))
    for suffix in ("png", "webp", "gif"):
        small.save(inputs / f"photo.{suffix}")


def model_folder(name):
    return Path(json.loads((inputs / "models.json").read_bytes())[name])


def waves(*shape):
    """Numbers that look random, and are the same on every processor."""
    import torch

    steps = torch.arange(math.prod(shape), dtype=torch.float64)
    return (steps * steps * 0.37).sin().float().reshape(shape)


def falling(losses):
    assert len(losses) > 1 and all(b < a for a, b in pairwise(losses)), f"the loss went {losses}"
    return losses


def points_on_a_plane():
    import torch

    points = waves(8, 3)
    return torch.utils.data.TensorDataset(points, points.sum(1, keepdim=True))


def top_classes(logits):
    best = logits.softmax(-1).flatten().topk(3)
    return {"classes": best.indices.tolist(), "probabilities": best.values.tolist()}


@library
def huggingface_hub():
    from huggingface_hub import constants, hf_hub_download

    cache = Path(constants.HF_HUB_CACHE)
    if sys.platform == "ios":
        assert cache.is_relative_to(Path.home() / "Library/Caches"), f"models would go to {cache}"
    cache.mkdir(parents=True, exist_ok=True)
    tempfile.TemporaryFile(dir=cache).close()
    name = "timm/resnet18.a1_in1k"
    if constants.HF_HUB_OFFLINE:
        return json.loads((model_folder(name) / "config.json").read_bytes())
    file = Path(hf_hub_download(name, "config.json", force_download=True))
    assert file.is_relative_to(cache)
    return json.loads(file.read_bytes())


@library
def distributed():
    import torch
    import torch.distributed as dist

    for name in (
        "algorithms.ddp_comm_hooks",
        "checkpoint",
        "elastic.multiprocessing.errors",
        "fsdp",
        "nn",
        "optim",
        "tensor.parallel",
    ):
        importlib.import_module(f"torch.distributed.{name}")
    layer = torch.nn.Linear(2, 2)
    wrappers = (torch.nn.parallel.DistributedDataParallel, dist.fsdp.FullyShardedDataParallel)
    if sys.platform == "ios":
        assert not dist.is_available() and not dist.is_gloo_available()
        for use in (
            lambda: dist.init_process_group("gloo"),
            lambda: dist.all_reduce(layer.bias.data),
            lambda: dist.init_device_mesh("cpu", (1,)),
            lambda: dist.fsdp.fully_shard(layer),
            lambda: wrappers[0](layer),
            lambda: wrappers[1](layer, device_id=torch.device("cpu")),
            dist.get_rank,
            dist.HashStore,
        ):
            try:
                use()
            except (RuntimeError, ValueError) as error:
                assert "not available on iOS" in str(error), error
            else:
                raise AssertionError("real use was not refused")
    return {
        "initialized": dist.is_initialized(),
        "launched": dist.is_torchelastic_launched(),
        "world": dist.group.WORLD,
        "wrapped": isinstance(layer, wrappers),
        "sharded": isinstance(layer.weight, dist.tensor.DTensor),
        "group": isinstance(layer, dist.ProcessGroup | dist.device_mesh.DeviceMesh),
        "reductions": {k: v.value for k, v in dist.ReduceOp.RedOpType.__members__.items()},
        "timeout": dist.default_pg_timeout.total_seconds(),
    }


@library
def regex():
    import regex

    return {
        "letters": regex.findall(r"\p{L}+", UNICODE),
        "fuzzy": regex.search(r"(?:kiln){e<=1}", "a hot kyln").span(),
    }


@library
def sentencepiece():
    from sentencepiece import SentencePieceProcessor

    processor = SentencePieceProcessor(str(model_folder("google-t5/t5-small") / "spiece.model"))
    ids = processor.encode(UNICODE)
    return {"ids": ids, "text": processor.decode(ids)}


@library
def tokenizers():
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(str(model_folder("distilbert/distilgpt2") / "tokenizer.json"))
    batch = tokenizer.encode_batch([SENTENCE, UNICODE])
    assert tokenizer.decode(batch[1].ids) == UNICODE
    return [[each.ids, each.offsets] for each in batch]


@library
def safetensors():
    from safetensors.torch import load_file, save_file

    save_file({"float": waves(2, 3), "half": waves(4).bfloat16()}, "saved.safetensors")
    return {name: tensor.tolist() for name, tensor in load_file("saved.safetensors").items()}


@library
def torchvision_codecs():
    from torchvision import io

    found = {}
    for suffix in ("png", "webp", "gif"):
        image = io.decode_image(str(inputs / f"photo.{suffix}"))
        found[suffix] = [image.shape, hashlib.sha256(image.numpy().tobytes()).hexdigest()]
    assert io.decode_png(io.encode_png(image)).equal(image)
    assert (io.decode_jpeg(io.encode_jpeg(image, 95)).float() - image).abs().mean() < 8
    return found


@library
def torchvision_classifier():
    import torch
    from safetensors.torch import load_file
    from torchvision import io, models
    from torchvision.transforms import v2

    model = models.resnet18().eval()
    model.load_state_dict(load_file(model_folder("timm/resnet18.a1_in1k") / "model.safetensors"))
    normalize = v2.Normalize([0.485, 0.456, 0.406], [0.229, 0.224, 0.225])
    steps = [v2.Resize(160), v2.CenterCrop(160), v2.ToDtype(torch.float32, scale=True), normalize]
    with torch.no_grad():
        return top_classes(
            model(v2.Compose(steps)(io.decode_image(str(inputs / "photo.jpg")))[None])
        )


@library
def torchvision_operators():
    import torch
    from torchvision import ops

    corners = waves(40, 2) * 4 + 4
    boxes = torch.cat([corners, corners + 6], dim=1)
    features = waves(1, 2, 16, 16).requires_grad_()
    aligned = ops.roi_align(features, [boxes[:3]], output_size=3, aligned=True)
    aligned.square().sum().backward()
    return {
        "nms": ops.nms(boxes, waves(41)[1:], iou_threshold=0.4).tolist(),
        "roi_align": aligned.tolist(),
        "gradient": features.grad.tolist(),
    }


@library
def torchaudio():
    import torch
    import torchaudio
    from torchaudio import functional

    sound = waves(2, 1600) / 2
    torchaudio.save("sound.wav", sound, 16000, encoding="PCM_S", bits_per_sample=16)
    loaded, rate = torchaudio.load("sound.wav")
    assert (loaded - sound).abs().max() < 1e-4
    mel = torchaudio.transforms.MelSpectrogram(16000, n_mels=16)(sound)
    path, _ = functional.forced_align(waves(1, 12, 4).log_softmax(-1), torch.tensor([[1, 3, 2]]))
    return {
        "wav": [rate, loaded.shape, loaded[:, ::40].tolist()],
        "mel": mel.log1p().tolist(),
        "filtered": functional.lowpass_biquad(sound, 16000, 2000)[:, ::40].tolist(),
        "resampled": functional.resample(sound, 16000, 400).tolist(),
        "aligned": path.tolist(),
    }


@library
def transformers_pipeline():
    from transformers import pipeline

    complete = pipeline("text-generation", model=str(model_folder("distilbert/distilgpt2")))
    assert complete.tokenizer.is_fast
    prompt = complete.tokenizer(SENTENCE, return_tensors="pt")
    beams = complete.model.generate(**prompt, max_new_tokens=2, do_sample=False, num_beams=2)
    return [complete(SENTENCE, max_new_tokens=4, do_sample=False), beams.tolist()]


@library
def transformers_trainer():
    import torch
    from transformers import BertConfig, BertForSequenceClassification, Trainer, TrainingArguments

    sizes = {"hidden_size": 16, "intermediate_size": 16, "num_attention_heads": 2}
    # The official build draws dropout's masks with MKL, and so draws other ones.
    no_dropout = {"hidden_dropout_prob": 0.0, "attention_probs_dropout_prob": 0.0}
    torch.manual_seed(0)
    config = BertConfig(
        vocab_size=8, num_hidden_layers=1, initializer_range=0.3, **sizes, **no_dropout
    )
    data = [{"input_ids": [1, 2 + index, 7], "labels": 0} for index in range(4)]
    arguments = TrainingArguments(
        "trainer", max_steps=3, learning_rate=2e-3, logging_steps=1, disable_tqdm=True
    )
    trainer = Trainer(BertForSequenceClassification(config), arguments, train_dataset=data)
    trainer.train()
    assert Path("trainer/checkpoint-3/model.safetensors").is_file()
    losses = [entry["loss"] for entry in trainer.state.log_history if "loss" in entry]
    return falling([*losses, trainer.evaluate(data)["eval_loss"]])


@library
def peft():
    import torch
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, AutoTokenizer

    folder = model_folder("distilbert/distilgpt2")
    ids = AutoTokenizer.from_pretrained(folder)(SENTENCE, return_tensors="pt").input_ids
    base = AutoModelForCausalLM.from_pretrained(folder)
    torch.manual_seed(0)
    config = LoraConfig(r=4, target_modules=["c_attn"], fan_in_fan_out=True, task_type="CAUSAL_LM")
    model = get_peft_model(base, config).eval()
    optimizer = torch.optim.AdamW([p for p in model.parameters() if p.requires_grad], lr=2e-3)
    before = model(ids, labels=ids).loss
    before.backward()
    optimizer.step()
    model.save_pretrained("adapter")
    with torch.no_grad():
        return falling([before.item(), model.merge_and_unload()(ids, labels=ids).loss.item()])


@library
def accelerate():
    import torch
    from accelerate import Accelerator

    torch.manual_seed(0)
    accelerator, model = Accelerator(), torch.nn.Linear(3, 1)
    model, optimizer, loader = accelerator.prepare(
        model,
        torch.optim.SGD(model.parameters(), lr=0.1),
        torch.utils.data.DataLoader(points_on_a_plane(), batch_size=8),
    )
    losses = []
    for points, heights in [*loader] * 3:
        loss = torch.nn.functional.mse_loss(model(points), heights)
        accelerator.backward(loss)
        optimizer.step()
        optimizer.zero_grad()
        losses.append(accelerator.gather(loss).item())
    accelerator.load_state(accelerator.save_state("accelerate"))
    return falling(losses)


@library
def timm():
    import timm
    import torch
    from PIL import Image

    model = timm.create_model(f"local-dir:{model_folder('timm/resnet18.a1_in1k')}", pretrained=True)
    settings = timm.data.resolve_model_data_config(model) | {"input_size": (3, 160, 160)}
    image = timm.data.create_transform(**settings)(Image.open(inputs / "photo.jpg"))
    with torch.no_grad():
        return top_classes(model.eval()(image[None]))


@library
def diffusers():
    import torch
    from diffusers import DDIMPipeline, DDIMScheduler, DiffusionPipeline, UNet2DModel

    torch.manual_seed(0)
    unet = UNet2DModel(
        sample_size=8,
        block_out_channels=(8, 16),
        down_block_types=("DownBlock2D", "AttnDownBlock2D"),
        up_block_types=("AttnUpBlock2D", "UpBlock2D"),
        layers_per_block=1,
        norm_num_groups=4,
    )
    DDIMPipeline(unet, DDIMScheduler()).save_pretrained("diffusion")
    draw = DiffusionPipeline.from_pretrained("diffusion")
    images = draw(generator=torch.manual_seed(0), num_inference_steps=2, output_type="np").images
    return images.tolist()


@library
def lightning():
    import lightning
    import torch

    losses = []

    class Plane(lightning.LightningModule):
        def __init__(self):
            super().__init__()
            self.layer = torch.nn.Linear(3, 1)

        def training_step(self, batch):
            loss = torch.nn.functional.mse_loss(self.layer(batch[0]), batch[1])
            self.log("loss", loss, on_epoch=True, sync_dist=True)
            losses.append(loss.item())
            return loss

        def configure_optimizers(self):
            return torch.optim.SGD(self.parameters(), lr=0.1)

    lightning.seed_everything(0)
    trainer = lightning.Trainer(max_epochs=3, enable_progress_bar=False)
    trainer.fit(Plane(), torch.utils.data.DataLoader(points_on_a_plane(), batch_size=8))
    saved = Plane.load_from_checkpoint(trainer.checkpoint_callback.best_model_path)
    return [falling(losses), saved.layer.weight.tolist()]


@library
def sentence_transformers():
    from sentence_transformers import SentenceTransformer

    model = SentenceTransformer(str(model_folder("sentence-transformers/all-MiniLM-L6-v2")))
    return model.encode([SENTENCE, UNICODE]).tolist()


@library
def four_bits():
    """The desktop makes the file, with torchkiln_nn's Python part alone."""
    import torch
    import torchkiln_nn
    from peft import LoraConfig, get_peft_model
    from transformers import AutoModelForCausalLM, AutoTokenizer

    if not (file := inputs / "four-bits.gguf").exists():
        whole = AutoModelForCausalLM.from_pretrained(model_folder(SMOL))
        torchkiln_nn.save(torchkiln_nn.quantize(whole), file)
    tokenizer, model = AutoTokenizer.from_pretrained(model_folder(SMOL)), torchkiln_nn.load(file)
    question = [{"role": "user", "content": "What is the capital of France?"}]
    text = tokenizer.apply_chat_template(question, add_generation_prompt=True, tokenize=False)
    asked = tokenizer(f"{text}The capital of France is", return_tensors="pt")
    answers = [
        tokenizer.decode(each.generate(**asked, max_new_tokens=2, do_sample=False)[0, -2:])
        for each in (model, torchkiln_nn.prepare(model))
    ]
    assert answers[0] == answers[1] and "Paris" in answers[0], answers

    torch.manual_seed(0)
    learner = get_peft_model(model, LoraConfig(target_modules=["q_proj", "v_proj"]))
    optimizer = torch.optim.AdamW([p for p in learner.parameters() if p.requires_grad], 1e-3)
    lesson = tokenizer("My kiln is called Smoky", return_tensors="pt").input_ids
    (before := learner(input_ids=lesson, labels=lesson).loss).backward()
    optimizer.step()
    with torch.no_grad():
        after = learner(input_ids=lesson, labels=lesson).loss
    # A rounded input can flip with the last bit of a sum, so the losses are not compared.
    print(answers[0], falling([before.item(), after.item()]), flush=True)
    return answers[0]


def record(function):
    start = time.monotonic()
    try:
        outcome = {"result": function()}
    except Exception:
        outcome = {"error": traceback.format_exc()}
    return outcome | {"seconds": time.monotonic() - start}


def main(side, names):
    if side == "official":
        make_inputs()
    (inputs / side).mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as scratch:
        os.chdir(scratch)
        for name in names:
            print(f"{side}: {name}", flush=True)
            (inputs / side / f"{name}.json").write_text(json.dumps(record(LIBRARIES[name])))


if __name__ == "__main__":
    chosen = sys.argv[3:] or list(LIBRARIES)
    if len(sys.argv) < 3 or sys.argv[1] not in ("official", "ours") or {*chosen} - {*LIBRARIES}:
        sys.exit(f"{__doc__}\nA NAME is one of: {', '.join(LIBRARIES)}.")
    inputs = Path(sys.argv[2]).absolute()
    main(sys.argv[1], chosen)
