#!/usr/bin/env python3
"""Times a guarded build tree's tests in several ways, on an otherwise idle GPU.

The `first` run starts by deleting the tree's measurements, and later runs use the new ones.
"""

import argparse
import os
import re
import shutil
import subprocess
import tempfile
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from common import Environment, print_heading, print_row

OFF = {"GPUGUARD_ENABLE": "OFF"}
RUNS: dict[str, tuple[str, Environment]] = {
    "serial": ("Unguarded, one at a time", OFF),
    "first": ("Guarded with MPS, first run", {"GPUGUARD_MPS": "ON"}),
    "mps": ("Guarded with MPS, budgets known", {"GPUGUARD_MPS": "ON"}),
    "by-hand": ("Unguarded, MPS set up by hand, ranks unbound", OFF),
    "guarded": ("Guarded, budgets known", {"GPUGUARD_MPS": "OFF"}),
    "unguarded": ("Unguarded", OFF),
}


@contextmanager
def mps_by_hand() -> Iterator[Environment]:
    with tempfile.TemporaryDirectory() as directory:
        env = {
            "CUDA_MPS_PIPE_DIRECTORY": directory,
            "CUDA_MPS_LOG_DIRECTORY": directory,
            "OMPI_MCA_hwloc_base_binding_policy": "none",
            "PRTE_MCA_hwloc_default_binding_policy": "none",
        }
        control = "nvidia-cuda-mps-control"
        subprocess.run([control, "-d"], env={**os.environ, **env}, check=True)
        try:
            yield env
        finally:
            subprocess.run([control], input=b"quit\n", env={**os.environ, **env}, check=True)


def measure(build: Path, name: str, jobs: int, logs: Path) -> tuple[float, int, str]:
    """Returns the wall time, the most memory in use on any GPU, and ctest's output."""
    if name == "first":
        for stored in ("gpuguard/measurements", "gpuguard/runs"):
            shutil.rmtree(build / stored, ignore_errors=True)
    query = [
        "nvidia-smi",
        "--query-gpu=memory.used",
        "--format=csv,noheader,nounits",
        "-lms",
        "200",
    ]
    with subprocess.Popen(query, stdout=(logs / "memory").open("w")) as sampler:
        start = time.perf_counter()
        try:
            with ExitStack() as stack:
                extra = stack.enter_context(mps_by_hand()) if name == "by-hand" else {}
                output = subprocess.run(
                    [
                        "ctest",
                        "--test-dir",
                        build,
                        "--output-on-failure",
                        f"-j{1 if name == 'serial' else jobs}",
                    ],
                    env={**os.environ, **RUNS[name][1], **extra},
                    stdout=subprocess.PIPE,
                    stderr=subprocess.STDOUT,
                    text=True,
                    check=False,
                ).stdout
            seconds = time.perf_counter() - start
        finally:
            sampler.terminate()
    (logs / f"{name}.log").write_text(output)
    return (
        seconds,
        max(map(int, re.findall(r"\d+", (logs / "memory").read_text())), default=0),
        output,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a built tree, configured with GpuGuard")
    parser.add_argument("-j", "--jobs", type=int, default=16)
    parser.add_argument("--only", nargs="+", choices=list(RUNS), default=list(RUNS))
    arguments = parser.parse_args()
    if not (arguments.build / "gpuguard/ctest.cmake").exists():
        parser.error(f"{arguments.build} is not a build tree with guarded tests")
    if not shutil.which("nvidia-smi"):
        parser.error("nvidia-smi is not on PATH; this benchmark needs a GPU")
    logs = arguments.build / "gpuguard/benchmark"
    logs.mkdir(exist_ok=True)

    print_heading(f"Run (-j{arguments.jobs})", "Wall", "Against the top row", "Peak", "Passed")
    baseline = 0.0
    for name in arguments.only:
        seconds, peak, output = measure(arguments.build, name, arguments.jobs, logs)
        baseline = baseline or seconds
        results = re.findall(r"Test +#\d+: .*", output)
        passed = sum(" Passed " in result for result in results)
        speed = f"{baseline / seconds:.2f} times"
        print_row(
            RUNS[name][0], f"{seconds:.1f} s", speed, f"{peak:,} MiB", f"{passed} of {len(results)}"
        )
    print(f"\nctest's output is in {logs}")


if __name__ == "__main__":
    main()
