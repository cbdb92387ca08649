"""The real probes over a stand-in driver and runtime. tests/gpu/architectures.sh uses a real GPU."""

import pytest


def test_a_kernel_confirms_a_healthy_build(check):
    cuda = check("90-real")
    assert cuda.findings() == {}
    assert cuda.verdict == {"result": "pass", "reason": "a test kernel ran on sm_90"}
    assert cuda.report["facts"]["cuda_driver"] == "13.0"


def test_nothing_is_built_or_asked_of_the_compiler_twice(check):
    probes = check("90-real").binary / "gpuguard" / "probes"
    files = [*probes.glob("*/probe"), *probes.glob("cuda_images_*.log")]
    before = [path.stat().st_mtime_ns for path in files]
    check("90-real")
    assert len(files) >= 3
    assert [path.stat().st_mtime_ns for path in files] == before


@pytest.mark.parametrize(
    ("architectures", "launch", "finding", "evidence"),
    [
        ("80-real", "209", "cuda-arch-missing", "CUDA error 209"),
        ("80-virtual", "222", "cuda-ptx-too-new", "CUDA error 222"),
        ("80-virtual", "223", "cuda-kernel-failed", "CUDA error 223"),
        ("90-real", "silent", "cuda-kernel-failed", "a wrong result"),
    ],
)
def test_a_kernel_that_fails(check, architectures, launch, finding, evidence):
    found = check(architectures, STANDIN_LAUNCH=launch).findings()
    assert list(found) == [finding]
    assert "Big GPU (sm_90)" in found[finding]["message"]
    assert f"A test kernel gave {evidence}" in found[finding]["message"]


def test_a_kernel_that_runs_outranks_the_rule(check):
    cuda = check("80-real")
    assert cuda.findings() == {}
    assert cuda.image_sets == {"sm_80,sm_90"}


@pytest.mark.parametrize("code", ["2", "46"])
def test_a_full_or_busy_gpu_is_unknown_and_is_asked_again(check, code):
    cuda = check("90-real", STANDIN_MALLOC=code)
    assert cuda.findings() == {}
    assert cuda.verdict["result"] == "unknown"
    assert f"CUDA error {code}" in cuda.verdict["reason"]
    assert check("90-real").verdict["result"] == "pass"


def test_a_busy_gpu_does_not_hide_a_missing_image(check):
    assert list(check("80-real", STANDIN_MALLOC="46").findings()) == ["cuda-arch-missing"]


def test_a_gpu_that_hangs_is_unknown(check):
    cuda = check("90-real", "-DGPUGUARD_PROBE_TIMEOUT=2", STANDIN_MALLOC="hang")
    assert cuda.findings() == {}
    assert cuda.verdict["result"] == "unknown"
    assert "timeout" in cuda.verdict["reason"]


def test_only_visible_gpus_are_judged(check):
    gpus = "arch=90;arch=86"
    assert list(check("90-real", STANDIN_GPUS=gpus).findings()) == ["cuda-arch-missing"]
    assert check("90-real", STANDIN_GPUS=gpus, CUDA_VISIBLE_DEVICES="0").findings() == {}


def test_the_drivers_own_version_is_used(check):
    assert list(check("90-real", STANDIN_DRIVER="10.2").findings()) == ["cuda-driver-too-old"]


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "the empty mask CUDA_VISIBLE_DEVICES=''"),
        ({"STANDIN_GPUS": "", "STANDIN_DRIVER": "10.2"}, "sees no GPU"),
        ({"CUDA_VISIBLE_DEVICES": "7"}, "'7' names no GPU"),
        ({"STANDIN_CUDA_ERROR": "803"}, "does not match"),
    ],
)
def test_without_a_gpu_it_says_why_and_still_records_the_images(check, machine, words):
    cuda = check("80-real", **machine)
    assert cuda.findings() == {}
    assert cuda.verdict["result"] == "unknown"
    assert words in cuda.verdict["reason"]
    assert cuda.image_sets == {"sm_80"}


def test_a_cross_build_runs_nothing(check):
    cuda = check("80-real", body="set(CMAKE_CROSSCOMPILING ON)\nadd_library(k k.cu)")
    assert cuda.verdict["result"] == "unknown"
    assert "cross build" in cuda.verdict["reason"]
    assert cuda.image_sets == {"sm_80"}
