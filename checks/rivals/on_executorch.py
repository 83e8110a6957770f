"""The tasks on ExecuTorch, through executorch.cpp. Its own Python bindings need a torch."""

import ctypes
import os


def cnn(request):
    library = ctypes.CDLL(request.library)
    library.open_model.restype = library.classify.restype = ctypes.c_void_p
    file, image = request.folder / "model.pte", (request.folder / "image").read_bytes()
    if not (model := ctypes.c_void_p(library.open_model(os.fsencode(file), request.threads))):
        raise RuntimeError(f"ExecuTorch cannot load {file}")

    def work(tick):
        tick()
        scores = library.classify(model, image)
        tick()
        if not scores:
            raise RuntimeError(f"ExecuTorch cannot run {file}")
        return ctypes.string_at(scores, 4 * 1000)

    return work
