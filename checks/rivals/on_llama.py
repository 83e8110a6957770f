"""The tasks on llama.cpp, through llama.c. They take the same steps as on_torch.py's."""

import ctypes
import json
import os


def generation(request, name, skipped, units):
    library, file = ctypes.CDLL(request.library), request.folder / f"{request.size}.gguf"
    library.open_model.restype = library.llama_get_logits_ith.restype = ctypes.c_void_p
    paths = os.fsencode(request.kernels), os.fsencode(file)
    if not (context := ctypes.c_void_p(library.open_model(*paths, request.threads))):
        raise RuntimeError(f"llama.cpp cannot load {file}")
    given = json.loads((request.folder / "tokens.json").read_bytes())[name]
    size = 4 * library.vocabulary_size(context)

    def work(tick):
        library.forget(context)
        tokens = given
        for step in range(skipped + units):
            if step >= skipped:
                tick()
            batch = (ctypes.c_int32 * len(tokens))(*tokens)
            tokens = [library.next_token(context, batch, len(batch))]
            if tokens == [-1]:
                raise RuntimeError(f"llama.cpp cannot run {file}")
            if step == skipped:
                logits = ctypes.string_at(library.llama_get_logits_ith(context, -1), size)
        tick()
        return logits

    return work


def prompt(request):
    return generation(request, "prompt", 0, 1)


def token(request):
    return generation(request, "opening", 1, request.tokens)
