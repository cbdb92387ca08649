#!/usr/bin/env python3
"""The CPU time of `gpuguard explain` on large logs of several kinds, beside that of `grep -c`.

Usage: benchmarks/explain.py <gpuguard> [<MB for each log> [<another gpuguard>]]

It needs GNU time.
"""

import os
import random
import subprocess
import sys
import tempfile
from collections.abc import Callable, Sequence
from pathlib import Path

from common import print_heading, print_row

HEAD = b"    Start 1: big\n1/1 Test #1: big ...***Failed    9.00 sec\n"
TAIL = (
    b"\n    Start 2: last\n2/2 Test #2: last ...***Failed    1.00 sec\nCUDA error: out of memory\n"
)
NEAR_MISSES = [
    "checking that the GPU does not run out of memory in step {}",
    "solver.cu:{}:5: warning: cudaErrorMemoryAllocation is not handled",
    "rank {} calls MPI_Send, then MPI_Waitall, with no kernel image yet",
    "[ RUN      ] Memory.out_of_memory_{0}\n[       OK ] Memory.out_of_memory_{0} (0 ms)",
    "CUDA error count {}: expected an illegal memory access was encountered",
    "host allocation failed over to the pool, cufftPlan3d took {} ms",
]


def lines(make: Callable[[int], str], count: int = 20000) -> bytes:
    return "".join(make(i) + "\n" for i in range(count)).encode()


def verbose(i: int) -> str:
    return f"2026-01-05T10:00:00.1234567Z {i % 16 + 3}: \033[32mstep {i}\033[0m residual 1e-9\r"


def small_test(i: int) -> str:
    status = "***Failed" if i % 10 == 0 else "   Passed"
    return f"    Start {i + 3}: case_{i}\n1/9 Test #{i + 3}: case_{i} ......{status}    0.01 sec"


# Each log repeats one block.
KINDS: dict[str, Callable[[], bytes]] = {
    "solver output": lambda: lines(lambda i: f"step {i}: residual {1 / (i + 1):.9e}, 14 sweeps"),
    "near misses on every line": lambda: lines(lambda i: random.choice(NEAR_MISSES).format(i)),
    "`ctest -V -j16` with timestamps, colour and CRLF": lambda: (
        lines(lambda i: f"    Start {i + 3}: case_{i}", 16) + lines(verbose)
    ),
    "millions of tests, a tenth failing": lambda: lines(small_test),
    "two numbers on each line": lambda: lines(lambda i: f"{i} {i / 7:.3e}"),
    "no line end": lambda: b"memory MPI error out of cuda " * 40000,
    "random bytes": lambda: random.randbytes(1 << 20),
}


def measure(command: Sequence[str | Path]) -> tuple[float, float, str]:
    """CPU seconds, peak MiB and output. GNU time forks, so Python's memory is left out."""
    done = subprocess.run(
        ["time", "-f", "%U %S %M", *command],
        env={**os.environ, "LC_ALL": "C"},
        capture_output=True,
        text=True,
        check=True,
    )
    user, system, kib = map(float, done.stderr.split()[-3:])
    return user + system, kib / 1024, done.stdout


def main() -> None:
    if len(sys.argv) not in (2, 3, 4):
        sys.exit(__doc__)
    size = int(sys.argv[2] if len(sys.argv) > 2 else 200) * 10**6
    random.seed(1)
    others = sys.argv[3:]
    print_heading(
        f"{size // 10**6} MB of", "`gpuguard explain`", "Peak memory", "`grep -ci`", *others
    )
    with tempfile.TemporaryDirectory() as directory:
        log = Path(directory) / "ctest.log"
        for kind, make in KINDS.items():
            block = make()
            with log.open("wb") as file:
                file.write(HEAD)
                file.writelines(block for _ in range(size // len(block) + 1))
                file.write(TAIL)
            baseline, _, _ = measure(["grep", "-aci", "out of memory", log])
            seconds, memory, output = measure([sys.argv[1], "explain", log])
            if output.count("gpuguard: gpu-out-of-memory:") != 1:
                sys.exit(f"{kind}: only the last test ran out of memory, yet:\n{output[:2000]}")
            beside = [baseline] + [measure([other, "explain", log])[0] for other in others]
            print_row(
                kind, f"{seconds:.2f} s", f"{memory:.1f} MiB", *(f"{s:.2f} s" for s in beside)
            )


if __name__ == "__main__":
    main()
