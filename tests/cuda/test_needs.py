"""REQUIRES, DEVICE_HEAP and cuFFT's cost over stand-ins. tests/gpu/probes.sh uses a real GPU."""

import pytest
from harness import ROOT, run

EVERYTHING = "managed-memory concurrent-managed-access peer-access memory-pools 8.0"


def asking(arguments):
    return f"gpuguard_check_cuda({arguments})\nadd_library(k k.cu)"


def test_capabilities_that_are_there(check):
    cuda = check("90", body=asking(f"REQUIRES {EVERYTHING}"), STANDIN_GPUS="arch=90;arch=90")
    assert cuda.report["findings"] == []
    assert cuda.report["checks"]["cuda-capabilities"]["result"] == "pass"


def test_capabilities_that_are_missing(check):
    cuda = check("90", body=asking(f"REQUIRES {EVERYTHING} sm_100"), STANDIN_GPUS="integrated")
    assert {found["id"] for found in cuda.report["findings"]} == {"cuda-capability-missing"}
    assert "is the only visible GPU" in cuda.result.text
    assert cuda.report["checks"]["cuda-capabilities"] == {
        "result": "fail",
        "reason": "missing: concurrent-managed-access, peer-access, sm_100",
    }


@pytest.mark.parametrize(
    ("devices", "words", "result"),
    [
        ("90:8GiB", "sm_90", "pass"),
        ("90:8GiB,75:8GiB", "sm_80 managed-memory", "fail"),
        ("90:8GiB", "sm_80 peer-access", "unknown"),
        ("none", "sm_999", "unknown"),
    ],
)
def test_a_description_tells_only_the_architecture(project, devices, words, result):
    project.lists(f"gpuguard_check_cuda(REQUIRES {words})")
    project.configure(f"-DGPUGUARD_DEVICES={devices}")
    assert project.report["checks"]["cuda-capabilities"]["result"] == result
    assert list(project.findings()) == ["cuda-capability-missing"] * (result == "fail")


def test_a_heap_that_is_too_small_and_its_cure(check):
    cuda = check("90", body=asking("DEVICE_HEAP 16MiB") + "\ngpuguard_check_cuda(DEVICE_HEAP 1M)")
    found = cuda.findings()["cuda-device-heap"]
    assert "16 MiB on Big GPU (sm_90): the device heap is 8 MiB" in found["message"]
    call = found["fix"].splitlines()[0].removeprefix("call ")
    assert call == "cudaDeviceSetLimit(cudaLimitMallocHeapSize, size_t{28} << 20);"

    cuda.write("start.cu", f"void start() {{\n  {call}\n}}\n")
    check("90", body=asking("DEVICE_HEAP 16MiB") + "\nadd_library(start start.cu)")
    assert cuda.findings() == {}
    assert "start.cu sets a limit" in cuda.findings("note")["cuda-device-heap"]["message"]


def test_a_heap_that_is_large_enough(check):
    report = check("90", body=asking("DEVICE_HEAP 1MiB")).report
    assert report["findings"] == []
    assert report["checks"]["cuda-device-heap"]["result"] == "pass"
    assert report["facts"]["cuda_device_heap"] == "8 MiB"


def test_a_heap_larger_than_the_gpu(check):
    found = check("90", body=asking("DEVICE_HEAP 2GiB")).findings()["cuda-device-heap"]
    assert "failed too" in found["message"]


@pytest.mark.parametrize("machine", [{"STANDIN_GPUS": ""}, {"STANDIN_MALLOC": "46"}])
def test_a_heap_that_cannot_be_tried_is_a_note(check, machine):
    cuda = check("90", body=asking("DEVICE_HEAP 16MiB"), **machine)
    assert cuda.findings() == {}
    assert list(cuda.findings("note")) == ["cuda-device-heap"]
    assert cuda.report["checks"]["cuda-device-heap"]["result"] == "unknown"


@pytest.mark.parametrize(
    ("arguments", "named", "right_form"),
    [
        ("REQUIRES telepathy", "REQUIRES 'telepathy'", "managed-memory"),
        ("REQUIRES", "REQUIRES needs a value", "REQUIRES managed-memory"),
        ("DEVICE_HEAP 64", "DEVICE_HEAP '64' has no unit", "DEVICE_HEAP 512MiB"),
        ("DEVICE_HEAP 5%", "DEVICE_HEAP '5%' is a percentage", "DEVICE_HEAP 512MiB"),
    ],
)
def test_bad_input(project, arguments, named, right_form):
    text = project.lists(f"gpuguard_check_cuda({arguments})").configure(ok=False).text
    assert named in text
    assert right_form in text


@pytest.mark.parametrize("release", ["cmake-3.22", "cmake-newest"])
def test_cufft_is_measured_once_and_only_when_linked_on_an_idle_gpu(
    project, standin, tmp_path, release
):
    project.use_cmake(release)
    library = tmp_path / "libcufft.so"
    source = ROOT / "fixtures/cuda-runtime/cufft.c"
    run("cc", "-shared", "-fPIC", source, "-o", library, standin / "libcuda.so.1")
    project.write("main.c", "int main(void) { return 0; }\n")
    project.lists(
        f"""
        gpuguard_check_cuda()
        add_library(fft INTERFACE)
        target_link_libraries(fft INTERFACE $<$<BOOL:${{FFT}}>:{library}>)
        add_executable(app main.c)
        target_link_libraries(app fft)
        function(show)
          get_property(costs GLOBAL PROPERTY _GPUGUARD_CONTEXT_COSTS)
          message(STATUS "costs=[${{costs}}]")
        endfunction()
        _gpuguard_at_end(show)
        """,
        "C",
    )
    project.env = {"LD_LIBRARY_PATH": standin, "STANDIN_DIR": tmp_path, "STANDIN_CONTEXT": 525}

    def costs(gpus, *args):
        output = project.configure(*args, env={"STANDIN_GPUS": gpus}).stdout
        return output.partition("costs=[")[2].partition("]")[0]

    assert costs("arch=90", "-DFFT=OFF") == ""
    assert costs("", "-DFFT=ON") == ""
    assert not (project.binary / "gpuguard/probes/cuda_cufft").exists()

    assert costs("arch=90,used=900") == ""
    assert "in use by others" in project.report["checks"]["cufft-start-up"]["reason"]
    assert costs("arch=90") == "90:676"
    accounts = (tmp_path / "log").read_text()
    assert costs("arch=90") == "90:676"
    assert (tmp_path / "log").read_text() == accounts
    assert project.report["facts"]["cuda_context_costs"] == "90:676"
