"""Build trees that the CUDA cases share, since enabling CUDA costs seconds."""

import re
import shlex
import shutil

import pytest
from harness import MODULES, ROOT, Project, missing, run

PROGRAM = "\nenable_language(CXX)\nadd_executable(app main.cpp)\ntarget_link_libraries(app k)\n"


class CudaProject(Project):
    """A project with CUDA and one kernel file, configured anew for each case."""

    def __init__(self, directory, cmake=None, arguments=()):
        if not shutil.which("nvcc"):
            missing("nvcc")
        super().__init__(directory, cmake)
        self.arguments = arguments
        self.write("k.cu", "__global__ void k() {}\nvoid launch() { k<<<1, 1>>>(); }\n")
        self.write("main.cpp", "void launch();\nint main() { launch(); }\n")

    def check(self, architectures, *args, body="add_library(k k.cu)", gpus=None, driver=None, **kw):
        """Configures with the check after CUDA is enabled; returns the warnings by id."""
        self.lists(f"gpuguard_check_cuda()\n{body}\n", "CXX CUDA")
        self.result = self.configure(
            *self.arguments,
            *("-UGPUGUARD_*", "-DCMAKE_CUDA_FLAGS="),
            f"-DCMAKE_CUDA_ARCHITECTURES={architectures}",
            f"-DGPUGUARD_DEVICES={gpus or ''}",
            f"-DGPUGUARD_DRIVER={driver or ''}",
            *args,
            **kw,
        )
        return self.findings()

    def paste(self, finding, **options):
        """Applies the -D options on the first line of a fix, and links the library k, if any."""
        words = shlex.split(re.search(r"-D.*", finding["fix"]).group())
        lists = (self.source / "CMakeLists.txt").read_text()
        has_kernel = "add_library(k " in lists
        if has_kernel and PROGRAM not in lists:
            self.write("CMakeLists.txt", lists + PROGRAM)
        self.configure(*words, **options)
        if has_kernel:
            self.build("--target", "app")
        return words

    @property
    def verdict(self):
        return self.report["checks"]["cuda"]

    @property
    def image_sets(self):
        return set(self.report["facts"]["cuda_images"].split())


@pytest.fixture(scope="session")
def cuda_tree(tmp_path_factory):
    """Gives the shared tree for a CMake release and first-configure arguments."""
    trees = {}

    def tree(cmake=None, *arguments):
        if (cmake, arguments) not in trees:
            project = CudaProject(tmp_path_factory.mktemp("cuda"), cmake, arguments)
            project.check("80", gpus="none")
            trees[cmake, arguments] = project
        return trees[cmake, arguments]

    return tree


@pytest.fixture
def cuda(cuda_tree):
    return cuda_tree()


@pytest.fixture
def fresh_cuda(tmp_path):
    return CudaProject(tmp_path)


@pytest.fixture
def evaluate(tmp_path):
    """Runs each piece of CMake code in one script, and returns what each left in `out`."""

    def run_script(*pieces):
        lines = ["cmake_minimum_required(VERSION 3.22)", f'include("{MODULES}/GpuGuardCuda.cmake")']
        for piece in pieces:
            lines += ["unset(out)", piece, 'message(STATUS "${out}")']
        script = tmp_path / "script.cmake"
        script.write_text("\n".join(lines))
        result = run("cmake", "-Werror=dev", "-P", script, cwd=tmp_path)
        assert result.stderr == ""
        return [line[3:] for line in result.stdout.splitlines()]

    return run_script


@pytest.fixture(scope="session")
def runtime(tmp_path_factory):
    library = tmp_path_factory.mktemp("runtime") / "runtime.so"
    run("cc", "-shared", "-fPIC", ROOT / "fixtures/cuda-runtime/runtime.c", "-o", library, "-ldl")
    return library


@pytest.fixture
def check(cuda_tree, standin, runtime, request):
    """Configures on a stand-in machine; returns the project."""
    cuda = cuda_tree(None, "-DCMAKE_CUDA_RUNTIME_LIBRARY=Shared")

    def configure(architectures, *args, body="add_library(k k.cu)", **machine):
        env = {
            # The probes' cache cannot see the stand-ins' settings, but does see this path.
            "LD_LIBRARY_PATH": f"{standin}:/{request.node.name}",
            "LD_PRELOAD": runtime,
            "STANDIN_GPUS": "arch=90,name=Big GPU",
            **machine,
        }
        cuda.check(architectures, *args, body=body, env=env)
        return cuda

    return configure
