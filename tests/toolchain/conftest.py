"""Real compilers for the tool-chain cases, and projects that spare them enabling CUDA."""

import shutil

import pytest
from harness import Project, missing, toolchain


@pytest.fixture(scope="session")
def nvcc_12():
    return toolchain("nvcc-12.4") / "bin/nvcc"


@pytest.fixture(scope="session")
def nvcc_13():
    return toolchain("nvcc-13.2") / "bin/nvcc"


@pytest.fixture(scope="session")
def gcc_13():
    return toolchain("gcc-13.3.0") / "bin/x86_64-conda-linux-gnu-g++"


@pytest.fixture(scope="session")
def gcc_14():
    return toolchain("gcc-14.4.0") / "bin/x86_64-conda-linux-gnu-g++"


@pytest.fixture(scope="session")
def gcc_12():
    """A distribution's compiler: unlike conda-forge's, it links with a libstdc++ of its own age."""
    return shutil.which("g++-12") or missing("g++-12")


@pytest.fixture
def preflight(project):
    """Runs the check as it runs before CUDA is enabled; returns the findings of any severity."""

    def check(nvcc, host=None, flags="", **options):
        shutil.rmtree(project.binary, ignore_errors=True)
        project.lists("gpuguard_check_cuda()").configure(
            f"-DCMAKE_CUDA_COMPILER={nvcc}",
            f"-DCMAKE_CUDA_HOST_COMPILER={host or ''}",
            f"-DCMAKE_CUDA_FLAGS={flags}",
            **options,
        )
        return project.findings("note", "warning", "error")

    return check


@pytest.fixture(scope="session")
def enabled(tmp_path_factory, nvcc_13):
    """Configures a body in one shared tree with CUDA 13.2 enabled; returns the project."""
    if not shutil.which("g++"):
        missing("g++")
    project = Project(tmp_path_factory.mktemp("toolchain"), "cmake-3.22")
    project.write("k.cu", "__global__ void k() {}\n")

    def configure(body="", *args):
        project.lists(f"gpuguard_check_cuda()\nadd_library(k k.cu)\n{body}\n", "CXX CUDA")
        project.configure(
            f"-DCMAKE_CUDA_COMPILER={nvcc_13}",
            *("-DCMAKE_CUDA_ARCHITECTURES=80", "-DGPUGUARD_DEVICES=none"),
            *("-DCMAKE_CUDA_FLAGS=", "-DCMAKE_CXX_FLAGS=", *args),
        )
        return project

    configure()
    return configure
