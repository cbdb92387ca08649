#!/usr/bin/python3
"""Runs seeded random suites on the stand-in driver, guarded and in parallel, and compares every
verdict with that of an unguarded serial run. Each suite runs twice, so also with estimates.

To replay a seed, give it as --first with --suites 1, and --keep a directory to look into.
"""

import argparse
import os
import sys
import tempfile
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

sys.path.insert(0, str(Path(__file__).resolve().parent.parent))

from verdicts.random_suite import RandomSuite  # noqa: E402
from verdicts.stage import MPS, UNGUARDED, Stage, build_scripted  # noqa: E402

SUITE_SIZE = 20


@dataclass
class Comparison:
    tests: int = 0
    verdicts: Counter = field(default_factory=Counter)
    reruns: int = 0
    differences: list = field(default_factory=list)


def start_run(stage, label, *arguments, **env):
    stage.marks = stage.binary.parent / label
    stage.marks.mkdir()
    # Tests that failed last time start first. With or without the guard, CTest 3.25 then loses a
    # fixture's clean-up if the last test that it tries to start lacks that fixture.
    costs = stage.binary / "Testing/Temporary/CTestCostData.txt"
    with suppress(FileNotFoundError):
        costs.write_text(costs.read_text().partition("---")[0])
    return stage.marks, stage.begin(".*", *arguments, MARKS=stage.marks, **env)


def finish_run(stage, marks, process):
    stage.marks = marks
    result = stage.finish(process)
    marks.with_suffix(".log").write_text(result.output)
    return result.verdicts


def compare(seed, stage):
    suite = RandomSuite(seed, SUITE_SIZE)
    suite.write(stage)
    settings = {"GPUGUARD_SCHEDULER": suite.scheduler} | (MPS if suite.has_mps else {})
    found = Comparison(tests=len(suite.cases))
    for number, sizes in enumerate(suite.variables, 1):
        expected = finish_run(stage, *start_run(stage, f"serial{number}", **sizes, **UNGUARDED))
        assert len(expected) == len(suite.cases), f"seed {seed}: ctest did not run every test"
        runs = [
            start_run(stage, f"guarded{number}{'ab'[i]}", f"-j{suite.jobs}", **sizes, **settings)
            for i in range(suite.ctests)
        ]
        for marks, process in runs:
            verdicts = finish_run(stage, marks, process)
            found.verdicts.update(expected.values())
            for case in suite.cases:
                attempts = stage.attempts(case.name)
                found.reruns += attempts > 1
                verdict = verdicts.get(case.name)
                # An attempt that has only left MPS still shares its GPU, and so can be void too.
                most_attempts = 2 + suite.has_mps if case.may_rerun else 1
                if verdict != expected[case.name] or attempts > most_attempts:
                    found.differences.append(
                        f"seed {seed}, {marks.name}: {case.name} is {verdict} after {attempts} "
                        f"attempts, and {expected[case.name]} unguarded"
                    )
    return found


def compare_all(seeds, directory, standin, companion, at_once):
    """Yields each seed's comparison. Each suite has a stand-in machine of its own."""
    scripted = build_scripted(directory)

    def compare_on_a_stage(seed):
        stage = Stage(directory / f"seed{seed}", standin, companion, scripted)
        try:
            return compare(seed, stage)
        finally:
            stage.close()

    with ThreadPoolExecutor(at_once) as pool:
        yield from pool.map(compare_on_a_stage, seeds)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("build", type=Path, help="a build of GpuGuard with its tests")
    parser.add_argument("--first", type=int, default=1000, help="the first seed")
    parser.add_argument("--suites", type=int, default=100, help=f"of {SUITE_SIZE} tests each")
    parser.add_argument("--at-once", type=int, default=4, help="suites that run side by side")
    parser.add_argument("--keep", type=Path, help="a new directory for the projects and logs")
    arguments = parser.parse_args()
    build = arguments.build.resolve()
    programs = (build / "fixtures/driver", build / "src/gpuguard")
    if not all(path.exists() for path in programs):
        parser.error(f"{build} lacks src/gpuguard or fixtures/driver")
    if arguments.keep:
        if arguments.keep.exists():
            parser.error(f"{arguments.keep} exists")
        arguments.keep.mkdir(parents=True)

    seeds = range(arguments.first, arguments.first + arguments.suites)
    total = Comparison()
    with tempfile.TemporaryDirectory() as scratch:
        directory = (arguments.keep or Path(scratch)).resolve()
        for found in compare_all(seeds, directory, *programs, arguments.at_once):
            for line in found.differences:
                print(line, flush=True)
            total.tests += found.tests
            total.verdicts += found.verdicts
            total.reruns += found.reruns
            total.differences += found.differences
    print(", ".join(f"{count} {verdict}" for verdict, count in total.verdicts.most_common()))
    print(
        f"{total.tests} tests in {len(seeds)} suites: {total.verdicts.total()} guarded verdicts, "
        f"{total.reruns} reruns, {len(total.differences)} differences; "
        f"load {os.getloadavg()[0]:.1f} on {os.cpu_count()} cores"
    )
    return bool(total.differences)


if __name__ == "__main__":
    sys.exit(main())
