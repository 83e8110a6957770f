"""Writes a model of speed.py for torch, ExecuTorch and ONNX Runtime, with an input and its output.

python export_cnn.py FUNCTION FOLDER
"""

import sys
from pathlib import Path

import torch
from executorch.backends.xnnpack.partition.xnnpack_partitioner import XnnpackPartitioner
from executorch.exir import to_edge_transform_and_lower

sys.path.append(str(Path(__file__).parents[1]))
import speed


def calibrated(model):
    """With untrained statistics the signal fades, and any input gives the last layer's bias."""
    for layer in model.modules():
        if isinstance(layer, torch.nn.BatchNorm2d):
            layer.momentum = 1.0
            layer.weight.uniform_(0.5, 1.5)
            layer.bias.uniform_(-0.5, 0.5)
    model.train()(torch.randn(4, 3, 224, 224))
    return model.eval()


@torch.no_grad()
def main(function, folder):
    torch.manual_seed(0)
    model, image = calibrated(getattr(speed, function)()), torch.randn(1, 3, 224, 224)
    torch.save(model.state_dict(), folder / "weights.pt")
    (folder / "image").write_bytes(image.numpy().tobytes())
    (folder / "expected").write_bytes(model(image).numpy().tobytes())
    torch.onnx.export(model, (image,), folder / "model.onnx", input_names=["image"], dynamo=False)
    exported = torch.export.export(model, (image,))
    program = to_edge_transform_and_lower(exported, partitioner=[XnnpackPartitioner()])
    program = program.to_executorch()
    (folder / "model.pte").write_bytes(program.buffer)
    (plan,) = program.executorch_program.execution_plan
    (folder / "outside-xnnpack").write_text("".join(f"{each.name}\n" for each in plan.operators))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
