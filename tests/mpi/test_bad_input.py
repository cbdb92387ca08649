"""Bad input gets an error that names the argument and shows a right form."""

import pytest

GOOD = {
    "ID": "site-rule",
    "IMPLEMENTATION": "openmpi",
    "VERSIONS": "4.1.6",
    "SYMPTOM": "Breaks.",
    "FIXED_IN": "4.1.7",
    "SOURCE": "ticket",
}


def rule(**changes):
    pairs = (f"{key} {value}" for key, value in (GOOD | changes).items() if value is not None)
    return f"gpuguard_known_issue({' '.join(pairs)})\n"


@pytest.mark.parametrize(
    ("call", "complaint"),
    [
        ("gpuguard_check_mpi(USE io)", "unknown argument 'USE'"),
        ("gpuguard_check_mpi(USES)", "USES needs a value"),
        ("gpuguard_check_mpi(USES io gpu_buffers)", "USES has 'gpu_buffers'"),
        ("gpuguard_check_mpi(GPU_AWARE_VARIABLE)", "GPU_AWARE_VARIABLE needs a value"),
        ('gpuguard_check_mpi(GPU_AWARE_VARIABLE "a;b")', "must be the name of a variable"),
        (rule(ID=None), "ID is required"),
        (rule(ID='"Site rule"'), "ID is 'Site rule'"),
        (rule(ID="site-rule extra"), "unknown argument 'extra'"),
        (rule(SOURCE=None), "SOURCE is required"),
        (rule(SYMPTOM='""'), "SYMPTOM is required"),
        (rule(VERSIONS=None), "VERSIONS or PROBE is required"),
        (rule(FIXED_IN=None), "FIXED_IN, WORKAROUND or ENVIRONMENT is required"),
        (rule(FIXED_IN="soon"), "FIXED_IN has 'soon'"),
        (rule(IMPLEMENTATION="OpenMPI"), "IMPLEMENTATION has 'OpenMPI'"),
        (rule(IMPLEMENTATION='"openmpi;mpich"'), "IMPLEMENTATION takes one value"),
        (rule(VERSIONS="2.0-3.1"), "VERSIONS has '2.0-3.1'"),
        (rule(VERSIONS="..."), "VERSIONS has '...'"),
        (rule(VERSIONS="3.1...2.0"), "holds no version"),
        (rule(VERSIONS="3.1...<3.1.0"), "holds no version"),
        (rule(WHEN="cuda"), "WHEN has 'cuda'"),
        (rule(USES="disk"), "USES has 'disk'"),
        (rule(PROBE="guess"), "PROBE has 'guess'"),
        (rule(SEVERITY="fatal"), "SEVERITY has 'fatal'"),
        (rule(ENVIRONMENT="OMPI_MCA_io"), "ENVIRONMENT has 'OMPI_MCA_io'"),
        (rule() + rule(VERSIONS="all"), "ID 'site-rule' already names another rule"),
    ],
    ids=lambda value: "" if value.startswith("gpuguard_") else value,
)
def test_bad_input(project, call, complaint):
    text = project.lists(call).configure(ok=False).text
    assert complaint in text
    assert "A right form:" in text


def test_the_rule_that_those_cases_spoil_is_accepted(project):
    assert project.lists(rule()).configure().stderr == ""
