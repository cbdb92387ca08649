"""Every wait ends, and none that the guard itself causes decides a verdict."""

import re
import time
from urllib.parse import unquote

import pytest
from suite import LIMIT
from verdicts.stage import listed, meet

IMPATIENT = {"GPUGUARD_WAIT_TIMEOUT": 0.5}
CONTAINER = {"STANDIN_PID_OFFSET": 5000000}
BEFORE_A_MARK_IS_GIVEN_UP = 25


def test_a_rerun_does_not_wait_for_a_spare_card_that_another_program_has_taken(stage):
    stage.gpus("mib=8000", "mib=8000,exclusive")
    steps = {name: f"managed take=3000 {meet(name, 'ab')} take=3000" for name in "ab"}
    stage.prepare("".join(stage.act(name, steps[name], "GPU_MEMORY 3000M") for name in "ab"))
    with stage.other_program(500, env={"CUDA_VISIBLE_DEVICES": 1}):
        assert listed(stage.passes(**IMPATIENT), "gpu-rerun")


def test_the_queue_of_its_own_run_does_not_count_towards_the_wait_limit(stage):
    mask = "ENVIRONMENT CUDA_VISIBLE_DEVICES={}".format
    stage.gpus("mib=8000", "mib=8000").prepare(
        stage.act("long", "await=alone take=100 mark=held await=asking sleep=1.5", "", mask(0))
        + stage.act("alone", "await=held mark=asking take=100", "NO_RERUN")
        + stage.act("t", "await=asking sleep=0.3 take=100", properties=mask(1))
    ).passes(**IMPATIENT)


def test_a_test_waits_for_a_fixtures_server_while_the_run_goes_on(stage):
    server = "detach take=5000 mark=up await=release"
    stage.prepare(
        stage.act("start", server, "GPU_MEMORY 5000M", "FIXTURES_SETUP s")
        + stage.act("client", "await=up mark=served await=go", "", "FIXTURES_REQUIRED s")
        + stage.act("stop", "mark=release", "", "FIXTURES_CLEANUP s")
        + stage.act("t", "await=served take=5000")
    )
    ctest = stage.begin(".*", "-j4", GPUGUARD_WAIT_TIMEOUT=LIMIT + 1)
    stage.waiting("t")
    time.sleep(LIMIT + 1.5)
    stage.mark("go")
    result = stage.finish(ctest)
    assert (result.code, stage.use()[0].refused) == (0, 0), result.output


def test_the_wait_for_a_test_that_has_lost_its_launcher_is_limited(stage):
    script = stage.write("script", '"$@" &\nwait')
    stage.prepare(
        stage.act("orphan", "take=5000 mark=held await=release", prefix=f"sh {script}")
        + stage.act("t", "await=killed take=5000")
    )
    ctest = stage.begin(".*", "-j2", **IMPATIENT)
    stage.reach("held")
    stage.kill_launcher("orphan")
    stage.mark("killed")
    ctest.wait(BEFORE_A_MARK_IS_GIVEN_UP)
    stage.mark("release")
    assert "gpu-busy" in stage.finish(ctest).causes("t")


def test_memory_taken_around_the_counter_can_be_part_of_a_deadlock(stage):
    script = stage.write(
        "script",
        f"{stage.around} $1 $2.side take=3000 mark=$2.here await=$2.done &\n"
        '"$@" && echo $$ 0 >$MARKS/$2.done && wait',
    )
    steps = "await=a.here await=b.here sleep=0.5 take=3000"
    stage.env["STANDIN_CONTEXT"] = 950
    stage.env["GPUGUARD_CONTEXT_MEMORY"] = "950MiB"
    stage.prepare("".join(stage.act(name, steps, prefix=f"sh {script}") for name in "ab"))
    ctest = stage.begin(".*", "-j2")
    ctest.wait(BEFORE_A_MARK_IS_GIVEN_UP)
    assert stage.finish(ctest).verdicts == {"a": "Passed", "b": "Passed"}


def test_in_a_container_a_test_does_not_wait_for_its_own_memory(stage):
    stage.prepare(stage.act("t", "take=4000 sleep=0.3 take=1000")).passes(**CONTAINER)
    assert (stage.events("start"), stage.events("wait")) == (["t"], [])


def test_in_a_container_a_neighbours_context_is_no_outsider(stage):
    stage.env |= {"STANDIN_CONTEXT": 1000, "GPUGUARD_CONTEXT_MEMORY": "1000MiB"}
    stage.prepare(
        stage.act("t", f"gpu=0 {meet('t', 'abt')} take=6500", "GPU_MEMORY 10M NO_RERUN")
        + "".join(
            stage.act(name, f"await=t gpu=0 {meet(name, 'abt')} sleep=1.5", "GPU_MEMORY 10M")
            for name in "ab"
        )
    ).passes(**CONTAINER, **IMPATIENT)


def test_in_a_container_the_runs_own_tests_are_no_strangers(stage):
    stage.prepare(
        stage.act("holder", "take=5000 mark=held await=go") + stage.act("t", "await=held take=5000")
    )
    ctest = stage.begin(".*", "-j2", **CONTAINER)
    stage.waiting("t")
    stage.mark("go")
    assert stage.finish(ctest).code == 0
    (journal,) = stage.binary.glob("gpuguard/runs/*/journal")
    reasons = [unquote(text) for text in re.findall(r"reason=([^,\n]*)", journal.read_text())]
    assert reasons and all(re.search(r"held by test holder \([^)]*\)$", text) for text in reasons)


@pytest.mark.parametrize("verdict", ["Passed", "Failed"], ids=["it-ends", "it-stays"])
def test_memory_that_was_promised_is_awaited_if_another_program_has_taken_it(stage, verdict):
    stage.prepare(stage.act("t", "gpu=0 mark=ready await=go take=5000", "GPU_MEMORY 5000M"))
    ctest = stage.begin("t", GPUGUARD_WAIT_TIMEOUT=LIMIT if verdict == "Failed" else 60)
    stage.reach("ready")
    with stage.other_program(4000):
        stage.mark("go")
        if verdict == "Passed":
            stage.waiting("t")
        else:
            ctest.wait(BEFORE_A_MARK_IS_GIVEN_UP)
    result = stage.finish(ctest)
    assert (result.verdicts, stage.attempts("t")) == ({"t": verdict}, 1), result.output
    assert ("gpu-out-of-memory" in result.causes("t")) == (verdict == "Failed")
