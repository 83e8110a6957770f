"""The real, signed arm64 libc10 is executed."""

from dataclasses import replace

import pytest

from run.machos import DEVICE, PROGRAMS, SIMULATOR, build, measure, run
from torchkiln.declare.project import STOCK

NAME = "torch.lib.libc10"
PROCESSORS = {
    "a10": "Apple A10, 2 cores: atomics=0 fp16=0 dot=0 i8mm=0 bf16=0",
    "a17": "Apple A17, 6 cores: atomics=1 fp16=1 dot=1 i8mm=1 bf16=1",
}


def link(folder, name, variant):
    frameworks = STOCK / f"dist/{variant.name}/Frameworks"
    if not (binary := frameworks / f"{NAME}.framework/{NAME}").is_file():
        pytest.skip(f"run `./scons variant={variant.name} libc10` first, as `./scons test` does")
    folders = ("src/pytorch", "gen/c10-config", "src/cpuinfo/include")
    flags = ["-std=c++17", *(f"-I{STOCK}/build/{each}" for each in folders), binary]
    flags += [f"-mcpu={variant.cpu}", "-Xlinker", "-rpath", "-Xlinker", frameworks]
    source = (PROGRAMS / name).read_text()
    return build(folder / "main", source, *flags, variant=variant, language="c++")


@pytest.mark.parametrize("variant", [DEVICE, SIMULATOR], ids=lambda variant: variant.name)
def test_errors_cpuinfo_and_the_thread_pool(emulator, tmp_path, variant):
    program = link(tmp_path, "libc10.cpp", variant)
    for device, processor in PROCESSORS.items():
        done = run(replace(emulator, platform=variant.platform), program, device=device)
        assert done.returncode == 0, done.stderr
        expected = ["thrown inside libc10", processor, "5050 on stacks of 512 KB"]
        assert done.stdout.splitlines() == expected


def test_a_warning_of_low_memory_frees_the_kept_tensors(emulator, tmp_path):
    launch = emulator.program(link(tmp_path, "freed_blocks.cpp", DEVICE))
    _, unwarned = measure(launch)
    assert unwarned["holders"][NAME] == pytest.approx(30e6, rel=0.02)
    assert unwarned["peak"] > 115e6
    done, warned = measure(launch, limit=100 * 10**6)
    assert (done.returncode, NAME in warned["holders"]) == (0, False), done.stderr
    assert warned["warnings"] >= 1
