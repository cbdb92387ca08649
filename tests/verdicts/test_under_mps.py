"""MPS decides no verdict: what it may have failed runs again outside it."""

import pytest
from verdicts.stage import MPS, listed

WHERE = "say=$CUDA_MPS_PIPE_DIRECTORY"


@pytest.fixture
def mps(stage):
    stage.env |= MPS
    return stage


def start_site_daemon(stage):
    stage.env["CUDA_MPS_PIPE_DIRECTORY"].mkdir()
    stage.tool(MPS["PATH"].partition(":")[0] + "/nvidia-cuda-mps-control", "-d")
    del stage.env["GPUGUARD_MPS"]


def test_an_error_that_only_mps_gives_is_run_again_outside_and_remembered(mps):
    names = {f"error{code}": code for code in range(805, 812)}
    mps.prepare(
        "".join(
            mps.act(name, "take=100 work=0", properties=f"ENVIRONMENT STANDIN_MPS_ERROR={code}")
            for name, code in names.items()
        )
        + mps.act("sound", "take=100 work=0")
    )
    assert "error811" in listed(mps.passes(), "gpu-rerun")
    assert [mps.attempts(name) for name in [*names, "sound"]] == [2] * 7 + [1]

    # Dynamic parallelism is the test's own trait. The other errors tell of the server's state.
    mps.forget()
    assert not listed(mps.passes("-R", "811"), "gpu-rerun")
    assert mps.attempts("error811") == 1


def test_leaving_mps_is_enough_so_the_rerun_need_not_be_alone(mps):
    mps.prepare(
        mps.act("t", "await=held work=0 mark=done", "", "ENVIRONMENT STANDIN_MPS_ERROR=811")
        + mps.act("neighbour", "take=100 mark=held await=done")
    ).passes()
    assert (mps.attempts("t"), mps.attempts("neighbour")) == (2, 1)


def test_an_error_that_is_not_mpss_is_the_tests_own(mps):
    result = mps.prepare(mps.act("t", "work=0", "", "ENVIRONMENT STANDIN_LAUNCH_ERROR=1")).run()
    assert (result.verdicts, mps.attempts("t")) == ({"t": "Failed"}, 1)


@pytest.mark.parametrize("faults_anyway", [False, True])
def test_a_fault_voids_every_client_that_ran_meanwhile(mps, faults_anyway):
    fault = "STANDIN_MPS_FAULT=1" + ";STANDIN_KERNEL_ERROR=700" * faults_anyway
    clients = {
        "victim": "gpu=0 mark=victim.up outlive=culprit work=0",
        "lucky": "gpu=0 mark=lucky.up outlive=culprit",
    }
    mps.prepare(
        mps.act("culprit", "await=victim.up await=lucky.up work=0", "", f'ENVIRONMENT "{fault}"')
        + "".join(mps.act(name, steps) for name, steps in clients.items())
        + mps.act("later", "work=0", properties='DEPENDS "culprit;victim;lucky"')
    )
    result = mps.run()
    assert result.verdicts == dict.fromkeys([*clients, "later"], "Passed") | {
        "culprit": "Failed" if faults_anyway else "Passed"
    }, result.output
    assert [mps.attempts(name) for name in ("culprit", *clients, "later")] == [2, 2, 2, 1]

    mps.forget()
    assert mps.run().verdicts == result.verdicts
    assert [mps.attempts(name) for name in ("culprit", *clients)] == [1, 1, 1]


@pytest.mark.parametrize("properties, verdict", [("", "Passed"), ("WILL_FAIL ON", "Failed")])
def test_a_fault_voids_a_client_that_was_never_seen(mps, properties, verdict):
    fault = f"ENVIRONMENT STANDIN_MPS_FAULT=1 {properties}"
    result = mps.prepare(mps.act("t", "work=0", "GPU_MEMORY 1M", fault, mps.around)).run()
    assert (result.verdicts, mps.attempts("t")) == ({"t": verdict}, 2)


def test_mps_cannot_fail_a_test_that_may_not_run_twice(mps):
    error = "ENVIRONMENT STANDIN_MPS_ERROR=811"
    mps.prepare(
        mps.act("once", "work=0", "NO_RERUN GPU_MEMORY 1M", error)
        + mps.act("setup", "work=0", "GPU_MEMORY 1M", f"{error} FIXTURES_SETUP f")
        + mps.act("cleanup", "work=0", "GPU_MEMORY 1M", f"{error} FIXTURES_CLEANUP f")
    ).passes()
    assert [mps.attempts(name) for name in ("once", "setup", "cleanup")] == [1, 1, 1]


@pytest.mark.parametrize("card, is_client", [("exclusive", True), ("mib=8000", False)])
def test_no_mps_under_a_sites_daemon(mps, card, is_client):
    start_site_daemon(mps.gpus(card))
    mps.prepare(
        mps.act("apart", f"take=100 {WHERE} sleep=0.3", "NO_MPS GPU_MEMORY 100M")
        + mps.act("client", "take=100 sleep=0.3", "GPU_MEMORY 100M")
    )
    result = mps.passes("-V")
    assert (f"1: {mps.env['CUDA_MPS_PIPE_DIRECTORY']}\n" in result.stdout) == is_client
    assert ("NO_MPS" in result.output) == is_client
    assert not is_client or mps.use()[0].processes == 1


def test_a_card_before_volta_takes_sixteen_clients(mps):
    start_site_daemon(mps.gpus("arch=60,mib=80000"))
    mps.prepare(mps.many(4, 0, seconds=0.5, ranks=6)).passes()
    assert 6 < mps.use()[0].processes <= 16
