"""The companion's own declarations of NVML and the driver, against NVIDIA's headers."""

import shutil
from pathlib import Path

import pytest
from harness import ROOT, missing, run, toolchain


def headers_of(release, header):
    if release == "installed":
        prefix = Path(shutil.which("nvcc") or missing("nvcc")).resolve().parent.parent
    else:
        prefix = toolchain(release)
    found = [*prefix.glob(f"include/{header}"), *prefix.glob(f"targets/*/include/{header}")]
    if not found and release == "installed":
        pytest.skip(f"the installed toolkit has no {header}")
    return found[0].parent if found else missing(f"{header} of {release}")


def check(release, header, *first, **options):
    return run(
        "c++",
        "-std=c++17",
        "-fsyntax-only",
        *(["-DCHECK_NVML"] if header == "nvml.h" else []),
        *(f"-I{directory}" for directory in (*first, ROOT / "src")),
        f"-isystem{headers_of(release, header)}",
        Path(__file__).with_name("check_api.cpp"),
        **options,
    )


@pytest.mark.parametrize("header", ["cuda.h", "nvml.h"])
@pytest.mark.parametrize("release", ["installed", "nvcc-12.4", "nvcc-13.2"])
def test_declarations_agree(release, header):
    check(release, header)


MISTAKES = {
    "cuda.h": [
        ("(size_t*, int)", "(unsigned*, int)", "cuDeviceTotalMem_v2"),
        ("integrated, 18", "integrated, 19", "integrated"),
    ],
    "nvml.h": [
        ("total, reserved, free", "total, free, reserved", "NvmlMemoryV2::free"),
        ("NvmlMemoryV2*", "NvmlMemory*", "nvmlDeviceGetMemoryInfo_v2"),
    ],
}


@pytest.mark.parametrize("header", MISTAKES)
def test_a_wrong_declaration_is_named(header, tmp_path):
    text = (ROOT / "src/gpu/api.hpp").read_text()
    for right, wrong, _ in MISTAKES[header]:
        text = text.replace(right, wrong)
    (tmp_path / "gpu").mkdir()
    (tmp_path / "gpu/api.hpp").write_text(text)
    lines = check("nvcc-13.2", header, tmp_path, ok=False).stderr.splitlines()
    for _, _, name in MISTAKES[header]:
        assert any("assert" in line and "failed" in line and name in line for line in lines)
