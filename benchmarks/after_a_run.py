"""The cases of report and history, on run folders that the report crate's example makes up."""

import random
from collections.abc import Iterator
from pathlib import Path

from measure import Bench, Row, seconds
from projects import SUITE, of_scenarios


def synthesize(bench: Bench, root: Path, cells: int, nights: int) -> Path:
    """Gives the last night's folder."""
    made = bench.execute([bench.build / "examples/synthesize", "reports", str(cells), str(nights), "local"], root)
    return root / made.output.strip()


def report(bench: Bench) -> Iterator[Row]:
    chance = random.Random(bench.seed)
    for cells, nights in [(200, 1), (1000, 1), (10_000, 1), (chance.randint(2000, 5000), chance.randint(10, 40))]:
        cost = bench.median("report .", synthesize(bench, bench.folder(), cells, nights), status=1)
        name = f"{cells:,} cells" + (f", after {nights - 1} such nights" if nights > 1 else "")
        yield Row("report", name, cost, goals={"1 s": cost.wall < 1} if cells == 10_000 else {})


def history(bench: Bench) -> Iterator[Row]:
    chance = random.Random(bench.seed)
    for cells, nights in [(200, 36), (200, 365), (chance.randint(1000, 3000), chance.randint(20, 60))]:
        root = of_scenarios(bench, [{"steps": [{"run": "true"}]}], regions=1)
        synthesize(bench, root, cells, nights)
        yield Row("history", f"{nights} nights of {cells:,} cells", bench.median("history", root))
        if nights == 365:
            cost = bench.median(f"run {SUITE}", root)
            added = cost.wall - bench.median(f"run {SUITE} --output-dir empty", root).wall
            notes = f"{seconds(added)} more than with no history"
            yield Row("run", "One cell, after that year", cost, notes, {"0.5 s more": added < 0.5})
