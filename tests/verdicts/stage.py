"""An injected project whose tests are runs of scripted.c, and what they left behind."""

import os
import re
import shutil
import signal
from contextlib import suppress
from pathlib import Path
from urllib.parse import unquote

from harness import MODULES, ROOT, Result, run
from suite import Suite, wait_until

UNGUARDED = {"GPUGUARD_ENABLE": "OFF"}
MPS = {"PATH": f"{ROOT}/fixtures/mps:{os.environ['PATH']}", "GPUGUARD_MPS": "ON"}


def build_scripted(directory):
    run("cc", Path(__file__).with_name("scripted.c"), "-o", directory / "scripted", "-ldl")
    return directory / "scripted"


def meet(name, names):
    """Steps that end only if all these tests reach them while the others still run."""
    return " ".join([f"mark={name}.here", *[f"await={other}.here" for other in names]])


def is_gone(pid):
    try:
        return ") Z " in Path(f"/proc/{pid}/stat").read_text()
    except (FileNotFoundError, ProcessLookupError):
        return True


def listed(result, finding):
    """What the summary says under a finding's id."""
    return "\n".join(re.findall(rf"(?m)^gpuguard: {finding}: (.*)", result.stdout))


class Claim:
    """A file of the ledger. The empty text stands for one that is not there."""

    def __init__(self, text=""):
        fields = dict(field.split("=", 1) for field in text.partition(" ")[0].split(",") if field)
        self.test = unquote(fields.get("test", ""))
        self.launcher = int(fields.get("pid", 0))
        self.since = int(fields.get("since", 0))
        self.is_waiting = int(fields.get("wait", 0)) > 1
        self.awaits_unseen = fields.get("wait") == "5"
        self.is_left_behind = int(fields.get("owner", 0)) > 0
        self.is_parked = fields.get("phase") == "2"
        parts = [part.split(":") for part in unquote(fields.get("parts", "")).split("+") if part]
        self.held = sum(int(part[1]) for part in parts if part[0] == "0")
        self.used = sum(int(part[2]) for part in parts if part[0] == "0")
        self.clients = sum(int(part[1]) for part in parts if part[0] == "1")


class Outcome(Result):
    @property
    def verdicts(self):
        """Without the reason that CTest may add, which can span lines."""
        line = r"Test +#\d+: (\S+) \.+ *(?:\*\*\*)?(Not Run|\w+(?::? [A-Za-z]+)*)"
        return dict(re.findall(line, self.ctests_own))


class Stage(Suite):
    def __init__(self, directory, standin, companion, scripted):
        super().__init__(directory, standin, companion)
        self.scripted = scripted
        self.marks = directory / "marks"
        self.marks.mkdir()
        self.env["MARKS"] = self.marks
        self.modules = MODULES
        self.started = []
        # A prefix with which a command reaches the driver around the counter.
        self.around = f"env LD_LIBRARY_PATH={standin}"
        mpiexec = self.write("mpiexec", '#!/bin/sh\nshift 2\nexec "$@"\n')
        mpiexec.chmod(0o755)
        self.mpiexec = mpiexec

    def add(self, name, command, needs="", properties=""):
        """CMake code for a test of any command."""
        code = f"add_test(NAME {name} COMMAND {command})\n"
        if needs:
            code += f"gpuguard_set_test_needs(TESTS {name} {needs})\n"
        if properties:
            code += f"set_tests_properties({name} PROPERTIES {properties})\n"
        return code

    def act(self, name, steps, needs="", properties="", prefix=""):
        """CMake code for a test that takes these steps."""
        return self.add(name, f"{prefix} {self.scripted} {name} {steps}", needs, properties)

    def party(self, names, steps, **options):
        """Tests that take these steps, and then pass only if all run at once."""
        return "".join(self.act(name, f"{steps} {meet(name, names)}", **options) for name in names)

    def prepare(self, body, *args, **options):
        self.write(
            "CMakeLists.txt",
            f"cmake_minimum_required(VERSION 3.22)\nproject(case NONE)\nenable_testing()\n{body}",
        )
        injection = f"-DCMAKE_PROJECT_INCLUDE_BEFORE={self.modules}/GpuGuardInject.cmake"
        self.configure(injection, *args, **options)
        return self

    def dashboard_script(self, options):
        """A script for `ctest -S` that gives ctest_test these options."""
        return self.script(f"ctest_test({options})")

    def script(self, steps):
        """A script for `ctest -S` that takes these steps after ctest_start."""
        return self.write(
            "dashboard.cmake",
            f"""
            set(CTEST_SOURCE_DIRECTORY {self.source})
            set(CTEST_BINARY_DIRECTORY {self.binary})
            ctest_start(Experimental)
            {steps}
            """,
        )

    def run(self, *args, cwd=None, **env):
        """A parallel run, whatever its verdicts."""
        arguments = ("-j64", "--output-on-failure", *args)
        return Outcome(**vars(self.ctest(*arguments, cwd=cwd, env=env, ok=None, timeout=100)))

    def passes(self, *args, **env):
        """A parallel run that has tests, all of which must pass."""
        result = self.run(*args, **env)
        assert set(result.verdicts.values()) == {"Passed"}, result.output
        return result

    def start(self, *command, **options):
        self.started.append(super().start(*command, start_new_session=True, **options))
        return self.started[-1]

    def begin(self, tests, *args, cwd=None, **env):
        """Starts a ctest of the tests that match; see finish."""
        arguments = ("--output-on-failure", "-R", f"^({tests})$", *args)
        return self.start(self.bin + "ctest", *arguments, cwd=cwd or self.binary, env=env)

    def finish(self, process):
        output = process.communicate(timeout=100)[0]
        return Outcome(process.returncode, output, "")

    def close(self):
        """Ends what a failed case left running."""
        for process in self.started:
            if process.poll() is None:
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                process.wait()
            process.stdout.close()

    def mark(self, name):
        (self.marks / name).write_text(f"{os.getpid()} 0\n")

    def reach(self, *marks):
        wait_until(lambda: all(self.attempts(mark) for mark in marks))

    def attempts(self, name):
        path = self.marks / name
        return len(path.read_text().splitlines()) if path.exists() else 0

    def pids(self, name):
        """The process that first made a mark, and its parent."""
        return [int(word) for word in (self.marks / name).read_text().split()[:2]]

    def forget(self):
        """Clears the marks and the stand-in's log for another run."""
        shutil.rmtree(self.marks)
        self.marks.mkdir()
        self.use()

    def claims(self):
        """Each claim in the ledger, by its test's name."""
        claims = {}
        for path in self.env["GPUGUARD_STATE_DIR"].glob("claim-*"):
            with suppress(FileNotFoundError):
                claim = Claim(path.read_text().partition("\n")[0])
                claims[claim.test] = claim
        return claims

    def claim(self, name):
        return self.claims().get(name, Claim())

    def kill_launcher(self, name):
        """Returns once it is dead."""
        launcher = self.claims()[name].launcher
        os.kill(launcher, signal.SIGKILL)
        wait_until(lambda: is_gone(launcher))

    def waiting(self, *names):
        wait_until(lambda: all(self.claim(name).is_waiting for name in names))

    def events(self, kind):
        """The tests that the journals have such an event for, once for each."""
        lines = [
            line
            for path in self.binary.glob("gpuguard/runs/*/journal")
            for line in path.read_text().splitlines()
            if re.search(rf"\bevent={kind}[, ]", line)
        ]
        return [re.search(r"\btest=([^, ]+)", line)[1] for line in lines]

    def queued(self, *names):
        wait_until(lambda: set(names) <= set(self.claims()))

    def void_output(self):
        """All that the runs' directories keep of void attempts."""
        kept = self.binary.glob("gpuguard/runs/*/void/**/*")
        return "".join(path.read_text() for path in kept if path.is_file())
