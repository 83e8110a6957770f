"""The tasks on ONNX Runtime, with its default optimizations and kernels."""

import numpy
import onnxruntime


def cnn(request):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = request.threads
    file, providers = request.folder / "model.onnx", ["CPUExecutionProvider"]
    session = onnxruntime.InferenceSession(file, options, providers)
    given = {"image": numpy.fromfile(request.folder / "image", "<f4").reshape(1, 3, 224, 224)}

    def work(tick):
        tick()
        (output,) = session.run(None, given)
        tick()
        return output.tobytes()

    return work
