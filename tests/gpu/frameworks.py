"""Takes device memory through a framework, and prints the most that NVML showed for the process.

Usage: frameworks.py <torch|cupy|cupy-async|jax>
"""

import os
import sys

import pynvml

MIB = 1 << 20


def shown():
    processes = pynvml.nvmlDeviceGetComputeRunningProcesses(pynvml.nvmlDeviceGetHandleByIndex(0))
    return sum(p.usedGpuMemory for p in processes if p.pid == os.getpid()) // MIB


def with_torch():
    import torch

    for _ in range(5):
        held = [torch.ones(256 * MIB, dtype=torch.uint8, device="cuda") for _ in range(8)]
        assert all(int(piece[-1]) == 1 for piece in held)
        yield shown()
        del held
        torch.cuda.empty_cache()


def with_cupy(is_async):
    import cupy

    if is_async:
        cupy.cuda.set_allocator(cupy.cuda.MemoryAsyncPool().malloc)
    held = [cupy.ones(500 * MIB, dtype="uint8") for _ in range(4)]
    assert all(int(piece[-1]) == 1 for piece in held)
    yield shown()


def with_jax():
    import jax

    assert jax.devices()[0].platform == "gpu"
    assert int(jax.numpy.ones(MIB).sum()) == MIB
    yield shown()


pynvml.nvmlInit()
looks = {
    "torch": with_torch(),
    "cupy": with_cupy(False),
    "cupy-async": with_cupy(True),
    "jax": with_jax(),
}
print("NVML showed", max(looks[sys.argv[1]]))
