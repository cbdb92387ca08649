"""Known defects warn the projects that can meet them."""

import re

import pytest
from harness import MODULES, ROOT

BYTES = "nvcc-packed-byte-miscompile"
CUFFTDX = "nvcc-cufftdx-miscompile"
CUTE = "nvcc-cute-gemm-miscompile"


def severities(project):
    found = project.findings("note", "warning", "error")
    return {name: f["severity"] for name, f in found.items() if name.startswith(("nvcc", "cufft"))}


def test_miscompile_warns_only_for_its_architecture(enabled):
    version = enabled().report["facts"]["cuda_compiler"].split()[1]
    # The package may be a later update of 13.2 than the rule covers.
    body = "" if version == "13.2.51" else "set(CMAKE_CUDA_COMPILER_VERSION 13.2.51)"
    assert severities(enabled(body)) == {BYTES: "note"}
    project = enabled(body, "-DCMAKE_CUDA_ARCHITECTURES=80;120")
    assert severities(project) == {BYTES: "warning"}
    assert project.report["checks"]["toolchain"]["result"] == "fail"


@pytest.mark.parametrize(
    ("version", "include", "expected"),
    [
        ("13.2.86", "", {}),
        ("13.0.88", "", {}),
        ("13.0.88", "/opt/mathdx/include/cufftdx", {CUFFTDX: "warning"}),
        ("13.1.115", "/opt/mathdx/include/cufftdx", {}),
        ("13.0.88", "/opt/cutlass/include", {CUTE: "warning"}),
        ("12.4.99", "", {"nvcc-lop3-miscompile": "note"}),
    ],
)
def test_nvcc_ranges(enabled, version, include, expected):
    body = f"""
        set(CMAKE_CUDA_COMPILER_VERSION {version})
        target_include_directories(k PRIVATE {include})
    """
    assert severities(enabled(body, "-DCMAKE_CUDA_ARCHITECTURES=120")) == expected


@pytest.mark.parametrize(
    ("version", "gpu", "linked", "expected"),
    [
        ("10.3.0.105", 80, True, {"cufft-plan-reuse": "warning"}),
        ("10.3.0.105", 80, False, {}),
        ("10.4.0.72", 80, True, {}),
        ("10.7.2.124", 89, True, {"cufft-ada-internal-error": "warning"}),
        ("10.7.2.124", 86, True, {"cufft-ada-internal-error": "note"}),
        ("10.9.0.58", 89, True, {}),
    ],
)
def test_cufft_defects_need_no_cuda_language(project, tmp_path, version, gpu, linked, expected):
    (tmp_path / f"libcufft.so.{version}").touch()
    (tmp_path / "libcufft.so").symlink_to(f"libcufft.so.{version}")
    project.write(
        "found/CMakeLists.txt",
        f"""
        set(CUDA_cufft_LIBRARY {tmp_path}/libcufft.so CACHE FILEPATH "")
        add_library(CUDA::cufft UNKNOWN IMPORTED)
        add_library(fft INTERFACE CMakeLists.txt)
        target_link_libraries(fft INTERFACE {"CUDA::cufft" if linked else ""})
        """,
    )
    project.lists("gpuguard_check_cuda()\nadd_subdirectory(found)")
    project.configure(f"-DGPUGUARD_DEVICES={gpu}:24GiB")
    assert severities(project) == expected


def test_cufft_linked_by_name_is_known_by_its_header(enabled, tmp_path):
    parts = {"MAJOR": 10, "MINOR": 3, "PATCH": 0}
    (tmp_path / "cufft.h").write_text(
        "".join(f"#define CUFFT_VER_{part} {number}\n" for part, number in parts.items())
    )
    body = f"target_include_directories(k PRIVATE {tmp_path})\n"
    assert enabled(body).findings() == {}
    project = enabled(body + "target_link_libraries(k PRIVATE cufft)")
    assert list(project.findings()) == ["cufft-plan-reuse"]


def test_the_manual_lists_every_finding():
    files = [*(MODULES / "detail/toolchain").iterdir(), *(ROOT / "cmake/rules/cuda").iterdir()]
    ids = {name for f in files for name in re.findall(r"\bID ([a-z][-a-z0-9]+)", f.read_text())}
    listed = re.findall(
        r"(?m)^\| `([-a-z0-9]+)` \|",
        (ROOT / "docs/findings.md").read_text().split("## Toolchain")[1].split("\n## ")[0],
    )
    assert ids == set(listed)
