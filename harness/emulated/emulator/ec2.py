"""Mends and extends moto's EC2, as far as ParallelCluster and its daemons need."""

import base64
import importlib
import ipaddress
import itertools
import re
from typing import Any

from calls import Json, backend, partition
from owners import OWNERS
from stacks import CLUSTER_TAG, STACKS, now
from template import ServiceException

ActionResult = importlib.import_module("moto.core.responses").ActionResult
Response = importlib.import_module("moto.ec2.responses").EC2Response
Ami = importlib.import_module("moto.ec2.models.amis").Ami
Backend = importlib.import_module("moto.ec2.models").EC2Backend
ssm_models = importlib.import_module("moto.ssm.models")
utils = importlib.import_module("moto.ec2.utils")

# Set aside for benchmarks, so that none is anybody's on the internet. The first is the emulator's.
OUTSIDE = (str(address) for address in itertools.islice(ipaddress.ip_network("198.18.0.0/15").hosts(), 1, None))
ROOT_DEVICE = "/dev/xvda"
NO_CAPACITY = "We currently do not have sufficient {} capacity in the Availability Zone you requested ({})."


def owner_of(tags: dict[str, str]) -> str:
    stack = STACKS.get(tags.get("aws:cloudformation:stack-id", ""))
    return tags.get(CLUSTER_TAG) or (stack.root.name if stack else "")


def image_named(ec2: Any, name: str, architecture: str | None = None, owner: str = "247102896272") -> Any:
    """Amazon's images come to be when they are asked for. Each instance boots the same container image."""
    architecture = architecture or ("arm64" if re.search("arm64|aarch64", name) else "x86_64")
    found = next((it for it in ec2.amis.values() if (it.name, it.architecture) == (name, architecture)), None)
    if found is None:
        fixed = {"owner_alias": "amazon", "owner_id": owner, "public": True, "virtualization_type": "hvm"}
        found = Ami(
            ec2, utils.random_ami_id(), name=name, architecture=architecture, root_device_name=ROOT_DEVICE, **fixed
        )
        ec2.amis[found.id] = found
    return found


def launch(response: Any, request: Json, count: int) -> Any:
    """moto ignores most of a launch template, and launches the least that is asked for."""
    ec2, template = response.ec2_backend, request.get("LaunchTemplate")
    data = ec2._get_template_from_args(template).data if template else {}
    asked = data | request
    tags: dict[str, dict[str, str]] = {"instance": {}, "volume": {}}
    for each in [*data.get("TagSpecifications", []), *request.get("TagSpecifications", [])]:
        tags.setdefault(each["ResourceType"], {}).update({tag["Key"]: tag.get("Value", "") for tag in each["Tags"]})
    first = dict(next(iter(asked.get("NetworkInterfaces", [])), {}), DeviceIndex=0)
    subnet = asked.get("SubnetId") or first.get("SubnetId")
    if "NetworkInterfaceId" in first:
        subnet = ec2.get_network_interface(first["NetworkInterfaceId"]).subnet.id
    zone = asked.get("Placement", {}).get("AvailabilityZone", f"{response.region}a")
    subnet = ec2.get_subnet(subnet) if subnet else ec2.get_default_subnets()[zone]
    if asked.get("KeyName"):
        ec2.describe_key_pairs([asked["KeyName"]])
    profile, user_data = asked.get("IamInstanceProfile", {}), asked.get("UserData")
    if profile.get("Name"):
        backend("iam", partition(response.region)).get_instance_profile(profile["Name"])
    response.error_on_dryrun()
    instance_type = asked.get("InstanceType", "m1.small")
    if instance_type in OWNERS[owner_of(tags["instance"])].no_capacity:
        raise ServiceException(
            "InsufficientInstanceCapacity", NO_CAPACITY.format(instance_type, subnet.availability_zone)
        )

    root = ec2.amis[asked["ImageId"]].root_device_name if asked.get("ImageId") in ec2.amis else ROOT_DEVICE
    disks: Json = {root: {}}
    disks |= {it["DeviceName"]: it["Ebs"] for it in asked.get("BlockDeviceMappings", []) if "Ebs" in it}
    reservation = ec2.run_instances(
        asked["ImageId"],
        count,
        utils.parse_user_data(user_data) if isinstance(user_data, str) else user_data,
        asked.get("SecurityGroups", []),
        instance_type=instance_type,
        is_instance_type_default=True,
        region_name=response.region,
        subnet_id=subnet.id,
        key_name=asked.get("KeyName"),
        security_group_ids=asked.get("SecurityGroupIds") or first.pop("Groups", []),
        nics=[first | {"SubnetId": subnet.id, "DeleteOnTermination": "NetworkInterfaceId" not in first}],
        private_ip=asked.get("PrivateIpAddress"),
        associate_public_ip=None,
        tags=tags,
        instance_market_options=asked.get("InstanceMarketOptions"),
        instance_initiated_shutdown_behavior=asked.get("InstanceInitiatedShutdownBehavior"),
        block_device_mappings=[
            {"DeviceName": name, "Ebs": {"VolumeSize": 15, "DeleteOnTermination": True} | disk}
            for name, disk in disks.items()
        ],
    )
    for instance in reservation.instances:
        if profile:
            ec2.associate_iam_instance_profile(instance.id, profile.get("Name"), profile.get("Arn"))
        if first.get("AssociatePublicIpAddress", subnet.map_public_ip_on_launch) and not instance.public_ip:
            instance.nics[0].public_ip = next(OUTSIDE)
    return reservation


def run_instances(self: Any) -> Any:
    request = self._get_params()
    return ActionResult(launch(self, request, int(request["MaxCount"])))


def create_fleet(self: Any) -> Any:
    """Only the instant kind, which takes the first override that has capacity."""
    request, errors = self._get_params(), []
    if request.get("Type") != "instant":
        raise NotImplementedError("a fleet that is not instant")
    for config in request["LaunchTemplateConfigs"]:
        for override in config.get("Overrides", [{}]):
            asked = override | {"LaunchTemplate": config["LaunchTemplateSpecification"]}
            try:
                instances = launch(self, asked, request["TargetCapacitySpecification"]["TotalTargetCapacity"]).instances
            except ServiceException as error:
                if error.code != "InsufficientInstanceCapacity":
                    raise
                errors.append({"ErrorCode": error.code, "ErrorMessage": error.message})
            else:
                launched = {"InstanceIds": [it.id for it in instances], "InstanceType": instances[0].instance_type}
                return ActionResult({"FleetId": utils.random_fleet_id(), "Instances": [launched], "Errors": errors})
    return ActionResult({"FleetId": utils.random_fleet_id(), "Instances": [], "Errors": errors})


def wrap(owner: Any, name: str) -> Any:
    """Puts a function in a method's place. It gets the method as its first argument."""
    original = getattr(owner, name)
    return lambda new: setattr(owner, name, lambda *given, **named: new(original, *given, **named))


def describe_images(original: Any, ec2: Any, *given: Any, **named: Any) -> Any:
    filters = named.get("filters") or {}
    for pattern in filters.get("name", []):
        if re.fullmatch(r"aws-parallelcluster-[^*]+-(x86_64|arm64)\*", pattern):
            image_named(ec2, pattern[:-1])
        elif re.match("amzn2-ami|al2023-ami|ubuntu/images|RHEL-|Rocky-", pattern) and named.get("owners"):
            owner = [each for each in named["owners"] if each.isdigit()][:1]
            image_named(ec2, re.sub("[*?]", "0", pattern), next(iter(filters.get("architecture", [])), None), *owner)
    return original(ec2, *given, **named)


def copy_image(original: Any, ec2: Any, source: str, region: str, *given: Any, **named: Any) -> Any:
    copy = original(ec2, source, region, *given, **named)
    copy.root_device_name = backend("ec2", region).amis[source].root_device_name
    return copy


def get_parameter(original: Any, ssm: Any, name: str) -> Any:
    if not (name.startswith("/aws/service/") and re.search("ami|image|amd64|arm64|x86_64", name)):
        return original(ssm, name)
    image = image_named(backend("ec2", ssm.region_name), name).id
    unset = dict.fromkeys(["description", "allowed_pattern", "keyid"])
    fixed = {"last_modified_date": now(), "version": 1, "data_type": "aws:ec2:image"}
    return ssm_models.Parameter(ssm.account_id, name, image, "String", **unset, **fixed)


def reboot(original: Any, instance: Any) -> None:
    instance.reboots = getattr(instance, "reboots", 0) + 1
    original(instance)


def delete_subnet(original: Any, ec2: Any, subnet: str) -> Any:
    if any(it.subnet_id == subnet and it.state != "terminated" for it in ec2.all_instances()):
        raise ServiceException("DependencyViolation", f"The subnet '{subnet}' has dependencies and cannot be deleted.")
    return original(ec2, subnet)


def create_network_interface(original: Any, ec2: Any, subnet: Any, address: Any, *given: Any, **named: Any) -> Any:
    """moto would draw an address at random, which another interface may have."""
    subnet = ec2.get_subnet(subnet) if isinstance(subnet, str) else subnet
    has_own = address or (given and given[0]) or named.get("private_ip_addresses")
    return original(ec2, subnet, address if has_own else subnet.get_available_subnet_ip(None), *given, **named)


def run_all_or_none(original: Any, ec2: Any, *given: Any, **named: Any) -> Any:
    """moto keeps an instance whose volumes it has refused."""
    before = set(ec2.reservations)
    try:
        return original(ec2, *given, **named)
    except Exception:
        for name in set(ec2.reservations) - before:
            for instance in ec2.reservations.pop(name).instances:
                instance.terminate()
        raise


def delete_nat_gateway(original: Any, ec2: Any, name: str) -> Any:
    gateway = original(ec2, name)
    ec2.enis.pop(gateway._eni.id, None)
    return gateway


def user_data_of(instance: Any) -> str:
    return base64.b64decode(str(instance.user_data or "")).decode(errors="replace")


def install() -> None:
    Response.run_instances, Response.create_fleet = run_instances, create_fleet
    Response.describe_placement_groups = lambda _: ActionResult({"PlacementGroups": []})
    Response.describe_capacity_reservations = lambda _: ActionResult({"CapacityReservations": []})
    wrap(Backend, "describe_images")(describe_images)
    wrap(Backend, "run_instances")(run_all_or_none)
    wrap(Backend, "delete_nat_gateway")(delete_nat_gateway)
    wrap(Backend, "copy_image")(copy_image)
    wrap(Backend, "create_network_interface")(create_network_interface)
    # moto would give an instance the address of the one that it replaces, which EC2 all but never does.
    importlib.import_module("moto.ec2.models.subnets").Subnet.del_subnet_ip = lambda *_: None
    wrap(Backend, "delete_subnet")(delete_subnet)
    wrap(importlib.import_module("moto.ec2.models.instances").Instance, "reboot")(reboot)
    wrap(ssm_models.SimpleSystemManagerBackend, "get_parameter")(get_parameter)
    for module, name in ("elastic_network_interfaces", "random_public_ip"), ("elastic_ip_addresses", "random_ip"):
        setattr(importlib.import_module(f"moto.ec2.models.{module}"), name, lambda: next(OUTSIDE))
    # ParallelCluster's bucket demands HTTPS, and no other policy is enforced either.
    importlib.import_module("moto.s3.models").FakeBucket.get_permission = lambda *_: None
