"""When NVML is asked for a GPU's processes, which slows every test that is making a context."""

import time

from suite import wait_until


def listings(stage):
    log = stage.env["STANDIN_LISTINGS"]
    return len(log.read_text()) if log.exists() else 0


def test_a_test_is_seldom_sampled_while_the_driver_starts_but_not_never(stage, tmp_path):
    gate = tmp_path / "gate"
    stage.env["STANDIN_LISTINGS"] = tmp_path / "listings"
    stage.prepare(stage.act("t", "take=100", properties=f"ENVIRONMENT STANDIN_START_GATE={gate}"))
    ctest = stage.begin("t")
    wait_until(gate.exists)
    before, since = listings(stage), time.monotonic()
    wait_until(lambda: listings(stage) >= before + 2)
    # The first of them may have been under way.
    assert time.monotonic() - since > 1.5
    gate.unlink()
    assert stage.finish(ctest).verdicts == {"t": "Passed"}


def test_a_process_that_dies_as_the_driver_starts_does_not_hide_the_next(stage, tmp_path):
    gate = tmp_path / "gate"
    script = stage.write(
        "script",
        f"""
        STANDIN_START_GATE={gate} {stage.scripted} first take=100 &
        until [ -e {gate} ]; do sleep 0.01; done
        kill -9 $!; wait
        sleep 0.6
        {stage.around} {stage.scripted} second take=3000 sleep=0.6
        """,
    )
    stage.prepare(stage.add("t", f"sh {script}")).passes()
    assert stage.measured()["t"] == 3100
