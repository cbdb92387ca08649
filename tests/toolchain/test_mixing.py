"""Parts that do not belong together, judged at the end of configure."""

import pytest

MIXED = "cuda-toolkit-mixed"
MISMATCH = "cuda-host-compiler-mismatch"


def home(nvcc):
    return nvcc.parents[1] / "targets/x86_64-linux"


def verdict(project):
    return project.report["checks"]["toolchain"]["result"]


@pytest.mark.parametrize(
    "body",
    [
        "target_include_directories(k PRIVATE $<BUILD_INTERFACE:{}/include>)",
        "target_link_libraries(k PRIVATE {}/lib/libcudart.so)",
        """add_library(rt STATIC IMPORTED)
        set_property(TARGET rt PROPERTY IMPORTED_LOCATION {}/lib/libcudart_static.a)
        add_library(middle INTERFACE)
        target_link_libraries(middle INTERFACE rt)
        target_link_libraries(k PRIVATE middle)""",
    ],
    ids=["headers", "shared", "imported-static"],
)
def test_parts_of_another_toolkit(enabled, nvcc_12, nvcc_13, body):
    project = enabled(body.format(home(nvcc_12)))
    assert (list(project.findings()), verdict(project)) == ([MIXED], "fail")
    assert "from CUDA 12.4" in project.findings()[MIXED]["message"]
    project = enabled(body.format(home(nvcc_13)))
    assert (project.findings(), verdict(project)) == ({}, "pass")


@pytest.mark.parametrize(("version", "found"), [("13.0.96", [MIXED]), ("13.3.1", []), ("13", [])])
def test_only_an_older_runtime_of_the_same_major_release(enabled, tmp_path, version, found):
    library = tmp_path / f"libcudart.so.{version}"
    library.touch()
    assert list(enabled(f"target_link_libraries(k PRIVATE {library})").findings()) == found


def test_string_abi_that_differs_from_the_cxx_compilers(enabled):
    old_abi = "-D_GLIBCXX_USE_CXX11_ABI=0"
    project = enabled("", f"-DCMAKE_CXX_FLAGS={old_abi}")
    assert (list(project.findings()), verdict(project)) == ([MISMATCH], "fail")
    cure = project.findings()[MISMATCH]["fix"].removeprefix("configure with ")
    assert enabled("", f"-DCMAKE_CXX_FLAGS={old_abi}", cure).findings() == {}
    by_target = f"target_compile_options(k PRIVATE {old_abi})"
    assert enabled(by_target, f"-DCMAKE_CXX_FLAGS={old_abi}").findings() == {}


def test_another_standard_library_than_the_cxx_compilers(enabled, tmp_path):
    (tmp_path / "cstddef").write_text("#define _LIBCPP_VERSION 180000\n")
    project = enabled("", f"-DCMAKE_CXX_FLAGS=-nostdinc++ -I{tmp_path}")
    assert "one uses libc++" in project.findings()[MISMATCH]["message"]


@pytest.mark.parametrize(("release", "noted"), [(7, True), (99, False)])
def test_only_a_newer_libstdcxx_than_the_cxx_compilers_is_noted(enabled, tmp_path, release, noted):
    (tmp_path / "cstddef").write_text(f"#define _GLIBCXX_RELEASE {release}\n")
    project = enabled("", f"-DCMAKE_CXX_FLAGS=-nostdinc++ -I{tmp_path}")
    assert (project.findings(), MISMATCH in project.findings("note")) == ({}, noted)


def test_a_second_configure_runs_no_compiler(enabled):
    probes = enabled().binary / "gpuguard/probes"
    before = {log: log.stat().st_mtime_ns for log in probes.glob("toolchain_*")}
    enabled()
    assert before and before == {log: log.stat().st_mtime_ns for log in probes.glob("toolchain_*")}


def test_an_enabled_tree_is_judged_by_the_host_compiler_it_keeps(enabled):
    project = enabled().lists("gpuguard_check_cuda()\nenable_language(CUDA)", "CXX")
    project.configure(env={"CUDAHOSTCXX": "no-such-compiler"})
    assert (project.findings(), verdict(project)) == ({}, "pass")
