"""The time and memory that a command takes."""

import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from dataclasses import dataclass

import psutil


@dataclass(frozen=True)
class Cost:
    seconds: float
    cpu_seconds: float
    peak_mb: float
    """Resident, with mapped file pages, summed over the command's processes, and sampled every 10 ms."""
    output: str

    def row(self, name: str) -> str:
        return f"| {name} | {self.seconds:.2f} | {self.cpu_seconds:.2f} | {self.peak_mb:,.0f} |"


def heading(first_column: str) -> str:
    """Of a Markdown table of costs."""
    return f"| {first_column} | Seconds | CPU seconds | Peak MB |\n|---|--:|--:|--:|"


def watch(*command: object, env: dict[str, str] | None = None) -> Cost:
    """Run `python COMMAND...` to its end."""
    with tempfile.TemporaryFile("w+") as log:
        start, peak, turn = time.perf_counter(), 0, 0
        before = sum(psutil.Process().cpu_times()[2:4])
        child = subprocess.Popen([sys.executable, *map(str, command)], stdout=log, stderr=log, env=env)
        family = [psutil.Process(child.pid)]
        while child.poll() is None:
            with suppress(psutil.Error):
                if (turn := turn + 1) % 50 == 0:
                    family[1:] = family[0].children(recursive=True)
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.01)
        seconds, cpu = time.perf_counter() - start, sum(psutil.Process().cpu_times()[2:4]) - before
        log.seek(0)
        output = log.read()
    if child.returncode:
        raise SystemExit(f"{' '.join(map(str, command))} failed:\n{output}")
    return Cost(seconds, cpu, peak / 1e6, output)


def cytoteach(*arguments: object, env: dict[str, str] | None = None) -> Cost:
    return watch("-m", "cytoteach", *arguments, env=env)
