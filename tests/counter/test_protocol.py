"""The counter's side of the shared block, with own_launcher.hpp as its launcher."""

import ctypes.util
import re
import shutil
import sys

import pytest
from harness import missing, run

CASES = {
    "requests": """allowance refused_by_driver repeated free_while_waiting launcher_gone handed_over
        other_device other_version other_node other_namespace places free_memory
        lasting_free_memory last_look fork_and_exec""",
    "notes": """long_kernel not_to_be_parked client_of_mps errors error_at_start kernel_names
        streams""",
    "entry_points": "lookup ucx",
}


@pytest.mark.parametrize(
    ("program", "case"), [(program, case) for program in CASES for case in CASES[program].split()]
)
def test_case(build_program, loaded, program, case):
    if case == "ucx" and not ctypes.util.find_library("ucs"):
        missing("UCX")
    assert run(build_program(program), case, env=loaded).output == ""


@pytest.mark.parametrize(
    ("name", "real", "prefix"), [("counter", "driver", "cu"), ("nvml", "real_nvml", "nvml")]
)
def test_it_brings_only_the_c_library_and_exports_only_calls(companion, name, real, prefix):
    if not shutil.which("readelf"):
        missing("readelf")
    library = companion.with_name(f"libgpuguard_{name}.so")
    needed = set(re.findall(r"NEEDED.*\[(?:lib)?(.*?)[.-]", run("readelf", "-d", library).stdout))
    assert needed <= {f"gpuguard_{real}", "c", "dl", "pthread", "ld"}
    exported = re.findall(r" [A-Z] (\w+)", run("nm", "-D", "--defined-only", library).stdout)
    assert {"cuLaunchKernel", "nvmlDeviceGetMemoryInfo"} & set(exported)
    assert [
        n for n in exported if not n.startswith((prefix, "_init", "_fini", "__bss", "_e"))
    ] == []


LOOKS_FOR_NAMES = """
import ctypes, sys
library = ctypes.CDLL(sys.argv[1])
print(*[name for name in sys.argv[2:] if hasattr(library, name)])
"""


@pytest.mark.parametrize("driver", ["11.4", "12.2", "13.0"])
def test_it_shows_exactly_the_symbols_of_the_driver(counter, standin, loaded, driver):
    libraries = (counter, standin / "libcuda.so.1")
    names = sorted(set(re.findall(r" T (cu\w+)", run("nm", "-D", *libraries).stdout)))
    env = {**loaded, "STANDIN_DRIVER": driver}
    ours, theirs = (
        run(sys.executable, "-c", LOOKS_FOR_NAMES, library, *names, env=env).stdout.split()
        for library in libraries
    )
    assert ours == theirs
    assert "cuCtxSynchronize" in ours
    assert ("cuCtxSynchronize_v2" in ours) == (driver == "13.0")
