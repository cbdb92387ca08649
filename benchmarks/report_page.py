#!/usr/bin/env python3
"""Measures the report of a generated run, and with Chromium on PATH, its page."""

import argparse
import heapq
import random
import re
import shutil
import subprocess
from pathlib import Path
from urllib.parse import quote

from common import run

CAPACITY = 16000
JOBS = 16

# Reading a size makes the browser lay the page out.
TIMER = """<script>
const seconds = [];
function time(act, from = performance.now()) {
  act();
  for (const part of document.querySelectorAll(".time, tbody")) part.offsetHeight;
  seconds.push(((performance.now() - from) / 1000).toFixed(1));
}
const zoom = document.getElementById("zoom");
time(() => {}, 0);
time(() => document.querySelectorAll("th")[3].click());
time(() => (zoom.value = 4, (zoom.onchange ?? zoom.oninput)()));
document.body.textContent = "seconds: " + seconds.join(" ");
</script>"""


def journal_lines(tests: int) -> list[str]:
    """Each test grows in up to four steps. One in ten waits, and one in fifty is run again."""
    chance = random.Random(1)
    events: list[tuple[float, str]] = []

    def note(time: float, kind: str, test: int, **fields: object) -> None:
        fields |= {"format": 2, "time": f"{time:.3f}", "event": kind, "pid": 100 + test}
        fields["test"] = f"suite_{test // 100}/case_{test}"
        events.append((time, ",".join(f"{k}={quote(str(v))}" for k, v in fields.items())))

    jobs = [(1.7e9, job) for job in range(JOBS)]
    for test in range(tests):
        now, job = heapq.heappop(jobs)
        gpu, peak, steps = job % 2, chance.randint(200, 2 * CAPACITY // JOBS), chance.randint(1, 4)
        for verdict in ["void"] * (test % 50 == 7) + ["failed" if test % 500 == 9 else "passed"]:
            start = now
            note(now, "start", test, devices=gpu, shares=0)
            for step in range(1, steps + 1):
                if step == steps and test % 10 == 7:
                    note(now, "wait", test, reason=f"it needs {peak} MiB on GPU {gpu} (Card)")
                    now += chance.uniform(0.1, 1)
                note(now, "grow", test, devices=gpu, shares=peak * step // steps)
                now += chance.expovariate(steps / 2)
            evidence = "it gave way" * (verdict == "void")
            seconds = f"{now - start:.3f}"
            note(now, "end", test, verdict=verdict, peak=peak, seconds=seconds, evidence=evidence)
        heapq.heappush(jobs, (now + 0.01, job))
    return [line for _, line in sorted(events, key=lambda event: event[0])]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("gpuguard", type=Path, help="the companion")
    parser.add_argument("work", type=Path, help="where the run and its page are left")
    parser.add_argument("--tests", type=int, default=5000)
    options = parser.parse_args()
    work = options.work.resolve()
    directory = work / "gpuguard/runs/generated-1"
    directory.mkdir(parents=True, exist_ok=True)
    card = f"name=Card,source=1,total={CAPACITY},free={CAPACITY}"
    (directory / "run").write_text(
        f"format=1,source=generated,jobs={JOBS},cores={JOBS}\n"
        + "".join(f"device={gpu},token={gpu},{card}\n" for gpu in range(2))
    )
    (directory / "journal").write_text("\n".join(journal_lines(options.tests)) + "\n")
    page = work / "gpuguard/report.html"
    seconds = run([options.gpuguard, "report", work])
    print(f"{options.tests} tests: {page.stat().st_size // 1000} KB, written in {seconds:.1f} s")
    if not shutil.which("chromium"):
        return
    timed = work / "timed.html"
    timed.write_text(page.read_text() + TIMER)
    browser = ["chromium", "--headless", "--no-sandbox", "--disable-background-networking"]
    browser += [f"--user-data-dir={work}/profile", "--window-size=1280,900", "--dump-dom"]
    dom = subprocess.run([*browser, timed.as_uri()], capture_output=True, text=True, check=True)
    for figures in re.findall(r"seconds: ([\d.]+) ([\d.]+) ([\d.]+)", dom.stdout):
        print("laid out after {} s, sorted in {} s, zoomed in {} s".format(*figures))


if __name__ == "__main__":
    main()
