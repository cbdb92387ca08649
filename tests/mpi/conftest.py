"""MPI installations for the tests: real ones, and a stand-in that can claim any release."""

import itertools
import os
import shutil

import pytest
from harness import ROOT, run, toolchain


class StandIn:
    """An MPI prefix built from fixtures/mpi-stand-in. Each call replaces the release in place."""

    def __init__(self, prefix):
        self.prefix = prefix
        self.log = prefix / "launches"
        self.options = [
            f"-DMPI_C_COMPILER={prefix}/bin/mpicc",
            f"-DMPIEXEC_EXECUTABLE={prefix}/bin/mpiexec",
        ]
        self._times = itertools.count(1_000_000_000)
        shutil.copytree(ROOT / "fixtures" / "mpi-stand-in", prefix)
        (prefix / "lib").mkdir()
        self.log.touch()

    def release(self, banner, signed_minmax=False, **macros):
        macros["STAND_IN_LIBRARY_VERSION"] = f'"{banner}"'
        macros["STAND_IN_SIGNED_MINMAX"] = int(signed_minmax)
        include, library = self.prefix / "include", self.prefix / "lib" / "libmpi.so"
        defines = (f"#define {name} {value}\n" for name, value in macros.items())
        (include / "release.h").write_text("".join(defines))
        run("cc", "-shared", "-fPIC", "-I", include, self.prefix / "mpi.c", "-o", library)
        # Two releases built within one second must still differ in their time stamps.
        os.utime(library, (next(self._times),) * 2)
        return self

    def openmpi(self, version, cuda=False, **options):
        major, minor, release = version.split(".")
        if cuda is not None:
            options["STAND_IN_CUDA_AWARE"] = int(cuda)
        return self.release(
            f"Open MPI v{version}, package: stand-in, ident: {version}, repo rev: v0.0.1",
            OPEN_MPI=1,
            OMPI_MAJOR_VERSION=major,
            OMPI_MINOR_VERSION=minor,
            OMPI_RELEASE_VERSION=release,
            **options,
        )


@pytest.fixture
def mpi(project, tmp_path):
    stand_in = StandIn(tmp_path / "stand-in mpi")
    project.env["STAND_IN_LOG"] = stand_in.log
    return stand_in


@pytest.fixture
def real_mpi(project):
    """Gives the options that select a release in toolchains.txt, and its launcher or another's."""

    def options(name, launcher=None):
        prefix = toolchain(name)
        # conda-forge's wrappers name conda-forge's compilers.
        for family in ("OMPI", "MPICH"):
            project.env |= {
                f"{family}_CC": "cc",
                f"{family}_CXX": "c++",
                f"{family}_FC": "gfortran",
            }
        return [
            f"-DMPI_C_COMPILER={prefix}/bin/mpicc",
            f"-DMPI_CXX_COMPILER={prefix}/bin/mpicxx",
            f"-DMPI_Fortran_COMPILER={prefix}/bin/mpifort",
            f"-DMPIEXEC_EXECUTABLE={toolchain(launcher or name)}/bin/mpiexec",
        ]

    return options
