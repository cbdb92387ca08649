"""Tests that call srun themselves keep their programs, arguments and GPUs."""

import pytest
from harness import MODULES
from slurm_cluster import JOB, cluster_for


@pytest.fixture
def cluster(suite, tmp_path):
    return cluster_for(suite, tmp_path / "cluster")


def inject(suite, body):
    head = "cmake_minimum_required(VERSION 3.22)\nproject(case NONE)\nenable_testing()\n"
    suite.write("CMakeLists.txt", head + body)
    suite.configure(f"-DCMAKE_PROJECT_INCLUDE={MODULES}/GpuGuardInject.cmake")


def script(suite, name, text):
    path = suite.write(name, f"#!/bin/sh\n{text}\n")
    path.chmod(0o755)
    return path


def test_srun_that_cannot_be_reached_runs_alone_and_unchanged(cluster, suite):
    twice = script(suite, "twice", "$1 $2 $3 5000 0.2 && $1 $2 $3 5000 0.2")
    cluster.prepare(f"""
        gpuguard_add_test(NAME shell COMMAND sh -c "srun --overlap -n2 {suite.user} 5000 0.5")
        gpuguard_add_test(NAME twice COMMAND {twice} srun -n2 {suite.user})
        {cluster.test("plain", 5000, 2, seconds=0.5)}
    """)
    result = cluster.shell(f"{JOB} --gres=gpu:1 ctest -j8")
    assert "gpu-one-at-a-time: shell, twice" in result.output
    assert suite.use("a")[0].processes == 1


def test_outside_a_job_a_scripts_srun_gets_its_gpu(cluster, suite):
    driver = script(suite, "driver", '"$1" "$2" "$3"')
    cluster.prepare(
        f"gpuguard_add_test(NAME t COMMAND {driver} srun printenv CUDA_VISIBLE_DEVICES)"
    )
    assert cluster.shell("ctest").verdicts == {"t": "Passed"}


def test_programs_and_gpus_are_those_that_srun_would_give(cluster, suite):
    script(suite, "true", "exit 1")
    script(suite, "both", 'echo "$CUDA_VISIBLE_DEVICES" | grep ,')
    suite.write("gpuguard-budgets.txt", "format 1\nbudgeted = all-gpus\n")
    both = "COMMAND srun -N1 -n1 --chdir ${CMAKE_SOURCE_DIR} both"
    inject(
        suite.gpus("mib=8000", "mib=8000"),
        f"""
        add_test(NAME path COMMAND srun -N1 -n1 true WORKING_DIRECTORY {suite.source})
        add_test(NAME budgeted {both})
        add_test(NAME own {both})
        set_tests_properties(own PROPERTIES ENVIRONMENT SLURM_GRES=gpu:2)
        add_test(NAME unknown {both})
        """,
    )
    result = cluster.shell(f"{JOB} --gres=gpu:2 ctest -j4", gpus=2)
    assert list(result.verdicts.values()) == ["Passed"] * 4


def test_without_scontrol_a_guess_asks_for_no_gpu(cluster, suite):
    script(suite, "scontrol", "exit 1")
    inject(suite, f"add_test(NAME t COMMAND srun -n2 {script(suite, 'app', 'true')})")
    assert cluster.shell(f"PATH={suite.source}:$PATH {JOB} ctest").verdicts == {"t": "Passed"}
