"""Bad input gets an error that names the argument and shows a right form."""

import pytest
from harness import MODULES, ROOT, run

ADD = "gpuguard_add_test(NAME t COMMAND true {})"


@pytest.mark.parametrize(
    "code, complaint",
    [
        ("gpuguard_add_test(NAME t RANK 2 COMMAND true)", "unknown argument 'RANK'"),
        (ADD.format("GPU_MEM 1G"), "unknown argument 'GPU_MEM'"),
        (ADD.format("NO_GPU please"), "unknown argument 'please'"),
        (ADD.format("GPU_MEMORY 12 parsecs"), "GPU_MEMORY '12 parsecs' is not a size"),
        (ADD.format("GPU_MEMORY 512"), "GPU_MEMORY '512' has no unit"),
        (ADD.format('GPU_MEMORY ""'), "GPU_MEMORY needs a value"),
        (ADD.format("GPUS"), "GPUS needs a value"),
        (ADD.format("GPUS 1 GPUS 2"), "GPUS is given twice"),
        (ADD.format("REQUIRES magic"), "REQUIRES 'magic' is not a capability"),
        (ADD.format("GPUS 0"), "GPUS is '0'"),
        (ADD.format("RANKS -2"), "RANKS is '-2'"),
        (ADD.format("RANKS 99999999999999999999999"), "RANKS is '9999"),
        (ADD.format("RANKS 2"), "MPIEXEC_EXECUTABLE is not set"),
        (ADD.format("MPIEXEC_FLAGS -x"), "MPIEXEC_FLAGS has no effect without RANKS"),
        (ADD.format("NO_GPU GPU_MEMORY 1G"), "NO_GPU contradicts"),
        ("gpuguard_add_test(COMMAND true)", "NAME is required"),
        ("gpuguard_add_test(NAME t)", "COMMAND is required"),
        ('gpuguard_set_test_needs(MATCHING "*a")', "MATCHING '*a' is not a regular expression"),
        ("gpuguard_set_test_needs(GPU_MEMORY 1G)", "either TESTS or MATCHING"),
        ("add_test(fft true)\ngpuguard_set_test_needs(TESTS ff)", "TESTS 'ff' matches no test"),
        ("add_test(fft true)\ngpuguard_set_test_needs(MATCHING ^x)", "MATCHING '^x' matches no"),
    ],
)
def test_commands(project, code, complaint):
    result = project.lists(code).configure(ok=False)
    assert complaint in result.text
    assert "A right form" in result.text


@pytest.mark.parametrize(
    "setting, value",
    [
        ("DEVICES", "H100"),
        ("DEVICES", "90:80"),
        ("DEVICES", "90:1G,"),
        ("DRIVER", "580.65.06"),
        ("CONTEXT_MEMORY", "5%"),
        ("SCHEDULER", "fast"),
        ("ENABLE", "maybe"),
        ("WAIT_TIMEOUT", "-1"),
    ],
)
def test_settings_at_configure_and_at_test_time(suite, setting, value):
    bad = {f"GPUGUARD_{setting}": value}
    at_configure = suite.lists(ADD.format("")).configure(env=bad, ok=False)
    suite.configure()
    for result in (at_configure, suite.ctest(env=bad, ok=False)):
        assert f"GPUGUARD_{setting}" in result.text
        assert f"'{value}'" in result.text
        assert "A right form" in result.text


@pytest.mark.parametrize(
    "arguments", [[], ["device"], ["devices", "--x"], ["devices", "--spec-file"]]
)
def test_the_companion(companion, arguments):
    result = run(companion, *arguments, ok=False)
    assert result.code == 2
    assert "devices [--spec-file <file>]" in result.stderr


def test_sizes_follow_the_shared_table(project):
    lines = (ROOT / "tests/size_cases.txt").read_text().splitlines()[1:]
    cases = [line.split(" | ") for line in lines]
    script = f'include("{MODULES}/detail/core.cmake")\n'
    for text, _ in cases:
        script += f"""
            _gpuguard_read_size(size "{text}")
            if("${{size}}" STREQUAL "")
              set(size "error: ${{size_problem}}")
            endif()
            message("${{size}}")
        """
    answers = run("cmake", "-P", project.write("sizes.cmake", script)).stderr.splitlines()
    assert [answer.split(" (")[0] for answer in answers] == [expected for _, expected in cases]
