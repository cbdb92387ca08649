"""Follows docs/first-day.md from top to bottom, with the GpuGuard of the .deb."""

import os
import re
import shutil

import pytest
from harness import missing, run
from manual import BLOCKS

STEPS = [block for block in BLOCKS if block.name.startswith("first-day.md") and not block.mark]
ALLOCATIONS = {"fft2d": 900, "fft3d": 2000, "solver.small": 400, "solver.large": 5000, "mesh": 3000}


@pytest.fixture
def usr(top_build, tmp_path):
    """What the package would put in /usr."""
    if not shutil.which("dpkg-shlibdeps"):
        missing("dpkg-dev")
    run("cpack", "--config", top_build / "CPackConfig.cmake", "-G", "DEB", "-B", tmp_path / "deb")
    (package,) = (tmp_path / "deb").glob("gpuguard_*.deb")
    run("dpkg", "--extract", package, tmp_path / "root")
    return tmp_path / "root/usr"


@pytest.fixture
def newcomer(suite, usr):
    """The page's project, in git, whose tests overfill the GPU together."""
    del suite.env["GPUGUARD_EXECUTABLE"]
    suite.env["PATH"] = f"{usr}/bin:{os.environ['PATH']}"
    suite.env["GIT_CONFIG_GLOBAL"] = os.devnull
    suite.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(app LANGUAGES NONE)\nenable_testing()\n"
        "add_test(NAME parser COMMAND sh -c true)\n"
        + "".join(
            f"add_test(NAME {name} COMMAND {suite.user} {mib} 0.5)\n"
            for name, mib in ALLOCATIONS.items()
        ),
    )
    for words in ("init", "config user.name test", "config user.email test@example.invalid"):
        suite.tool("git", *words.split(), cwd=suite.source)
    return suite


def without_what_varies(text):
    """Times, the release, and how full the GPU happened to get."""
    varying = r"[\d.]+ s(ec)?\b|GpuGuard [\d.]+|up to [\d.]+ GiB \(\d+%\)|, \d+ tests? ran alone"
    return [" ".join(re.sub(varying, "", line).split()) for line in text.splitlines()]


def test_the_commands_work_and_print_what_the_page_shows(newcomer, usr):
    printed = []
    for step in STEPS:
        if step.language == "sh":
            code = step.code.replace("/usr/", f"{usr}/")
            result = newcomer.tool("bash", "-ec", code, cwd=newcomer.source)
            printed = without_what_varies(result.output)
        else:
            assert set(without_what_varies(step.code)) <= set(printed), step.name

    use = newcomer.use()[0]
    assert use.processes > 1 and use.refused == 0
    committed = newcomer.tool("git", "show", "HEAD:gpuguard-budgets.txt", cwd=newcomer.source)
    assert "solver.large = 5616MiB" in committed.stdout
    assert (newcomer.source / ".github/workflows/gpu.yml").is_file()
