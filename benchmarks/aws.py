"""The cases of the aws target: on moto, and on the stand, which adds AWS's delays and throttling to moto."""

import json
import random
import socket
import subprocess
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from measure import Bench, BenchError, Cost, Row
from projects import SUITE, Json, of_scenarios, write

TEMPLATE = {
    "Parameters": {"Label": {"Type": "String"}},
    "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}},
    "Outputs": {"Arn": {"Value": {"Ref": "Topic"}}},
}
RUN = f"run {SUITE} --target aws -n 25"


@contextmanager
def moto(bench: Bench) -> Iterator[None]:
    log = bench.scratch / "moto.log"
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with log.open("wb") as out, subprocess.Popen(["moto_server", "-p", str(port)], stdout=out, stderr=out) as server:
        try:
            while "Running on" not in log.read_text():
                if server.poll() is not None:
                    raise BenchError(f"moto did not start:\n{log.read_text()}")
                time.sleep(0.1)
            bench.env["AWS_ENDPOINT_URL"] = f"http://127.0.0.1:{port}"
            yield
        finally:
            server.terminate()


def project(bench: Bench, tests: list[tuple[dict[str, Json], bool]]) -> Path:
    """Each test is its stacks, and whether it passes."""
    scenarios = [{"stacks": stacks, "steps": [{"run": str(passes).lower()}]} for stacks, passes in tests]
    root = of_scenarios(bench, scenarios)
    write(root / "templates/topic.yaml", TEMPLATE)
    return root


def stack(label: str, share: str = "cell") -> Json:
    return {"template": "topic.yaml", "parameters": {"Label": label}, "share": share}


def packaging(bench: Bench) -> Iterator[Row]:
    chance = random.Random(bench.seed)
    with moto(bench):
        bench.once(RUN, project(bench, [({"a": stack("")}, True)]))
        for files in [10, 1000]:
            scenario = {"files": {"tree": "../../../../tree"}, "stacks": {"a": stack("{{ files.tree.key }}")}}
            root = of_scenarios(bench, [scenario] * 20, 1)
            write(root / "templates/topic.yaml", TEMPLATE)
            (root / "tree").mkdir()
            for index in range(files):
                (root / f"tree/{index}").write_bytes(chance.randbytes(chance.randint(1, 100_000)))
            yield Row("run --target aws", f"20 cells that share a folder of {files:,} files", bench.once(RUN, root))


def on_moto(bench: Bench) -> Iterator[Row]:
    with moto(bench):
        # moto loads a service on its first call.
        bench.once(RUN, project(bench, [({"a": stack("")}, True)]))
        for count in [20, 200]:
            root = project(bench, [({"a": stack("")}, index % 5 > 0) for index in range(count // 4)])
            yield Row("run --target aws", f"{count} cells of one stack, on moto", bench.once(RUN, root, status=1))
            yield Row("rerun", f"The {count // 5} that failed", bench.once("rerun", root, status=1))
            bench.once(f"{RUN} --no-delete", root, status=1)
            yield Row("clean", f"{count} kept stacks", bench.once("clean", root))

        chance = random.Random(bench.seed)
        tests = []
        for _ in range(15):
            stacks = {"s0": stack(str(chance.randrange(3)), "region")}
            for index in range(1, chance.randint(2, 5)):
                stacks[f"s{index}"] = stack(f"{{{{ stacks.s{chance.randrange(index)}.Arn }}}}")
            tests.append((stacks, True))
        name = "60 cells of random trees of stacks, some shared"
        yield Row("run --target aws", name, bench.once(RUN, project(bench, tests)))


def on_stand(bench: Bench, stand: Path, tool: str, program: Path, stacks: int) -> tuple[Json, Cost, str]:
    """The stand's own script takes the figures."""
    race: list[str | Path] = [stand / "race.py", tool, program, "--tests", str(stacks // 4)]
    output = bench.execute([stand / "with-stand", "--delete-seconds", "10", "--", *race], bench.scratch).output
    found = json.loads(output.splitlines()[-1])
    if (found["stacks"], found["left"]) != (stacks, 0):
        raise BenchError(f"{tool} did not create and delete {stacks} stacks: {found}")
    notes = (
        "{over_floor_s} s over the floor, {idle_s_per_stack} s idle a stack, {calls:,} calls, {throttled:,} throttled"
    )
    return found, Cost(found["wall_s"], found["cpu_s"], found["rss_mb"]), notes.format(**found)


def race(bench: Bench) -> Iterator[Row]:
    if not bench.stand:
        print("note: `race` is left out, since it needs --stand", file=sys.stderr)
        return
    found, cost, notes = on_stand(bench, bench.stand, "shakedown", bench.binary, 100)
    limits = [
        ("over_floor_s", 5.5, "s over"),
        ("idle_s_per_stack", 1.5, "s idle"),
        ("calls", 600, "calls"),
        ("throttled", 20, "throttled"),
        ("cpu_s", 1, "s of CPU"),
        ("rss_mb", 38, "MB"),
    ]
    goals = {f"{limit} {unit}": found[key] <= limit for key, limit, unit in limits}
    yield Row("run --target aws", "100 stacks on the stand", cost, notes, goals)
    if bench.taskcat:
        _, cost, notes = on_stand(bench, bench.stand, "taskcat", bench.taskcat, 100)
        yield Row("taskcat test run", "The same", cost, notes)


def thousand(bench: Bench) -> Iterator[Row]:
    if not bench.stand:
        print("note: `thousand` is left out, since it needs --stand", file=sys.stderr)
        return
    # The script fails unless every cell passes, so a row means that throttling ended none.
    _, cost, notes = on_stand(bench, bench.stand, "shakedown", bench.binary, 1000)
    yield Row("run --target aws", "1,000 stacks on the stand", cost, notes, {"150 MB": cost.megabytes < 150})
