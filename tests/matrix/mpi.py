#!/usr/bin/env python3
"""Holds gpuguard_check_mpi against what real Open MPI and MPICH releases do.

Each release is installed from conda-forge with micromamba. For each defect that has a probe, a
program in fixtures/mpi-reproducers gives the truth, and two verdicts are compared with it: that of
a real configure, and that of the version ranges alone. Exits 1 on a miss or a false alarm.
"""

import argparse
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TOOLCHAINS = Path(os.environ.get("GPUGUARD_TOOLCHAINS", Path.home() / ".cache/gpuguard/toolchains"))
OPENMPI = "3.1.0 4.0.2 4.0.5 4.1.1 4.1.2 4.1.4 4.1.6 5.0.6 5.0.8 5.0.10 5.0.11".split()
MPICH = "3.2.1 3.4.3 4.0.2 4.3.2".split()
RELEASES = [f"openmpi-{v}" for v in OPENMPI] + [f"mpich-{v}" for v in MPICH]
# These have another name in tests/toolchains.txt.
PREFIXES = {"openmpi-5.0.8": "openmpi-5", "mpich-4.3.2": "mpich"}
USES = "io;fortran;topologies;persistent"
FORTRAN = "fortran-get-status"
DEFECTS = [
    "unsigned-long-minmax",
    "alltoallv-in-place",
    "split-type-key",
    "neighbor-periodic",
    "ineighbor-periodic",
    "bsend-init-stale",
    "testall-hides-errors",
    "io-seek-end",
    "io-read-overlap",
    FORTRAN,
]
ENVIRONMENT = {
    # conda-forge's wrappers name conda-forge's compilers.
    "OMPI_CC": "cc",
    "OMPI_FC": "gfortran",
    "MPICH_CC": "cc",
    "MPICH_FC": "gfortran",
    "HWLOC_COMPONENTS": "-gl",
    "OMPI_MCA_plm_rsh_agent": "false",
    "OMPI_MCA_mpi_yield_when_idle": "1",
}


def run(*command: str | Path, cwd: Path, check: bool = True) -> str:
    done = subprocess.run(
        command,
        cwd=cwd,
        env={**os.environ, **ENVIRONMENT},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=900,
        check=False,
    )
    if check and done.returncode != 0:
        sys.exit(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return done.stdout


def install(release: str) -> Path:
    prefix = TOOLCHAINS / PREFIXES.get(release, release)
    if (prefix / "bin" / "mpiexec").exists():
        return prefix
    if not shutil.which("micromamba"):
        sys.exit(f"{release} is not installed, and micromamba is not on PATH")
    if re.search(rf"^{re.escape(prefix.name)} ", (ROOT / "tests/toolchains.txt").read_text(), re.M):
        run(ROOT / "scripts/install-toolchains", prefix.name, cwd=ROOT)
    else:
        channel = ("--override-channels", "--channel", "conda-forge")
        package = release.replace("-", "==")
        run("micromamba", "create", "--yes", "--prefix", prefix, *channel, package, cwd=ROOT)
    return prefix


def truths(release: str, prefix: Path, work: Path) -> dict[str, bool]:
    """Whether each reproducer shows its defect. One that gives no answer is left out."""
    sources, rpath = ROOT / "fixtures/mpi-reproducers", f"-Wl,-rpath,{prefix}/lib"
    run(prefix / "bin/mpicc", sources / "reproduce.c", rpath, "-o", "c", cwd=work)
    run(prefix / "bin/mpifort", sources / "reproduce.f90", rpath, "-o", "f", cwd=work, check=False)
    flags = []
    if release.startswith("openmpi"):
        flags = ["--allow-run-as-root", "--oversubscribe", "--bind-to", "none"]
        if not release.startswith("openmpi-3"):
            flags += ["--mca", "fcoll", "vulcan"]
    found = {}
    for defect in DEFECTS:
        program = work / ("f" if defect == FORTRAN else "c")
        command: list[str | Path] = [prefix / "bin/mpiexec", *flags, "-n", "2", program, defect]
        answers = re.findall(
            r"truth=(ok|defect)", run("timeout", "60", *command, cwd=work, check=False)
        )
        if "defect" in answers or len(answers) == 2:
            found[defect] = "defect" in answers
    return found


def configure(prefix: Path, work: Path) -> tuple[dict[str, str], set[str]]:
    """The facts and the warnings of a real configure."""
    (work / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.22)\nproject(matrix C Fortran)\n"
        f'include("{ROOT}/cmake/Modules/GpuGuard.cmake")\n'
        f"find_package(MPI)\ngpuguard_check_mpi(USES {USES})\n"
    )
    programs = {
        "MPI_C_COMPILER": "mpicc",
        "MPI_Fortran_COMPILER": "mpifort",
        "MPIEXEC_EXECUTABLE": "mpiexec",
    }
    run("cmake", "-B", "build", *(f"-D{k}={prefix}/bin/{v}" for k, v in programs.items()), cwd=work)
    report = json.loads((work / "build/gpuguard/report.json").read_text())
    return report["facts"], {f["id"] for f in report["findings"] if f["severity"] == "warning"}


def by_version(facts: dict[str, str], work: Path) -> set[str]:
    """The warnings that the ranges give when no probe runs."""
    known = (f"-D{k}={facts[k]}" for k in ("mpi_implementation", "mpi_version", "mpi_yaksa"))
    script = ROOT / "fixtures/mpi-rules/apply.cmake"
    output = run("cmake", *known, f"-Dmpi_uses={USES}", "-P", script, cwd=work)
    return set(output.partition("IDS_warning=")[2].splitlines()[0].split(";"))


def rules_of(defect: str) -> set[str]:
    text = "".join(path.read_text() for path in ROOT.glob("cmake/rules/*.cmake"))
    return set(re.findall(rf"ID (\S+)\n(?:  .*\n)*?  PROBE {defect}\n", text))


def compare(release: str, totals: Counter[str]) -> None:
    prefix = install(release)
    with tempfile.TemporaryDirectory() as directory:
        work = Path(directory)
        truth = truths(release, prefix, work)
        facts, warned = configure(prefix, work)
        ranged = by_version(facts, work)
    problems = [f"{d}: the reproducer gave no answer" for d in DEFECTS if d not in truth]
    totals["untested"] += len(problems)
    for defect, present in truth.items():
        totals["cases"] += 1
        totals["defects"] += present
        if facts["mpi_" + defect.replace("-", "_")] == "unknown":
            totals["unprobed"] += 1
            problems.append(f"{defect}: the probe gave no answer")
        for way, warnings in (("probe", warned), ("version", ranged)):
            if bool(rules_of(defect) & warnings) != present:
                totals["wrong"] += 1
                problems.append(f"{defect}: {'miss' if present else 'false alarm'} by {way}")
    # The launcher is the library's own, so any complaint about the set-up is false.
    for finding in sorted(w for w in warned if w.startswith("mpi-")):
        totals["wrong"] += 1
        problems.append(f"{finding}: false alarm")
    print(f"{release}: {', '.join(d for d in truth if truth[d]) or 'no defect'}", flush=True)
    for problem in problems:
        print(f"  ! {problem}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("releases", nargs="*", help=f"default: {' '.join(RELEASES)}")
    releases = parser.parse_args().releases or RELEASES
    for release in releases:
        if not re.fullmatch(r"(openmpi|mpich)-\d+(\.\d+)*", release):
            parser.error(f"'{release}' is not a release, such as openmpi-4.1.6 or mpich-4.3.2")
    totals: Counter[str] = Counter()
    for release in releases:
        compare(release, totals)
    print(
        f"{len(releases)} releases, {totals['cases']} cases, {totals['defects']} defects: "
        f"{totals['wrong']} wrong verdicts, {totals['unprobed']} not probed, "
        f"{totals['untested']} without a truth"
    )
    return int(totals["wrong"] > 0 or totals["cases"] == 0)


if __name__ == "__main__":
    sys.exit(main())
