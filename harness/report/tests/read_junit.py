"""Prints the test cases of a JUnit file as JSON, as junitparser reads them."""

import json
import sys

from junitparser import Properties
from junitparser.xunit2 import JUnitXml, TestCase


def describe(case: object) -> dict[str, object]:
    assert isinstance(case, TestCase)
    groups = case.iterchildren(Properties)  # type: ignore[no-untyped-call]
    result = next(iter(case.result), None)
    reruns = [*case.flaky_failures(), *case.rerun_failures()]
    return {
        "classname": case.classname,
        "name": case.name,
        "time": case.time,
        "properties": {it.name: it.value for group in groups for it in group},
        "result": "Passed" if result is None else type(result).__name__,
        "message": None if result is None else result.message,
        "text": None if result is None else result.text,
        "reruns": [[type(rerun).__name__, rerun.message] for rerun in reruns],
        "output": case.system_out,
    }


print(json.dumps([describe(case) for suite in JUnitXml.fromfile(sys.argv[1]) for case in suite]))
