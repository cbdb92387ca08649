"""The ways in which a driver gives no GPU are told apart. The stub is the toolkit's own."""

import shutil
from pathlib import Path

import pytest
from harness import missing, run

BANNER = "NVRM version: NVIDIA UNIX Open Kernel Module for x86_64  535.104.05  Release Build\n"


@pytest.fixture
def stubs(tmp_path):
    """A copy of the toolkit's stubs directory, as it is shipped."""
    toolkit = Path(shutil.which("nvcc") or missing("nvcc")).resolve().parent.parent
    stub = next(toolkit.glob("**/stubs/libcuda.so"), None) or missing("the stub libcuda.so")
    (tmp_path / "stubs").mkdir()
    return Path(shutil.copy(stub, tmp_path / "stubs")).parent


@pytest.fixture
def module(tmp_path):
    (tmp_path / "version").write_text(BANNER)
    return tmp_path / "version"


def test_a_stub_that_hides_the_driver(check, standin, stubs):
    path = f"{stubs}/:{standin}"
    assert check("90", LD_LIBRARY_PATH=path).verdict["result"] == "pass"

    (stubs / "libcuda.so.1").symlink_to("libcuda.so")
    cuda = check("90", LD_LIBRARY_PATH=f"{path}:/changed")
    (found,) = cuda.report["findings"]
    assert (found["id"], found["severity"]) == ("cuda-driver-stub", "warning")
    assert f"{stubs}/libcuda.so.1 is the toolkit's link stub" in found["message"]
    assert f"hides the working {standin}/libcuda.so.1" in found["message"]
    assert f"remove {stubs}/ from LD_LIBRARY_PATH" in found["fix"]
    assert cuda.verdict["result"] == "fail"


def test_a_stub_on_a_machine_without_gpus_is_a_note(check, standin, stubs, module):
    (stubs / "libcuda.so.1").symlink_to("libcuda.so")
    cuda = check("90", LD_LIBRARY_PATH=f"{stubs}:{standin}", STANDIN_GPUS="", STANDIN_MODULE=module)
    assert cuda.findings() == {}
    assert list(cuda.findings("note")) == ["cuda-driver-stub"]
    assert cuda.verdict["result"] == "unknown"


def test_a_stub_in_the_run_path(cuda, stubs):
    cuda.write("main.cpp", 'extern "C" int cuInit(int);\nint main() { return cuInit(0); }\n')
    body = f"add_executable(app main.cpp)\ntarget_link_libraries(app {stubs}/libcuda.so)"
    cuda.check("90", body=body, gpus="90:80GiB")
    assert cuda.report["findings"] == []

    (stubs / "libcuda.so.1").symlink_to("libcuda.so")
    found = cuda.check("90", body=body, gpus="90:80GiB")["cuda-driver-stub"]
    assert f"app: {stubs} is in the run path" in found["message"]
    cuda.build()
    assert run(cuda.binary / "app", env={"LD_LIBRARY_PATH": None}, ok=False).code == 34

    assert cuda.check("90", body=body, gpus="none") == {}
    assert cuda.check("90", body=f"set(CMAKE_SKIP_BUILD_RPATH ON)\n{body}", gpus="90:80GiB") == {}


@pytest.mark.parametrize(("code", "cure"), [("803", "reboot"), ("804", "cuda-compat")])
def test_a_library_that_does_not_match_the_kernel_module(check, standin, module, code, cure):
    library = module.parent / "libcuda.so.1"
    library.symlink_to(
        shutil.copy(standin / "libcuda.so.1", module.parent / "libcuda.so.580.65.06")
    )
    path = f"{module.parent}:{standin}"
    machine = {"STANDIN_MODULE": module, "STANDIN_CONTROL": module, "STANDIN_CUDA_ERROR": code}
    cuda = check("90", LD_LIBRARY_PATH=path, **machine)
    found = cuda.findings()["cuda-driver-mismatch"]
    assert f"{library} (580.65.06, for CUDA 13.0)" in found["message"]
    assert f"kernel module (535.104.05): CUDA error {code}" in found["message"]
    assert cure in found["fix"]
    assert cuda.verdict["result"] == "fail"


def test_a_healthy_driver_is_only_recorded(check, standin, module):
    report = check("90", STANDIN_MODULE=module).report
    assert report["findings"] == []
    assert report["facts"]["cuda_driver_library"] == f"{standin}/libcuda.so.1"
    assert report["facts"]["cuda_kernel_module"] == "535.104.05"


def test_a_driver_that_cannot_be_loaded(check, module):
    (module.parent / "libcuda.so.1").write_text("")
    cuda = check("90", LD_LIBRARY_PATH=module.parent, STANDIN_MODULE=module)
    assert cuda.report["findings"] == []
    assert "535.104.05 is loaded, but not its library" in cuda.verdict["reason"]


def test_no_driver_at_all(evaluate):
    output = "no-driver libcuda.so.1: cannot open shared object file: No such file or directory"
    assert evaluate(f'_gpuguard_cuda_explain_no_gpu(out "{output}")') == [
        "no NVIDIA driver is installed"
    ]


@pytest.mark.parametrize("mode", ["exclusive", "prohibited"])
def test_a_compute_mode_that_keeps_the_kernel_out(check, mode):
    cuda = check("90", STANDIN_GPUS=f"arch=90,{mode}", STANDIN_MALLOC="46")
    assert cuda.findings() == {}
    assert f"{mode} mode" in cuda.findings("note")["cuda-compute-mode"]["message"]
    assert cuda.verdict["result"] == "unknown"
    assert f"{mode} mode" in cuda.verdict["reason"]


@pytest.mark.parametrize(
    ("machine", "words"),
    [
        ({"CUDA_VISIBLE_DEVICES": ""}, "hides every GPU (CUDA error 100)"),
        ({"STANDIN_DRIVER": "10.2"}, "CUDA 10.2 is too old for it: CUDA error 35"),
    ],
)
def test_native_says_why_it_finds_no_gpu(check, machine, words):
    body = "add_library(k k.cu)\ntarget_compile_options(k PRIVATE -arch=native)"
    assert (
        words in check("OFF", body=body, **machine).findings()["cuda-native-without-gpu"]["message"]
    )


def test_cmakes_complaint_copied_into_the_architectures(cuda):
    body = 'set(CMAKE_CUDA_ARCHITECTURES "No CUDA devices found.-real")\nadd_library(k k.cu)'
    found = cuda.check("80", body=body, gpus="none")
    assert list(found) == ["cuda-native-without-gpu"]
    assert "-DCMAKE_CUDA_ARCHITECTURES=all-major" in found["cuda-native-without-gpu"]["fix"]


def test_a_default_cached_before_the_projects_list_gives_silent_zeros(check):
    body = 'set(CMAKE_CUDA_ARCHITECTURES 90 CACHE STRING "Too late")\nadd_library(k k.cu)'
    # What CMake leaves in the cache when nobody has chosen.
    body += (
        '\nset_property(CACHE CMAKE_CUDA_ARCHITECTURES PROPERTY HELPSTRING "CUDA architectures")'
    )
    (images,) = check("OFF", body=body).image_sets
    default = images.split(",")[0].removeprefix("sm_")
    found = check(default, body=body, STANDIN_LAUNCH="silent", CUDA_VISIBLE_DEVICES="0").findings()
    assert "the compiler's default" in found["cuda-kernel-failed"]["message"]
    assert "a wrong result" in found["cuda-kernel-failed"]["message"]
