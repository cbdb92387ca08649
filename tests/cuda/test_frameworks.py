"""Architectures that Kokkos, Torch or AMReX choose. The packages here set what the real ones export."""

import pytest
from harness import CMAKE_RELEASES, MODULES

KOKKOS = """
set(Kokkos_VERSION 4.6.0)
set(Kokkos_SOURCE_DIR ${CMAKE_CURRENT_SOURCE_DIR})
option(Kokkos_ENABLE_CUDA "" ON)
"""
TORCH = """
set(Torch_FOUND TRUE)
set(CMAKE_CUDA_ARCHITECTURES OFF)
"""
H100 = {"gpus": "90:80GiB", "driver": "13.0"}


def processor(name):
    return f"-DCMAKE_SYSTEM_PROCESSOR={name}"


@pytest.fixture
def kokkos(fresh_cuda):
    """A project with Kokkos in a subdirectory, without the CUDA language, under injection."""
    fresh_cuda.write("kokkos/CMakeLists.txt", KOKKOS)
    fresh_cuda.write(
        "CMakeLists.txt",
        "cmake_minimum_required(VERSION 3.22)\nproject(app NONE)\nadd_subdirectory(kokkos)\n",
    )

    def configure(devices, *args):
        inject = f"-DCMAKE_PROJECT_INCLUDE={MODULES}/GpuGuardInject.cmake"
        fresh_cuda.configure(inject, f"-DGPUGUARD_DEVICES={devices}", *args)
        return fresh_cuda

    return configure


@pytest.mark.parametrize("release", CMAKE_RELEASES)
def test_kokkos_built_for_another_gpu(kokkos, fresh_cuda, release):
    fresh_cuda.use_cmake(release)
    cuda = kokkos("86:8GiB", "-DKokkos_ARCH_HOPPER90=ON")
    found = cuda.findings()["cuda-arch-missing"]
    assert "Kokkos (Kokkos_ARCH_HOPPER90)" in found["message"]
    assert cuda.paste(found) == ["-DKokkos_ARCH_HOPPER90=OFF", "-DKokkos_ARCH_AMPERE86=ON"]
    assert cuda.findings() == {}
    assert cuda.verdict["result"] == "pass"


def test_kokkos_architecture_that_the_toolkit_dropped(kokkos):
    found = kokkos("90:8GiB", "-DKokkos_ARCH_KEPLER30=ON").findings()["cuda-arch-unsupported"]
    assert "-DKokkos_ARCH_HOPPER90=ON" in found["fix"]


def test_a_jetson_number_guessed_on_a_login_node(kokkos):
    cuda = kokkos(
        "none", "-DKokkos_ARCH_AMPERE87=ON", "-DCMAKE_SYSTEM_NAME=Linux", processor("x86_64")
    )
    assert list(cuda.findings()) == ["cuda-arch-jetson"]
    assert "-DKokkos_ARCH_AMPERE80=ON" in kokkos("80:8GiB").findings()["cuda-arch-missing"]["fix"]
    assert (
        kokkos("none", "-DKokkos_ARCH_AMPERE87=OFF", "-DKokkos_ARCH_AMPERE80=ON").findings() == {}
    )


def test_a_jetson_number_in_a_build_for_arm(kokkos):
    cuda = kokkos(
        "none", "-DKokkos_ARCH_AMPERE87=ON", "-DCMAKE_SYSTEM_NAME=Linux", processor("aarch64")
    )
    assert cuda.findings() == {}
    assert cuda.image_sets == {"sm_87,compute_87"}


def test_kokkos_without_cuda_is_not_judged(kokkos):
    cuda = kokkos("86:8GiB", "-DKokkos_ARCH_HOPPER90=ON", "-DKokkos_ENABLE_CUDA=OFF")
    assert "cuda" not in cuda.report["checks"]


def test_an_installed_kokkos(fresh_cuda):
    exports = "set(Kokkos_DEVICES CUDA)\nset(Kokkos_ENABLE_CUDA ON)\nset(Kokkos_ARCH ZEN3 HOPPER90)"
    fresh_cuda.lists(f"gpuguard_check_cuda()\n{exports}").configure("-DGPUGUARD_DEVICES=80:8GiB")
    fix = fresh_cuda.findings()["cuda-arch-missing"]["fix"]
    assert fix == "use a Kokkos that was built with -DKokkos_ARCH_AMPERE80=ON"


def test_amrex_has_its_own_setting(cuda):
    amrex = """
        set(AMReX_CUDA_ARCH 9.0 CACHE STRING "")
        string(REPLACE "." "" archs "${AMReX_CUDA_ARCH}")
        set(AMREX_CUDA_ARCHS ${archs} CACHE INTERNAL "")
        add_library(k k.cu)
        set_property(TARGET k PROPERTY CUDA_ARCHITECTURES ${AMREX_CUDA_ARCHS})
    """
    try:
        installed = cuda.check("90", body=amrex, gpus="86:8GiB")["cuda-arch-missing"]
        assert installed["fix"] == 'use an AMReX that was built with -DAMReX_CUDA_ARCH="9.0;8.6"'
        found = cuda.check("90", "-DAMReX_SOURCE_DIR=.", body=amrex, gpus="86:8GiB")
        assert cuda.paste(found["cuda-arch-missing"]) == ["-DAMReX_CUDA_ARCH=9.0;8.6"]
        assert cuda.verdict["result"] == "pass"
    finally:
        cuda.check("90", "-UAMR*", gpus="none")


def test_torchs_list_is_the_setting_to_change(cuda):
    env = {"TORCH_CUDA_ARCH_LIST": "8.0 8.6"}
    found = cuda.check("90", body=TORCH, env=env, **H100)["cuda-arch-missing"]
    assert "TORCH_CUDA_ARCH_LIST: built for sm_80, sm_86" in found["message"]
    assert cuda.paste(found, env=env) == ["-DTORCH_CUDA_ARCH_LIST=8.0;8.6;9.0+PTX"]
    assert cuda.findings() == {}
    assert cuda.verdict["result"] == "pass"

    # The flags that Torch made of the list outrank the list.
    flags = 'set(CMAKE_CUDA_FLAGS "-gencode arch=compute_80,code=sm_80")\nadd_library(k k.cu)'
    env = {"TORCH_CUDA_ARCH_LIST": "8.0"}
    found = cuda.check("90", "-UTORCH_*", body=TORCH + flags, env=env, **H100)["cuda-arch-missing"]
    assert found["message"].startswith("k: ")
    assert found["fix"] == 'configure with -DTORCH_CUDA_ARCH_LIST="8.0;9.0+PTX"'


def test_torchs_list_in_the_environment_of_another_project(cuda):
    assert cuda.check("90", body="", env={"TORCH_CUDA_ARCH_LIST": "8.0"}, **H100) == {}
    assert cuda.image_sets == {"sm_90,compute_90"}


def test_the_words_of_torchs_list(evaluate):
    call = '_gpuguard_cuda_read_torch_list(out "8.6+PTX;9.0a;10.0;Turing;Auto")'
    assert evaluate(call, call + '\nset(out "${out_unread}")') == [
        "86;90a-real;100-real;75",
        "Auto",
    ]
