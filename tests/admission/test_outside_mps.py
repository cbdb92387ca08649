"""Under a private MPS daemon, the places of tests that start outside it."""

import re

import pytest
from verdicts.stage import MPS


@pytest.mark.parametrize("broken, clients", [("1", 0), (None, 1)])
def test_a_test_that_starts_outside_takes_no_clients_place(stage, broken, clients):
    stage.env |= MPS | {"STANDIN_MPS_BROKEN": broken}
    ctest = stage.prepare(stage.act("t", "take=10 mark=up await=go")).begin("t")
    stage.reach("up")
    assert stage.claim("t").clients == clients
    stage.mark("go")
    assert stage.finish(ctest).verdicts == {"t": "Passed"}


def test_a_test_outside_mps_keeps_its_place(stage):
    stage.env |= MPS
    stage.prepare(
        stage.act("outside", "take=10", "NO_MPS")
        + "".join(stage.act(name, "take=10") for name in "abc")
    )
    assert re.findall(r"Start +\d+: (\w+)", stage.passes("-j2").stdout) == ["outside", *"abc"]
