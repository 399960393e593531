"""Times shakedown's commands, and prints a Markdown table. docs/performance.md has the method."""

import argparse
import sys
import tempfile
from collections.abc import Callable, Iterator
from pathlib import Path

import after_a_run
import aws
import before_a_run
import emulated
import local
from measure import Bench, BenchError, Row

CASES: dict[str, Callable[[Bench], Iterator[Row]]] = {
    "list": before_a_run.listing,
    "check": before_a_run.checking,
    "urls": before_a_run.urls,
    "plan": before_a_run.planning,
    "runner": local.runner,
    "smoke": local.smoke,
    "steps": local.steps,
    "edit-loop": local.edit_loop,
    "emulated-stacks": emulated.stacks,
    "emulated-clusters": emulated.clusters,
    "report": after_a_run.report,
    "history": after_a_run.history,
    "moto": aws.on_moto,
    "packaging": aws.packaging,
    "race": aws.race,
    "thousand": aws.thousand,
}


def absolute(text: str) -> Path:
    # Not resolved: a virtual environment's Python is a link that must not be followed.
    return Path(text).absolute()


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"{', '.join(CASES)}; all by default")
    parser.add_argument("--build", type=absolute, required=True, help="the folder of shakedown and examples/")
    parser.add_argument("--corpus", type=absolute, help="a folder with valid/*/entry, each naming a real suite file")
    parser.add_argument("--stand", type=absolute, help="a folder with with-stand and race.py; they need root")
    parser.add_argument("--taskcat", type=absolute, help="a Python that has taskcat, to race on the stand")
    parser.add_argument("--seed", type=int, default=1, help="for the random inputs")
    args = parser.parse_args()
    if unknown := set(args.cases) - set(CASES):
        parser.error(f"no such case: {', '.join(sorted(unknown))}")

    print("| Command | Input | Wall | CPU | Memory | Notes | Goal |\n|---|---|--:|--:|--:|---|---|", flush=True)
    status = 0
    for name in args.cases or CASES:
        with tempfile.TemporaryDirectory(prefix="shakedown-benchmark-") as folder:
            bench = Bench(args.build, Path(folder), args.seed, args.corpus, args.stand, args.taskcat)
            try:
                for row in CASES[name](bench):
                    print(row, flush=True)
            except (BenchError, OSError) as error:
                print(f"error: cannot measure {name}: {error}", file=sys.stderr)
                status = 1
    return status


if __name__ == "__main__":
    sys.exit(main())
