"""Stands in for aws-parallelcluster's test_runner.py: some of its flags, its folders, and its exit status of 0."""

import argparse
import json
import os
from pathlib import Path

import boto3  # type: ignore[import-untyped]
import pytest
import yaml  # type: ignore[import-untyped]

parser = argparse.ArgumentParser(allow_abbrev=False)
for flag in ["tests-config", "key-name", "key-path", "output-dir", "stackname-suffix", "vpc-stack"]:
    parser.add_argument(f"--{flag}", required=True)
for flag in ["iam-user-role-stack-name", "reports", "custom-ami", "credential", "ami-owner", "bucket-name"]:
    parser.add_argument(f"--{flag}")
parser.add_argument("--global-build-number")
for flag in ["sequential", "no-delete"]:
    parser.add_argument(f"--{flag}", action="store_true")
args = parser.parse_args()

suites = yaml.safe_load(Path(args.tests_config).read_text())["test-suites"]
[(suite, tests)] = suites.items()
[(test, entry)] = tests.items()
[vpc] = boto3.client("cloudformation").describe_stacks(StackName=args.vpc_stack)["Stacks"]
seen = {
    **vars(args),
    "entry": entry,
    "vpc_outputs": [output["OutputKey"] for output in vpc["Outputs"]],
    "key": Path(args.key_path).read_text().splitlines()[0],
    "caller": boto3.client("sts").get_caller_identity()["Arn"],
}
Path("seen.json").write_text(json.dumps(seen))
os.environ["SUFFIX"] = args.stackname_suffix
pytest.main([f"tests/{suite}/{test}", f"--junit-xml={args.output_dir}/1700000000.5.out/results.xml"])
