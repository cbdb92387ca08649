"""Slots, stale settings and containers, with real Open MPI releases."""

import pytest
from harness import ROOT, run

SLOTS, STALE = "mpi-too-few-slots", "openmpi-stale-setting"
OLD = "OMPI_MCA_rmaps_base_oversubscribe=1"
NEW = "PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe"
CHECK = "find_package(MPI REQUIRED)\ngpuguard_check_mpi()\n"


@pytest.fixture
def findings(project):
    """Configures one test in a subdirectory, on a host with two slots."""
    hosts = project.write("hosts", "localhost slots=2\n")
    # Inside a job, a batch system on the tester's machine does not soften the warning.
    project.env["PBS_JOBID"] = "1"
    project.lists(CHECK + "add_subdirectory(tests)", "C")

    def configure(ranks, *options, setting="", flags=""):
        project.write(
            "tests/CMakeLists.txt",
            f"gpuguard_add_test(NAME t COMMAND true RANKS {ranks} NO_GPU {flags})\n"
            f'set_tests_properties(t PROPERTIES ENVIRONMENT "{setting}")\n',
        )
        project.configure(*options, f"-DMPIEXEC_PREFLAGS=--hostfile;{hosts}")
        return project.findings()

    return configure


def test_not_enough_slots(project, real_mpi, findings):
    project.use_cmake("cmake-3.22")
    assert findings(2, *real_mpi("openmpi-4.1.6")) == {}
    assert list(findings(3)) == [SLOTS]
    assert OLD in project.findings()[SLOTS]["fix"]
    # The launcher is asked about a spelling that GpuGuard does not know.
    project.configure(env={"OMPI_MCA_rmaps_base_oversubscribe": "true"})
    assert SLOTS not in project.findings("warning", "note")
    findings(3, setting=OLD)
    assert SLOTS not in project.findings("warning", "note")
    assert findings(3, flags="MPIEXEC_FLAGS --oversubscribe") == {}


def test_the_oversubscribe_setting_that_open_mpi_5_ignores(project, real_mpi, findings):
    project.use_cmake("cmake-newest")
    found = findings(3, *real_mpi("openmpi-5"), setting=OLD)
    assert list(found) == [SLOTS, STALE]
    assert all(NEW in finding["fix"] for finding in found.values())
    assert findings(3, setting=f"{OLD};{NEW}") == {}

    project.env["OMPI_MCA_hwloc_base_binding_policy"] = "none"
    assert findings(2) == {}
    assert "PRTE_MCA_hwloc_default_binding_policy=none" in project.findings("note")[STALE]["fix"]


def test_shared_memory_inside_a_container(project, real_mpi, tmp_path):
    library = tmp_path / "container.so"
    source = ROOT / "fixtures" / "mpi-container" / "container.c"
    run("cc", "-shared", "-fPIC", source, "-o", library, "-ldl")
    project.lists(CHECK, "C")
    project.configure(*real_mpi("openmpi-4.1.6"), f"-DMPIEXEC_PREFLAGS=env;LD_PRELOAD={library}")
    assert list(project.findings()) == ["mpi-shared-memory-failed"]
    assert "64 MiB" in project.findings("note")["mpi-small-shared-memory"]["message"]

    cure = "OMPI_MCA_btl_vader_single_copy_mechanism"
    assert f"{cure}=none" in project.findings()["mpi-shared-memory-failed"]["fix"]
    project.configure(env={cure: "none"})
    assert project.findings() == {}

    project.configure("-DMPIEXEC_PREFLAGS=")
    small = int(project.report["facts"]["mpi_shm_mib"]) <= 64
    assert ("mpi-small-shared-memory" in project.findings("note")) == small
