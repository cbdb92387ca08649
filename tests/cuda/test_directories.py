"""The check sees what each directory set, though it judges in the top one."""

import pytest
from harness import CMAKE_RELEASES

H100 = {"gpus": "90:80GiB", "driver": "13.0"}


def in_subdirectory(cuda, text, *args, **options):
    cuda.write("own/CMakeLists.txt", f"{text}\nadd_library(k ../k.cu)")
    cuda.lists("add_subdirectory(own)", "CXX CUDA")
    cuda.configure("-UGPUGUARD_*", "-DCMAKE_CUDA_ARCHITECTURES=80-real", *args, **options)
    return {name: found["severity"] for name, found in cuda.findings().items()}


@pytest.mark.parametrize(
    "form",
    [
        "{}\ngpuguard_check_cuda()",
        "gpuguard_check_cuda()\n{}",
        "function(f)\n{}\ngpuguard_check_cuda()\nendfunction()\nf()",
    ],
)
def test_settings_of_the_calling_directory(cuda, form):
    machine = "set(GPUGUARD_DEVICES 90:80GiB)\nset(GPUGUARD_DRIVER 13.0)\n"
    strict = form.format(machine + "set(GPUGUARD_STRICT ON)")
    assert in_subdirectory(cuda, strict, ok=False) == {"cuda-arch-missing": "error"}
    ignore = form.format(machine + "set(GPUGUARD_IGNORE cuda-arch-missing)")
    assert in_subdirectory(cuda, ignore) == {}
    assert cuda.report["facts"]["cuda_driver"] == "13.0"


@pytest.mark.parametrize("cmake", [CMAKE_RELEASES[0], CMAKE_RELEASES[-1]])
def test_a_directory_added_twice_is_listed_once_for_each_use(project, cmake):
    project.write("s/CMakeLists.txt", "_gpuguard_at_end(show)\n_gpuguard_at_end(show)")
    project.write("quiet/CMakeLists.txt", "")
    project.use_cmake(cmake).lists("""
        function(show)
          _gpuguard_all_directories(all)
          file(WRITE ${CMAKE_BINARY_DIR}/all "${all}")
        endfunction()
        add_subdirectory(s s1)
        add_subdirectory(s s2)
        add_subdirectory(quiet)
    """)
    project.configure()
    listed = (project.binary / "all").read_text().split(";")
    assert listed == [str(project.binary / name) for name in ("", "s1", "quiet", "s2")]


def test_each_use_of_a_directory_has_its_own_flags(cuda):
    cuda.write(
        "twice/CMakeLists.txt",
        """
        gpuguard_check_cuda()
        set(CMAKE_CUDA_FLAGS -arch=sm_${arch})
        add_library(k${arch} ../k.cu)
        """,
    )
    body = "foreach(arch 80 90)\nadd_subdirectory(twice t${arch})\nendforeach()"
    assert cuda.check("OFF", body=body, **H100) == {}
    assert cuda.image_sets == {"sm_80,compute_80", "sm_90,compute_90"}


ADD = "add_definitions(-gencode=arch=compute_90,code=sm_90)"
BELOW = "add_subdirectory(below)"


@pytest.mark.parametrize(
    ("top", "result"),
    [
        (f"{ADD}\n{BELOW}", "pass"),
        (f"{BELOW}\n{ADD}", "fail"),
        (
            f"set(flags -gencode arch=compute_86,code=sm_86)\nADD_DEFINITIONS(\n-DX ${{flags}})\n{BELOW}",
            "fail",
        ),
        (f"set(CMAKE_MODULE_PATH ${{CMAKE_SOURCE_DIR}}/modules)\ninclude(Outer)\n{BELOW}", "pass"),
        (
            f'set(name x)\nif(NOT UNIX)\nelseif(name STREQUAL "x" AND UNIX)\n{ADD}\nendif()\n{BELOW}',
            "pass",
        ),
        (f"if(UNIX)\nelse()\n{ADD}\nendif()\n#[[\n{ADD}\n]]\n{BELOW}", "fail"),
        (f"include(modules/returns.cmake)\n{BELOW}", "fail"),
        (f"if(NOT done)\nset(done 1)\n{ADD}\nendif()\n{BELOW}", "unknown"),
        (f"foreach(a 90)\nadd_definitions(-arch=sm_${{a}})\nendforeach()\n{BELOW}", "unknown"),
        (f"set(a 90)\nadd_definitions(-arch=sm_${{a}})\nset(a 80)\n{BELOW}", "unknown"),
        (f"{ADD}\n{ADD.replace('add', 'remove')}\n{BELOW}", "unknown"),
    ],
)
def test_architectures_in_add_definitions(cuda, top, result):
    cuda.write("modules/Outer.cmake", 'include("${CMAKE_CURRENT_LIST_DIR}/inner.cmake")')
    cuda.write("modules/inner.cmake", ADD)
    cuda.write("modules/returns.cmake", f"if(UNIX)\nreturn()\nendif()\n{ADD}")
    cuda.write("below/CMakeLists.txt", "add_library(k ../k.cu)")
    found = cuda.check("80-real", body=top, **H100)
    assert (cuda.verdict["result"], bool(found)) == (result, result == "fail")
    if result == "unknown":
        assert "add_definitions()" in cuda.verdict["reason"]
    else:
        flags = (cuda.binary / "below/CMakeFiles/k.dir/flags.make").read_text()
        assert ("sm_90" in flags) == (result == "pass")


def test_other_definitions_leave_the_verdict_alone(cuda):
    cuda.write("aside/CMakeLists.txt", "add_definitions(-arch=sm_90)")
    body = """
        # add_definitions(-arch=sm_90)
        add_definitions(-DARCH=sm_90 -march=native)
        add_subdirectory(aside)
        add_library(k k.cu)
    """
    assert list(cuda.check("80-real", body=body, **H100)) == ["cuda-arch-missing"]
