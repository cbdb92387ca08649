"""ctest in a build tree that is not where it was configured says so."""

import shutil

import pytest
from harness import CMAKE_RELEASES

NOTICE = "gpuguard: build-tree-moved: "


@pytest.mark.parametrize("cmake", [CMAKE_RELEASES[0], CMAKE_RELEASES[-1]])
def test_linked_then_copied_then_moved(suite, tmp_path, cmake):
    test = f"gpuguard_add_test(NAME t{{}} COMMAND {suite.user} 5000 0.2 GPU_MEMORY 5000MiB)\n"
    suite.write("sub/CMakeLists.txt", test.format(1) + test.format(2))
    suite.use_cmake(cmake).prepare("add_subdirectory(sub)")
    (tmp_path / "link").symlink_to(suite.binary)
    assert suite.ctest("-N", "--test-dir", tmp_path / "link").stderr == ""

    copy = shutil.copytree(suite.binary, tmp_path / "the copy", symlinks=True)
    for start in (copy, copy / "sub"):
        result = suite.ctest("-j2", cwd=start)
        assert result.stderr.count(NOTICE) == 1
        assert f"configured in {suite.binary} and {copy} is a copy" in result.stderr
        assert result.verdicts == {"t1": "Passed", "t2": "Passed"}
        assert suite.use()[0].refused == 0
    assert suite.ctest("-N", cwd=copy, env={"GPUGUARD_IGNORE": "build-tree-moved"}).stderr == ""

    shutil.rmtree(suite.binary)
    for start in (copy, copy / "sub"):
        result = suite.ctest(cwd=start, ok=False)
        assert result.stderr.startswith(NOTICE)
        assert f"configured in {suite.binary} and has been moved to {copy}" in result.stderr
