"""RANKS on a test whose command may or may not start that many."""

import re

from harness import run

PROGRAM = """
#include <mpi.h>
#include <stdlib.h>
int main(int argc, char** argv) {
  if (argc < 9) return 0;
  MPI_Init(0, 0);
  return system(RUNS);
}
"""


def test_only_an_mpi_program_that_nothing_launches_is_noticed(suite, mpi, tmp_path):
    mpi.openmpi("4.1.6")
    source = suite.write("program.c", PROGRAM)
    flags = [f"-I{mpi.prefix}/include", f"-L{mpi.prefix}/lib", f"-Wl,-rpath,{mpi.prefix}/lib"]
    for name, runs in (("plain", "ls"), ("relaunches", "mpiexec -n 2 self")):
        run("cc", source, f'-DRUNS="{runs}"', "-o", tmp_path / name, *flags, "-lmpi")
    commands = {
        "bare": f"{tmp_path}/plain",
        "launched": f'"{mpi.prefix}/bin/mpiexec" -n 2 {tmp_path}/plain',
        "relaunches": f"{tmp_path}/relaunches",
        "script": f"sh -c {tmp_path}/plain",
        "forks": f"{suite.user} 10 0 2",
    }
    body = "".join(f"add_test(NAME {name} COMMAND {text})\n" for name, text in commands.items())
    body += 'gpuguard_set_test_needs(MATCHING "." RANKS 2 NO_GPU)\n'
    body += f"gpuguard_add_test(NAME single COMMAND {tmp_path}/plain NO_GPU)\n"
    body += "gpuguard_set_test_needs(TESTS single RANKS 1)\n"
    result = suite.prepare(body).ctest()
    noticed = re.findall(r"mpi-launcher-missing: (.*?): declared with RANKS 2", result.output)
    assert set(noticed) == {"bare"}
    ignored = suite.ctest(env={"GPUGUARD_IGNORE": "mpi-launcher-missing"})
    assert "mpi-launcher-missing" not in ignored.output
