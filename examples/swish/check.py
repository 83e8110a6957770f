"""Checks the operator's values and gradient. Import torch before any module that links it."""

import torch

# isort: split
import swish

x = torch.linspace(-3, 3, 12, dtype=torch.float64, requires_grad=True).reshape(3, 4).T
torch.testing.assert_close(swish.swish(x), torch.nn.functional.silu(x))
torch.testing.assert_close(torch.ops.swish.swish(x, 2.0), x * torch.sigmoid(2 * x))
torch.autograd.gradcheck(lambda tensor: swish.swish(tensor, beta=0.5), x)
print(f"swish works, from {swish.__file__}")
