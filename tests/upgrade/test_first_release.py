"""The first release itself, built from the history, beside this one.

TEST_RELEASED_DIR names a copy of its source that is already built, in build/src.
"""

import os
import shutil
from pathlib import Path

import pytest
from harness import MODULES, ROOT, run
from verdicts.stage import Stage

COMMIT = "2ded0df"
IMPATIENT = {"GPUGUARD_WAIT_TIMEOUT": 0.2}


@pytest.fixture(scope="session")
def release():
    if "TEST_RELEASED_DIR" in os.environ:
        return Path(os.environ["TEST_RELEASED_DIR"])
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache")
    source = cache / "gpuguard" / f"release-{COMMIT}"
    if not (source / "build/src/gpuguard").exists():
        if not shutil.which("git") or run("git", "-C", ROOT, "log", "-1", COMMIT, ok=None).code:
            pytest.skip(f"the history with {COMMIT} is not here; see TEST_RELEASED_DIR")
        source.mkdir(parents=True, exist_ok=True)
        archive = source / "source.tar"
        run("git", "-C", ROOT, "archive", "-o", archive, COMMIT, "cmake", "src", "try_compile")
        run("tar", "-C", source, "-xf", archive)
        run("cmake", "-S", source / "src", "-B", source / "build/src", "-DCMAKE_BUILD_TYPE=None")
        run("cmake", "--build", source / "build/src", "--parallel", 2, timeout=800)
    return source


@pytest.fixture
def old(stage, release, standin, tmp_path):
    """A project of the first release, on the same machine as `stage`."""
    old = Stage(tmp_path / "old", standin, release / "build/src/gpuguard", stage.scripted)
    old.modules = release / "cmake/Modules"
    old.env = stage.env | {"GPUGUARD_EXECUTABLE": old.companion}
    old.marks, old.accounts = stage.marks, stage.accounts
    yield old
    old.close()


def test_a_measured_tree_upgrades_in_place(old, stage, tmp_path):
    vendored = tmp_path / "vendored"
    vendored.symlink_to(old.modules.parent.parent)
    old.modules = vendored / "cmake/Modules"
    old.write("gpuguard-budgets.txt", "format 1\nbudgeted = 1500MiB\n")
    old.prepare(
        old.act("measured", "take=1900")
        + old.act("budgeted", "take=1000")
        + old.act("declared", "take=900", "GPU_MEMORY 1000M")
        + old.add("script", "sh -c true")
    ).passes()
    sizes = {"measured": 2200, "budgeted": 1500, "declared": 1100}
    measured = old.measured()
    assert old.reserved() == sizes

    vendored.unlink()
    vendored.symlink_to(MODULES.parent.parent)
    old.companion = old.env["GPUGUARD_EXECUTABLE"] = stage.companion
    old.configure(f"-DGPUGUARD_EXECUTABLE={stage.companion}")
    assert "4 passed" in run(old.companion, "report", old.binary).stdout
    assert (old.measured(), old.reserved()) == (measured, sizes)
    assert "gpuguard" not in old.passes().output
    assert (old.measured(), old.reserved()) == (measured, sizes)


def three_tests(project, needs):
    """The holder takes nothing while the others try, so only its claim keeps them out."""
    return project.prepare(
        project.act("holder", "gpu=0 mark=held await=release take=4900", needs)
        + project.act("fits", "take=2000", "GPU_MEMORY 2000M")
        + project.act("too_large", "take=4000", "GPU_MEMORY 4000M")
    )


@pytest.mark.parametrize("holding", ["old", "new"])
@pytest.mark.parametrize("needs", ["GPU_MEMORY 4900M", "EXCLUSIVE"])
def test_each_release_respects_the_others_claims(old, stage, holding, needs):
    first, second = (old, stage) if holding == "old" else (stage, old)
    holder = three_tests(first, needs).begin("holder")
    three_tests(second, needs).reach("held")
    for name in ("fits", "too_large"):
        result = second.run("-R", name, **IMPATIENT)
        assert "gpu-state-damaged" not in result.output
        if name == "fits" and needs != "EXCLUSIVE":
            assert result.code == 0, result.output
        else:
            assert "test holder" in result.under(name) and second.attempts(name) == 0
    waiter = second.begin("too_large")
    second.queued("too_large")
    second.mark("release")
    assert (first.finish(holder).code, second.finish(waiter).code) == (0, 0)
    assert stage.use()[0].refused == 0


def test_the_first_release_respects_a_claim_that_has_grown(old, stage):
    stage.prepare(stage.act("holder", "take=4900 mark=held await=release")).begin("holder")
    three_tests(old, "").reach("held")
    old.passes("-R", "fits", **IMPATIENT)
    assert "test holder" in old.run("-R", "too_large", **IMPATIENT).under("too_large")
