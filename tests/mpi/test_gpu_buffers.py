"""Device-buffer transfers through real MPI libraries, over a driver whose memory really faults."""

import pytest
from harness import ROOT, run

UNAWARE = "mpi-not-gpu-aware"


@pytest.fixture(scope="module")
def driver(tmp_path_factory):
    directory = tmp_path_factory.mktemp("driver")
    source = ROOT / "fixtures" / "mpi-device" / "cuda.c"
    run("cc", "-shared", "-fPIC", source, "-o", directory / "libcuda.so.1")
    return directory


@pytest.fixture
def answer(project, driver):
    """Configures with the stand-in driver, and gives what the project read right after the call."""
    project.env["LD_LIBRARY_PATH"] = driver

    def configure(uses, *options, before="", **env):
        project.lists(
            f"find_package(MPI REQUIRED)\n{before}\n"
            f"gpuguard_check_mpi({uses} GPU_AWARE_VARIABLE aware)\n"
            'message(STATUS "aware=${aware}")',
            "C",
        )
        # Another mask stands for another machine, whose answer may not come from the cache.
        env["CUDA_VISIBLE_DEVICES"] = ",".join(map(str, env.values()))
        return project.configure(*options, env=env).stdout.partition("aware=")[2].split()[0]

    return configure


def test_device_pointers_crash_a_library_without_cuda_support(project, real_mpi, answer):
    project.use_cmake("cmake-3.22")
    assert answer("USES gpu-buffers", *real_mpi("mpich")) == "no"
    assert list(project.findings()) == [UNAWARE]
    assert project.report["checks"]["mpi-gpu-buffers"]["result"] == "fail"
    assert "transfer=crashed" in (project.binary / "gpuguard/probes/mpi_gpu.log").read_text()
    assert list(project.binary.glob("gpuguard/probes/core*")) == []

    # A project that only asks will adapt to the answer.
    assert answer("USES host-buffers") == "no"
    assert (project.findings(), UNAWARE in project.findings("note")) == ({}, True)

    assert answer("USES gpu-buffers", STANDIN_CUDA_ERROR=100) == "unknown"
    assert "no usable GPU" in project.report["checks"]["mpi-gpu-buffers"]["reason"]
    assert answer("USES gpu-buffers", STANDIN_FULL=1) == "unknown"
    assert project.findings() == {}
    assert answer("USES gpu-buffers", "-DGPUGUARD_ENABLE=OFF") == "unknown"


def test_the_transfer_outranks_a_library_that_wrongly_denies_support(project, real_mpi, answer):
    assert answer("USES gpu-buffers", *real_mpi("mpich"), STANDIN_REACHABLE="plain") == "yes"
    assert (project.report["facts"]["mpi_cuda_aware"], project.findings()) == ("no", {})


def test_the_transfer_outranks_a_library_that_wrongly_claims_support(project, real_mpi, answer):
    # conda-forge builds the support in, and switches it off in a parameter file.
    project.use_cmake("cmake-newest")
    assert answer("USES gpu-buffers", *real_mpi("openmpi-4.1.6")) == "no"
    assert project.report["facts"]["mpi_cuda_aware"] == "yes"
    assert "OMPI_MCA_opal_cuda_support=true" in project.findings()[UNAWARE]["fix"]


def test_async_allocations_that_mpi_cannot_share(project, real_mpi, answer):
    kokkos = "set(Kokkos_ENABLE_IMPL_CUDA_MALLOC_ASYNC ON)"
    answer("USES gpu-buffers", *real_mpi("mpich"), before=kokkos, STANDIN_REACHABLE="plain")
    assert list(project.findings()) == ["mpi-not-pool-aware"]
    answer("USES memory-pools", STANDIN_REACHABLE="plain pool")
    assert (project.report["facts"]["mpi_pool_aware"], project.findings()) == ("yes", {})
