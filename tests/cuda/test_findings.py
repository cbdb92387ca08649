"""Each finding fires on described GPUs, its fix cures it, and a healthy set-up gets none."""

import pytest
from harness import CMAKE_RELEASES, toolchain

H100 = {"gpus": "90:80GiB", "driver": "13.0"}
NO_GPU = {"CUDA_VISIBLE_DEVICES": ""}


@pytest.mark.parametrize("release", CMAKE_RELEASES)
def test_missing_architecture_and_its_cure(cuda_tree, release):
    cuda = cuda_tree(release)
    found = cuda.check("80-real", **H100)
    assert list(found) == ["cuda-arch-missing"]
    assert cuda.verdict["result"] == "fail"
    assert cuda.paste(found["cuda-arch-missing"]) == ["-DCMAKE_CUDA_ARCHITECTURES=80-real;90"]
    assert cuda.findings() == {}
    assert cuda.verdict["result"] == "pass"


@pytest.mark.parametrize("value", ["90", "90a-real", "80", "75-virtual", "OFF", "all", "all-major"])
def test_healthy_settings(cuda_tree, value):
    cuda = cuda_tree("cmake-newest")
    assert cuda.check(value, gpus="90:80GiB", driver="13.9") == {}
    assert cuda.verdict["result"] == "pass"
    assert cuda.result.stderr == ""


def test_every_gpu_must_be_served(cuda):
    found = cuda.check("90", gpus="90:80GiB,86:8GiB,75:8GiB", driver="13.0")["cuda-arch-missing"]
    assert "sm_86" in found["message"] and "sm_75" in found["message"]
    assert cuda.paste(found) == ["-DCMAKE_CUDA_ARCHITECTURES=90;86;75"]
    assert cuda.findings() == {}


def test_the_fix_holds_when_the_project_sets_the_architectures(cuda):
    body = "add_library(k k.cu)\nset_property(TARGET k PROPERTY CUDA_ARCHITECTURES 80-real)"
    found = cuda.check("90", "-DCMAKE_CUDA_FLAGS=-DKEEP", body=body, **H100)
    (option,) = cuda.paste(found["cuda-arch-missing"])
    assert option.startswith("-DCMAKE_CUDA_FLAGS=-DKEEP -gencode")
    assert cuda.findings() == {}


def test_only_what_nobody_chose_is_called_the_default(fresh_cuda):
    cuda = fresh_cuda.lists("gpuguard_check_cuda()\nadd_library(k k.cu)", "CUDA")
    cuda.env = {"GPUGUARD_DEVICES": "90:80GiB", "GPUGUARD_DRIVER": "13.0"}

    def found(*args):
        cuda.configure(*args)
        return cuda.findings()["cuda-ptx-too-new"]

    unchosen = found(f"-DCMAKE_CUDA_COMPILER={toolchain('nvcc-13.2')}/bin/nvcc")
    assert "sm_75, compute_75 (the compiler's default" in unchosen["message"]
    assert unchosen["fix"] == "configure with -DCMAKE_CUDA_ARCHITECTURES=90"

    lists = (cuda.source / "CMakeLists.txt").read_text()
    cuda.write("CMakeLists.txt", lists.replace("add_", "set(CMAKE_CUDA_ARCHITECTURES 75)\nadd_"))
    by_project = found()
    assert "default" not in by_project["message"] and "CMAKE_CUDA_FLAGS" in by_project["fix"]

    cached = 'set(CMAKE_CUDA_ARCHITECTURES 75 CACHE STRING "CUDA architectures")\nproject('
    cuda.write("CMakeLists.txt", lists.replace("project(", cached))
    assert "default" not in found()["message"]

    cuda.write("CMakeLists.txt", lists)
    by_user = found("-DCMAKE_CUDA_ARCHITECTURES=75")
    assert "default" not in by_user["message"] and '"75;90"' in by_user["fix"]
    by_flag = found("-DCMAKE_CUDA_ARCHITECTURES=OFF", "-DCMAKE_CUDA_FLAGS=-arch=sm_75")
    assert "default" not in by_flag["message"]


def test_gpus_outside_the_toolkits_range(cuda):
    newer = cuda.check("80-real", gpus="150:8GiB", driver="15.0")["cuda-arch-missing"]
    cuda.paste(newer)
    assert cuda.verdict["result"] == "pass"
    older = cuda.check("80", gpus="30:8GiB", driver="13.0")["cuda-arch-missing"]
    assert "cannot build for sm_30" in older["fix"]


def test_toolkit_newer_than_the_driver(cuda_tree):
    cuda = cuda_tree(None, f"-DCMAKE_CUDA_COMPILER={toolchain('nvcc-13.2')}/bin/nvcc")
    found = cuda.check("OFF", **H100)
    assert list(found) == ["cuda-ptx-too-new"]
    assert "the compiler's default" in found["cuda-ptx-too-new"]["message"]
    assert cuda.report["facts"]["cuda_ptx_version"] == "13.2"
    assert cuda.paste(found["cuda-ptx-too-new"]) == ["-DCMAKE_CUDA_ARCHITECTURES=90"]
    assert cuda.findings() == {}
    assert cuda.verdict["result"] == "pass"
    assert cuda.check("OFF", gpus="90:80GiB", driver="13.2") == {}


def test_ptx_with_no_known_driver_is_unknown(cuda):
    assert cuda.check("80", gpus="90:80GiB") == {}
    assert cuda.verdict["result"] == "unknown"
    assert "GPUGUARD_DRIVER" in cuda.verdict["reason"]


def test_driver_of_an_older_major_release(cuda):
    assert list(cuda.check("80", gpus="90:80GiB", driver="10.2")) == ["cuda-driver-too-old"]


def test_architecture_that_the_toolkit_dropped(cuda):
    found = cuda.check("30;80", **H100)
    assert list(found) == ["cuda-arch-unsupported"]
    assert "compute_30" in found["cuda-arch-unsupported"]["message"]
    cuda.paste(found["cuda-arch-unsupported"])
    assert cuda.findings() == {}


def test_dropped_architecture_in_raw_flags(cuda):
    found = cuda.check("90", "-DCMAKE_CUDA_FLAGS=-O2 -gencode arch=compute_30,code=sm_30", **H100)
    assert "-DCMAKE_CUDA_FLAGS=-O2" in cuda.paste(found["cuda-arch-unsupported"])
    assert cuda.findings() == {}


@pytest.mark.parametrize(("gpus", "cure"), [("86:8GiB", "86"), (None, "all-major")])
def test_native_without_a_gpu(cuda_tree, gpus, cure):
    cuda = cuda_tree("cmake-newest")
    found = cuda.check("native", gpus=gpus, env=NO_GPU)
    assert list(found) == ["cuda-native-without-gpu"]
    pasted = cuda.paste(found["cuda-native-without-gpu"], env=NO_GPU)
    assert pasted == [f"-DCMAKE_CUDA_ARCHITECTURES={cure}"]
    assert cuda.findings() == {}


def test_with_no_target_the_setting_is_judged(cuda):
    assert list(cuda.check("80-real", body="", **H100)) == ["cuda-arch-missing"]


def test_strict_ignore_and_disable(cuda):
    cuda.check("80-real", "-DGPUGUARD_STRICT=ON", ok=False, **H100)
    assert cuda.findings()["cuda-arch-missing"]["severity"] == "error"
    assert cuda.check("80-real", "-DGPUGUARD_IGNORE=cuda-arch-missing", **H100) == {}
    cuda.check("80-real", "-DGPUGUARD_ENABLE=OFF", **H100)
    assert "cuda failed" not in cuda.result.output


def test_a_project_without_cuda(project):
    project.lists("gpuguard_check_cuda()").configure()
    assert project.findings() == {}
    assert project.report["checks"]["cuda"]["result"] == "unknown"


@pytest.mark.parametrize(
    ("call", "setting", "named", "right_form"),
    [
        ("gpuguard_check_cuda(QUIET)", "X=1", "'QUIET'", "gpuguard_check_cuda()"),
        ("gpuguard_check_cuda()", "GPUGUARD_DEVICES=90", "GPUGUARD_DEVICES is '90'", "90:80GiB"),
        ("gpuguard_check_cuda()", "GPUGUARD_DRIVER=580.65", "is '580.65'", "GPUGUARD_DRIVER=13.0"),
    ],
)
def test_bad_input(project, call, setting, named, right_form):
    text = project.lists(call).configure(f"-D{setting}", ok=False).text
    assert named in text
    assert right_form in text
