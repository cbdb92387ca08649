"""The build's images against the architectures that a package manager expects."""

import pytest

ID = "cuda-arch-unexpected"


def compare(cuda, built, expected, **options):
    env = {"GPUGUARD_EXPECTED_CUDA_ARCHITECTURES": expected}
    cuda.check(built, gpus="none", env=env, **options)
    finding = cuda.findings("note", "warning").get(ID, {})
    return cuda.report["checks"]["cuda-expected"]["result"], finding.get("severity")


@pytest.mark.parametrize(
    ("built", "expected", "outcome"),
    [
        ("80;90", "80,90", ("pass", None)),
        ("80-real;90-virtual", "8.0 sm_90", ("pass", None)),
        ("all-major", "80;90", ("pass", None)),
        ("90a", "90", ("pass", None)),
        ("90a", "90a", ("pass", None)),
        ("90", "90a", ("pass", "note")),
        ("80", "86", ("pass", "note")),
        ("80", "80,90", ("fail", "warning")),
        ("90", "80", ("fail", "warning")),
        ("OFF", "90", ("fail", "warning")),
    ],
)
def test_images_are_compared(cuda, built, expected, outcome):
    assert compare(cuda, built, expected) == outcome


def test_the_fix_cures_it(cuda):
    compare(cuda, "75", "80,90")
    assert "no target is built for 80, 90: the images are sm_75" in cuda.findings()[ID]["message"]
    option = cuda.findings()[ID]["fix"].split('"')[1]
    cuda.configure(option, env={"GPUGUARD_EXPECTED_CUDA_ARCHITECTURES": "80,90"})
    assert cuda.findings() == {}


def test_a_target_for_one_kind_of_gpu_is_healthy(cuda):
    body = "add_library(k k.cu)\nadd_library(h k.cu)\nset_property(TARGET h PROPERTY CUDA_ARCHITECTURES 90)"
    assert compare(cuda, "80", "80,90", body=body) == ("pass", None)


def test_unknown_images_raise_no_alarm(cuda):
    body = "add_library(k k.cu)\nforeach(a 90)\nadd_definitions(-arch=sm_${a})\nendforeach()"
    assert compare(cuda, "80", "90", body=body) == ("unknown", None)


def test_nothing_expected_is_no_check(cuda):
    cuda.check("80", gpus="none")
    assert "cuda-expected" not in cuda.report["checks"]


def test_a_word_that_is_no_architecture_is_refused(fresh_cuda):
    fresh_cuda.lists("gpuguard_check_cuda()", "CUDA")
    result = fresh_cuda.configure("-DGPUGUARD_EXPECTED_CUDA_ARCHITECTURES=80,hopper", ok=False)
    assert "'hopper' is not an architecture" in result.text
