#!/usr/bin/env python3
"""Measures what the guard costs, each figure beside its unguarded baseline."""

import argparse
import random
import re
import shutil
import subprocess
import tempfile
from functools import partial
from itertools import product
from pathlib import Path

from common import ROOT, configure, print_heading, print_row, run, side_by_side, standin_machine

OFF = {"GPUGUARD_ENABLE": "OFF"}
CAPACITY = 8000
LISTINGS = {"-N": "`ctest -N`", "-R ^t1$": "`ctest -R` for one test"}


class Benchmarks:
    def __init__(self, work: Path, gpuguard: Path, earlier: Path | None) -> None:
        self.work = work
        self.earlier = earlier
        self.gpuguard = gpuguard
        self.described = {
            "GPUGUARD_DEVICES": f"90:{CAPACITY}MiB",
            "GPUGUARD_CONTEXT_MEMORY": "0",
            "GPUGUARD_STATE_DIR": str(work / "state"),
        }

    def ctest(self, name: str, body: str) -> list[str | Path]:
        configure(self.work / name, body, self.gpuguard)
        return ["ctest", "--test-dir", self.work / name / "build"]

    def trivial(self, count: int, command: str = "true", guarded: bool = True) -> list[str | Path]:
        body = (
            f"foreach(i RANGE 1 {count})\nadd_test(NAME t${{i}} COMMAND {command})\nendforeach()\n"
        )
        body += 'gpuguard_set_test_needs(MATCHING "^t" GPU_MEMORY 100MiB)' * guarded
        return self.ctest(f"trivial-{count}-{guarded}", body)

    def launcher(self) -> None:
        """With the stand-in driver if it is built beside gpuguard, as in GpuGuard's own tree."""
        count = 300
        tests = f"foreach(i RANGE 1 {count})\nadd_test(NAME t${{i}} COMMAND {{}})\nendforeach()\n"
        standin = self.gpuguard.parent.parent / "fixtures/driver"
        cases = [("One trivial test, described GPU", "true", self.described)]
        if (standin / "gpu_user").exists():
            machine = standin_machine(standin, self.work)
            cases.append(("One trivial test, stand-in GPU", "true", machine))
            cases.append(("One allocation, stand-in GPU", f"{standin}/gpu_user 50 0", machine))
            talker = f'sh -c "echo The result is right && exec {standin}/gpu_user 50 0"'
            cases.append(("One allocation and a line of output, stand-in GPU", talker, machine))
        releases = {"": (self.gpuguard, ROOT)}
        if self.earlier:
            releases[", earlier release"] = (self.earlier / "build/src/gpuguard", self.earlier)

        for label, command, env in cases:
            body = tests.replace("{}", command)
            configure(self.work / "plain", body, self.gpuguard)
            body += 'gpuguard_set_test_needs(MATCHING "^t" GPU_MEMORY 100MiB)'
            for number, (program, source) in enumerate(releases.values()):
                configure(self.work / str(number), body, program, source=source)
            plain, *guarded = side_by_side(
                10,
                *[
                    partial(run, ["ctest", "--test-dir", self.work / str(name) / "build"], env)
                    for name in ["plain", *range(len(releases))]
                ],
            )
            for release, took in zip(releases, guarded, strict=True):
                times = [f"{1000 * t / count:.2f} ms" for t in (plain, took, took - plain)]
                print_row(label + release, *times)

    def gpu(self) -> None:
        """Needs a real GPU and nvcc."""
        program = self.work / "hold"
        run(["nvcc", "-arch=native", ROOT / "tests/gpu/measuring.cu", "-o", program])
        count = 5
        ctest = self.trivial(count, f"{program} malloc 64 0")
        plain, guarded = side_by_side(3, partial(run, ctest, OFF), partial(run, ctest))
        times = [f"{1000 * t / count:.0f} ms" for t in (plain, guarded)]
        print_row("One small CUDA test, real GPU", *times, f"{100 * (guarded / plain - 1):.1f}%")

    def memory(self) -> None:
        """On the GPUs here if there are any, since NVML is most of it."""
        ctest = self.trivial(1, 'sh -c "sleep 0.6 && grep VmHWM /proc/$PPID/status"')
        for devices, label in (
            ("", "real GPU"),
            (self.described["GPUGUARD_DEVICES"], "described GPU"),
        ):
            command = ["env", f"GPUGUARD_DEVICES={devices}", *ctest, "-V"]
            output = subprocess.run(command, capture_output=True, text=True, check=True).stdout
            if peak := re.search(r"VmHWM:\s+(\d+)", output):
                size = f"{int(peak[1]) / 1024:.1f} MiB"
                print_row(f"The launcher's peak memory, {label}", "", size, size)

    def listing(self) -> None:
        for (option, label), count in product(LISTINGS.items(), (1000, 10000)):
            plain, guarded = side_by_side(
                5,
                partial(run, [*self.trivial(count, guarded=False), *option.split()]),
                partial(run, [*self.trivial(count), *option.split()], self.described),
            )
            print_row(
                f"{label}, {count:,} tests",
                *[f"{t:.2f} s" for t in (plain, guarded, guarded - plain)],
            )

    def packing(self) -> None:
        """The baseline is the lower bound: memory times time, over capacity."""
        chance = random.Random(1)
        sizes = [100, 250, 500, 1000, 2000, 4000, 6000]
        tests = [(chance.choice(sizes), round(chance.uniform(0.1, 1), 2)) for _ in range(200)]
        body = "\n".join(
            f"gpuguard_add_test(NAME t{i} COMMAND sleep {seconds} GPU_MEMORY {mib}MiB)"
            for i, (mib, seconds) in enumerate(tests)
        )
        ctest = [*self.ctest("packing", body), "-j64"]
        bound = sum(mib * seconds for mib, seconds in tests) / CAPACITY
        for label in ("first", "second"):
            took = run(ctest, self.described)
            print_row(
                f"200 sleeping tests, {label} run",
                f"{bound:.1f} s (bound)",
                f"{took:.1f} s",
                f"{took / bound:.2f} times",
            )

    def configuring(self) -> None:
        """Needs nvcc and MPI."""
        common = f"find_package(MPI REQUIRED)\nadd_executable(square {ROOT}/examples/minimal/square.cu)\n"
        bodies = {
            "plain": common + "add_test(NAME t COMMAND square)",
            "guarded": common
            + "gpuguard_check_cuda()\ngpuguard_check_mpi()\ngpuguard_add_test(NAME t COMMAND square)",
        }

        def first(name: str) -> float:
            shutil.rmtree(self.work / name, ignore_errors=True)
            return configure(self.work / name, bodies[name], self.gpuguard, "CXX CUDA")

        plain, guarded = side_by_side(2, *[partial(first, name) for name in bodies])
        print_row(
            "First configure, CUDA + MPI",
            f"{plain:.2f} s",
            f"{guarded:.2f} s",
            f"{guarded / plain:.2f} times",
        )
        plain, guarded = side_by_side(
            5, *[partial(run, ["cmake", self.work / name / "build"]) for name in bodies]
        )
        print_row("Second configure", *[f"{t:.2f} s" for t in (plain, guarded, guarded - plain)])


def main() -> None:
    without_gpu = ["launcher", "memory", "listing", "packing", "configuring"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuguard", type=Path, help="the gpuguard program")
    parser.add_argument("--only", nargs="+", choices=[*without_gpu, "gpu"], default=without_gpu)
    parser.add_argument(
        "--earlier",
        type=Path,
        help="the source of another release, built in build/src, to time its launcher too",
    )
    arguments = parser.parse_args()
    earlier = arguments.earlier and arguments.earlier.resolve()
    with tempfile.TemporaryDirectory() as work:
        benchmarks = Benchmarks(Path(work), arguments.gpuguard.resolve(), earlier)
        print_heading("What", "Unguarded", "Guarded", "Cost")
        for name in arguments.only:
            getattr(benchmarks, name)()


if __name__ == "__main__":
    main()
