"""Why tests ran alone, in the summary after ctest and in the report."""

import pytest
from reports import page, report


def ran_alone(result):
    prefix = "gpuguard: gpu-ran-alone: "
    return [line[len(prefix) :] for line in result.stdout.splitlines() if line.startswith(prefix)]


@pytest.mark.parametrize(
    ("env", "cause", "remedy", "is_cured_by_measuring"),
    [
        ({"GPUGUARD_RERUN": "OFF"}, "may not be run twice", "budgets --write", True),
        ({"GPUGUARD_DEVICES": "90:8000MiB"}, "cannot be counted", "GPU_MEMORY", False),
        ({"STANDIN_GPUS": "exclusive"}, "one process at a time", "nvidia-smi", False),
    ],
)
def test_tests_that_ran_alone_are_named_together(suite, env, cause, remedy, is_cured_by_measuring):
    suite.prepare(suite.many(2, 500, seconds=0.05, needs=""))
    suite.env.update(env)
    (notice,) = ran_alone(suite.ctest("-j2"))
    assert notice.startswith("t0, t1: ran alone, because ")
    for text in (notice, report(suite).stdout, page(suite).text):
        assert cause in text and remedy in text
    assert bool(ran_alone(suite.ctest("-j2"))) != is_cured_by_measuring


def test_the_summary_is_silent_where_running_alone_cost_nothing_or_was_asked_for(suite):
    suite.prepare(
        suite.many(2, 500, seconds=0, needs="")
        + suite.many(2, 500, "whole", seconds=0, needs="EXCLUSIVE")
        + "add_test(NAME idle COMMAND true)\n"
    )
    suite.env["GPUGUARD_DEVICES"] = "90:8000MiB"
    for args, env, cause in [
        (("-R", "t[01]"), {}, "it has no size"),
        (("-j4", "-R", "t0|idle"), {}, "it has no size"),
        (("-j4", "-R", "t[01]"), {"GPUGUARD_IGNORE": "gpu-ran-alone"}, "it has no size"),
        (("-j4", "-R", "whole"), {}, "it asks for the whole GPU"),
    ]:
        assert "gpuguard" not in suite.ctest(*args, env=env).output
        assert f"Ran alone, because {cause}" in report(suite).stdout


def test_tests_of_unknown_size_share_and_get_no_notice(suite):
    suite.prepare(suite.many(3, 500, seconds=0.05, needs=""))
    assert "gpuguard" not in suite.ctest("-j3").output
    assert "alone" not in report(suite).stdout.partition("Wrote")[0]
