"""Calls the emulator's own API, with CloudFormation's properties as the arguments."""

import functools
import importlib
import json
import threading
from typing import Any

Json = dict[str, Any]
PORT = 4566
ENDPOINT = f"http://127.0.0.1:{PORT}"
ACCOUNT = "123456789012"
# moto is not safe for threads.
LOCK = threading.RLock()

botocore = importlib.import_module("botocore")
RefusedError = importlib.import_module("botocore.exceptions").ClientError
_session = importlib.import_module("botocore.session").get_session()
_config = importlib.import_module("botocore.config").Config(
    retries={"total_max_attempts": 1}, parameter_validation=False, s3={"addressing_style": "path"}
)


def backend(service: str, region: str) -> Any:
    """moto's state of a service. The caller holds LOCK."""
    return importlib.import_module("moto.backends").get_backend(service)[ACCOUNT][region]


def partition(region: str) -> str:
    return str(importlib.import_module("moto.utilities.utils").get_partition(region))


@functools.cache
def _client(service: str, region: str) -> Any:
    keys = {"aws_access_key_id": "emulator", "aws_secret_access_key": "emulator"}
    return _session.create_client(service, region, endpoint_url=ENDPOINT, config=_config, **keys)


def call(region: str, action: str, arguments: Json) -> Json:
    """`action` is such as `ec2:CreateVpc`. What it does not take is left out."""
    service, name = action.split(":")
    with LOCK:
        client = _client(service, region)
    shape = client.meta.service_model.operation_model(name).input_shape
    reply: Json = getattr(client, botocore.xform_name(name))(**shaped(arguments, shape))
    return reply


def shaped(value: Any, shape: Any) -> Any:
    """CloudFormation takes a number for a text, and the reverse. The API does not."""
    match shape.type_name:
        case "structure":
            members = {name.lower(): name for name in shape.members}
            # KMS alone calls them TagKey and TagValue.
            members |= {name.removeprefix("tag"): members[name] for name in members.keys() & {"tagkey", "tagvalue"}}
            known = {members[key.lower()]: item for key, item in value.items() if key.lower() in members}
            return {name: shaped(item, shape.members[name]) for name, item in known.items() if item is not None}
        case "list":
            return [shaped(item, shape.member) for item in (value if isinstance(value, list) else [value])]
        case "map":
            pairs = [(tag["Key"], tag["Value"]) for tag in value] if isinstance(value, list) else value.items()
            return {key: shaped(item, shape.value) for key, item in pairs}
        case "boolean":
            return str(value).lower() == "true"
        case "integer" | "long":
            return int(value)
        case "float" | "double":
            return float(value)
        case "string":
            return text(value)
    return value


def text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
