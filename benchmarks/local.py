"""The cases of run, rerun and clean on the local target."""

import json
import random
import shlex
import shutil
from collections.abc import Iterator
from datetime import datetime
from pathlib import Path

from measure import REPOSITORY, Bench, Cost, Row, seconds
from projects import SUITE, Json, of_scenarios

STEPS = 200


def runner(bench: Bench) -> Iterator[Row]:
    """With no cluster, so that the harness's own cost shows. Every other test fails."""
    for count in [200, 2000]:
        steps = [[{"run": "true"}, {"run": "true"}, {"run": last}] for last in ["true", "false"]]
        root = of_scenarios(bench, [{"steps": steps[index % 2]} for index in range(count // 4)])
        yield Row("run", f"{count:,} cells of 3 steps on the runner", bench.once(f"run {SUITE}", root, status=1))
        yield Row("rerun", f"The {count // 2:,} that failed", bench.once("rerun", root, status=1))

    chance = random.Random(bench.seed)

    def step() -> Json:
        lines = min(int(chance.paretovariate(0.3)), 200_000)
        return {"run": f"seq {lines}", "expect": f"stdout | lines | length == {lines}"}

    root = of_scenarios(bench, [{"steps": [step() for _ in range(chance.randint(1, 12))]} for _ in range(50)])
    yield Row("run", "200 cells of random steps, with up to 1 MB of output each", bench.once(f"run {SUITE}", root))


def run_smoke(bench: Bench, flags: str = "") -> Cost:
    return bench.once(f"run -c configs/smoke.yaml --output-dir {shlex.quote(str(bench.scratch))} {flags}", REPOSITORY)


def smoke(bench: Bench) -> Iterator[Row]:
    # This one also builds the image, if need be.
    try:
        run_smoke(bench, "--no-delete")
    finally:
        cleaned = bench.once("clean --output-dir .", bench.scratch)
    cost = run_smoke(bench)
    yield Row("run", "configs/smoke.yaml: 4 clusters of 3 nodes", cost, goals={"15 s": cost.wall <= 15})
    yield Row("run", "The same 10 times", run_smoke(bench, "--repeat 10"))
    yield Row("clean", "4 kept clusters", cleaned)


def on_a_cluster(bench: Bench, steps: list[Json]) -> Path:
    scenario = {"cluster": {"config": "c.yaml"}, "steps": steps}
    root = of_scenarios(bench, [scenario], 1, instances=["c5.xlarge"], oss=["alinux2023"], schedulers=["slurm"])
    config = REPOSITORY / "suites/smoke/test_smoke/test_cluster/pcluster.config.yaml"
    shutil.copy(config, root / "suites/s/test_s/test_0/c.yaml")
    return root


def edit_loop(bench: Bench) -> Iterator[Row]:
    captures: list[Json] = [{"run": "seq 1000", "capture": {f"c{index}": "stdout"}} for index in range(STEPS)]
    root = on_a_cluster(bench, [*captures, {"run": "false"}])
    try:
        bench.once(f"run {SUITE} --keep-failed", root, status=1)
        cost = bench.median("rerun --from-step", root, status=1)
        yield Row(
            "rerun --from-step", f"The last of {STEPS + 1} steps, on a cluster", cost, goals={"1 s": cost.wall < 1}
        )
        yield Row("status", "That run", bench.median("status", root))
    finally:
        for run in root.glob("reports/*.out"):
            bench.once(f"clean {run.name}", root)


def steps(bench: Bench) -> Iterator[Row]:
    root = on_a_cluster(bench, [{"run": "true"}] * (1 + STEPS))
    cost = bench.once(f"run {SUITE}", root)
    lines = map(json.loads, (root / "reports/latest/journal.jsonl").read_text().splitlines())
    # The first step pays for the connection.
    ends = [datetime.fromisoformat(line["at"]) for line in lines if "step_ended" in line["event"]]
    each = (ends[STEPS] - ends[0]).total_seconds() / STEPS
    notes = f"{seconds(each)} a step, its command included"
    yield Row("run", f"{STEPS} steps of `true` on a connected node", cost, notes, {"15 ms a step": each < 0.015})
