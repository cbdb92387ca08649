"""The fixtures of every folder whose cases run scripted.c."""

import pytest
from verdicts.stage import Stage, build_scripted


@pytest.fixture(scope="session")
def scripted(tmp_path_factory):
    return build_scripted(tmp_path_factory.mktemp("scripted"))


@pytest.fixture
def stage(tmp_path, standin, companion, scripted):
    stage = Stage(tmp_path, standin, companion, scripted)
    yield stage
    stage.close()
