"""The decisions that need no project, run as CMake scripts."""

import shutil
from pathlib import Path

import pytest
from harness import missing


def test_image_cases(evaluate):
    lines = Path(__file__).with_name("image_cases.txt").read_text().splitlines()
    cases = [line.split() for line in lines if line and not line.startswith("#")]
    answers = evaluate(
        *(
            f'_gpuguard_cuda_judge_images(out "{images.replace(",", ";")}" {gpu} {ptx} {driver})'
            for images, gpu, ptx, driver, _ in cases
        )
    )
    assert len(cases) > 40
    assert [case[:4] + [answer] for case, answer in zip(cases, answers, strict=True)] == cases


@pytest.mark.parametrize(
    ("value", "refused_by", "accepted_by"),
    [
        ("all-major", "3.22.3", "3.23.0"),
        ("native", "3.23.3", "3.24.0"),
        ("80;90a-real", "3.24.3", "3.25.0"),
        ("90a", "3.24.0", "3.23.3"),
        ("100f", "3.31.7", "3.31.8"),
        ("100f", "4.0.1", "4.0.2"),
    ],
)
def test_values_that_depend_on_the_cmake_release(evaluate, value, refused_by, accepted_by):
    refused, accepted = evaluate(
        f'_gpuguard_cuda_architectures_problem(out "{value}" {refused_by})',
        f'_gpuguard_cuda_architectures_problem(out "{value}" {accepted_by})',
    )
    assert refused_by in refused
    assert accepted == ""


def test_generator_expressions(evaluate):
    cases = {
        "$<$<COMPILE_LANGUAGE:CXX,CUDA>:a;b>": "a;b",
        "$<$<COMPILE_LANGUAGE:CXX>:a>": "",
        "$<$<COMPILE_LANG_AND_ID:CUDA,NVIDIA>:a>$<$<COMPILE_LANG_AND_ID:CUDA,Clang>:b>": "a",
        "$<$<CONFIG:debug,MinSizeRel>:a>$<$<NOT:$<CONFIG:Debug>>:b>": "a",
        "$<IF:$<BOOL:OFF>,x,$<1:arch=compute_80,code=sm_80>>": "arch=compute_80,code=sm_80",
        "$<$<AND:1,$<BOOL:yes>>:a>$<$<OR:0,$<BOOL:>>:b>": "a",
        "$<$<VERSION_LESS:$<CUDA_COMPILER_VERSION>,12>:old>": "",
        "$<$<STREQUAL:a,a>:a$<COMMA>b>": "a,b",
        "$<BUILD_INTERFACE:a::b>$<INSTALL_INTERFACE:c>$<LINK_ONLY:d>": "a::b",
        "$<TARGET_PROPERTY:t,p>": "{?}",
        "$<$<BOOL:$<TARGET_PROPERTY:p>>:a;b c>": "a{?};b{?} c{?}",
        "$<$<AND:0,$<TARGET_PROPERTY:p>>:a>": "",
    }
    setup = "set(CMAKE_CUDA_COMPILER_ID NVIDIA)\nset(CMAKE_CUDA_COMPILER_VERSION 13.0)\n"
    answers = evaluate(*(f'{setup}_gpuguard_cuda_evaluate(out "{text}" Debug)' for text in cases))
    assert dict(zip(cases, answers, strict=True)) == cases


def test_flags_for_other_tools_are_not_architectures(evaluate):
    flags = "-Xcompiler;-arch=x86;-march=native;-arch;sm_80;-DX=-arch;--generate-code=a,b;-O3"
    assert evaluate(f'_gpuguard_cuda_split_flags(out rest "{flags}")') == [
        "-arch;sm_80;--generate-code=a,b"
    ]


def test_cuda_version_that_ptx_needs(evaluate):
    assert evaluate(
        *(f"_gpuguard_cuda_version_of_isa(out {isa})" for isa in ("7.5", "8.5", "8.7", "9.2")),
        *(f"_gpuguard_cuda_version_for_nvcc(out {nvcc})" for nvcc in ("12.6.85", "13.2.51")),
    ) == ["11.5", "12.5", "12.8", "13.2", "12.5", "13.2"]


def test_real_clang_is_asked(evaluate):
    clang, nvcc = shutil.which("clang++"), shutil.which("nvcc")
    if not (clang and nvcc):
        missing("clang++ with a CUDA toolkit")
    setup = f"""
        set(CMAKE_CUDA_COMPILER "{clang}")
        set(CMAKE_CUDA_COMPILER_ID Clang)
        set(CMAKE_CUDA_COMPILER_LIBRARY_ROOT "{Path(nvcc).resolve().parent.parent}")
    """
    built, ptx, rejected = evaluate(
        setup + '_gpuguard_cuda_ask_about_architectures(a "75-real;80")\nset(out "${a_images}")',
        "set(out ${a_ptx_version})",
        "_gpuguard_cuda_ask_about_architectures(a 999)\nset(out ${a_status})",
    )
    # Whether plain 80 brings PTX depends on the release of Clang.
    assert built in ("sm_75;sm_80;compute_80", "sm_75;sm_80")
    assert 11 <= float(ptx) < 20
    assert rejected == "rejected"
