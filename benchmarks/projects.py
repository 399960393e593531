"""Writes the projects that the cases run in. Each has its suite in suite.yaml."""

import json
import random
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from measure import REPOSITORY, Bench

Json = dict[str, Any]

REGIONS = ["us-east-1", "us-east-2", "us-west-2", "eu-west-1", "eu-north-1", "ap-southeast-2", "ap-northeast-1"]
SUITE = "-c suite.yaml --global-build-number 1"


def write(path: Path, content: str | Json) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(content if isinstance(content, str) else json.dumps(content, indent=1))


def write_suite(root: Path, entries: Iterable[tuple[str, Json]]) -> None:
    """Each entry is a test's name and one item of its dimensions."""
    suites: Json = {}
    for test, entry in entries:
        suite, name = test.split("/")
        suites.setdefault(suite, {}).setdefault(name, {"dimensions": []})["dimensions"].append(entry)
    write(root / "suite.yaml", {"test-suites": suites})


def of_scenarios(bench: Bench, scenarios: list[Json], regions: int = 4, **dimensions: list[str]) -> Path:
    """Each scenario is a test, in suites/s/test_s/test_N, with a cell in each region."""
    root = bench.folder()
    for index, scenario in enumerate(scenarios):
        write(root / f"suites/s/test_s/test_{index}/scenario.yaml", scenario)
    entry = {"regions": REGIONS[:regions], **dimensions}
    write_suite(root, ((f"s/test_s.py::test_{index}", entry) for index in range(len(scenarios))))
    return root


def of_shipped(bench: Bench, count: int, copies: int, chance: random.Random | None = None) -> Path:
    """The cells of the shipped nightly, over and over until there are `count`, among `copies` of its tests.

    With `chance`, they are drawn at random, move to random regions, and fall into tests of very uneven sizes.
    """
    nightly = json.loads(
        bench.once("list -c configs/nightly.yaml --global-build-number 1 --format json", REPOSITORY).output
    )
    root = bench.folder()
    (root / "suites").mkdir()
    for shared in ["templates", "suites/steps"]:
        (root / shared).symlink_to(REPOSITORY / shared)
    entries = []
    for index in range(count):
        copy, cell = index // len(nightly) % copies, nightly[index % len(nightly)]
        place = cell["reservation"] or cell["az_id"] or cell["region"]
        if chance:
            copy, cell = int(chance.paretovariate(0.5)) % copies, chance.choice(nightly)
            place = cell["reservation"] or chance.choice(REGIONS)
        suite, name = cell["test"].split("/")
        if not (link := root / f"suites/{suite}-{copy}").exists():
            link.symlink_to(REPOSITORY / "suites" / suite)
        values = {"regions": place, "instances": cell["instance"], "oss": cell["os"], "schedulers": cell["scheduler"]}
        entries.append((f"{link.name}/{name}", {key: [value] for key, value in values.items() if value}))
    write_suite(root, entries)
    return root
