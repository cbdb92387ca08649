"""Configures, builds and tests mini-projects with the real cmake and ctest."""

import json
import os
import re
import subprocess
import textwrap
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
MODULES = ROOT / "cmake" / "Modules"
TOOLCHAINS = Path(os.environ.get("GPUGUARD_TOOLCHAINS", Path.home() / ".cache/gpuguard/toolchains"))
# Cases that build the companion share one build of it, and leave the user's own cache alone.
CACHE = Path(os.environ.get("TEST_BUILD_DIR", ROOT / "build")) / "tests" / "cache"
CMAKE_RELEASES = ["cmake-3.22", "cmake-3.25", "cmake-newest"]
MPIS = ["openmpi-4.1.6", "openmpi-5", "mpich"]
PERMISSIONS = {
    "OMPI_ALLOW_RUN_AS_ROOT": 1,
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": 1,
    "OMPI_MCA_plm_rsh_agent": "false",
    "OMPI_MCA_rmaps_base_oversubscribe": 1,
    "PRTE_MCA_rmaps_default_mapping_policy": "core:oversubscribe",
}


def missing(what):
    """Skips a test whose tool is absent, except in CI, which installs them all."""
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"{what} is not installed")


def toolchain(name):
    """The prefix of a release in toolchains.txt; see scripts/install-toolchains."""
    prefix = TOOLCHAINS / name
    if not (prefix / ".packages").exists():
        missing(name)
    return prefix


def environment(*layers):
    """The caller's environment without what would steer a test, plus layers; None unsets."""
    steering = ("GPUGUARD_", "CTEST_", "CUDA_VISIBLE_", "CUDAARCHS", "STANDIN_", "SLURM_", "MAKE")
    env = {k: v for k, v in os.environ.items() if not k.startswith(steering)}
    env["HWLOC_COMPONENTS"] = "-gl"
    env["XDG_CACHE_HOME"] = CACHE
    for layer in layers:
        env.update(layer or {})
    return {k: str(v) for k, v in env.items() if v is not None}


@dataclass
class Result:
    code: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr

    @property
    def text(self):
        """The output on one line, to undo CMake's wrapping of messages."""
        return " ".join(self.output.split())

    @property
    def ctests_own(self):
        """A waiting test writes to ctest's output whenever it likes, also within a line."""
        return re.sub(r"gpuguard: gpu-busy: \S+ is waiting: .*\n", "", self.stdout)

    @property
    def verdicts(self):
        """What ctest said of each test, by name: Passed, Failed, Skipped, Timeout..."""
        line = r"Test +#\d+: (.*?) \.+ *(?:\*\*\*)?(.*?) +[\d.]+ sec"
        return dict(re.findall(line, self.ctests_own))

    def under(self, test):
        """What `ctest --output-on-failure` printed under a test."""
        start = rf"Test +#\d+: {re.escape(test)} \.+.*?sec\n"
        end = r"(?=^ +Start +\d+: |^ *\d+/\d+ Test |^\d+% tests passed)"
        return re.search(f"{start}(.*?){end}", self.stdout, re.DOTALL | re.MULTILINE)[1]

    def causes(self, test):
        return re.findall(r"(?m)^gpuguard: ([a-z-]+): ", self.under(test))


def run(*command, env=None, cwd=None, ok=True, timeout=300):
    """Runs a command. ok=True demands success, ok=False failure, ok=None neither."""
    done = subprocess.run(
        [str(part) for part in command],
        env=environment(env),
        cwd=cwd,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        errors="replace",
        timeout=timeout,
        check=False,
    )
    result = Result(done.returncode, done.stdout, done.stderr)
    if ok is not None:
        assert (result.code == 0) == ok, f"{command} exited with {result.code}:\n{result.output}"
    return result


class Project:
    """A mini-project in a scratch directory. `env` applies to every command."""

    def __init__(self, directory, cmake=None):
        self.source = Path(directory) / "source"
        self.binary = Path(directory) / "build"
        self.env = {}
        self.bin = ""
        if cmake:
            self.use_cmake(cmake)

    def use_cmake(self, release):
        self.bin = f"{toolchain(release)}/bin/"
        return self

    def write(self, name, text):
        path = self.source / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text))
        return path

    def lists(self, body, languages="NONE"):
        """Writes a CMakeLists.txt that includes GpuGuard and goes on with `body`."""
        self.write(
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.22)\n"
            f"project(case LANGUAGES {languages})\n"
            "enable_testing()\n"
            f'include("{MODULES}/GpuGuard.cmake")\n' + textwrap.dedent(body),
        )
        return self

    def tool(self, name, *args, env=None, **options):
        return run(self.bin + name, *args, env={**self.env, **(env or {})}, **options)

    def configure(self, *args, **options):
        """Configures under -Werror=dev. On success, stderr may hold only GpuGuard's findings."""
        result = self.tool(
            "cmake",
            *("-Werror=dev", "--no-warn-unused-cli", "-S", self.source, "-B", self.binary),
            *args,
            **options,
        )
        # CMake 4.4 renamed both options, and says so; older releases know only these names.
        result.stderr = re.sub(r"(?m)^The \S+ option is deprecated\..*\n", "", result.stderr)
        if result.code == 0:
            for block in re.split(r"^(?=CMake )", result.stderr, flags=re.MULTILINE):
                assert not block.strip() or "gpuguard: " in block, f"unexpected stderr:\n{block}"
        return result

    def build(self, *args, **options):
        return self.tool("cmake", "--build", self.binary, *args, **options)

    def ctest(self, *args, cwd=None, **options):
        return self.tool("ctest", *args, cwd=cwd or self.binary, **options)

    @property
    def report(self):
        return json.loads((self.binary / "gpuguard" / "report.json").read_text())

    def findings(self, *severities):
        """The report's findings by id; by default the warnings and errors."""
        wanted = severities or ("warning", "error")
        return {f["id"]: f for f in self.report["findings"] if f["severity"] in wanted}
