"""Usage: dry_run.py FILE...

Gives each configuration, in JSON, to the real pcluster CLI as a dry run, and prints its replies. One process takes them
all, since the CLI needs seconds to start. The ids that the synthetic replies invented become those of things in moto.
"""

import functools
import importlib
import json
import re
import sys
from pathlib import Path
from types import SimpleNamespace

# These are installed where pcluster is, and have no types.
boto3 = importlib.import_module("boto3")
entrypoint = importlib.import_module("pcluster.cli.entrypoint")

# moto lacks what these look at. The URLs are invented, so nothing may fetch them.
SUPPRESSED = [
    "AsyncTimedUrlValidator",
    "UrlValidator",
    "KeyPairValidator",
    "InstanceTypeBaseAMICompatibleValidator",
    "ExistingFsxNetworkingValidator",
    "HeadNodeLaunchTemplateValidator",
    "ComputeResourceLaunchTemplateValidator",
    "AdditionalIamPolicyValidator",
    "PlacementGroupNamingValidator",
]

ec2, efs = boto3.client("ec2"), boto3.client("efs")
vpc = ec2.create_vpc(CidrBlock="10.0.0.0/16")["Vpc"]["VpcId"]
ec2.modify_vpc_attribute(VpcId=vpc, EnableDnsHostnames={"Value": True})
group = ec2.create_security_group(VpcId=vpc, GroupName="open", Description="open")["GroupId"]
ec2.authorize_security_group_ingress(GroupId=group, IpProtocol="-1", CidrIp="10.0.0.0/16")
boto3.client("s3").create_bucket(Bucket="synthetic-bucket")
ami = ec2.describe_images(Owners=["amazon"])["Images"][0]["ImageId"]
blocks = (f"10.0.{number}.0/24" for number in range(256))


@functools.cache
def subnet(invented: str) -> str:
    zone = "us-east-1b" if invented.endswith("1") else "us-east-1a"
    return str(ec2.create_subnet(VpcId=vpc, CidrBlock=next(blocks), AvailabilityZone=zone)["Subnet"]["SubnetId"])


# SYNTHETIC replies to the calls that moto cannot answer as pcluster needs.
REPLIES: dict[str, object] = {
    "ec2.DescribeCapacityReservations": {
        "CapacityReservations": [
            {
                "CapacityReservationId": "cr-0000000000000000b",
                "ReservationType": "capacity-block",
                "InstanceType": "p5.48xlarge",
                "InstancePlatform": "Linux/UNIX",
                "AvailabilityZone": "us-east-1a",
                "TotalInstanceCount": 2,
                "State": "active",
            }
        ]
    },
    "fsx.DescribeFileSystems": {
        "FileSystems": [
            {"FileSystemId": "fs-00000000000000009", "FileSystemType": "LUSTRE", "SubnetIds": [subnet("0")]}
        ]
    },
    "iam.AttachRolePolicy": {},
}

entrypoint.pcluster_logging.config_logger()
for call, reply in REPLIES.items():
    answer = (SimpleNamespace(status_code=200), reply)
    boto3.DEFAULT_SESSION.events.register(f"before-call.{call}", lambda answer=answer, **_: answer)


@functools.cache
def file_system(invented: str) -> str:
    made = efs.create_file_system(CreationToken=invented)["FileSystemId"]
    for zone in "01":
        efs.create_mount_target(FileSystemId=made, SubnetId=subnet(zone), SecurityGroups=[group])
    return str(made)


def make_real(path: Path) -> None:
    text = path.read_text()
    text = re.sub(r"ami-\w+", ami, text)
    text = re.sub(r"sg-\w+", group, text)
    text = re.sub(r"subnet-\w+", lambda found: subnet(found[0]), text)
    text = re.sub(r"fs-\w{8}\b", lambda found: file_system(found[0]), text)
    configuration = json.loads(text)
    if "HeadNode" in configuration:
        configuration["Image"]["CustomAmi"] = ami
    path.write_text(json.dumps(configuration))


for name in sys.argv[1:]:
    make_real(Path(name))
    if name.startswith("image"):
        arguments = ["build-image", "--image-id", "image", "--image-configuration", name]
    else:
        arguments = ["create-cluster", "--cluster-name", "cluster", "--cluster-configuration", name]
    suppressed = [f"type:{validator}" for validator in SUPPRESSED]
    try:
        entrypoint.run([*arguments, "--dryrun", "true", "--suppress-validators", *suppressed])
    except entrypoint.APIOperationException as error:
        # Even a dry run that passes ends so.
        print(name, json.dumps(error.data))
