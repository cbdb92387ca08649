"""A measurement is an estimate: it outlives a rebuild, and follows what the test last took."""

import os
import shutil

import pytest
from harness import missing


def test_an_estimate_survives_a_rebuild(stage):
    stage.scripted = shutil.copy(stage.scripted, stage.source)
    stage.prepare(stage.act("t", "take=1900"))
    assert stage.reserved() == {}
    stage.passes()
    os.utime(stage.scripted, (1, 1))
    assert stage.reserved() == {"t": 2200}


def test_an_estimate_falls_as_well_as_rises(stage):
    stage.prepare(stage.act("t", "take=$SIZE"))
    for mib in (900, 4900, 1900):
        assert "gpuguard" not in stage.passes(SIZE=mib).output
        assert stage.reserved() == {"t": (mib + 100) * 11 // 10}


@pytest.mark.parametrize("ending", ["exit=1", "exit=77", "signal=11"])
def test_a_test_that_does_not_pass_learns_too(stage, ending):
    stage.prepare(stage.act("t", f"take=1900 {ending}", properties="SKIP_RETURN_CODE 77")).run()
    assert stage.reserved() == {"t": 2200}


@pytest.mark.parametrize("tool", ["Valgrind", "CudaSanitizer", "AddressSanitizer"])
def test_a_memcheck_run_has_sizes_of_its_own(stage, tool):
    checker = stage.write(
        "compute-sanitizer",
        '#!/bin/sh\nuntil [ -x "$1" ]; do shift; done\n"$@"\n',
    )
    checker.chmod(0o755)
    if tool == "Valgrind":
        checker = shutil.which("valgrind") or missing("valgrind")
    stage.prepare(
        "include(CTest)\n" + stage.act("t", "take=$SIZE"),
        f"-DMEMORYCHECK_TYPE={tool}",
        f"-DMEMORYCHECK_COMMAND={checker}",
    )
    stage.passes(SIZE=900)
    stage.run("-T", "memcheck", SIZE=4900)
    assert stage.use()[0].mib == 5000
    assert stage.reserved() == {"t": 1100}
