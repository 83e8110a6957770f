"""Computes on one of Apple's back ends, and compares the results with the CPU's.

    python back_ends.py accelerate | mps | metal | lower FILE | coreml FILE

`lower` writes the model that `coreml` runs. It needs coremltools and the official wheel for macOS.
"""

import functools
import io
import sys
import time

import torch
from torch import nn
from torch.jit.mobile import _load_for_lite_interpreter

# Metal's textures, and Core ML's GPU, hold 16-bit floats.
HALF, SINGLE = 2e-2, 1e-3


def wave(*shape):
    """The same numbers in every build of torch."""
    return torch.arange(float(torch.Size(shape).numel())).square().remainder(101).sin().view(shape)


def network():
    layers = [nn.Conv2d(3, 8, 3, padding=1), nn.ReLU(), nn.MaxPool2d(2), nn.Conv2d(8, 8, 3)]
    model = nn.Sequential(*layers).eval()
    for each in model.parameters():
        each.data = wave(*each.shape) / 4
    return model


IMAGE = wave(1, 3, 16, 16)


def compare(name, found, wanted, tolerance):
    if found.shape != wanted.shape:
        sys.exit(f"{name}: the shape is {list(found.shape)}, not {list(wanted.shape)}")
    error = float((found.cpu() - wanted).abs().max() / wanted.abs().max())
    print(f"{name}: it differs by {error:.1e} of the largest value", flush=True)
    if not error <= tolerance:
        sys.exit(f"{name}: that is more than {tolerance}")


def compare_on(device, name, found, wanted, tolerance):
    if found.device.type != device:
        sys.exit(f"{name}: it was computed on {found.device}, not on {device}")
    compare(name, found.detach(), wanted.detach(), tolerance)


def accelerate():
    """The two faults of Apple's LAPACK that our patches work around."""
    a = wave(2900, 2900)  # the workspace of a smaller one fits a float exactly
    a = a + a.T
    values, vectors = torch.linalg.eigh(a)
    compare("eigh", vectors * values @ vectors.T, a, SINGLE)
    a = torch.eye(130) + 1
    for upper in (False, True):
        factor = torch.linalg.cholesky(a, upper=upper)
        compare("cholesky", factor.T @ factor if upper else factor @ factor.T, a, SINGLE)


def mps():
    def results(device):
        model, x = network().to(device), wave(32, 3).to(device)
        output = model(IMAGE.to(device))
        output.square().sum().backward()
        cross = torch.linalg.cross(x, x.flip(0))  # by one of the shaders that the build embeds
        return {"forward": output, "gradient": model[0].weight.grad, "cross": cross}

    wanted = results("cpu")
    for name, found in results("mps").items():
        compare_on("mps", name, found, wanted[name], SINGLE)
    # This goes through the functions that libtorch_python takes from OperationUtils.mm.
    code = "kernel void twice(device float* x, uint i [[thread_position_in_grid]]) { x[i] *= 2; }"
    x = wave(64).to("mps")
    torch.mps._compile_shader(code).twice(x)
    compare_on("mps", "a shader of our own", x, wave(64) * 2, SINGLE)


def for_metal():
    from torch.utils.mobile_optimizer import optimize_for_mobile

    optimized = optimize_for_mobile(torch.jit.trace(network(), IMAGE), backend="metal")
    # Only Metal has a kernel for it.
    if "metal_prepack::conv2d_run" not in torch.jit.export_opnames(optimized):
        sys.exit("optimize_for_mobile left the convolutions on the CPU")
    return _load_for_lite_interpreter(io.BytesIO(optimized._save_to_buffer_for_lite_interpreter()))


def metal_device():
    """C++ has `tensor.metal()`, but Python cannot name this device. So ask one of its kernels."""
    if not torch._C._dispatch_has_kernel_for_dispatch_key("aten::empty.memory_format", "Metal"):
        sys.exit("this torch has no kernels for Metal")
    key = torch._C._dispatch_key_parse("Metal")
    return torch.ops.aten.empty.memory_format._op_dk(key, IMAGE.shape, dtype=torch.float32).device


def metal():
    model = for_metal()
    with torch.inference_mode():
        found = model(IMAGE.to(metal_device()))
        compare_on("metal", "forward", found, network()(IMAGE), HALF)


def coreml_job():
    import coremltools
    from torch.backends._coreml.preprocess import CompileSpec, CoreMLComputeUnit, TensorSpec

    # From version 7, coremltools would write an ML program, which the delegate cannot hold.
    coremltools.convert = functools.partial(coremltools.convert, convert_to="neuralnetwork")
    specs = [(TensorSpec(list(each.shape)),) for each in (IMAGE, network()(IMAGE))]
    spec = CompileSpec(*specs, backend=CoreMLComputeUnit.ALL)
    # Frozen, since it cannot read the submodules in the form in which torch hands them over.
    return torch.jit.freeze(torch.jit.trace(network(), IMAGE)), {"forward": spec}


def lower(file):
    torch._C._jit_to_backend("coreml", *coreml_job())._save_for_lite_interpreter(file)


@torch.no_grad()
def coreml(file):
    """The lowered model holds none of torch's operators to fall back on."""
    model, wanted = _load_for_lite_interpreter(file), network()(IMAGE)
    compare("the first call", model(IMAGE), wanted, HALF)
    time.sleep(5)  # The delegate starts on Core ML's CPU, and loads the GPU's model meanwhile.
    compare("a later call", model(IMAGE), wanted, HALF)


if __name__ == "__main__":
    actions = {each.__name__: each for each in (accelerate, mps, metal, lower, coreml)}
    if len(sys.argv) < 2 or sys.argv[1] not in actions:
        sys.exit(__doc__)
    actions[sys.argv[1]](*sys.argv[2:])
