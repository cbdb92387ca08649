"""The images that GpuGuard expects of each target are those of the commands that CMake generates."""

import json
import re
import shlex

import pytest
from harness import CMAKE_RELEASES, run

H100 = {"gpus": "90:80GiB", "driver": "13.0"}

TARGETS = """
    add_library(plain k.cu)
    add_library(same k.cu)
    target_compile_options(same PRIVATE -O2 "$<$<BOOL:$<TARGET_PROPERTY:X>>:-lineinfo>")
    add_library(property k.cu)
    set_property(TARGET property PROPERTY CUDA_ARCHITECTURES 86-virtual 90a-real)
    add_library(off k.cu)
    set_property(TARGET off PROPERTY CUDA_ARCHITECTURES OFF)
    add_library(option k.cu)
    target_compile_options(option PRIVATE "$<$<COMPILE_LANGUAGE:CUDA>:SHELL:-arch sm_90a>"
      $<$<COMPILE_LANGUAGE:CXX>:-arch=sm_120> $<$<CONFIG:Debug>:-arch=sm_121>)
    add_library(flags k.cu)
    set_property(TARGET flags PROPERTY COMPILE_FLAGS "-gencode arch=compute_100f,code=sm_103")

    add_library(deep INTERFACE)
    target_compile_options(deep INTERFACE --generate-code=arch=compute_89,code=sm_89)
    add_library(middle host.cpp)
    add_library(cycle host.cpp)
    target_link_libraries(middle PUBLIC $<BUILD_INTERFACE:deep> cycle)
    target_link_libraries(cycle PUBLIC middle)
    add_library(linked k.cu)
    target_link_libraries(linked PRIVATE middle)
    add_library(wall host.cpp)
    target_link_libraries(wall PRIVATE deep)
    add_library(shielded k.cu)
    set_property(TARGET shielded PROPERTY CUDA_ARCHITECTURES 120-real)
    target_link_libraries(shielded PRIVATE wall)

    add_library(sources INTERFACE)
    target_sources(sources INTERFACE ${CMAKE_CURRENT_SOURCE_DIR}/k.cu)
    add_library(inherits host.cpp)
    set_property(TARGET inherits PROPERTY CUDA_ARCHITECTURES 121-real)
    target_link_libraries(inherits PRIVATE sources)
    add_library(host_only host.cpp)
    set_property(TARGET host_only PROPERTY CUDA_ARCHITECTURES 88)
    add_subdirectory(sub)
"""

SUBDIRECTORY = """
    string(APPEND CMAKE_CUDA_FLAGS_RELEASE " -gencode=arch=compute_86,code=sm_86")
    add_custom_command(OUTPUT made.cu COMMAND ${CMAKE_COMMAND} -E touch made.cu)
    add_library(nested device.cpp made.cu)
    set_source_files_properties(device.cpp PROPERTIES LANGUAGE CUDA)
    set_source_files_properties(${CMAKE_CURRENT_BINARY_DIR}/made.cu
      PROPERTIES COMPILE_OPTIONS -gencode=arch=compute_87,code=sm_87)
"""


def generated_image_sets(project):
    sets = set()
    for entry in json.loads((project.binary / "compile_commands.json").read_text()):
        command = shlex.split(entry["command"])
        if command[0].endswith("nvcc"):
            text = run(*command, "-dryrun", cwd=entry["directory"]).output
            found = re.findall(r"kind=(elf|ptx),sm=(\w+)", text)
            sets.add(frozenset({"elf": "sm_", "ptx": "compute_"}[k] + sm for k, sm in found))
    return sets


@pytest.mark.parametrize("release", CMAKE_RELEASES)
def test_images_match_the_generated_commands(cuda_tree, release):
    cuda = cuda_tree(release)
    cuda.write("host.cpp", "")
    cuda.write("sub/device.cpp", "")
    cuda.write("sub/CMakeLists.txt", SUBDIRECTORY)
    arguments = ("-DCMAKE_EXPORT_COMPILE_COMMANDS=ON", "-DCMAKE_BUILD_TYPE=Release")
    assert cuda.check("80-real", *arguments, body=TARGETS, gpus="none") == {}
    expected = generated_image_sets(cuda)
    assert len(expected) == 10
    assert {frozenset(images.split(",")) for images in cuda.image_sets} == expected


def test_only_the_unfit_targets_are_named_and_together(cuda):
    body = """
        foreach(name a b c d e fit)
          add_library(${name} k.cu)
          target_compile_options(${name} PRIVATE -D${name})
        endforeach()
        set_property(TARGET fit PROPERTY CUDA_ARCHITECTURES 90)
    """
    message = cuda.check("80-real", body=body, **H100)["cuda-arch-missing"]["message"]
    assert message.startswith("a, b, c, d and 1 more: built for sm_80.")
    assert len(cuda.report["findings"]) == 1


def test_a_source_with_its_own_architecture_is_named(cuda):
    cuda.write("old.cu", "")
    body = """
        add_library(k k.cu old.cu)
        target_compile_options(k PRIVATE -arch=sm_90)
        set_source_files_properties(old.cu PROPERTIES COMPILE_FLAGS -arch=sm_100)
    """
    assert cuda.check("OFF", body=body, **H100)["cuda-arch-missing"]["message"].startswith(
        "k (old.cu): built for sm_100"
    )


def test_the_environment_adds_images(cuda):
    flags = {"NVCC_APPEND_FLAGS": "-gencode arch=compute_90,code=sm_90"}
    assert list(cuda.check("80-real", **H100)) == ["cuda-arch-missing"]
    assert cuda.check("80-real", env=flags, **H100) == {}
    assert cuda.image_sets == {"sm_80,sm_90"}


@pytest.mark.parametrize(
    "line",
    [
        'target_compile_options(k PRIVATE "$<TARGET_PROPERTY:k,MORE>")',
        'target_compile_options(k PRIVATE "$<$<BOOL:$<TARGET_PROPERTY:MORE>>:-arch=sm_90>")',
        "target_compile_options(k PRIVATE -rdc=true -gencode=arch=compute_80,code=lto_80)",
    ],
)
def test_what_cannot_be_known_is_not_guessed(cuda, line):
    assert cuda.check("80-real", body=f"add_library(k k.cu)\n{line}", **H100) == {}
    assert cuda.verdict["result"] == "unknown"
    assert cuda.image_sets == set()


def test_a_target_imported_in_a_subdirectory_may_choose_the_architectures(cuda):
    cuda.write(
        "importer/CMakeLists.txt",
        """
        add_library(Other::other INTERFACE IMPORTED)
        target_compile_options(Other::other INTERFACE -arch=sm_90)
        add_library(k ../k.cu)
        target_link_libraries(k PRIVATE Other::other)
        """,
    )
    assert cuda.check("OFF", body="add_subdirectory(importer)", **H100) == {}
    assert cuda.verdict["result"] == "unknown"
    assert "Other::other" in cuda.verdict["reason"]


def test_every_configuration_is_judged_with_cuda_only_in_a_subdirectory(fresh_cuda):
    fresh_cuda.lists("gpuguard_check_cuda()\nadd_subdirectory(gpu)")
    fresh_cuda.write(
        "gpu/CMakeLists.txt",
        """
        enable_language(CUDA)
        add_library(k ../k.cu)
        target_compile_options(k PRIVATE $<$<CONFIG:Release>:-gencode=arch=compute_90,code=sm_90>)
        """,
    )
    env = {"CUDAARCHS": "80-real", "GPUGUARD_DEVICES": "90:80GiB"}
    fresh_cuda.configure("-GNinja Multi-Config", env=env)
    assert list(fresh_cuda.findings()) == ["cuda-arch-missing"]
    assert fresh_cuda.image_sets == {"sm_80", "sm_80,sm_90"}
