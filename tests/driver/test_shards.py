"""A Slurm job that has parts of a GPU, as scontrol describes it."""

import os

import pytest


@pytest.mark.parametrize(
    "resources, gpus", [("shard:2(IDX:1)", [1]), ("mps:50(0/100,50/100)", [1]), ("", [])]
)
def test_tests_run_on_the_gpu_that_the_job_has_parts_of(suite, tmp_path, resources, gpus):
    for name, answer in (("scontrol", f"Nodes=a Mem=0 GRES={resources}"), ("sinfo", "gpu:2")):
        (tmp_path / name).write_text(f"#!/bin/sh\necho '{answer}'\n")
        (tmp_path / name).chmod(0o755)
    suite.gpus("mib=8000", "mib=8000").prepare(suite.test("t", 100, seconds=0))
    job = {"SLURM_JOB_ID": 7, "SLURMD_NODENAME": "a", "PATH": f"{tmp_path}:{os.environ['PATH']}"}
    suite.ctest(env=job)
    assert list(suite.use()) == gpus
