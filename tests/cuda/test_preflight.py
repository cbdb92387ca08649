"""Called before CUDA is enabled, the check explains what enable_language is about to refuse."""

import shutil

import pytest
from harness import missing

BODY = "gpuguard_check_cuda()\nenable_language(CUDA)\nadd_library(k k.cu)"
MACHINE = {"GPUGUARD_DEVICES": "90:80GiB", "GPUGUARD_DRIVER": "13.0", "CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize(
    ("release", "value", "finding", "words", "cure"),
    [
        ("cmake-newest", "8.0,9.0", "cuda-arch-unsupported", "not a list of numbers", "80;90"),
        ("cmake-newest", "native;86-real", "cuda-arch-unsupported", "part of a list", "86-real;90"),
        ("cmake-newest", "", "cuda-arch-unsupported", "it is empty", "90"),
        ("cmake-newest", "30;90", "cuda-arch-unsupported", "compute_30", "90"),
        ("cmake-3.22", "native", "cuda-arch-unsupported", "needs CMake 3.24", "90"),
        ("cmake-3.22", "none", "cuda-arch-unsupported", "not a list of numbers", "90"),
        ("cmake-3.25", "100f", "cuda-arch-unsupported", "f suffix", "100;90"),
        ("cmake-3.25", "native", "cuda-native-without-gpu", "finds no GPU", "90"),
    ],
)
def test_a_value_that_cmake_refuses(fresh_cuda, release, value, finding, words, cure):
    cuda = fresh_cuda.use_cmake(release).lists(BODY)
    cuda.configure(f"-DCMAKE_CUDA_ARCHITECTURES={value}", env=MACHINE, ok=False)
    (found,) = cuda.report["findings"]
    assert (found["id"], found["severity"]) == (finding, "error")
    assert words in found["message"]
    assert found["fix"].replace('"', "") == f"configure with -DCMAKE_CUDA_ARCHITECTURES={cure}"


def test_the_fix_lets_the_same_tree_configure(fresh_cuda):
    fresh_cuda.lists(BODY)
    fresh_cuda.env = {**MACHINE, "CUDAARCHS": "sm_90"}
    fresh_cuda.configure(ok=False)
    fresh_cuda.paste(fresh_cuda.findings()["cuda-arch-unsupported"])
    assert fresh_cuda.findings() == {}
    assert fresh_cuda.verdict["result"] == "pass"

    # CMake does not test the compiler again, so both stages now see the bad value.
    fresh_cuda.configure("-DCMAKE_CUDA_ARCHITECTURES=30")
    assert [found["id"] for found in fresh_cuda.report["findings"]] == ["cuda-arch-unsupported"]
    assert fresh_cuda.verdict["result"] == "fail"


@pytest.mark.parametrize(("value", "findings"), [("999", []), ("8.0", ["cuda-arch-unsupported"])])
def test_with_clang_only_the_form_is_checked(project, value, findings):
    if not shutil.which("clang++"):
        missing("clang++")
    project.lists("gpuguard_check_cuda()")
    project.configure("-DCMAKE_CUDA_COMPILER=clang++", f"-DCMAKE_CUDA_ARCHITECTURES={value}")
    assert list(project.findings()) == findings
