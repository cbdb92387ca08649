"""The table of causes, held against the manual's findings and the CUDA runtime's own errors."""

import ctypes
import re
import shutil
import subprocess
from pathlib import Path

from harness import ROOT, missing

# Every other error of CUDA is the program's own, or has too many causes to name one.
ENVIRONMENT_ERRORS = {
    "gpu-out-of-memory": [2],
    "cuda-driver-stub": [34],
    "cuda-driver-too-old": [35, 36],
    "cuda-driver-mismatch": [221, 803, 804],
    "gpu-exclusive-mode": [46, 216],
    "gpu-not-found": [100, 101],
    "gpu-unhealthy": [102, 103, 214, 220, 802],
    "cuda-arch-missing": [98, 209, 223, 500],
    "cuda-ptx-too-new": [222],
    "cuda-kernel-failed": [200, 218],
    "cuda-capability-missing": [215, 217, 224, 711],
    "cuda-kernel-time-limit": [702],
    "gpu-mps-refused": range(805, 812),
}


def explain_each(companion, outputs, before=""):
    """What is said of each output, as that of a failed test."""
    log = before + "".join(
        f"1/1 Test #{number}: t ......***Failed    0.10 sec\n{output}\n"
        for number, output in enumerate(outputs, 1)
    )
    text = subprocess.check_output([companion, "explain"], input=log, text=True)
    said = re.split(r"^Test #\d+: t \(Failed\)\n", text, flags=re.MULTILINE)[1:]
    assert len(said) == len(outputs)
    return said


def cause(said):
    return said.split(": ")[1]


def cases(name):
    lines = (Path(__file__).parent / name).read_text().splitlines()
    fields = (line.partition(" ") for line in lines if not line.startswith("#"))
    return [(key, text.replace("\\n", "\n")) for key, _, text in fields]


def documented_ids():
    """The ids in each section of the manual."""
    sections = {}
    for section in (ROOT / "docs/findings.md").read_text().split("\n## ")[1:]:
        cells = " ".join(re.findall(r"^\| (`[^|]*)\|", section, re.MULTILINE))
        sections[section.split("\n")[0]] = set(re.findall(r"`([\w-]+)`", cells))
    return sections


def test_every_finding_of_configure_has_its_symptom_or_is_known_to_have_none(companion):
    symptoms = dict(cases("symptom_cases.txt"))
    sections = documented_ids()
    del sections["Tests"]
    assert set(symptoms) == set().union(*sections.values())
    for finding, symptom in symptoms.items():
        warning = f"  gpuguard: {finding}: As probed.\n\n    Fix: Do so.\n    Silence: -D...\n"
        outputs = [symptom, "Assertion `a == b' failed."]
        shown, other = explain_each(companion, outputs, before=warning)
        assert cause(shown) == (finding if symptom else "no-cause-found")
        assert ("Do so." in shown) == bool(symptom)
        assert cause(other) == "no-cause-found"
        assert other.endswith(f"Evidence: configure warned of {finding}\n")


def test_a_finding_that_only_a_status_line_names(companion):
    for status in [
        "-- GpuGuard 0.1.0 (details in gpuguard/report.json)\n--   notes: a, mpi-launcher-mismatch\n",
        "-- GpuGuard 0.2.0: mpi-launcher failed\n--   warnings: mpi-launcher-mismatch\n",
        "-- GpuGuard found mpi-launcher-mismatch (details in gpuguard/report.json)\n",
    ]:
        (said,) = explain_each(companion, ["rank 0 of 1"], before=status)
        assert cause(said) == "mpi-launcher-mismatch"


def test_public_reports(companion):
    text = (Path(__file__).parent / "public_reports.txt").read_text()
    reports = [part.split("\n", 1) for part in text.split("\n== ")[1:]]
    assert len(reports) == 55
    explanations = explain_each(companion, [log for _, log in reports])
    for (heading, _), said in zip(reports, explanations, strict=True):
        label, _, *unnamed = heading.split()
        assert cause(said) == ("no-cause-found" if label == "none" or unnamed else label), heading
        assert "Fix: " in said or label == "none", heading


def test_every_cause_is_in_the_manual():
    tables = "".join(file.read_text() for file in (ROOT / "src/diagnose/causes").iterdir())
    causes = set(re.findall(r'Certainty::\w+,\s+"([\w-]+)"', tables))
    assert "gpu-out-of-memory" in causes
    assert causes <= set().union(*documented_ids().values())


def test_every_error_of_the_cuda_runtime_by_name_number_and_text(companion):
    toolkit = Path(shutil.which("nvcc") or missing("nvcc")).resolve().parents[1]
    runtime = ctypes.CDLL(str(next(toolkit.glob("lib*/libcudart.so*"))))
    runtime.cudaGetErrorName.restype = runtime.cudaGetErrorString.restype = ctypes.c_char_p
    names = {code: runtime.cudaGetErrorName(code).decode() for code in range(1, 1000)}
    names = {code: name for code, name in names.items() if name.startswith("cuda")}
    texts = {code: runtime.cudaGetErrorString(code).decode() for code in names}
    header = (toolkit / "include/cuda.h").read_text()
    driver = {int(code): name for name, code in re.findall(r"(CUDA_ERROR_\w+) += (\d+)", header)}
    del texts[300]  # it has the text of 200
    wanted = {code: name for name, codes in ENVIRONMENT_ERRORS.items() for code in codes}
    for spellings in (names, driver, texts, {code: code for code in names}):
        said = explain_each(companion, [f"CUDA error: {each}" for each in spellings.values()])
        found = dict(zip(spellings, map(cause, said), strict=True))
        assert found == {code: wanted.get(code, "no-cause-found") for code in spellings}
