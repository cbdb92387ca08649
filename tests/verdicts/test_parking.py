"""In a deadlock one holder is parked on the host. Only where none can be is one refused."""

import json
import os
import signal

import pytest
from harness import run
from suite import wait_until
from verdicts.stage import MPS, is_gone, listed


class Deadlock:
    """Two runs' tests hold memory, and both then want more than the other leaves."""

    def __init__(self, stage, old="", young="", needs=("", ""), properties="", **env):
        self.stage = stage
        stage.prepare(
            stage.act(
                "old",
                f"{old} take=3000 mark=old.holds await=young.holds take=3000 mark=full await=go",
                f"GPU_MEMORY 3000M {needs[0]}",
            )
            + stage.act(
                "young",
                f"{young or 'take=3000'} mark=young.holds take=3000 work=0",
                f"GPU_MEMORY 3000M {needs[1]}",
                properties,
            )
        )
        self.old = stage.begin("old", **env)
        stage.reach("old.holds")
        self.young = stage.begin("young", **env)

    def finish(self):
        self.stage.mark("go")
        self.results = [self.stage.finish(ctest) for ctest in (self.old, self.young)]
        return self.results[0].verdicts | self.results[1].verdicts

    def attempts(self):
        return [self.stage.attempts(name) for name in ("old", "young")]


def calls(stage):
    path = stage.accounts / "checkpoints"
    return [line.split()[1] for line in path.read_text().splitlines()] if path.exists() else []


BOTH_PASS = {"old": "Passed", "young": "Passed"}


@pytest.mark.parametrize("needs", ["", "NO_RERUN"])
def test_the_younger_of_two_equals_is_parked_and_starts_once(stage, needs):
    deadlock = Deadlock(stage, needs=(needs, needs))
    stage.reach("full")
    status = json.loads(run(stage.companion, "status", "--json", env=stage.env).stdout)
    assert [(test["test"], test["parked"]) for test in status["gpus"][0]["queue"]] == [
        ("young", True)
    ]
    assert "parked" in run(stage.companion, "status", env=stage.env).stdout

    assert (deadlock.finish(), deadlock.attempts()) == (BOTH_PASS, [1, 1])
    assert calls(stage) == ["lock", "checkpoint", "restore", "unlock"]
    assert (stage.events("park"), stage.events("unpark")) == (["young"], ["young"])
    assert stage.use()[0].refused == 0
    assert stage.measured() == {"old": 6100, "young": 6100}


def test_the_cheapest_to_move_is_parked(stage):
    deadlock = Deadlock(stage, young="take=3500")
    assert (deadlock.finish(), stage.events("park")) == (BOTH_PASS, ["old"])


def test_holders_that_grow_leave_the_driver_room_to_park_one(stage):
    # With the 900 MiB and both contexts, the card would be full to the last byte.
    stage.prepare(
        stage.act("old", "take=3900 mark=old.holds await=young.holds take=2000", "GPU_MEMORY 3900M")
        + stage.act(
            "young",
            "await=old.holds take=3000 mark=young.holds take=900 take=900",
            "GPU_MEMORY 3000M",
        )
    ).passes()
    assert calls(stage) == ["lock", "checkpoint", "restore", "unlock"]
    assert [stage.attempts(name) for name in ("old", "young")] == [1, 1]


def test_parking_is_not_tried_on_a_full_card(stage):
    script = "take=3900 mark={}.holds await={}.holds take=1000"
    stage.prepare(
        stage.act("old", script.format("old", "young"), "GPU_MEMORY 3900M")
        + stage.act("young", script.format("young", "old"), "GPU_MEMORY 3900M")
    )
    assert "none could be parked" in listed(stage.passes(), "gpu-rerun")
    assert calls(stage) == []


def test_all_the_processes_of_a_test_are_parked_together(stage):
    script = stage.write(
        "ranks",
        f"{stage.scripted} side take=1000 mark=side.holds outlive=young &\n"
        f"{stage.scripted} young await=side.holds take=1500 mark=young.holds take=3000\nwait",
    )
    stage.prepare(
        stage.act("old", "take=3000 mark=old.holds await=young.holds take=3000", "GPU_MEMORY 3000M")
        + stage.add("young", f"sh {script}", "GPU_MEMORY 3000M")
    ).passes()
    assert calls(stage) == [
        call for call in ("lock", "checkpoint", "restore", "unlock") for _ in "12"
    ]


def test_a_holder_with_managed_memory_is_passed_over_without_trying(stage):
    deadlock = Deadlock(stage, young="managed take=3000")
    assert (deadlock.finish(), deadlock.attempts()) == (BOTH_PASS, [1, 1])
    assert (stage.events("park"), len(calls(stage))) == (["old"], 4)


@pytest.mark.parametrize(
    "env",
    [{"GPUGUARD_PARK": "OFF"}, {"STANDIN_DRIVER": "12.6"}, MPS],
    ids=["off", "old-driver", "mps"],
)
def test_where_nobody_can_be_parked_the_youngest_is_refused_and_confirmed_alone(stage, env):
    deadlock = Deadlock(stage, **env)
    assert (deadlock.finish(), deadlock.attempts(), calls(stage)) == (BOTH_PASS, [1, 2], [])
    assert "none could be parked (failed, then passed)" in listed(deadlock.results[1], "gpu-rerun")
    assert "cuMemAlloc: out of memory" in stage.void_output(), "it did not end in its own way"
    assert stage.measured() == {"old": 6100, "young": 6100}
    assert "gpu-rerun" not in stage.passes(**env).output, "the next run has learnt nothing"


@pytest.mark.parametrize(
    "options",
    [
        {"needs": ("", "NO_RERUN")},
        {"properties": "FIXTURES_SETUP f"},
        {"properties": "FIXTURES_CLEANUP f"},
    ],
)
def test_a_test_that_must_not_run_twice_is_not_refused_while_another_can_be(stage, options):
    deadlock = Deadlock(stage, GPUGUARD_PARK="OFF", **options)
    assert (deadlock.finish(), deadlock.attempts()) == (BOTH_PASS, [2, 1])


@pytest.mark.parametrize(
    "options, reason",
    [
        ({"needs": ("NO_RERUN", "NO_RERUN")}, "NO_RERUN"),
        ({"GPUGUARD_RERUN": "OFF"}, "GPUGUARD_RERUN"),
    ],
)
def test_if_none_may_run_twice_the_youngest_fails_and_is_told_why(stage, options, reason):
    deadlock = Deadlock(stage, GPUGUARD_PARK="OFF", **options)
    assert (deadlock.finish(), deadlock.attempts()) == (
        {"old": "Passed", "young": "Failed"},
        [1, 1],
    )
    assert "cuMemAlloc: out of memory" in deadlock.results[1].under("young")
    assert reason in deadlock.results[1].under("young")


@pytest.mark.parametrize("call", ["CHECKPOINT", "RESTORE", "UNLOCK"])
def test_a_process_that_a_failed_call_may_have_harmed_gives_no_result(stage, call):
    deadlock = Deadlock(stage, **{f"STANDIN_{call}_ERROR": 999})
    assert (deadlock.finish(), deadlock.attempts()) == (BOTH_PASS, [1, 2])
    assert "failed to park it or to bring it back" in listed(deadlock.results[1], "gpu-rerun")


def test_such_a_test_fails_if_it_may_not_run_twice(stage):
    deadlock = Deadlock(stage, needs=("NO_RERUN", "NO_RERUN"), STANDIN_RESTORE_ERROR=999)
    assert deadlock.finish() == {"old": "Passed", "young": "Subprocess killed"}
    assert "gpu-parking-failed" in deadlock.results[1].causes("young")


def test_a_lock_that_fails_has_harmed_nothing(stage):
    deadlock = Deadlock(stage, STANDIN_LOCK_ERROR=999)
    assert (deadlock.finish(), sum(deadlock.attempts())) == (BOTH_PASS, 3)
    assert set(calls(stage)) == {"lock"}


@pytest.mark.parametrize("blow", ["ctrl-c", "killed launcher"])
def test_no_process_stays_parked(stage, blow):
    deadlock = Deadlock(stage)
    stage.reach("full")
    if blow == "ctrl-c":
        os.killpg(deadlock.young.pid, signal.SIGINT)
    else:
        stage.kill_launcher("young")
    wait_until(lambda: is_gone(stage.pids("young")[0]))
    assert deadlock.finish().get("young") != "Passed"
    assert (deadlock.results[0].code, deadlock.attempts()) == (0, [1, 1])


def test_the_time_that_it_is_parked_is_not_charged(stage):
    cost = {"STANDIN_CHECKPOINT_COST": 1.5, "STANDIN_RESTORE_COST": 1.5}
    assert Deadlock(stage, properties="TIMEOUT 2.5", **cost).finish() == BOTH_PASS
