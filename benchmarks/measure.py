"""Runs a command as a whole process, and makes a row of the table from what it cost."""

import os
import shlex
import statistics
import subprocess
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parent.parent
MOST_RUNS = 21
SECONDS_OF_RUNS = 3

# No case may reach AWS. Those that need an endpoint replace this closed port with one of their own.
NO_AWS = {
    "AWS_ACCESS_KEY_ID": "dummy-key-id",
    "AWS_SECRET_ACCESS_KEY": "dummy-secret-key",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ENDPOINT_URL": "http://127.0.0.1:1",
    "NO_PROXY": "127.0.0.1",
}


class BenchError(Exception):
    """A command did not do its work, so its time means nothing."""


@dataclass(frozen=True)
class Cost:
    wall: float
    cpu: float
    megabytes: float
    output: str = ""

    def saying(self, text: str) -> "Cost":
        if text not in self.output:
            raise BenchError(f"no {text!r} in:\n{self.output[-2000:]}")
        return self


def seconds(value: float) -> str:
    if abs(value) < 1:
        return f"{value * 1000:.{1 if abs(value) < 0.1 else 0}f} ms"
    return f"{value:.{2 if value < 10 else 1}f} s"


@dataclass(frozen=True)
class Row:
    command: str
    input: str
    cost: Cost
    notes: str = ""
    # Each goal, and whether it is met.
    goals: dict[str, bool] = field(default_factory=dict)

    def __str__(self) -> str:
        goals = "; ".join(f"{goal}: {'met' if met else '**missed**'}" for goal, met in self.goals.items())
        cost = [seconds(self.cost.wall), seconds(self.cost.cpu), f"{self.cost.megabytes:.0f} MB"]
        return f"| {' | '.join([f'`{self.command}`', self.input, *cost, self.notes, goals])} |"


@dataclass
class Bench:
    build: Path
    # Empty at the start of a case, and removed at its end.
    scratch: Path
    seed: int
    corpus: Path | None
    stand: Path | None
    taskcat: Path | None
    env: dict[str, str] = field(default_factory=lambda: dict(NO_AWS))

    @property
    def binary(self) -> Path:
        return self.build / "shakedown"

    def folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.scratch))

    def execute(self, command: list[str | Path], folder: Path, status: int = 0) -> Cost:
        inherited = {name: value for name, value in os.environ.items() if not name.startswith(("AWS_", "GITHUB_"))}
        log, peak = self.scratch / "output", self.scratch / "peak"
        # A child of Python would count Python's memory in its own peak. One of GNU time does not.
        timed = ["/usr/bin/time", "--quiet", "--format", "%M", "--output", peak, *command]
        with log.open("wb") as out:
            started = time.perf_counter()
            child = subprocess.Popen(
                timed, cwd=folder, env=inherited | self.env, stdin=subprocess.DEVNULL, stdout=out, stderr=out
            )
            _, ended, usage = os.wait4(child.pid, 0)
            wall = time.perf_counter() - started
        child.returncode = os.waitstatus_to_exitcode(ended)
        output = log.read_text(errors="replace")
        if child.returncode != status:
            raise BenchError(f"`{shlex.join(map(str, command))}` exited {child.returncode}:\n{output[-2000:]}")
        return Cost(wall, usage.ru_utime + usage.ru_stime, int(peak.read_text()) / 1024, output)

    def once(self, line: str, folder: Path, status: int = 0) -> Cost:
        return self.execute([self.binary, *shlex.split(line)], folder, status)

    def median(self, line: str, folder: Path, status: int = 0) -> Cost:
        """For a command that can be repeated. The memory is the largest."""
        costs = [self.once(line, folder, status)]
        while len(costs) < MOST_RUNS and sum(cost.wall for cost in costs) < SECONDS_OF_RUNS:
            costs.append(self.once(line, folder, status))
        wall, cpu = statistics.median(cost.wall for cost in costs), statistics.median(cost.cpu for cost in costs)
        return Cost(wall, cpu, max(cost.megabytes for cost in costs), costs[-1].output)
