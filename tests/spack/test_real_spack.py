"""The recipes under the `spack` on PATH: offline, on external packages, in scratch directories.

Spack indexes its recipes on first use, which takes minutes; set SPACK_USER_CACHE_PATH to keep that.
"""

import json
import os
import re
import shutil
from pathlib import Path

import pytest
from harness import ROOT, run

pytestmark = pytest.mark.skipif(not shutil.which("spack"), reason="spack is not on PATH")
NVCC = shutil.which("nvcc")
FFT = "gpuguardfft+cuda cuda_arch=80" if NVCC else "gpuguardfft~cuda"
GUARD = "^gpuguard build_type=Debug"  # An unoptimised companion builds sooner.
PLAIN_RECIPE = """
from spack.package import *

try:
    from spack_repo.builtin.build_systems.cmake import CMakePackage
except ImportError:
    pass


class Plainsuite(CMakePackage):
    git = "{git}"
    version("develop")
    depends_on("gpuguard", type="build")

    def cmake_args(self):
        return self.spec["gpuguard"].package.dependent_cmake_args(self.spec)

    def setup_build_environment(self, env):
        env.set("LD_LIBRARY_PATH", "{driver}")
"""


def external(name, version, prefix="/usr", variants=""):
    spec = {"spec": f"{name}@={version} {variants}", "prefix": str(prefix)}
    return {name: {"buildable": False, "externals": [spec]}}


def program(name, command, pattern=r"\d+(\.\d+)+", variants=""):
    version = re.search(pattern, run(command, "--version").output)[0]
    return external(name, version, Path(shutil.which(command)).parent.parent, variants)


def library(name, module):
    ask = ("pkg-config", module)
    version, prefix = (run(*ask, o).stdout.strip() for o in ("--modversion", "--variable=prefix"))
    return external(name, version, prefix or "/usr")


def externals():
    """This machine's tools. Open MPI is said to be +cuda, as heffte demands, whatever it is."""
    found = {"mpi": {"require": "openmpi"}}
    found |= program("cmake", "cmake") | program("gmake", "make")
    found |= program("openmpi", "ompi_info", variants="+cuda")
    found |= library("fftw", "fftw3") | library("googletest", "gtest")
    version = re.search(r", V([\d.]+)", run(NVCC, "--version").stdout)[1] if NVCC else "12.4.0"
    return found | external("cuda", version, Path(NVCC or "/no/bin/nvcc").resolve().parent.parent)


def compiler_wrapper(builtin, source_cache):
    """Newer recipes would download this, so they get the copy from an earlier installation."""
    recipe = Path(builtin, "packages/compiler_wrapper")
    if (recipe / "cc.sh").exists():
        return {}
    ask = "import spack.caches; print(spack.caches.fetch_cache_location())"
    cache = Path(run("spack", "python", "-c", ask).stdout.strip())
    releases = re.findall(r'"([\d.]+)",\s*sha256="(\w+)"', (recipe / "package.py").read_text())
    for version, checksum in releases:
        for archive in cache.glob(f"_source-cache/archive/*/{checksum}.*"):
            copy = source_cache / archive.relative_to(cache)
            copy.parent.mkdir(parents=True)
            shutil.copy(archive, copy)
            return {"compiler-wrapper": {"require": f"@={version}"}}
    pytest.skip("run `spack fetch compiler-wrapper` first")


def snapshot(path):
    """Spack builds what is committed, so this commits the working tree in a copy."""
    for name in run("git", "-C", ROOT, "ls-files", "-co", "--exclude-standard").stdout.splitlines():
        if (ROOT / name).is_file():
            (path / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, path / name)
    return commit(path)


def commit(path):
    git = ("git", "-C", path, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--message=snapshot")
    return path


class Spack:
    def __init__(self, scratch):
        self.scratch = scratch
        self.env = {
            "SPACK_ENV": None,
            "SPACK_DISABLE_LOCAL_CONFIG": None,
            "SPACK_USER_CONFIG_PATH": scratch / "config",
            "SPACK_SYSTEM_CONFIG_PATH": scratch / "system",
            "SPACK_USER_CACHE_PATH": os.environ.get("SPACK_USER_CACHE_PATH", scratch / "cache"),
            "GPUGUARD_STATE_DIR": scratch / "state",
        }
        # Asked under the caller's configuration, since Spack 1.x would clone a missing one.
        builtin = re.search(r"(?m)\bbuiltin\b.*?\s(/.*?) *$", run("spack", "repo", "list").stdout)
        if not builtin:
            pytest.skip("spack has no builtin repository on this machine")
        ours = snapshot(scratch / "checkout") / "spack"
        repos = {"gpuguard": f"{ours}/spack_repo/gpuguard", "builtin": builtin[1]}
        packages = externals()
        if run("spack", "--version").stdout.startswith("0."):
            repos = [str(ours), builtin[1]]
        else:
            packages |= compiler_wrapper(builtin[1], scratch / "source_cache")
        self.configure("bootstrap", {"enable": False})
        self.configure("mirrors", {}, replace=True)
        self.configure("upstreams", {}, replace=True)
        self.configure("repos", repos, replace=True)
        self.configure("packages", packages)
        self.configure("modules", {"default": {"enable": []}}, replace=True)
        places = {name: str(scratch / name) for name in ("test_stage", "source_cache")}
        places["install_tree"] = {"root": str(scratch / "store")}
        self.configure("config", {**places, "build_stage": [str(scratch / "stage")]})
        self("compiler", "find", "--scope=user", Path(shutil.which("gcc")).parent)

    def configure(self, section, value, replace=False):
        file = self.scratch / "config" / f"{section}.yaml"
        file.parent.mkdir(exist_ok=True)
        file.write_text(f"{section}{'::' if replace else ':'} {json.dumps(value)}\n")

    def __call__(self, *args, env=None):
        return run("spack", *args, env=self.env | (env or {}), cwd=self.scratch, timeout=3600)


@pytest.fixture(scope="module")
def spack(tmp_path_factory):
    return Spack(tmp_path_factory.mktemp("spack"))


@pytest.fixture(scope="module")
def installed(spack):
    """Installs the FFT suite with its tests, and gives its build directory."""
    spec = f"{FFT} {GUARD}".split()
    spack("install", "-j8", "--test=root", "--keep-stage", "--show-log-on-error", *spec)
    (report,) = spack.scratch.glob("stage/**/*gpuguardfft*/spack-build-*/gpuguard/report.json")
    return report.parent.parent


def test_the_fft_suite_runs_guarded(spack, installed):
    log = (installed / "Testing/Temporary/LastTest.log").read_text()
    assert "Test Passed." in log
    assert "Test Failed." not in log
    assert list(installed.glob("gpuguard/runs/*"))
    assert "/GpuGuardInject.cmake" in (installed / "CMakeCache.txt").read_text()
    if NVCC:
        commands = re.findall(r"(?m)^\d+/\d+ Test: gpu\..*\nCommand: \"(.*?)\"", log)
        (launcher,) = spack.scratch.glob("store/**/gpuguard-develop-*/bin/gpuguard")
        assert len(commands) > 5
        assert set(commands) == {str(launcher)}


def test_the_spec_is_compared_with_the_build(installed):
    report = json.loads((installed / "gpuguard/report.json").read_text())
    checks = {name: check["result"] for name, check in report["checks"].items()}
    truthful = report["facts"]["mpi_cuda_aware"] != "no"
    assert checks["mpi-expected"] == ("pass" if truthful else "fail")
    if NVCC:
        assert checks["cuda-expected"] == "pass"


def test_a_first_run_is_parallel_and_fits(spack, installed, suite, standin):
    """The package knows nothing of GpuGuard, and its eight tests would fill the card twice."""
    tests = "".join(f"add_test(t{i} {suite.user} 1800 4)\n" for i in range(8))
    head = "cmake_minimum_required(VERSION 3.22)\nproject(plain NONE)\nenable_testing()\n"
    suite.write("CMakeLists.txt", f"{head}install(FILES CMakeLists.txt DESTINATION share)\n{tests}")
    recipe = spack.scratch / "checkout/spack/spack_repo/gpuguard/packages/plainsuite/package.py"
    recipe.parent.mkdir()
    recipe.write_text(PLAIN_RECIPE.format(git=commit(suite.source).as_uri(), driver=standin))
    env = {name: value for name, value in suite.env.items() if name != "GPUGUARD_EXECUTABLE"}
    spec = f"plainsuite {GUARD}".split()
    spack("install", "-j8", "--test=root", "--keep-stage", "--show-log-on-error", *spec, env=env)
    (log,) = spack.scratch.glob("stage/**/*plainsuite*/**/LastTest.log")
    assert log.read_text().count("Test Passed.") == 8
    use = suite.use()[0]
    assert use.mib >= 3 * 1800 and use.refused == 0


def test_the_stand_alone_tests_pass(spack, installed):
    spack("test", "run", "--alias=guards", "gpuguard", "gpuguardfft")
    results = spack("test", "results", "--logs", "guards").output
    assert "PASSED: Gpuguard::test_scheduling" in results
    assert "PASSED: Gpuguardfft::test_transforms" in results


def test_the_heffte_overlay(spack):
    script = spack.scratch / "arguments.py"
    script.write_text(
        "import spack.concretize, spack.spec\n"
        "spec = spack.spec.Spec('heffte@2.4.0+cuda cuda_arch=80,90')\n"
        "solve = getattr(spack.concretize, 'concretize_one', None) or spack.spec.Spec.concretized\n"
        "print(*solve(spec).package.cmake_args(), sep='\\n')\n"
    )
    # The builtin recipe gives an empty argument for a variant that the spec lacks.
    lines = filter(None, spack("python", script).stdout.splitlines())
    arguments = [re.fullmatch(r"-D(\w+)(?::\w+)?=(.*)", line).groups() for line in lines]
    values = dict(arguments)
    assert len(values) == len(arguments)
    assert values["Heffte_ENABLE_CUDA"] == "ON"
    assert values["Heffte_SEQUENTIAL_TESTING"] == "OFF"
    assert values["CMAKE_CUDA_ARCHITECTURES"] == "80;90"
    assert values["CMAKE_PROJECT_INCLUDE_BEFORE"].endswith("/GpuGuardInject.cmake")
