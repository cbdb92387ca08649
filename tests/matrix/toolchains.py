#!/usr/bin/env python3
"""Compares GpuGuard's verdict on real pairs of nvcc and GCC with whether they compile.

Installs the releases from conda-forge with micromamba, under $GPUGUARD_TOOLCHAINS (default:
~/.cache/gpuguard/toolchains). Exits with 1 on a miss or a false alarm.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
HOME = Path(os.environ.get("GPUGUARD_TOOLCHAINS", Path.home() / ".cache/gpuguard/toolchains"))
NVCC = ["12.0", "12.4", "12.9", "13.2"]
GCC = ["10.3.0", "12.4.0", "13.2.0", "13.3.0", "15.2.0"]
OVERRIDE = "-allow-unsupported-compiler"

WORKS = "works"
BUILD_FAILS = "build fails"
CONFIGURE_FAILS = "configure fails"


@dataclass(frozen=True)
class Outcome:
    """What GpuGuard foretold and what then happened."""

    verdict: str
    truth: str
    message: str


def install(name: str, packages: str) -> Path:
    """Leaves the same stamp as scripts/install-toolchains, so the two share their prefixes."""
    prefix = HOME / name
    stamp = prefix / ".packages"
    if not stamp.exists() or stamp.read_text().strip() != packages:
        if not shutil.which("micromamba"):
            sys.exit("toolchains.py: micromamba is not on PATH; see https://mamba.readthedocs.io")
        command = ["micromamba", "create", "--quiet", "--yes", "--prefix", str(prefix)]
        channel = ["--override-channels", "--channel", "conda-forge"]
        subprocess.run(command + channel + packages.split(), stdin=subprocess.DEVNULL, check=True)
        stamp.write_text(packages + "\n")
    return prefix


def install_nvcc(version: str) -> Path:
    packages = f"cuda-version={version} cuda-nvcc-impl cuda-cudart-dev cuda-cudart-static"
    return install(f"nvcc-{version}", packages) / "bin/nvcc"


def install_gcc(version: str) -> Path:
    prefix = install(f"gcc-{version}", f"gxx_impl_linux-64={version} sysroot_linux-64=2.28")
    return prefix / "bin/x86_64-conda-linux-gnu-g++"


def succeeds(*command: str) -> bool:
    steering = ("GPUGUARD_", "CUDA", "NVCC_")
    env = {k: v for k, v in os.environ.items() if not k.startswith(steering)}
    done = subprocess.run(command, env=env, capture_output=True, timeout=600, check=False)
    return done.returncode == 0


def try_pair(nvcc: Path, gxx: Path, flags: str = "") -> Outcome:
    """Configures and builds fixtures/toolchain, a project that knows nothing of GpuGuard."""
    with tempfile.TemporaryDirectory() as binary:
        configured = succeeds(
            *("cmake", "-Werror=dev", "-S", str(ROOT / "fixtures/toolchain"), "-B", binary),
            f"-DCMAKE_PROJECT_INCLUDE_BEFORE={ROOT}/cmake/Modules/GpuGuardInject.cmake",
            f"-DCMAKE_CUDA_COMPILER={nvcc}",
            f"-DCMAKE_CUDA_HOST_COMPILER={gxx}",
            f"-DCMAKE_CUDA_FLAGS={flags}",
            "-DCMAKE_CUDA_ARCHITECTURES=80",
            "-DGPUGUARD_DEVICES=none",
        )
        truth = CONFIGURE_FAILS
        if configured:
            built = succeeds("cmake", "--build", binary, "--target", "headers")
            truth = WORKS if built else BUILD_FAILS
        report = Path(binary, "gpuguard/report.json")
        findings = json.loads(report.read_text())["findings"] if report.exists() else []
    for severity, verdict in (("error", CONFIGURE_FAILS), ("warning", BUILD_FAILS)):
        for finding in findings:
            if finding["severity"] == severity:
                return Outcome(verdict, truth, f"{finding['id']}: {finding['message']}")
    return Outcome(WORKS, truth, "")


def try_versions(nvcc: str, gcc: str) -> list[Outcome]:
    """Tries a pair as it is and, if it does not configure, with nvcc's check overridden."""
    tools = install_nvcc(nvcc), install_gcc(gcc)
    outcomes = [try_pair(*tools)]
    if outcomes[0].truth == CONFIGURE_FAILS:
        outcomes.append(try_pair(*tools, OVERRIDE))
    for label, outcome in zip(("", f" {OVERRIDE}"), outcomes, strict=False):
        agreed = "agreed" if outcome.verdict == outcome.truth else f"WRONG, said {outcome.verdict}"
        print(f"nvcc {nvcc}, GCC {gcc}{label}: {outcome.truth}: {agreed}", flush=True)
        if outcome.message:
            print(f"    {outcome.message}", flush=True)
    return outcomes


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--nvcc", nargs="+", default=NVCC, metavar="VERSION")
    parser.add_argument("--gcc", nargs="+", default=GCC, metavar="VERSION")
    parser.add_argument("--jobs", type=int, default=2, help="pairs to try at once")
    args = parser.parse_args()
    if args.jobs < 1:
        parser.error("--jobs must be at least 1")
    for version in args.nvcc:
        install_nvcc(version)
    for version in args.gcc:
        install_gcc(version)

    with ThreadPoolExecutor(args.jobs) as pool:
        jobs = [pool.submit(try_versions, nvcc, gcc) for nvcc in args.nvcc for gcc in args.gcc]
    outcomes = [outcome for job in jobs for outcome in job.result()]
    wrong = [outcome for outcome in outcomes if outcome.verdict != outcome.truth]
    alarms = sum(outcome.truth == WORKS for outcome in wrong)
    print(f"{len(outcomes)} cases, {len(wrong) - alarms} misses, {alarms} false alarms")
    return 1 if wrong else 0


if __name__ == "__main__":
    sys.exit(main())
