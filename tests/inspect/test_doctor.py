"""`gpuguard doctor` runs the modules' checks with no project."""

import json

from harness import run, toolchain

DESCRIBED = {"GPUGUARD_DEVICES": "90:80G", "GPUGUARD_DRIVER": "13.2"}


def doctor(companion, *arguments, **options):
    mpi = toolchain("mpich")
    choice = [f"-DMPI_HOME={mpi}", f"-DMPIEXEC_EXECUTABLE={mpi}/bin/mpiexec"]
    env = DESCRIBED | {"MPICH_CXX": "g++", "CUDACXX": toolchain("nvcc-13.2") / "bin/nvcc"}
    return run(companion, "doctor", *choice, *arguments, env=env, **options)


def test_a_healthy_machine(companion):
    table = doctor(companion, "--uses", "host-buffers").stdout
    assert "| cuda | pass | " in table
    assert "| mpi_version | 4.3.2 |" in table


def test_a_warning_sets_the_exit_code(companion):
    result = doctor(companion, "--json", "-DCMAKE_CUDA_ARCHITECTURES=75-real;80-real", ok=False)
    assert result.code == 1
    assert "cuda-arch-missing" in [
        finding["id"] for finding in json.loads(result.stdout)["findings"]
    ]


def test_bad_input(companion):
    result = doctor(companion, "--uses", "magic", ok=False)
    assert (result.code, "magic" in result.stderr) == (2, True)
