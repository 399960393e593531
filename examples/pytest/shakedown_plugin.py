"""Fits aws-parallelcluster's integration tests to shakedown. It belongs beside test_runner.py.

As a pytest plugin, it runs one variant of a test, and keeps what a test that failed has made.
As a program, it prints the variants of a test: shakedown_plugin.py tests/SUITE/FILE.py::TEST
"""

import contextlib
import importlib
import os
import sys
import types

import pytest

# The parameters that are the cell's, and no part of a variant.
DIMENSIONS = ("region", "instance", "os", "scheduler", "az_id")


def variant_of(item: pytest.Item) -> str:
    """What is left of the item's id without them."""
    call = getattr(item, "callspec", None)
    if call is None:
        return ""
    text = f"-{call.id}-"
    dimensions = [str(call.params[name]) for name in DIMENSIONS if name in call.params]
    if "benchmarks" in call.params:
        dimensions.append("benchmarks0" if call.params["benchmarks"] else "None")
    for dimension in dimensions:
        text = text.replace(f"-{dimension}-", "-", 1)
    return text[1:-1]


def pytest_configure(config: pytest.Config) -> None:
    # With every frame's variables, one error of botocore's fills several screens.
    config.option.showlocals = False
    config.option.tbstyle = "short"


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[pytest.Item]) -> None:
    if wanted := os.environ.get("SHAKEDOWN_VARIANT"):
        items[:] = [item for item in items if variant_of(item) == wanted]


def pytest_runtest_logreport(report: pytest.TestReport) -> None:
    """Unlike --no-delete, this keeps only clusters and stacks, which `shakedown clean` finds by their suffix."""
    if report.failed and report.when == "call" and os.environ.get("SHAKEDOWN_KEEP_FAILED"):
        importlib.import_module("clusters_factory").ClustersFactory.destroy_all_clusters = lambda *_, **__: None
        importlib.import_module("cfn_stacks_factory").CfnStacksFactory.delete_stack = lambda *_, **__: None


class Lister:
    def __init__(self) -> None:
        self.variants: list[str] = []

    def pytest_collection(self, session: pytest.Session) -> None:
        """The runner's own hooks would add the dimensions, and then make a table in the account."""
        for hook in session.config.hook.pytest_collection_finish.get_hookimpls():
            if hook.plugin_name.endswith("conftest.py"):
                session.config.pluginmanager.unregister(hook.plugin)
                # pytest would load it again if its name were free.
                session.config.pluginmanager.register(types.ModuleType("conftest"), hook.plugin_name)

    def pytest_collection_modifyitems(self, items: list[pytest.Item]) -> None:
        self.variants = [variant_of(item) for item in items]


def print_variants(test: str) -> int:
    lister = Lister()
    flags = ["--collect-only", "--quiet", "--disable-warnings", "--tb=short", f"--tests-log-file={os.devnull}"]
    with contextlib.redirect_stdout(sys.stderr):
        pytest.main([*flags, test], plugins=[lister])
    print(*lister.variants, sep="\n")
    return 0 if lister.variants else 1


if __name__ == "__main__":
    sys.exit(print_variants(sys.argv[1]))
