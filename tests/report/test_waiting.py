"""The line on ctest's own error stream about a test that has waited for 10 s."""

import os
import pty
import subprocess
import time

from harness import environment
from suite import wait_until

LINE = "gpuguard: gpu-busy: t is waiting: it needs 4100 MiB on GPU 0"


def read_to_end(descriptor):
    text = b""
    try:
        while piece := os.read(descriptor, 4096):
            text += piece
    except OSError:  # how a terminal ends
        pass
    os.close(descriptor)
    return text.decode()


def count_waiting(suite):
    return sum(
        "event=wait" in path.read_text() for path in suite.binary.glob("gpuguard/runs/*/journal")
    )


def test_a_long_wait_is_told_once_and_outside_the_output(suite, tmp_path):
    """Several runs of one tree wait out the same 10 s."""
    suite.prepare(suite.test("t", 4000, 0))
    streams = {"terminal": pty.openpty(), "pipe": os.pipe(), "ignored": os.pipe()}
    for name, flags in (("appended", os.O_APPEND), ("plain", 0)):
        writer = os.open(tmp_path / name, os.O_WRONLY | os.O_CREAT | flags)
        streams[name] = os.open(tmp_path / name, os.O_RDONLY), writer
    with suite.other_program(6000):
        runs = [
            subprocess.Popen(
                ["ctest", "-V", "--output-log", tmp_path / f"{name}.log"],
                cwd=suite.binary,
                env=environment(
                    suite.env, {"GPUGUARD_IGNORE": "gpu-busy"} if name == "ignored" else {}
                ),
                stdout=writer,
                stderr=writer,
            )
            for name, (_, writer) in streams.items()
        ]
        wait_until(lambda: count_waiting(suite) == len(runs))
        time.sleep(11)
    assert [run.wait() for run in runs] == [0] * len(runs)

    for name, (reader, writer) in streams.items():
        os.close(writer)
        lines = read_to_end(reader).splitlines()
        told = [line for line in lines if "gpu-busy" in line]
        assert len(told) == (name in ("terminal", "pipe", "appended")), name
        assert all(line.startswith(LINE) and "gpu_user (pid" in line for line in told)
        assert any("100% tests passed" in line for line in lines)
        assert "gpu-busy" not in (tmp_path / f"{name}.log").read_text()
