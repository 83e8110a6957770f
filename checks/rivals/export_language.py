"""Downloads SmolLM2, and writes it as a float32 GGUF file, with inputs and their outputs.

    python export_language.py FOLDER

The outputs for 8 and 4 bits are torch's, in float32, with the weights rounded as GGUF rounds them.
"""

import json
import sys
from pathlib import Path
from pydoc_data.topics import topics

import gguf
import numpy
import torch
from huggingface_hub import snapshot_download
from transformers import AutoModelForCausalLM, AutoTokenizer

MODEL = "HuggingFaceTB/SmolLM2-135M-Instruct"
FILES = ["config.json", "generation_config.json", "tokenizer*.json", "model.safetensors"]
# Every runtime must choose the same next token, or the logits after it could not be compared.
OPENING = "This is a short history of the United States of"
TOPICS = ("execmodel", "objects", "exceptions", "try", "import")
Q4_0, Q8_0 = gguf.GGMLQuantizationType.Q4_0, gguf.GGMLQuantizationType.Q8_0


def write_gguf(model, source, file):
    config, writer = model.config, gguf.GGUFWriter(file, "llama")
    writer.add_file_type(gguf.LlamaFileType.ALL_F32)
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    add_vocabulary(writer, source)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for name, weight in model.named_parameters():
        if name.endswith(("q_proj.weight", "k_proj.weight")):
            # llama.cpp rotates neighbouring features, and transformers the two halves of a head.
            weight = weight.unflatten(0, (-1, 2, config.head_dim // 2)).transpose(1, 2)
            weight = weight.flatten(0, 2)
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), weight.detach().numpy())
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def add_vocabulary(writer, source):
    described = json.loads((source / "tokenizer.json").read_bytes())
    numbers = described["model"]["vocab"]
    special = {each["content"] for each in described["added_tokens"]}
    tokens, kinds = sorted(numbers, key=numbers.get), gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([kinds.CONTROL if each in special else kinds.NORMAL for each in tokens])
    gguf.SpecialVocab(source, load_merges=True).add_to_gguf(writer)


def rounded(weight, kind):
    return torch.from_numpy(gguf.dequantize(gguf.quantize(weight.numpy(), kind), kind))


def write_layers(layer, folder):
    """The seven linear layers of a decoder layer, as floats and as Q4_0's numbers and scales."""
    layers = {}
    for name, linear in layer.named_modules():
        if isinstance(linear, torch.nn.Linear):
            weight = rounded(linear.weight.detach(), Q4_0)
            blocks = gguf.quantize(linear.weight.detach().numpy(), Q4_0).reshape(
                len(weight), -1, 18
            )
            levels = numpy.concatenate([blocks[..., 2:] & 15, blocks[..., 2:] >> 4], -1)
            layers[name.rpartition(".")[2]] = {
                "weight": weight,
                "levels": torch.from_numpy(levels).flatten(1),
                "scales": torch.from_numpy(blocks[..., :2].copy().view("<f2")[..., 0]).float(),
                "input": torch.randn(64, linear.in_features),
            }
    torch.save(layers, folder / "layers.pt")
    for rows in (1, 64):
        outputs = [each["input"][:rows] @ each["weight"].T for each in layers.values()]
        (folder / f"layers-{rows}").write_bytes(torch.cat(outputs, 1).numpy().tobytes())


def write_logits(model, tokens, bits, folder):
    def after(given):
        return model(torch.tensor([given]), logits_to_keep=1).logits.flatten()

    following = after(tokens["opening"]).argmax().item()
    for name, given in ("prompt", tokens["prompt"]), ("token", [*tokens["opening"], following]):
        (folder / f"{name}-{bits}").write_bytes(after(given).numpy().tobytes())


@torch.no_grad()
def main(folder):
    torch.manual_seed(0)
    source = Path(snapshot_download(MODEL, allow_patterns=FILES, local_dir=folder / "model"))
    tokenizer = AutoTokenizer.from_pretrained(source)
    model = AutoModelForCausalLM.from_pretrained(source, dtype=torch.float32).eval()
    write_gguf(model, source, folder / "32.gguf")
    # Indentation would be cut into tokens differently by the two tokenizers.
    text = " ".join(" ".join(topics[name] for name in TOPICS).split())
    (folder / "text").write_text(text, "utf-8")
    tokens = {"text": tokenizer.encode(text), "opening": tokenizer.encode(OPENING)}
    tokens["prompt"] = tokens["text"][:64]
    (folder / "tokens.json").write_text(json.dumps(tokens))
    write_layers(model.model.layers[15], folder)
    write_logits(model, tokens, 32, folder)
    matrices = {each: each.detach().clone() for each in model.parameters() if each.dim() == 2}
    for bits, kind in (8, Q8_0), (4, Q4_0):
        for matrix, original in matrices.items():
            matrix.copy_(rounded(original, Q8_0 if matrix is model.lm_head.weight else kind))
        write_logits(model, tokens, bits, folder)


if __name__ == "__main__":
    main(Path(sys.argv[1]))
