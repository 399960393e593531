"""Turns the flags in shakedown.toml into fixtures. shakedown sets the region and the credentials in the environment."""

import json
from collections.abc import Callable, Iterator

import boto3  # type: ignore[import-untyped]
import pytest


def pytest_addoption(parser: pytest.Parser) -> None:
    for flag in ("--zone", "--vpc-stack", "--stackname-suffix"):
        parser.addoption(flag)
    parser.addoption("--no-delete", action="store_true")


def outputs_of(stack: str) -> dict[str, str]:
    [found] = boto3.client("cloudformation").describe_stacks(StackName=stack)["Stacks"]
    return {output["OutputKey"]: output["OutputValue"] for output in found.get("Outputs", [])}


@pytest.fixture
def zone(pytestconfig: pytest.Config) -> str:
    return str(pytestconfig.getoption("zone"))


@pytest.fixture
def vpc(pytestconfig: pytest.Config) -> dict[str, str]:
    """The outputs of the VPC stack that all cells in the region share."""
    return outputs_of(pytestconfig.getoption("vpc_stack"))


@pytest.fixture
def create_stack(pytestconfig: pytest.Config) -> Iterator[Callable[[str, object], dict[str, str]]]:
    """Creates a stack from a template and gives its outputs. By the suffix, shakedown finds any that is left."""
    client = boto3.client("cloudformation")
    names = []

    def create(name: str, template: object) -> dict[str, str]:
        names.append(f"{name}-{pytestconfig.getoption('stackname_suffix')}")
        client.create_stack(StackName=names[-1], TemplateBody=json.dumps(template))
        client.get_waiter("stack_create_complete").wait(StackName=names[-1], WaiterConfig={"Delay": 5})
        return outputs_of(names[-1])

    yield create
    if not pytestconfig.getoption("no_delete"):
        for name in reversed(names):
            client.delete_stack(StackName=name)
