"""An attempt that cannot be run again keeps its verdict beside tests that go around the counter."""

import pytest
from suite import wait_until
from verdicts.stage import listed

SIZED = "GPU_MEMORY 4000M"
LAST_ATTEMPTS = [
    (f"{SIZED} NO_RERUN", "", {}),
    ("NO_RERUN", "", {}),
    (SIZED, "FIXTURES_SETUP f", {}),
    (SIZED, "FIXTURES_CLEANUP f", {}),
    (SIZED, "", {"GPUGUARD_RERUN": "OFF"}),
]


def is_waiting(stage, name):
    return stage.claim(name).is_waiting


def evader(stage, name, steps):
    return stage.act(name, steps, prefix=stage.around)


@pytest.mark.parametrize(
    "before, after",
    [("gpu=0", "take=4000"), ("gpu=0", "stream=4000"), ("sleep=0", "take=4000")],
    ids=["allocation", "stream-ordered", "context"],
)
@pytest.mark.parametrize("needs, properties, env", LAST_ATTEMPTS)
def test_a_refused_call_waits_for_the_memory_and_is_made_again(
    stage, needs, properties, env, before, after
):
    stage.prepare(
        stage.act("t", f"{before} mark=ready await=taken {after}", needs, properties)
        + evader(
            stage,
            "thief",
            f"await=ready take={7750 + 100 * (before != 'gpu=0')} mark=taken await=go",
        )
    )
    thief = stage.begin("thief")
    stage.reach("thief")
    victim = stage.begin("t", **env)
    wait_until(lambda: is_waiting(stage, "t") or victim.poll() is not None)
    stage.mark("go")
    result = stage.finish(victim)
    assert (result.verdicts, stage.attempts("t")) == ({"t": "Passed"}, 1), result.output
    assert "gpuguard: gpu-rerun" not in result.output
    assert stage.finish(thief).verdicts == {"thief": "Passed"}


# A call for promised memory is made again, after a wait for the outsider.
@pytest.mark.parametrize("outsider, mib, calls", [(0, 9000, 1), (6000, 4000, 2)])
def test_a_refusal_that_no_test_caused_stands(stage, outsider, mib, calls):
    stage.prepare(
        stage.act("t", f"gpu=0 mark=ready await=taken take={mib}", f"{SIZED} NO_RERUN")
        + stage.act("neighbour", "take=100 mark=has outlive=t")
    )
    run = stage.begin(".*", "-j2")
    stage.reach("ready", "has")
    with stage.other_program(outsider + 101):
        wait_until(lambda: f" {outsider + 401} " in (stage.accounts / "log").read_text())
        stage.mark("taken")
        result = stage.finish(run)
    assert result.verdicts == {"t": "Failed", "neighbour": "Passed"}
    assert stage.use()[0].refused == calls


@pytest.mark.parametrize("needs", [SIZED, f"{SIZED} NO_RERUN", "NO_RERUN"])
def test_in_a_container_a_test_with_an_empty_claim_is_suspected(stage, needs):
    stage.env["STANDIN_PID_OFFSET"] = 5000000
    stage.prepare(
        stage.act("t", "gpu=0 mark=ready await=taken take=4000", needs)
        + evader(stage, "thief", "await=ready take=6000 mark=taken await=go")
    )
    thief = stage.begin("thief")
    stage.reach("thief")
    victim = stage.begin("t")
    wait_until(lambda: is_waiting(stage, "t") or victim.poll() is not None)
    stage.mark("go")
    result = stage.finish(victim)
    assert (result.verdicts, stage.attempts("t")) == ({"t": "Passed"}, 1), result.output
    assert stage.measured()["t"] == 4100
    stage.finish(thief)


@pytest.mark.parametrize("env", [{}, {"GPUGUARD_WAIT_TIMEOUT": 0}])
def test_the_rerun_of_an_uncounted_test_waits_for_tests_that_have_shown_nothing(stage, env):
    stage.prepare(
        evader(stage, "t", "await=held await=late take=5000")
        + evader(stage, "holder", "take=5000 mark=held outlive=t")
        + evader(stage, "late", "await=go take=5000 sleep=0.2")
    )
    run = stage.begin(".*", "-j3", **env)
    wait_until(lambda: is_waiting(stage, "t") or stage.attempts("t") > 1)
    wait_until(lambda: "holder" not in stage.claims())
    wait_until(lambda: stage.claim("t").awaits_unseen or stage.attempts("t") > 1)
    assert stage.attempts("t") == 1
    stage.mark("go")
    assert set(stage.finish(run).verdicts.values()) == {"Passed"}


def test_a_rerun_that_waits_for_such_a_test_holds_nobody_up(stage):
    stage.prepare(
        evader(stage, "t", "await=held await=idle take=5000")
        + stage.act("holder", "take=5000 mark=held await=go")
        + stage.act("idle", "await=go")
        + stage.act("newcomer", "take=100 mark=go", "GPU_MEMORY 100M")
    )
    run = stage.begin("t|holder|idle", "-j3")
    wait_until(lambda: is_waiting(stage, "t"))
    stage.passes("-R", "newcomer", GPUGUARD_WAIT_TIMEOUT=10)
    assert stage.finish(run).code == 0


@pytest.mark.parametrize(
    "is_counted, seconds", [(False, 0), (False, 0.5), (True, 0)], ids=["unseen", "seen", "counted"]
)
def test_only_the_rerun_of_an_uncounted_test_keeps_others_from_starting(stage, is_counted, seconds):
    steps = f"gpu=0 first:sleep={seconds} mark=ready await=held load=5000 mark=again await=go"
    stage.prepare(
        stage.act(
            "t", steps, "GPU_MEMORY 5000M" * is_counted, prefix=stage.around * (not is_counted)
        )
        + evader(stage, "holder", "await=ready take=5000 mark=held outlive=t")
        + stage.act("newcomer", "say=hello")
    )
    first = stage.begin("t|holder", "-j2")
    stage.reach("again")
    second = stage.begin("newcomer")
    wait_until(lambda: is_waiting(stage, "newcomer") or stage.attempts("newcomer"))
    assert stage.attempts("newcomer") == is_counted
    stage.mark("go")
    assert [stage.finish(run).code for run in (first, second)] == [0, 0]


def test_another_runs_idle_test_does_not_make_a_rerun_fail(stage):
    stage.prepare(
        evader(stage, "t", "await=held take=5000")
        + evader(stage, "holder", "take=5000 mark=held outlive=t")
        + stage.act("idle", "await=go")
    )
    other = stage.begin("idle")
    stage.reach("idle")
    result = stage.passes("-E", "idle", GPUGUARD_WAIT_TIMEOUT=2)
    assert listed(result, "gpu-rerun").startswith("t: ")
    stage.mark("go")
    assert stage.finish(other).code == 0


def test_a_suite_that_goes_wholly_around_the_counter_passes_its_first_run(stage):
    """t1 is sure to be refused, and the others meet as it comes."""
    stage.prepare(
        evader(stage, "t0", "take=5000 mark=held outlive=t1")
        + "".join(evader(stage, f"t{i}", "await=held take=5000 sleep=0.1") for i in range(1, 24))
    )
    assert len(stage.passes("-j6").verdicts) == 24
    assert max(stage.attempts(f"t{i}") for i in range(24)) == 2
