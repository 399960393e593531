"""The cases of list, check and plan."""

import json
import random
import ssl
import threading
import time
from collections.abc import Iterator
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from measure import REPOSITORY, Bench, BenchError, Row
from projects import REGIONS, SUITE, of_scenarios, of_shipped, write, write_suite

PRODUCT = """\
s:
  test_s.py::test_s:
    dimensions:
      - regions: [us-east-1, us-east-2, us-west-2, eu-west-1]
        instances: [{% for n in range(CELLS // 20) %}c{{ n }}.xlarge, {% endfor %}]
        oss: {{ OS_X86[:5] }}
        schedulers: [slurm]
"""
ENTRIES = """\
{% for test in range(CELLS // 10) %}
s{{ test }}:
  test_s.py::test_s:
    dimensions:
{%- for n in range(10) %}
      - regions: [us-east-1]
        instances: [c{{ n }}.xlarge]
        oss: [{{ OS_X86_0 }}]
        schedulers: [slurm]
{%- endfor %}
{% endfor %}
"""


def listing(bench: Bench) -> Iterator[Row]:
    yield Row("list", "configs/nightly.yaml", bench.median("list -c configs/nightly.yaml", REPOSITORY))
    if bench.corpus:
        entries = sorted(bench.corpus.glob("valid/*/entry"))
        costs = {e.parent.name: bench.median(f"list -c {e.read_text().strip()}", e.parent) for e in entries}
        if usual := costs.get("2026-develop"):
            totals = usual.output.splitlines()[-1]
            yield Row("list", "The corpus's 2026-develop", usual, totals, {"14 ms": usual.wall <= 0.014})
        name, slowest = max(costs.items(), key=lambda item: item[1].wall)
        yield Row("list", f"The slowest of {len(costs)} real suites, {name}", slowest, slowest.output.splitlines()[-1])

    root = bench.folder()
    for shape, text in [("in one entry", PRODUCT), ("in an entry each", ENTRIES)]:
        write(root / "suite.yaml", text)
        for count in [10_000, 100_000]:
            cost = bench.median(f"list {SUITE} --var CELLS={count}", root).saying(f"{count} cells")
            goals = {"1 s": cost.wall < 1, "200 MB": cost.megabytes < 200} if count == 100_000 else {}
            yield Row("list", f"{count:,} cells {shape}", cost, goals=goals)
    line = f"list '*[us-east-1-c[12]*' '*rhel*' {SUITE} --var CELLS=100000 -E 'instance != \"c1.xlarge\"' --format json"
    yield Row("list --format json", "The same, selected by globs and `-E`", bench.median(line, root))

    chance = random.Random(bench.seed)
    lists = [("regions", REGIONS), ("instances", [f"m{n}.large" for n in range(40)]), ("oss", ["rhel8", "rhel9"])]
    tests = (f"s{chance.randrange(30)}/test_s.py::test_{int(chance.paretovariate(0.4))}" for _ in range(4000))
    write_suite(root, ((test, {k: chance.choices(v, k=chance.randint(1, 5)) for k, v in lists}) for test in tests))
    cost = bench.median(f"list {SUITE}", root)
    yield Row("list", "Random entries, with many repeats", cost, cost.output.splitlines()[-1])


def shipped_inputs(bench: Bench) -> Iterator[tuple[str, Path]]:
    chance = random.Random(bench.seed)
    for shape in [(200, 10, None), (2000, 100, None), (10_000, 10, None), (10_000, 1000, chance)]:
        root = of_shipped(bench, *shape)
        tests = len({cell["test"] for cell in json.loads(bench.once(f"list {SUITE} --format json", root).output)})
        yield f"{shape[0]:,} {'random ' if shape[2] else ''}cells of {tests:,} scenarios", root


def checking(bench: Bench) -> Iterator[Row]:
    yield Row("check", "configs/nightly.yaml", bench.median("check -c configs/nightly.yaml", REPOSITORY))
    for name, root in shipped_inputs(bench):
        yield Row("check", name, bench.median(f"check {SUITE}", root).saying("Cells checked"))


def planning(bench: Bench) -> Iterator[Row]:
    yield Row("plan", "configs/nightly.yaml", bench.median("plan -c configs/nightly.yaml --target aws", REPOSITORY))
    for name, root in shipped_inputs(bench):
        cost = bench.median(f"plan {SUITE} --target aws", root)
        yield Row("plan", name, cost, goals={"2 s": cost.wall < 2} if name.startswith("10,000") else {})


class SlowServer(ThreadingHTTPServer):
    request_queue_size = 128
    paths: list[str]


class SlowHandler(BaseHTTPRequestHandler):
    server: SlowServer

    def do_GET(self) -> None:
        self.server.paths.append(self.path)
        time.sleep(0.2)
        self.send_response_only(200)
        self.end_headers()


def urls(bench: Bench) -> Iterator[Row]:
    key, certificate = bench.scratch / "key.pem", bench.scratch / "cert.pem"
    request = "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=scripts"
    extensions = "-addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=critical,CA:FALSE"
    bench.execute([*request.split(), *extensions.split(), "-keyout", key, "-out", certificate], bench.scratch)
    bench.env["SSL_CERT_FILE"] = str(certificate)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(certificate, key)

    with SlowServer(("127.0.0.1", 0), SlowHandler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        threading.Thread(target=server.serve_forever, daemon=True).start()
        for distinct in [30, 300]:
            scripts = [{"Script": f"https://127.0.0.1:{server.server_port}/{n}"} for n in range(distinct)] * 10
            scenario = {"cluster": {"config": "c.yaml"}, "steps": [{"run": "true"}]}
            root = of_scenarios(bench, [scenario], regions=1, oss=["rhel9"])
            config = {"HeadNode": {"CustomActions": {"OnNodeStart": {"Sequence": scripts}}}}
            write(root / "suites/s/test_s/test_0/c.yaml", config)
            server.paths = []
            cost = bench.once(f"check {SUITE}", root).saying("No findings")
            if len(set(server.paths)) != distinct:
                raise BenchError(f"only {len(set(server.paths))} of {distinct} URLs were asked for")
            goals = {"1 s": cost.wall < 1, "30 requests": len(server.paths) == 30} if distinct == 30 else {}
            name = f"{len(scripts):,} URLs, {distinct} distinct, that answer in 200 ms"
            yield Row("check", name, cost, f"{len(server.paths)} requests", goals)
        server.shutdown()
