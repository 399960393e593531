"""Tells the harness which containers there should be, by a file for each instance that is not terminated."""

import email
import importlib
import json
import threading
from pathlib import Path
from typing import Any

from calls import ACCOUNT, LOCK, Json, backend, partition
from ec2 import OUTSIDE, owner_of, user_data_of
from owners import OWNERS
from stacks import CLUSTER_TAG, find

FOLDER = Path("/shakedown")
_written: dict[str, Json] = {}
_stale = threading.Event()


def mark_stale() -> None:
    _stale.set()


def publish_for_ever() -> None:
    while _stale.wait():
        _stale.clear()
        publish_all()


def publish_all() -> None:
    with LOCK:
        live = {it.id: it for it in every_instance() if it.state != "terminated"}
        for name in _written.keys() - live.keys():
            (FOLDER / "requests" / name).unlink()
            del _written[name]
        for name, instance in live.items():
            try:
                publish(name, request_for(instance))
            except Exception as error:
                OWNERS[owner_of(tags_of(instance))].note(error)


def every_instance() -> list[Any]:
    regions = importlib.import_module("moto.ec2.models").ec2_backends[ACCOUNT]
    return [instance for ec2 in list(regions.values()) for instance in ec2.all_instances()]


def tags_of(instance: Any) -> dict[str, str]:
    return {tag["key"]: tag["value"] for tag in instance.get_tags()}


def running() -> list[Json]:
    """The newest first, since private addresses repeat from one VPC to another."""
    return [request for request in reversed(list(_written.values())) if request["running"]]


def outside_address(name: str) -> str | None:
    """Of the instance that has this name or address."""
    return next((request["outside"] for request in running() if name in request["names"]), None)


def publish(name: str, request: Json) -> None:
    if _written.get(name) != request:
        (FOLDER / "request").write_text(json.dumps(request))
        (FOLDER / "request").replace(FOLDER / "requests" / name)
        _written[name] = request


def request_for(instance: Any) -> Json:
    ec2, tags, before = instance.ec2_backend, tags_of(instance), _written.get(instance.id)
    owner, image = owner_of(tags), getattr(ec2.amis.get(instance.image_id), "name", "")
    if "windows" in image.lower():
        OWNERS[owner].go_without("Windows")
    # What is settled at its launch.
    request = before or {
        "region": instance.region_name,
        "owner": owner,
        "vpc": instance.vpc_id,
        "address": instance.private_ip,
        "prefix": int(ec2.get_vpc(instance.vpc_id).cidr_block.split("/")[1]),
        "outside": instance.public_ip or next(OUTSIDE),
        "image": image,
        "key": ec2.key_pairs[instance.key_name].public_key if instance.key_name in ec2.key_pairs else "",
        "boot_delay": OWNERS[owner].boot_delay,
        "placeholders": [] if CLUSTER_TAG in tags else OWNERS[owner].placeholders,
        "scripts": [] if CLUSTER_TAG in tags else scripts_of(user_data_of(instance), owner),
        "tags": tags,
    }
    names = [instance.id, instance.private_ip, instance.private_dns_name, instance.public_ip, instance.public_dns_name]
    request = request | {"running": instance.state == "running", "reboots": getattr(instance, "reboots", 0)}
    is_head = tags.get("parallelcluster:node-type") == "HeadNode"
    if CLUSTER_TAG in tags and (is_head or not before):
        request["cluster"] = cluster_of(instance.region_name, owner) or request.get("cluster")
    return request | {"names": names, "public": instance.public_ip or ""}


def scripts_of(user_data: str, owner: str) -> list[str]:
    message = email.message_from_string(user_data)
    parts = [part.get_payload(decode=True) for part in message.walk() if not part.is_multipart()]
    bodies = [part.decode() for part in parts if isinstance(part, bytes)] if message.is_multipart() else [user_data]
    if any(body.lstrip().startswith("#cloud-config") for body in bodies):
        OWNERS[owner].go_without("cloud-config")
    return [body.lstrip() for body in bodies if body.lstrip().startswith("#!")]


def cluster_of(region: str, name: str) -> Json | None:
    """What cfn-init would give the head node. An update changes it, and brings a new handle to signal."""
    stack = find(region, name)
    entry = stack and stack.entries.get("HeadNodeLaunchTemplate")
    if not stack or not entry:
        return None
    files = entry.metadata["AWS::CloudFormation::Init"]["deployConfigFiles"]["files"]
    contents = {Path(path).name: file["content"] for path, file in files.items()}
    dna, handle = json.loads(contents["dna.json"])["cluster"], contents["wait_condition_handle.txt"]

    def stored(key: str, version: str | None = None) -> str:
        s3 = backend("s3", partition(region))
        found = s3.get_object(dna["cluster_s3_bucket"], dna[key], version_id=version)
        return str(found.value.decode()) if found else "{}"

    data = {
        "dna": dna,
        "handle": handle,
        "config": stored("cluster_config_s3_key", dna["cluster_config_version"]),
        "change_set": stored("change_set_s3_key"),
        "instance_types": stored("instance_types_data_s3_key"),
    }
    return {"id": stack.id.split("/")[-1], "data": data}
