"""Each way of getting GpuGuard gives a configure warning and a guarded ctest run."""

import shutil

import pytest
from harness import ROOT, run


@pytest.fixture(scope="module")
def copy(tmp_path_factory):
    """A git repository with only what a user needs, at an awkward path."""
    path = tmp_path_factory.mktemp("get") / "gpu guard"
    for name in ("cmake", "src", "try_compile"):
        shutil.copytree(ROOT / name, path / name)
    for name in ("CMakeLists.txt", "LICENSE", "README.md"):
        shutil.copy(ROOT / name, path)
    git = ("git", "-C", path, "-c", "user.name=test", "-c", "user.email=test@example.invalid")
    run(*git, "init", "--initial-branch=main")
    run(*git, "add", ".")
    run(*git, "commit", "--message=copy")
    return path


def use_it(suite, preamble, *arguments):
    suite.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(user LANGUAGES NONE)\nenable_testing()\n"
        f"{preamble}\n"
        "enable_language(C)\nfind_package(MPI REQUIRED)\ngpuguard_check_mpi()\n"
        "foreach(mpi openmpi mpich)\n"
        "  gpuguard_known_issue(ID site-${mpi} IMPLEMENTATION ${mpi} VERSIONS all SYMPTOM s FIXED_IN 99 SOURCE x)\n"
        "endforeach()\n" + suite.many(4, 3000),
    )
    assert "gpuguard: site-" in suite.configure(*arguments).stderr
    output = suite.build().stdout
    suite.ctest("-j9")
    assert suite.use()[0].processes == 2
    return output


def test_include_by_path(suite, copy):
    use_it(suite, f'include("{copy}/cmake/Modules/GpuGuard.cmake")')


def test_add_subdirectory_brings_no_tests_and_installs_nothing(suite, copy):
    use_it(suite, f'add_subdirectory("{copy}" guard EXCLUDE_FROM_ALL)\ninclude(GpuGuard)')
    assert len(suite.properties()) == 4
    suite.tool("cmake", "--install", suite.binary, "--prefix", suite.binary / "prefix")
    assert not (suite.binary / "prefix").exists()


def test_fetch_content_builds_the_companion_once_and_apart_from_the_project(suite, copy):
    del suite.env["GPUGUARD_EXECUTABLE"]
    suite.env["CXXFLAGS"] = "--no-such-flag"
    output = use_it(
        suite,
        f"""include(FetchContent)
        FetchContent_Declare(GpuGuard GIT_REPOSITORY "file://{copy}" GIT_TAG main)
        FetchContent_MakeAvailable(GpuGuard)
        include(GpuGuard)""",
    )
    assert "Building the GpuGuard companion" in output
    assert "Building the GpuGuard companion" not in suite.build().stdout


def test_find_package_in_a_moved_prefix(suite, copy, tmp_path):
    del suite.env["GPUGUARD_EXECUTABLE"]
    quick = ("-DCMAKE_BUILD_TYPE=None", "-DCMAKE_UNITY_BUILD=ON")
    run("cmake", "-S", copy, "-B", tmp_path / "guard", "-DBUILD_TESTING=OFF", *quick)
    run("cmake", "--build", tmp_path / "guard", "--parallel", "2")
    run("cmake", "--install", tmp_path / "guard", "--prefix", tmp_path / "first")
    shutil.rmtree(tmp_path / "guard")
    moved = (tmp_path / "first").rename(tmp_path / "moved prefix")
    output = use_it(
        suite,
        "find_package(GpuGuard 0.1 REQUIRED)\ninclude(GpuGuard)",
        f"-DCMAKE_PREFIX_PATH={moved}",
    )
    assert "companion" not in output


def test_two_copies_in_one_build(suite, copy):
    use_it(
        suite,
        f'include("{ROOT}/cmake/Modules/GpuGuard.cmake")\nadd_subdirectory("{copy}" guard)\ninclude(GpuGuard)',
    )
