#!/usr/bin/env python3
"""Measures the CPU time that a first and a second build tree spend on the companion."""

import argparse
import os
import sys
import tempfile
from pathlib import Path

from common import ROOT, print_heading, print_row, run

PROJECT = f"""cmake_minimum_required(VERSION 3.22)
project(benchmark NONE)
enable_testing()
include("{ROOT}/cmake/Modules/GpuGuard.cmake")
gpuguard_add_test(NAME t COMMAND true)
"""


def cpu_seconds() -> float:
    times = os.times()
    return times.children_user + times.children_system


def cost_of_tree(work: Path, name: str) -> float:
    """Configure and build, of a project that has nothing else to build."""
    cache = {"XDG_CACHE_HOME": str(work / "cache")}
    start = cpu_seconds()
    run(["cmake", "-S", work, "-B", work / name], cache)
    run(["cmake", "--build", work / name, "--parallel", "2"], cache)
    seconds = cpu_seconds() - start
    run([work / name / "gpuguard/companion/gpuguard", "--version"])
    return seconds


def main() -> None:
    argparse.ArgumentParser(description=__doc__).parse_args()
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        (work / "CMakeLists.txt").write_text(PROJECT)
        first = cost_of_tree(work, "first")
        if not (work / "cache").exists():
            sys.exit("An installed GpuGuard served the first tree, so nothing was compiled.")
        second = cost_of_tree(work, "second")
    print_heading("First tree, CPU", "Second tree, CPU", "Second over first")
    print_row(f"{first:.1f} s", f"{second:.2f} s", f"{100 * second / first:.1f}%")


if __name__ == "__main__":
    main()
