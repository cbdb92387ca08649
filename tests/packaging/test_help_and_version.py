"""An installation says what it is: to people, and to find_package."""

import re

import pytest
from harness import MODULES, run

VERSION = re.search(r"\d+\.\d+\.\d+", (MODULES / "detail/version.cmake").read_text())[0]
MAJOR, MINOR, PATCH = map(int, VERSION.split("."))


def test_version(companion):
    assert run(companion, "--version").output == f"gpuguard {VERSION}\n"


def test_each_command_has_its_own_help(companion):
    overview = run(companion, "--help").stdout
    assert run(companion, "-h").stdout == run(companion, "help").stdout == overview
    synopses = re.findall(r"(?m)^  (([a-z]+) .*)", overview)
    assert len(synopses) >= 8
    for synopsis, name in synopses:
        page = run(companion, name, "--help").stdout
        assert page.startswith(f"Usage: gpuguard {synopsis}\n")
        for option in re.findall(r"[\[ ](-[\w-]+)", synopsis):
            assert f"\n  {option}" in page
        for words in ((name, "-h"), ("help", name), (name, "operand", "--help")):
            assert run(companion, *words).stdout == page


@pytest.mark.parametrize("words", [(), ("device",), ("device", "--help"), ("help", "device")])
def test_a_wrong_command_gets_the_list(companion, words):
    result = run(companion, *words, ok=False)
    assert (result.code, result.stdout) == (2, "")
    assert "\n  devices " in result.stderr


@pytest.mark.parametrize(
    ("request_", "accepted"),
    [
        ("", True),
        ("0.1", True),  # every release keeps the interface of the earlier ones
        (f"{VERSION} EXACT", True),
        (f"0.1...<{MAJOR + 1}", True),
        (f"0.0.1...{VERSION}", True),
        (f"0.0.1...<{VERSION}", False),
        ("0.0.1 EXACT", False),
        (f"{MAJOR}.{MINOR}.{PATCH + 1}", False),
        (f"{MAJOR}.{MINOR + 1}", False),
        (f"{MAJOR + 1}", False),
    ],
)
def test_find_package_weighs_the_request(project, prefix, request_, accepted):
    project.write(
        "CMakeLists.txt",
        f"""
        cmake_minimum_required(VERSION 3.22)
        project(user LANGUAGES NONE)
        set(CMAKE_SIZEOF_VOID_P 4)  # a cross build may use the host's installation
        find_package(GpuGuard {request_} QUIET PATHS "{prefix}" NO_DEFAULT_PATH)
        if(COMMAND gpuguard_add_test)
          message(STATUS "loaded ${{GpuGuard_VERSION}}")
        endif()
        """,
    )
    assert (f"loaded {VERSION}\n" in project.configure().stdout) == accepted
