#!/usr/bin/env python3
"""A stand-in for the CLI of ParallelCluster 3.16.1, with its flags, replies and exit codes.

A cluster is a stack in moto, and each of its nodes is whatever sshd listens on 127.0.0.1. The folder $STAND_IN holds
its state, and a line in `calls` for each command. The cluster's key pair is appended to the files in
$STAND_IN_AUTHORIZED. The configuration decides the rest:

- The head node has a public address only with `Networking.ElasticIp`.
- With `OnNodeStart`, creation fails. With `DevSettings.Timeouts`, it times out.
- A file `finding` in $STAND_IN refuses a creation with its text, and a file `address` holds the head node's address.
- An update that changes `Image` is refused.
"""

import argparse
import importlib
import io
import json
import os
import sys
import tarfile
from pathlib import Path
from typing import Any

Json = dict[str, Any]
STATE = Path(os.environ["STAND_IN"])
# Neither has types of its own.
boto3, yaml = importlib.import_module("boto3"), importlib.import_module("yaml")


class RefusalError(Exception):
    """Its argument is the reply."""


def stack(args: argparse.Namespace) -> Json:
    stacks: list[Json] = boto3.client("cloudformation", args.region).describe_stacks()["Stacks"]
    for found in stacks:
        if found["StackName"] == args.cluster_name:
            return found
    absent = "does not exist or belongs to an incompatible ParallelCluster major version."
    raise RefusalError({"message": f"Cluster '{args.cluster_name}' {absent}"})


def saved(args: argparse.Namespace) -> Json:
    stack(args)
    config: Json = json.loads((STATE / f"{args.cluster_name}.json").read_text())
    return config


def given(args: argparse.Namespace) -> Json:
    if args.cluster_configuration.parent.stat().st_mode & 0o077:
        sys.exit("others can read the configuration")
    config: Json = yaml.safe_load(args.cluster_configuration.read_text())
    return config


def apply(args: argparse.Namespace, config: Json, verb: str) -> Json:
    tags = [*config["Tags"], {"Key": "parallelcluster:cluster-name", "Value": args.cluster_name}]
    template = {"Description": json.dumps(config["Scheduling"]), "Resources": {"Topic": {"Type": "AWS::SNS::Topic"}}}
    request = getattr(boto3.client("cloudformation", args.region), f"{verb}_stack")
    arn = request(StackName=args.cluster_name, TemplateBody=json.dumps(template), Tags=tags)["StackId"]
    (STATE / f"{args.cluster_name}.json").write_text(json.dumps(config))
    return summary(args, arn, f"{verb.upper()}_IN_PROGRESS")


def summary(args: argparse.Namespace, arn: str, status: str) -> Json:
    names = {"clusterName": args.cluster_name, "region": args.region, "cloudformationStackArn": arn}
    return {"cluster": names | {"cloudformationStackStatus": status, "clusterStatus": status, "version": "3.16.1"}}


def create(args: argparse.Namespace) -> Json:
    config = given(args)
    if (STATE / "finding").exists():
        finding = {"level": "ERROR", "type": "SubnetsValidator", "message": (STATE / "finding").read_text()}
        raise RefusalError({"message": "Invalid cluster configuration.", "configurationValidationErrors": [finding]})
    ec2 = boto3.client("ec2", args.region)
    pairs = ec2.describe_key_pairs(KeyNames=[config["HeadNode"]["Ssh"]["KeyName"]], IncludePublicKey=True)["KeyPairs"]
    for path in os.environ["STAND_IN_AUTHORIZED"].split(os.pathsep):
        with Path(path).open("a") as authorized:
            print(pairs[0]["PublicKey"], file=authorized)
    return apply(args, config, "create")


def update(args: argparse.Namespace) -> Json:
    old, new = saved(args), given(args)
    if old["Image"] != new["Image"]:
        error = {"parameter": "Image", "message": "Update actions are not currently supported for 'Image'."}
        raise RefusalError({"message": "Update failure", "updateValidationErrors": [error]})
    return apply(args, new, "update") | {"changeSet": [{"parameter": key} for key in new if new[key] != old.get(key)]}


def delete(args: argparse.Namespace) -> Json:
    arn = stack(args)["StackId"]
    boto3.client("cloudformation", args.region).delete_stack(StackName=arn)
    return summary(args, arn, "DELETE_IN_PROGRESS")


def instance(name: str, state: str = "running") -> Json:
    return {"instanceId": f"i-{name}", "state": state, "privateIpAddress": "127.0.0.1"}


def describe(args: argparse.Namespace) -> Json:
    config, status = saved(args), stack(args)["StackStatus"]
    address = (STATE / "address").read_text() if (STATE / "address").exists() else "127.0.0.1"
    public = {"publicIpAddress": address} if config["HeadNode"]["Networking"].get("ElasticIp") else {}
    reply: Json = {"clusterName": args.cluster_name, "clusterStatus": status, "headNode": instance("head") | public}
    if "OnNodeStart" in config["HeadNode"].get("CustomActions", {}):
        failure = {
            "failureCode": "OnNodeStartExecutionFailure",
            "failureReason": "Failed to execute OnNodeStart script.",
        }
    elif "Timeouts" in config.get("DevSettings", {}):
        failure = {"failureCode": "HeadNodeBootstrapFailure", "failureReason": "Cluster creation timed out."}
    else:
        return reply
    return reply | {"clusterStatus": "CREATE_FAILED", "failures": [failure]}


def instances(args: argparse.Namespace) -> Json:
    queue = {"queueName": saved(args)["Scheduling"]["SlurmQueues"][0]["Name"]}
    if args.node_type == "LoginNode":
        return {"instances": [instance("login")] if "LoginNodes" in saved(args) else []}
    if args.next_token:
        return {"instances": [instance("compute") | queue]}
    return {"instances": [instance("booting", "pending") | queue], "nextToken": "-2"}


def export(args: argparse.Namespace) -> Json:
    text = f"cfn-init read {json.dumps(saved(args)['HeadNode'])}\n".encode()
    with tarfile.open(args.output_file, "w:gz") as archive:
        entry = tarfile.TarInfo("logs/cfn-init")
        entry.size = len(text)
        archive.addfile(entry, io.BytesIO(text))
    return {"path": args.output_file}


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="pcluster")
    commands = root.add_subparsers(required=True)
    commands.add_parser("version").set_defaults(run=lambda _: {"version": "3.16.1"})
    boolean = {"choices": ["true", "false"]}
    checked: Json = {
        "--cluster-configuration": {"type": Path, "required": True},
        "--suppress-validators": {"nargs": "+"},
    }
    listing: Json = {"--node-type": {"choices": ["HeadNode", "ComputeNode", "LoginNode"]}, "--next-token": {}}
    for name, run, flags in [
        ("create-cluster", create, checked | {"--rollback-on-failure": boolean}),
        ("update-cluster", update, checked | {"--force-update": boolean}),
        ("delete-cluster", delete, {}),
        ("describe-cluster", describe, {}),
        ("describe-cluster-instances", instances, listing),
        ("export-cluster-logs", export, {"--output-file": {"required": True}}),
    ]:
        command = commands.add_parser(name)
        command.set_defaults(run=run)
        command.add_argument("-n", "--cluster-name", required=True)
        command.add_argument("-r", "--region", required=True)
        for flag, options in flags.items():
            command.add_argument(flag, **options)
    return root


def main() -> int:
    args = parser().parse_args()
    with (STATE / "calls").open("a") as calls:
        print(*sys.argv[1:], file=calls)
    try:
        reply, status = args.run(args), 0
    except RefusalError as refusal:
        reply, status = refusal.args[0], 1
    print(json.dumps(reply, indent=2))
    Path(os.environ["PCLUSTER_LOG_FILE"]).write_text(f"{sys.argv[1]}: {json.dumps(reply)}\n")
    return status


if __name__ == "__main__":
    sys.exit(main())
