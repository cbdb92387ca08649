"""gpuguard_check_mpi against real Open MPI and MPICH releases."""

import os
import shutil
from pathlib import Path

import pytest
from harness import missing, toolchain

CHECK = "find_package(MPI REQUIRED)\ngpuguard_check_mpi()\n"
MINMAX = "openmpi-unsigned-long-minmax"
MISMATCH = "mpi-launcher-mismatch"


def results(project):
    return {name: check["result"] for name, check in project.report["checks"].items()}


@pytest.mark.parametrize(
    ("release", "language", "cmake", "identity"),
    [
        ("openmpi-4.1.6", "C", "cmake-3.22", ("openmpi", "4.1.6", "yes")),
        ("openmpi-5", "CXX", "cmake-newest", ("openmpi", "5.0.8", "yes")),
        ("mpich", "CXX", "cmake-3.25", ("mpich", "4.3.2", "no")),
    ],
)
def test_a_healthy_library_gets_no_warning(project, real_mpi, release, language, cmake, identity):
    project.use_cmake(cmake).lists(CHECK, language)
    project.configure(*real_mpi(release), "-DGPUGUARD_STRICT=ON")
    facts = project.report["facts"]
    assert (facts["mpi_implementation"], facts["mpi_version"], facts["mpi_cuda_aware"]) == identity
    assert facts["mpi_unsigned_long_minmax"] == "ok"
    assert project.findings() == {}
    assert facts["mpi_io_seek_end"] == "unknown", "a costly probe ran unasked"
    assert "mpi_gpu_aware" not in facts
    assert results(project) == {"mpi-launcher": "pass", "mpi-library": "pass"}


def test_openmpi_414_misorders_unsigned_long(project, real_mpi):
    project.lists(CHECK, "C")
    warned = project.configure(*real_mpi("openmpi-4.1.4"))
    assert f"gpuguard: {MINMAX}: Open MPI 4.1.4" in warned.text
    assert list(project.findings()) == [MINMAX]
    assert "showed it here" in project.findings()[MINMAX]["message"]
    assert results(project) == {"mpi-launcher": "pass", "mpi-library": "fail"}

    project.configure(f"-DGPUGUARD_STRICT={MINMAX}", ok=False)
    assert project.configure(f"-DGPUGUARD_IGNORE={MINMAX}").stderr == ""

    # A login node has no usable launcher, and one process is enough to show the defect.
    project.configure("-UGPUGUARD_*", "-DMPIEXEC_EXECUTABLE=srun")
    assert "showed it here" in project.findings()[MINMAX]["message"]


@pytest.mark.parametrize(
    ("library", "launcher", "symptom"),
    [
        ("openmpi-4.1.6", "mpich", "separate one-rank jobs"),
        ("mpich", "openmpi-4.1.6", "cannot start two ranks"),
        ("openmpi-4.1.6", "openmpi-4.1.4", "loads another MPI library"),
    ],
)
def test_a_foreign_launcher_is_flagged_and_the_fix_cures_it(
    project, real_mpi, library, launcher, symptom
):
    project.lists(CHECK, "C")
    # Under RUNPATH, as most linkers write it, a launcher's LD_LIBRARY_PATH can swap the library.
    project.configure(
        *real_mpi(library, launcher), "-DCMAKE_EXE_LINKER_FLAGS=-Wl,--enable-new-dtags"
    )
    assert list(project.findings()) == [MISMATCH]
    finding = project.findings()[MISMATCH]
    assert symptom in finding["message"]
    assert finding["fix"] == f"-DMPIEXEC_EXECUTABLE={toolchain(library)}/bin/mpiexec"
    project.configure(finding["fix"])
    assert project.findings() == {}


@pytest.mark.parametrize("release", ["openmpi-4.1.6", "openmpi-5"])
def test_one_slot_and_no_ssh(project, real_mpi, tmp_path, release):
    path = tmp_path / "bin"
    path.mkdir()
    for directory in ("/usr/bin", "/bin", Path(shutil.which("cmake")).parent):
        for program in Path(directory).iterdir():
            if program.name not in ("ssh", "rsh") and not os.path.lexists(path / program.name):
                (path / program.name).symlink_to(program)
    hosts = project.write("hosts", "localhost slots=1\n")
    project.lists(CHECK, "C")
    project.configure(
        *real_mpi(release), f"-DMPIEXEC_PREFLAGS=--hostfile;{hosts}", env={"PATH": path}
    )
    assert results(project)["mpi-launcher"] == "pass"


def test_a_fortran_only_project(project, real_mpi):
    if not shutil.which("gfortran"):
        missing("gfortran")
    project.lists(CHECK, "Fortran").configure(*real_mpi("openmpi-4.1.4"))
    facts = project.report["facts"]
    assert (facts["mpi_name"], facts["mpi_cuda_aware"]) == ("Open MPI 4.1.4", "yes")
    assert results(project)["mpi-launcher"] == "pass"
    assert project.findings() == {}
    assert MINMAX in project.findings("note")
    assert facts["mpi_fortran_get_status"] == "defect"


def test_the_wrapper_as_compiler_with_fatal_warnings(project, real_mpi):
    options = real_mpi("mpich")
    wrapper = toolchain("mpich") / "bin" / "mpicc"
    project.lists(
        """
        find_package(MPI REQUIRED)
        string(APPEND CMAKE_C_FLAGS " -Werror -Wall -Wtraditional")
        gpuguard_check_mpi()
        """,
        "C",
    ).configure(*options, f"-DCMAKE_C_COMPILER={wrapper}")
    assert results(project) == {"mpi-launcher": "pass", "mpi-library": "pass"}


def test_a_cross_build_reads_the_header_and_runs_nothing(project, real_mpi):
    project.lists(CHECK, "C").configure(*real_mpi("openmpi-4.1.4"), "-DCMAKE_SYSTEM_NAME=Linux")
    facts = project.report["facts"]
    assert (facts["mpi_name"], facts["mpi_cuda_aware"]) == ("Open MPI 4.1.4", "yes")
    assert facts["mpi_unsigned_long_minmax"] == "unknown"
    assert results(project)["mpi-launcher"] == "unknown"
    assert "could not be tested" in project.findings()[MINMAX]["message"]


def test_mpi_found_only_in_a_subdirectory(project, real_mpi):
    project.write("sub/CMakeLists.txt", "enable_language(CXX)\nfind_package(MPI REQUIRED)\n")
    project.use_cmake("cmake-3.22").lists("gpuguard_check_mpi()\nadd_subdirectory(sub)\n")
    project.configure(*real_mpi("openmpi-4.1.4"))
    assert "showed it here" in project.findings()[MINMAX]["message"]
    assert results(project)["mpi-launcher"] == "pass"


def test_each_feature_brings_its_probes_and_workarounds(project, real_mpi):
    if not shutil.which("gfortran"):
        missing("gfortran")
    check = CHECK.replace("()", "(USES io fortran topologies persistent)")
    project.lists(check, "C Fortran").configure(*real_mpi("openmpi-4.1.4"))
    shown = {i for i, f in project.findings().items() if "showed it here" in f["message"]}
    assert shown == {
        MINMAX,
        "openmpi-ineighbor-periodic",
        "openmpi-bsend-init-stale",
        "openmpi-io-seek-end",
        "openmpi-io-read-sieving",
        "openmpi-fortran-get-status",
    }
    assert list(project.report["facts"].values()).count("ok") == 4

    # The probes outrank the version: with the advised settings, they find nothing.
    fixes = [project.findings()[f"openmpi-io-{n}"]["fix"] for n in ("seek-end", "read-sieving")]
    project.configure(env=dict(fix.split()[-1].split("=") for fix in fixes))
    assert [i for i in project.findings() if "-io-" in i] == ["openmpi-io-write-sieving"]
