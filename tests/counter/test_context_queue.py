"""The queue for contexts: the counter with context_queue.cpp as the others, and then real runs."""

import time

import pytest
from harness import run
from suite import LIMIT, wait_until
from verdicts.stage import MPS, is_gone

CASES = """free_place one_leaves nobody_leaves its_own_test_is_inside its_own_test_goes_in
queue_of_another_card told_not_to_queue numbers_that_wrap_around damaged_board""".split()  # noqa: SIM905


@pytest.mark.parametrize("case", CASES)
def test_case(build_program, loaded, case):
    assert run(build_program("context_queue"), case, env=loaded).output == ""


@pytest.mark.parametrize("cause", [{"CUDA_MODULE_LOADING": "EAGER"}, {"STANDIN_DRIVER": "11.6"}])
def test_a_process_that_loads_its_kernels_eagerly_does_not_queue(build_program, loaded, cause):
    assert run(build_program("context_queue"), "eager_loading", env=loaded | cause).output == ""


def test_another_runs_contexts_hold_a_test_up_for_a_while_and_no_longer(stage, tmp_path):
    gates = {name: tmp_path / f"gate-{name}" for name in ("stuck1", "stuck2", "t")}
    stage.prepare(
        "".join(
            stage.act(
                name,
                "await=go take=100" if name == "t" else "take=100",
                properties=f"ENVIRONMENT STANDIN_CONTEXT_GATE={gate}",
            )
            for name, gate in gates.items()
        )
    )
    runs = [stage.begin("stuck.", "-j2"), stage.begin("t")]
    stage.reach("t")
    wait_until(lambda: gates["stuck1"].exists() and gates["stuck2"].exists())

    began = time.monotonic()
    stage.mark("go")
    wait_until(gates["t"].exists)
    assert time.monotonic() - began >= 0.5

    for gate in gates.values():
        gate.unlink()
    assert [stage.finish(ctest).code for ctest in runs] == [0, 0]


@pytest.mark.parametrize(
    ("env", "properties", "tickets"),
    [({}, "", 3), (MPS, "", 3), ({}, "TIMEOUT -1", 0)],
    ids=["default", "mps", "ctest-keeps-the-clock"],
)
def test_each_context_takes_one_ticket(stage, build_program, env, properties, tickets):
    script = f"{stage.scripted} t ranks=3 take=10 && {build_program('crowd')} 0"
    stage.env |= env
    stage.prepare(stage.add("t", f'sh -c "{script}"', properties=properties))
    assert f"1: {tickets} tickets" in stage.passes("-V").stdout


@pytest.mark.parametrize(
    ("steps", "hang_timeout", "verdict"),
    [("", 0, "Passed"), ("sleep=60", 0, "Timeout"), ("", LIMIT, "Passed")],
)
def test_the_clock_stands_still_in_the_queue(stage, build_program, steps, hang_timeout, verdict):
    # It takes some seconds more to look at a test that seems to hang, and to read its stacks.
    seconds_in_queue = LIMIT + (3 if hang_timeout else 1)
    is_long = stage.marks / "long"
    stage.prepare(
        stage.add("crowd", f"{build_program('crowd')} {seconds_in_queue} {is_long}")
        + stage.act("t", f"take=10 {steps}", "GPU_MEMORY 10M", f"TIMEOUT {LIMIT}")
    )
    crowd = stage.begin("crowd")
    wait_until(is_long.exists)
    test = stage.begin("t", GPUGUARD_HANG_TIMEOUT=hang_timeout)
    assert stage.finish(test).verdicts == {"t": verdict}
    assert stage.attempts("t") == 1
    assert stage.finish(crowd).code == 0


def test_a_process_whose_launcher_is_killed_while_it_queues_gets_no_context(stage, build_program):
    is_long = stage.marks / "long"
    script = stage.write("script", '"$@" &\nwait')
    stage.prepare(
        stage.add("crowd", f"{build_program('crowd')} 20 {is_long}")
        + stage.act("orphan", "gpu=0 mark=made", prefix=f"sh {script}")
    )
    stage.begin("crowd")
    wait_until(is_long.exists)
    stage.begin("orphan")
    wait_until(lambda: stage.claim("orphan").held > 0 and stage.attempts("orphan"))
    stage.kill_launcher("orphan")
    stage.kill_launcher("crowd")
    wait_until(lambda: is_gone(stage.pids("orphan")[0]))
    assert stage.attempts("made") == 0
