"""Silent programs under real MPIs: those that move are busy, and those that wait are stuck."""

import re
import shutil

import pytest
from harness import MPIS, PERMISSIONS, missing, run, toolchain

C = """
    #include <mpi.h>
    #include <string.h>
    static long step;
    void mpi_solver_run(void) { for (volatile long i = 0;; ++i); }
    void far_counter(void) {
      volatile long state[512];
      for (state[511] = 0;; ++state[511]) MPI_Barrier(MPI_COMM_WORLD);
    }
    int main(int count, char** arguments) {
      int value = 0;
      MPI_Request request;
      MPI_Init(0, 0);
      if (!strcmp(arguments[1], "named")) mpi_solver_run();
      if (!strcmp(arguments[1], "far")) far_counter();
      for (; !strcmp(arguments[1], "global"); ++step) MPI_Barrier(MPI_COMM_WORLD);
      MPI_Irecv(&value, 1, MPI_INT, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, &request);
      MPI_Wait(&request, MPI_STATUS_IGNORE);
    }
"""
FORTRAN = """
    program waits
      include 'mpif.h'
      integer :: error, value, status(MPI_STATUS_SIZE)
      call MPI_Init(error)
      call MPI_Recv(value, 1, MPI_INTEGER, MPI_ANY_SOURCE, 0, MPI_COMM_WORLD, status, error)
    end program
"""


def hang_of(suite, mpi, wrapper, source, argument):
    tools = toolchain(mpi) / "bin"
    suite.env |= PERMISSIONS | {"OMPI_MCA_btl": "^tcp", "GPUGUARD_HANG_TIMEOUT": 1.5}
    compilers = {"OMPI_CC": "cc", "MPICH_CC": "cc", "OMPI_FC": "gfortran", "MPICH_FC": "gfortran"}
    run(tools / wrapper, source, "-o", suite.source / "program", env=compilers)
    suite.prepare(
        f"gpuguard_add_test(NAME t COMMAND {suite.source}/program {argument} RANKS 2 NO_GPU)",
        f"-DMPIEXEC_EXECUTABLE={tools}/mpiexec",
    )
    return suite.ctest("--output-on-failure", "--timeout", 30, ok=False).under("t")


@pytest.mark.parametrize(
    "mpi, case, kind",
    [
        *[(MPIS[2], case, "busy") for case in ("named", "far", "global")],
        *[(mpi, "wait", "stuck") for mpi in MPIS],
    ],
)
def test_only_ranks_that_stay_in_one_call_are_stuck(suite, mpi, case, kind):
    said = hang_of(suite, mpi, "mpicc", suite.write("program.c", C), case)
    assert said.startswith(f"gpuguard: test-hung: {kind}")
    assert ("rank 0, rank 1 are in MPI_Wait" in said) == (kind == "stuck")
    assert "in mpi_solver_run" not in said


@pytest.mark.parametrize("mpi", [MPIS[0], MPIS[2]])
def test_a_deadlock_in_fortran(suite, mpi):
    if not shutil.which("gfortran"):
        missing("gfortran")
    said = hang_of(suite, mpi, "mpifort", suite.write("program.f90", FORTRAN), "")
    assert said.startswith("gpuguard: test-hung: stuck")
    assert re.search(r"rank 0, rank 1 are in (?i:MPI_Recv)", said)
