"""The queue for contexts: the counter with context_queue.cpp as the others, and then real runs."""

import time

import pytest
from harness import run
from suite import wait_until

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
