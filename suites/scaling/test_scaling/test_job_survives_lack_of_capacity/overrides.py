"""Refuses the launches of the compute resource `scarce`, with EC2's error for a lack of capacity."""

import importlib
from typing import Any


def run_instances(region: str, boto3_config: Any, **request: Any) -> Any:
    if request["LaunchTemplate"]["LaunchTemplateName"].endswith("-scarce"):
        error = {"Code": "InsufficientInstanceCapacity", "Message": "Refused by a test."}
        raise importlib.import_module("botocore.exceptions").ClientError({"Error": error}, "RunInstances")
    ec2 = importlib.import_module("boto3").client("ec2", region_name=region, config=boto3_config)
    return ec2.run_instances(**request)
