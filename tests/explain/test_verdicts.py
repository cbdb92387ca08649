"""An explanation appears under failed tests only, and changes no verdict."""

import random
import re
import xml.etree.ElementTree as ElementTree

import pytest
from harness import CMAKE_RELEASES
from suite import wait_until

ATOMS = [
    "a",
    "b",
    "a",
    "b",
    ".",
    "[ab]",
    "[^a]",
    "[a-c]",
    "[]a]",
    "[a-]",
    r"\.",
    "\n",
    "{",
    "cause",
]
OUTPUTS = ["a", "b", "c", ".", r"\n", r"\r", r"\r\n", r"\0", "{", "]", "-"]
KEYS = ["PASS_REGULAR_EXPRESSION", "FAIL_REGULAR_EXPRESSION", "SKIP_REGULAR_EXPRESSION"]


def expression(chance, depth=0):
    pieces = []
    for _ in range(chance.randint(1, 3)):
        atom = chance.choice(ATOMS)
        if depth < 1 and chance.random() < 0.2:
            atom = f"({expression(chance, 1)}|{expression(chance, 1)})"
        pieces.append(atom + chance.choice(["", "", "", "*", "+", "?"]))
    return "^" * (chance.random() < 0.2) + "".join(pieces) + "$" * (chance.random() < 0.2)


def results(suite, *args, **env):
    """Each test's status and output, from CTest's JUnit file."""
    suite.ctest("-j4", "--output-junit", "junit.xml", *args, env=env, ok=None)
    text = (suite.binary / "junit.xml").read_text()
    cases = ElementTree.fromstring(text).iter("testcase")
    return {case.get("name"): (case.get("status"), case.findtext("system-out")) for case in cases}


@pytest.mark.parametrize("cmake", CMAKE_RELEASES)
def test_random_expressions_decide_as_they_do_unguarded(suite, cmake):
    chance = random.Random(cmake)
    body = ""
    for i in range(400):
        output = "".join(chance.choices(OUTPUTS, k=chance.randint(0, 6)))
        script = f"printf -- '{output}'; exit {chance.choice([0, 0, 1, 77])}"
        properties = f"WILL_FAIL {chance.random() < 0.2} SKIP_RETURN_CODE {chance.choice([-1, 77])}"
        for key in chance.sample(KEYS, chance.randint(0, 2)):
            patterns = [expression(chance) for _ in range(chance.randint(1, 2))]
            properties += f" {key} [==[\n{';'.join(patterns)}]==]"
        body += f"gpuguard_add_test(NAME t{i} COMMAND sh -c [==[{script}]==] NO_GPU)\n"
        body += f"set_tests_properties(t{i} PROPERTIES {properties})\n"
    suite.use_cmake(cmake).prepare(body)
    plain, guarded = results(suite, GPUGUARD_ENABLE="OFF"), results(suite)
    assert {n: r[0] for n, r in guarded.items()} == {n: r[0] for n, r in plain.items()}
    failed = {name for name, (status, _) in plain.items() if status == "fail"}
    changed = {name for name in plain if guarded[name] != plain[name]}
    assert changed <= failed
    assert len(changed) > len(failed) / 2 > 40


def test_an_explanation_that_would_pass_the_test_goes_to_the_summary(suite):
    suite.prepare(
        suite.test("t", 9000, needs="GPU_MEMORY 1M")
        + 'set_tests_properties(t PROPERTIES PASS_REGULAR_EXPRESSION "Fix")'
    )
    result = suite.ctest("--output-on-failure", ok=False)
    assert result.causes("t") == []
    assert re.search(r"gpu-out-of-memory: t: the GPU ran out.*Fix: ", result.stdout, re.DOTALL)


def test_the_launchers_memory_does_not_grow_with_the_output(suite):
    flood = "head -c 60000000 /dev/zero | tr -c x x; yes 'some memory' | head -c 60000000"
    report = "grep VmHWM /proc/$PPID/status > peak; echo CUDA error: out of memory; false"
    flooding = suite.write("flood", f"{flood}; {report}")
    # CTest itself would keep all of it, so a second launcher with the same ticket writes nowhere.
    ticket = "$(tr '\\0' ' ' < /proc/$PPID/cmdline | cut -d ' ' -f 3)"
    script = suite.write("again", f"{suite.companion} run {ticket} sh {flooding} > /dev/null 2>&1")
    suite.prepare(f"""
        gpuguard_add_test(NAME t COMMAND sh {script} NO_GPU)
        set_tests_properties(t PROPERTIES FAIL_REGULAR_EXPRESSION "(never|ever) printed")
    """)
    assert "gpuguard: gpu-out-of-memory: t: " in suite.ctest(ok=False).stdout
    assert int((suite.binary / "peak").read_text().split()[1]) < 20000


def test_a_server_that_a_test_leaves_can_go_on_writing(suite):
    script = suite.write("server", "(sleep 0.3; echo late; touch wrote) &\necho early")
    suite.prepare(f"gpuguard_add_test(NAME t COMMAND sh {script} GPU_MEMORY 1M)")
    assert results(suite) == {"t": ("run", "early\nlate\n")}
    wait_until((suite.binary / "wrote").exists)


@pytest.mark.parametrize("cmake", CMAKE_RELEASES)
def test_output_that_a_filter_passes_on_after_the_test_counts(suite, cmake):
    script = suite.write("filtered", 'exec > >(sleep $1; cat); echo "$2"; exit $3')
    suite.use_cmake(cmake).prepare(f"""
        gpuguard_add_test(NAME soon COMMAND bash {script} 0.2 fine 0 GPU_MEMORY 1M)
        gpuguard_add_test(NAME late COMMAND bash {script} 1.4 fine 0 GPU_MEMORY 1M)
        gpuguard_add_test(NAME full COMMAND bash {script} 0.2 "CUDA error: out of memory" 1
                          GPU_MEMORY 1M)
        set_tests_properties(soon late PROPERTIES PASS_REGULAR_EXPRESSION fine)
    """)
    found = results(suite)
    assert found["soon"] == found["late"] == ("run", "fine\n")
    assert found["full"][1].startswith("CUDA error: out of memory\ngpuguard: gpu-out-of-memory: ")


@pytest.mark.parametrize("cmake", CMAKE_RELEASES)
def test_peak_and_cause_reach_cdash_and_junit_on_request(suite, cmake):
    suite.use_cmake(cmake).prepare(
        suite.test("sound", 500)
        + suite.test("large", 9000, needs="GPU_MEMORY 1M")
        + suite.test("exact", 500)
        + 'set_tests_properties(exact PROPERTIES PASS_REGULAR_EXPRESSION "^on a0\n$")'
    )
    assert results(suite)["sound"] == ("run", "on a0\n")
    suite.write("../build/DartConfiguration.tcl", f"BuildDirectory: {suite.binary}\n")
    junit = results(suite, "-T", "Test", GPUGUARD_DASHBOARD="ON")
    assert junit["sound"][1].startswith("on a0\ngpuguard: gpu-peak: 600 MiB")
    assert junit["exact"] == ("run", "on a0\n")
    assert "gpuguard: gpu-out-of-memory: " in junit["large"][1]

    (path,) = suite.binary.glob("Testing/*/Test.xml")
    cdash = {
        (test.findtext("Name"), value.get("name")): value.findtext("Value")
        for test in ElementTree.parse(path).findall("*/Test")
        for value in test.iter("NamedMeasurement")
    }
    assert cdash["sound", "GPU peak memory (MiB)"] == "600"
    assert cdash["large", "GpuGuard cause"] == "gpu-out-of-memory"
