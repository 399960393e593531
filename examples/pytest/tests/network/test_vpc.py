from collections.abc import Callable

import boto3  # type: ignore[import-untyped]
import pytest


@pytest.mark.parametrize("kind", ["Public", "Private"])
def test_subnet(kind: str, zone: str, vpc: dict[str, str]) -> None:
    subnet_id = vpc[f"{zone.title().replace('-', '')}{kind}SubnetId"]
    [subnet] = boto3.client("ec2").describe_subnets(SubnetIds=[subnet_id])["Subnets"]
    assert subnet["VpcId"] == vpc["VpcId"]


def test_security_group(vpc: dict[str, str], create_stack: Callable[[str, object], dict[str, str]]) -> None:
    group = {"Type": "AWS::EC2::SecurityGroup", "Properties": {"GroupDescription": "closed", "VpcId": vpc["VpcId"]}}
    outputs = create_stack("group", {"Resources": {"Group": group}, "Outputs": {"Id": {"Value": {"Ref": "Group"}}}})
    [found] = boto3.client("ec2").describe_security_groups(GroupIds=[outputs["Id"]])["SecurityGroups"]
    assert found["IpPermissions"] == []
