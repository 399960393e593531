"""The emulated target, with its image built and its packages installed."""

import json
import shlex
from collections.abc import Iterator
from datetime import datetime

from measure import REPOSITORY, Bench, Row, seconds
from projects import SUITE, of_scenarios

TARGET = "--target emulated"
TEMPLATE = "Resources: {Queue: {Type: AWS::SQS::Queue}, Bucket: {Type: AWS::S3::Bucket}}"


def stacks(bench: Bench) -> Iterator[Row]:
    for cells in (1, 200):
        root = of_scenarios(bench, [{"stacks": {"s": {"template": "t.yaml"}}}] * cells, 1)
        (root / "templates").mkdir()
        (root / "templates/t.yaml").write_text(TEMPLATE)
        # The first also installs, if need be.
        bench.once(f"run {SUITE} {TARGET}", root)
        cost = bench.once(f"run {SUITE} {TARGET}", root)
        goals = {"8 s": cost.wall <= 8} if cells == 1 else {}
        yield Row(f"run {TARGET}", f"{cells} x a stack with a queue and a bucket", cost, goals=goals)


def clusters(bench: Bench) -> Iterator[Row]:
    run = f"run {TARGET} --output-dir {shlex.quote(str(bench.scratch))}"
    cost = bench.once(f"{run} -c configs/smoke.yaml -i c5.xlarge -o alinux2023", REPOSITORY)
    lines = [json.loads(line) for line in (bench.scratch / "latest/journal.jsonl").read_text().splitlines()]
    first = next(line for line in lines if "step_ended" in line["event"])
    ended = (datetime.fromisoformat(first["at"]) - datetime.fromisoformat(lines[0]["at"])).total_seconds()
    ready = ended - first["event"]["step_ended"]["step"]["millis"] / 1000
    notes = f"{seconds(ready)} to the first step"
    yield Row(f"run {TARGET}", "One smoke cell: a cluster of 3 nodes", cost, notes, {"30 s to that": ready <= 30})
    cost = bench.once(f"{run} -c configs/pr.yaml", REPOSITORY)
    yield Row(f"run {TARGET}", "configs/pr.yaml: 12 clusters", cost, goals={"10 min": cost.wall <= 600})
