"""Fixtures shared by the configure-and-run cases."""

import os
from pathlib import Path

import pytest
from harness import ROOT, Project, run
from suite import Suite


@pytest.fixture
def project(tmp_path):
    return Project(tmp_path)


def built(variable, source, tmp_path_factory, *arguments):
    """The build directory that ctest names in `variable`; under bare pytest, a fresh build."""
    if variable in os.environ:
        return Path(os.environ[variable])
    binary = tmp_path_factory.mktemp(source.name)
    run("cmake", "-S", source, "-B", binary, *arguments)
    run("cmake", "--build", binary, "--parallel", "2")
    return binary


@pytest.fixture(scope="session")
def standin(tmp_path_factory):
    """The directory of the stand-in driver: put it on LD_LIBRARY_PATH and set STANDIN_GPUS."""
    return built("TEST_STANDIN_DIR", ROOT / "fixtures" / "driver", tmp_path_factory)


@pytest.fixture(scope="session")
def companion(tmp_path_factory):
    """The gpuguard program."""
    return built("TEST_COMPANION_DIR", ROOT / "src", tmp_path_factory) / "gpuguard"


@pytest.fixture(scope="session")
def reuse_objects(companion, tmp_path_factory):
    """The environment for building the same source again: its library's objects are copied."""
    launcher = tmp_path_factory.mktemp("reuse") / "launcher"
    launcher.write_text(
        f"""#!/bin/sh
        for word; do
          case $word in */gpuguard_core.dir/*.o)
            cp "{companion.parent}/CMakeFiles/${{word##*CMakeFiles/}}" "$word" 2>/dev/null && exit
          esac
        done
        exec "$@" -O0
        """
    )
    launcher.chmod(0o755)
    return {"CMAKE_CXX_COMPILER_LAUNCHER": launcher}


@pytest.fixture(scope="session")
def top_build(tmp_path_factory):
    """A build of the whole repository, to install or to package."""
    return built("TEST_BUILD_DIR", ROOT, tmp_path_factory, "-DBUILD_TESTING=OFF")


@pytest.fixture(scope="session")
def prefix(top_build, tmp_path_factory):
    """An installation, moved after it was made."""
    directory = tmp_path_factory.mktemp("installed")
    run("cmake", "--install", top_build, "--prefix", directory / "first")
    return (directory / "first").rename(directory / "gpuguard")


@pytest.fixture
def suite(tmp_path, standin, companion):
    return Suite(tmp_path, standin, companion)
