"""What a test's processes may still take, once their launcher has been killed."""

import sys

import pytest
from suite import wait_until
from verdicts.stage import is_gone

NEEDS = "GPU_MEMORY 5000M"


@pytest.fixture(params=["shell", "python"])
def parent(request, stage):
    """A prefix whose child outlives it. Python's does not inherit the claim, as a rank does not."""
    if request.param == "shell":
        return "sh " + str(stage.write("script", '"$@" &\nwait'))
    script = stage.write("script.py", "import subprocess, sys\nsubprocess.call(sys.argv[1:])")
    return f"{sys.executable} {script}"


def gets_its_memory(stage, name):
    """Lets a process go on, which marks `held` if it is not refused, and waits for its end."""
    stage.mark("go")
    wait_until(lambda: is_gone(stage.pids(name)[0]))
    return stage.attempts("held") == 1


@pytest.mark.parametrize("step", ["take=5000", "stream=5000", "gpu=1"])
def test_they_take_nothing_of_a_claim_that_has_gone_to_another_test(stage, parent, step):
    steps = f"gpu=0 mark=ready await=go {step} mark=held"
    mask = "ENVIRONMENT CUDA_VISIBLE_DEVICES=0,1"
    stage.gpus("mib=8000", "mib=8000").prepare(
        stage.act("orphan", steps, NEEDS, mask, parent)
        + stage.act("t", "take=5000 mark=full await=end", NEEDS, mask)
    )
    stage.begin("orphan")
    stage.reach("ready")
    stage.kill_launcher("orphan")
    ctest = stage.begin("t")
    stage.reach("full")
    assert not gets_its_memory(stage, "ready")
    stage.mark("end")
    assert (stage.finish(ctest).code, stage.use()[0].refused) == (0, 0)


def test_one_that_was_waiting_does_not_take_what_it_waited_for(stage, parent):
    stage.prepare(
        stage.act("holder", "mark=ready busy=end take=5000", NEEDS)
        + stage.act("orphan", "take=5000 mark=held", prefix=parent)
    )
    ctest = stage.begin("holder")
    stage.reach("ready")
    stage.begin("orphan")
    stage.reach("orphan")
    stage.waiting("orphan")
    stage.kill_launcher("orphan")
    assert not gets_its_memory(stage, "orphan")
    stage.mark("end")
    assert (stage.finish(ctest).code, stage.use()[0].refused) == (0, 0)


def test_a_fixtures_server_goes_on(stage, parent):
    steps = "gpu=0 mark=ready await=go take=5000 mark=held"
    stage.prepare(stage.act("start", steps, NEEDS, "FIXTURES_SETUP s", parent))
    stage.begin("start")
    stage.reach("ready")
    stage.kill_launcher("start")
    assert gets_its_memory(stage, "ready")


def test_what_gpuguard_exec_has_started_goes_on(stage, parent):
    steps = ["job", "gpu=0", "mark=ready", "await=go", "take=5000", "mark=held"]
    launcher = stage.start(stage.companion, "exec", "--", *parent.split(), stage.scripted, *steps)
    stage.reach("ready")
    launcher.kill()
    launcher.wait()
    assert gets_its_memory(stage, "ready")


@pytest.mark.parametrize("start", ["needs=1", "take=100"], ids=["no-claim", "claim"])
def test_what_a_passing_test_has_left_goes_on(stage, start):
    steps = f"detach=ready {start} mark=ready await=go take=5000 mark=held"
    stage.prepare(stage.act("t", steps)).passes()
    if start == "take=100":
        wait_until(lambda: not is_gone(stage.claim("t").launcher))
        stage.kill_launcher("t")
    assert gets_its_memory(stage, "ready")
