"""Launchers that hang, queue, refuse or start separate worlds."""

import os
import shlex
import shutil
import time
from pathlib import Path

import pytest
from harness import CMAKE_RELEASES, ROOT, run

LAUNCHERS = ROOT / "fixtures" / "mpi-launchers"


@pytest.fixture(autouse=True)
def healthy_project(project, mpi):
    mpi.openmpi("4.1.6")
    project.lists("find_package(MPI REQUIRED)\ngpuguard_check_mpi()", "C")


def using(launcher):
    return f"-DMPIEXEC_EXECUTABLE={LAUNCHERS / launcher}"


def verdict(project):
    return project.report["checks"]["mpi-launcher"]["result"]


def alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def test_one_launch_serves_until_something_changes(project, mpi):
    project.configure(*mpi.options)
    project.configure()
    assert verdict(project) == "pass"
    assert len(mpi.log.read_text().splitlines()) == 1
    project.configure(env={"OMPI_MCA_pml": "ob1"})
    assert len(mpi.log.read_text().splitlines()) == 2


@pytest.mark.parametrize("cmake", [CMAKE_RELEASES[0], CMAKE_RELEASES[-1]])
def test_a_hung_launcher_costs_one_limit_and_leaves_nothing(project, mpi, cmake):
    uses = "USES io memory-pools GPU_AWARE_VARIABLE aware"
    project.lists(f"find_package(MPI REQUIRED)\ngpuguard_check_mpi({uses})", "C")
    project.use_cmake(cmake).configure(*mpi.options, "-DGPUGUARD_ENABLE=OFF")
    start = time.monotonic()
    project.configure(using("never-returns"), "-DGPUGUARD_ENABLE=ON", "-DGPUGUARD_PROBE_TIMEOUT=2")
    assert time.monotonic() - start < 30
    assert verdict(project) == "unknown"
    assert "did not return" in project.findings("warning", "note")["mpi-launch-failed"]["message"]
    project.configure()
    processes = mpi.log.read_text().split()
    assert len(processes) == 3, "the launcher was started more than once"
    assert [pid for pid in processes if alive(pid)] == []


def test_separate_worlds(project, mpi):
    project.configure(*mpi.options, using("separate-worlds"))
    fix = shlex.split(project.findings()["mpi-launcher-mismatch"]["fix"])
    assert fix == [f"-DMPIEXEC_EXECUTABLE={mpi.prefix}/bin/mpiexec"]
    project.configure(*fix)
    assert (verdict(project), project.findings()) == ("pass", {})

    # A package whose own launcher does this.
    (mpi.prefix / "bin" / "mpiexec").write_text((LAUNCHERS / "separate-worlds").read_text())
    project.configure()
    assert verdict(project) == "fail"
    assert "install another build" in project.findings()["mpi-launcher-mismatch"]["fix"]


def test_a_failed_launch_is_reported_and_tried_again(project, mpi, tmp_path):
    (mpi.prefix / "bin" / "mpiexec").unlink()
    project.configure(*mpi.options, using("refuses"))
    assert verdict(project) == "unknown"
    on_a_cluster = any(map(shutil.which, ["sbatch", "qsub", "bsub", "flux"]))
    assert "mpi-launch-failed" in project.findings("note" if on_a_cluster else "warning")
    log = project.binary / "gpuguard" / "probes" / "mpi_launch.log"
    assert str(log) in project.findings("warning", "note")["mpi-launch-failed"]["fix"]
    assert project.report["facts"]["mpi_unsigned_long_minmax"] == "ok"

    # On a cluster, it may be only this host that refuses.
    log.write_text("")
    (tmp_path / "sbatch").touch()
    project.configure(env={"PATH": f"{os.environ['PATH']}:{tmp_path}"})
    assert "cannot reach the daemon" in log.read_text()
    assert "mpi-launch-failed" in project.findings("note")


def test_srun_is_used_only_inside_a_job(project, mpi):
    project.configure(*mpi.options, using("srun"))
    assert (verdict(project), project.findings()) == ("unknown", {})
    assert mpi.log.read_text() == ""
    project.configure(env={"SLURM_JOB_ID": "7"})
    assert verdict(project) == "pass"


@pytest.mark.parametrize(
    "flags, uses, warnings",
    [
        ("--gpus-per-task=1", "gpu-buffers", ["slurm-gpu-binding"]),
        ("--gpu-bind;closest", "gpu-buffers", ["slurm-gpu-binding"]),
        ("--gpus-per-task=1", "io", []),
        ("--gpus-per-task=1;--gpu-bind=none", "gpu-buffers", []),
        ("--gpus-per-task=1;--gres-flags=allow-task-sharing", "gpu-buffers", []),
        ("--exclusive", "io", ["slurm-steps-blocked"]),
        ("--whole;--mem=0", "io", ["slurm-steps-blocked"]),
        ("--mem=0", "io", []),
        ("--exclusive;--mem=0", "io", []),
        ("--whole;--overlap", "io", []),
        ("--exact;--mem=4G;--cpu-bind=cores", "gpu-buffers", []),
    ],
)
def test_srun_options_that_break_ipc_or_block_steps(project, mpi, flags, uses, warnings):
    project.lists(f"find_package(MPI REQUIRED)\ngpuguard_check_mpi(USES {uses})", "C")
    project.configure(*mpi.options, using("srun"), f"-DMPIEXEC_PREFLAGS={flags}")
    assert [name for name in project.findings() if name.startswith("slurm")] == warnings
    for name in warnings:
        assert f"srun is given {flags.split(';')[0]}" in project.findings()[name]["message"]


def test_a_tests_own_srun_options_count_too(project, mpi):
    project.lists(
        """
        find_package(MPI REQUIRED)
        gpuguard_check_mpi()
        gpuguard_add_test(NAME t COMMAND true RANKS 2 MPIEXEC_FLAGS --whole)
        gpuguard_add_test(NAME other COMMAND true RANKS 2 MPIEXEC_FLAGS --overlap)
        """,
        "C",
    )
    project.configure(*mpi.options, using("srun"))
    assert list(project.findings()) == ["slurm-steps-blocked"]
    project.configure(*mpi.options)
    assert project.findings() == {}


def test_an_old_openmpi_gets_the_root_flag(project, mpi):
    project.configure(*mpi.options, using("needs-root-flag"))
    assert (verdict(project), project.findings()) == ("pass", {})


def test_flags_in_one_string_fail_as_they_would_in_a_test(project, mpi):
    project.configure(*mpi.options, "-DMPIEXEC_PREFLAGS=env 'A=b c'")
    assert (verdict(project), list(project.findings())) == ("fail", ["mpi-launch-failed"])
    fix = shlex.split(project.findings()["mpi-launch-failed"]["fix"])
    assert fix == ["-DMPIEXEC_PREFLAGS=env;A=b c"]
    project.configure(*fix)
    assert (verdict(project), project.findings()) == ("pass", {})


def test_ranks_try_no_x_display(project, mpi):
    flags = '-DMPIEXEC_PREFLAGS=sh;-c;printenv HWLOC_COMPONENTS && exec "$0" "$@"'
    project.configure(*mpi.options, flags, env={"HWLOC_COMPONENTS": None})
    log = project.binary / "gpuguard" / "probes" / "mpi_launch.log"
    assert log.read_text().splitlines().count("-gl") == 2


def test_cray_mpich_without_its_gpu_transport_library(project, mpi, tmp_path):
    mpi.release("MPI VERSION : CRAY MPICH version 8.1.28", CRAY_MPICH_VERSION="8.1.28")
    project.configure(*mpi.options)
    assert project.findings() == {}
    project.env["MPICH_GPU_SUPPORT_ENABLED"] = 1
    project.configure()
    assert (verdict(project), list(project.findings())) == ("pass", ["cray-mpich-gtl-missing"])

    library = tmp_path / "libmpi_gtl_cuda.so"
    run("cc", "-shared", "-fPIC", project.write("gtl.c", "int stand_in_gtl;"), "-o", library)
    project.configure(f"-DCMAKE_EXE_LINKER_FLAGS=-Wl,--no-as-needed {library}")
    assert (verdict(project), project.findings()) == ("pass", {})


def test_another_job_or_parameter_file_is_asked_again(project, mpi, tmp_path):
    project.env["HOME"] = tmp_path
    project.configure(*mpi.options)
    launches = 1
    for file in (tmp_path / ".openmpi/mca-params.conf", mpi.prefix / "etc/prte-mca-params.conf"):
        file.parent.mkdir()
        file.write_text("pml = ob1\n")
        project.configure()
        launches += 1
        assert len(mpi.log.read_text().splitlines()) == launches
    for _ in range(2):
        project.configure(env={"PBS_JOBID": "7"})
        assert len(mpi.log.read_text().splitlines()) == launches + 1
