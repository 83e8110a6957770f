"""Times a few workloads on one thread, and prints the seconds as JSON. It needs only torch."""

import json
import os
import time
import timeit

for variable in ("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"):
    os.environ[variable] = "1"

started = time.perf_counter()
import torch  # noqa: E402

results = {"import torch": time.perf_counter() - started}


def measure(name, work, number):
    work()
    results[name] = min(timeit.repeat(work, number=number, repeat=7)) / number


def training_step():
    optimizer.zero_grad()
    layer(tokens).square().mean().backward()
    optimizer.step()


torch.manual_seed(0)
torch.set_num_threads(1)
small, tracked = torch.ones(4), torch.ones(4, requires_grad=True)
measure("add, 4 elements", lambda: torch.add(small, small), 20_000)
measure("multiply with autograd, 4 elements", lambda: tracked * tracked, 20_000)
measure("view, 4 elements", lambda: small.view(2, 2), 20_000)

# The same matrix products as the workloads below: what the BLAS alone accounts for.
left, right = torch.randn(512, 256), torch.randn(256, 1024)
measure("matrix product, 512x256x1024", lambda: left @ right, 10)

images, kernel = torch.randn(4, 64, 56, 56), torch.randn(64, 64, 3, 3)
measure("convolution", lambda: torch.conv2d(images, kernel, padding=1), 3)
torch.backends.mkldnn.enabled = False
measure("convolution without oneDNN", lambda: torch.conv2d(images, kernel, padding=1), 3)
torch.backends.mkldnn.enabled = True

layer = torch.nn.TransformerEncoderLayer(256, 4, 1024, dropout=0.0, batch_first=True)
tokens, optimizer = torch.randn(8, 64, 256), torch.optim.AdamW(layer.parameters())
measure("transformer training step", training_step, 2)

print(json.dumps(results))
