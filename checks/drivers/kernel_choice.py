"""Shows that a recent processor is given the faster kernels, which right answers alone cannot.

The device reports its newer instructions as usual, but runs on a core that lacks them. So a
product that reaches the faster kernel traps, and one that does not gives an answer.
"""

from __future__ import annotations

import signal
from pathlib import Path

from drivers.emulated import emulated_python
from drivers.junit import Case, count, write_junit
from torchkiln.plan.plan import Plan
from torchkiln.run.devices import Device
from torchkiln.support.programs import attempt, describe_exit
from torchkiln.support.terminal import say

# It has dot products and half precision, but not int8 matrix products, bfloat16 or FMLAL.
_OLDER_CORE = "neoverse-n1"
_PROGRAM = """
import torch
x = torch.ones(64, 64)
signed, brain, half = torch.quantize_per_tensor(x, 1, 0, torch.qint8), x.bfloat16(), x.half()
packed = torch.ops.quantized.linear_prepack(signed, None)
print("ready", flush=True)
"""
_PRODUCTS = {
    "int8_matrix_kernel_is_chosen": "torch.ops.quantized.linear(signed, packed, 1, 0)",
    "dynamic_int8_kernel_is_chosen": "torch.ops.quantized.linear_dynamic(x, packed)",
    "bfloat16_kernel_is_chosen": "brain[:1] @ brain.T",
    "float16_kernel_is_chosen": "half[:1] @ half.T",
}


def check_kernel_choice(plan: Plan, device: Device, reports: Path) -> bool:
    python, cases = emulated_python(plan, device._replace(qemu_cpu=_OLDER_CORE)), []
    for name, product in _PRODUCTS.items():
        done = attempt([*python.command, "-c", _PROGRAM + product], env=python.environment)
        trapped = done.stdout.split() == [b"ready"] and done.returncode == -signal.SIGILL
        said = f"It {describe_exit(done.returncode)}.\n{done.stderr.decode(errors='replace')}"
        cases.append(Case(name, "passed") if trapped else Case(name, "failed", said))
        say(f"{name:<34}{cases[-1].outcome} {cases[-1].detail}")
    write_junit(reports / f"kernels-{device.name}.xml", "kernels", cases)
    return not count(cases, "failed")
