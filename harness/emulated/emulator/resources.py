"""The resource types that the emulator really makes, each by calls to moto's API."""

import base64
import json
import secrets
import string
from collections.abc import Callable
from typing import Any

from calls import Json, RefusedError, call, partition, text
from maker import Action, Maker, Resource, search


def ec2(noun: str, **more: Any) -> Maker:
    return Maker(f"ec2:Create{noun}", f"ec2:Delete{noun}", f"{noun}Id", **more)


def for_each(listed: str, action: str, key: str) -> Action:
    return lambda it: [it.call(action, **{key: item}) for item in it.properties.get(listed, [])] and None


def only_with(name: str, action: Action) -> Action:
    return lambda it: action(it) if name in it.properties else None


def in_turn(*actions: str | Action) -> Action:
    return lambda it: [it.call(action) if isinstance(action, str) else action(it) for action in actions] and None


def configure_vpc(it: Resource) -> None:
    for name in {"EnableDnsHostnames", "EnableDnsSupport"} & it.properties.keys():
        call(it.region, "ec2:ModifyVpcAttribute", {"VpcId": it.id, name: {"Value": it.properties[name]}})
    filters = [{"Name": "vpc-id", "Values": [it.id]}]
    group = it.call("ec2:DescribeSecurityGroups", Filters=[*filters, {"Name": "group-name", "Values": ["default"]}])
    it.facts["DefaultSecurityGroup"] = group["SecurityGroups"][0]["GroupId"]
    it.facts["DefaultNetworkAcl"] = it.call("ec2:DescribeNetworkAcls", Filters=filters)["NetworkAcls"][0][
        "NetworkAclId"
    ]


def configure_subnet(it: Resource) -> None:
    public = {"Value": it.properties.get("MapPublicIpOnLaunch", False)}
    call(it.region, "ec2:ModifySubnetAttribute", {"SubnetId": it.id, "MapPublicIpOnLaunch": public})


def permission(rule: Json) -> Json:
    def peer(inner: str, *names: str) -> list[Json]:
        return [{inner: rule[name], "Description": rule.get("Description")} for name in names if name in rule]

    ports = {} if text(rule["IpProtocol"]) == "-1" else {key: rule.get(key) for key in ("FromPort", "ToPort")}
    groups = peer("GroupId", "SourceSecurityGroupId", "DestinationSecurityGroupId")
    return ports | {
        "IpProtocol": rule["IpProtocol"],
        "IpRanges": peer("CidrIp", "CidrIp"),
        "Ipv6Ranges": peer("CidrIpv6", "CidrIpv6"),
        "PrefixListIds": peer("PrefixListId", "SourcePrefixListId", "DestinationPrefixListId"),
        "UserIdGroupPairs": groups + peer("GroupName", "SourceSecurityGroupName"),
    }


def change_rule(action: str, region: str, group: Json, rule: Json) -> None:
    """CloudFormation does not mind a rule that is there already, or is gone."""
    try:
        named = {key: group.get(key) for key in ("GroupId", "GroupName")[: 1 if "GroupId" in group else 2]}
        call(region, action, named | {"IpPermissions": [rule]})
    except RefusedError as error:
        if not error.response["Error"]["Code"].startswith("InvalidPermission."):
            raise


def rule(direction: str) -> Maker:
    def change(verb: str) -> Action:
        action = f"ec2:{verb}SecurityGroup{direction}"
        return lambda it: change_rule(action, it.region, it.properties, permission(it.properties))

    return Maker(change("Authorize"), change("Revoke"), overwrites=True)


def configure_group(it: Resource) -> None:
    for direction in ("Ingress", "Egress"):
        rules = [permission(rule) for rule in it.properties.get(f"SecurityGroup{direction}", [])]
        # Without rules of its own, a group lets everything out.
        everything = [permission({"IpProtocol": "-1", "CidrIp": "0.0.0.0/0"})] * (direction == "Egress")
        for verb, some in ("Revoke", it.facts.get(direction, everything)), ("Authorize", rules or everything):
            for one in some:
                change_rule(f"ec2:{verb}SecurityGroup{direction}", it.region, {"GroupId": it.id}, one)
        it.facts[direction] = rules or everything


def run_instance(it: Resource) -> Json:
    given = it.properties
    interfaces = [each | {"Groups": each.get("GroupSet")} for each in given.get("NetworkInterfaces", [])]
    reply = it.call(
        "ec2:RunInstances",
        MinCount=1,
        MaxCount=1,
        # The SDK encodes it, and the template has already.
        UserData=base64.b64decode(given.get("UserData", "")).decode() or None,
        Placement={"AvailabilityZone": given["AvailabilityZone"]} if "AvailabilityZone" in given else None,
        IamInstanceProfile={"Name": given["IamInstanceProfile"]} if "IamInstanceProfile" in given else None,
        NetworkInterfaces=interfaces or None,
        Monitoring=None,
        TagSpecifications=[{"ResourceType": "instance", "Tags": it.tags}],
    )
    return dict(reply["Instances"][0])


def instance_attributes(it: Resource) -> Json:
    facts = it.facts
    public = {"PublicIp": facts.get("PublicIpAddress", ""), "PublicDnsName": facts.get("PublicDnsName", "")}
    return public | {"PrivateIp": facts["PrivateIpAddress"], "AvailabilityZone": facts["Placement"]["AvailabilityZone"]}


def save_launch_template(it: Resource) -> Json:
    if not it.id:
        return it.call("ec2:CreateLaunchTemplate")
    version = it.call("ec2:CreateLaunchTemplateVersion", LaunchTemplateName=None)["LaunchTemplateVersion"]
    it.facts["LatestVersionNumber"] = version["VersionNumber"]
    return {}


def configure_bucket(it: Resource) -> None:
    settings: dict[str, Callable[[Any], Json]] = {
        "PublicAccessBlockConfiguration": lambda _: it.call("s3:PutPublicAccessBlock"),
        "VersioningConfiguration": lambda _: it.call("s3:PutBucketVersioning"),
        "OwnershipControls": lambda _: it.call("s3:PutBucketOwnershipControls"),
        "BucketEncryption": lambda given: it.call(
            "s3:PutBucketEncryption",
            ServerSideEncryptionConfiguration={
                "Rules": [
                    rule | {"ApplyServerSideEncryptionByDefault": rule.get("ServerSideEncryptionByDefault")}
                    for rule in given["ServerSideEncryptionConfiguration"]
                ]
            },
        ),
    }
    for name in settings.keys() & it.properties.keys():
        settings[name](it.properties[name])
    it.call("s3:PutBucketTagging", Tagging={"TagSet": [tag for tag in it.tags if not tag["Key"].startswith("aws:")]})


def bucket_attributes(it: Resource) -> Json:
    return {
        "Arn": f"arn:{partition(it.region)}:s3:::{it.id}",
        "DomainName": f"{it.id}.s3.amazonaws.com",
        "RegionalDomainName": f"{it.id}.s3.{it.region}.amazonaws.com",
        "WebsiteURL": f"http://{it.id}.s3-website.{it.region}.amazonaws.com",
    }


def create_bucket(it: Resource) -> None:
    place = None if it.region == "us-east-1" else {"LocationConstraint": it.region}
    name = it.properties["Bucket"]
    if name in search("Buckets[].Name", it.call("s3:ListBuckets")):
        raise RefusedError({"Error": {"Code": "AlreadyExists", "Message": f"{name} already exists"}}, "CreateBucket")
    call(it.region, "s3:CreateBucket", {"Bucket": name, "CreateBucketConfiguration": place})


def queue_attributes(it: Resource) -> Json:
    return {key: value for key, value in it.properties.items() if key not in ("QueueName", "QueueUrl", "Tags")}


def create_queue(it: Resource) -> Json:
    name = it.properties["QueueName"]
    is_fifo = text(it.properties.get("FifoQueue")) == "true"
    it.facts["QueueName"] = name = name + ".fifo" if is_fifo and not name.endswith(".fifo") else name
    return it.call("sqs:CreateQueue", QueueName=name, Attributes=queue_attributes(it))


def configure_queue(it: Resource) -> None:
    changeable = {key: value for key, value in queue_attributes(it).items() if key != "FifoQueue"}
    if changeable:
        it.call("sqs:SetQueueAttributes", Attributes=changeable)


def create_topic(it: Resource) -> Json:
    fixed = {key: it.properties[key] for key in ("FifoTopic", "ContentBasedDeduplication") if key in it.properties}
    return it.call("sns:CreateTopic", Attributes=fixed)


def configure_topic(it: Resource) -> None:
    for name in {"DisplayName", "KmsMasterKeyId"} & it.properties.keys():
        it.call("sns:SetTopicAttributes", AttributeName=name, AttributeValue=it.properties[name])
    for subscription in it.properties.get("Subscription", []):
        it.call("sns:Subscribe", **subscription)


def subscribe(it: Resource) -> Json:
    names = {"FilterPolicy", "FilterPolicyScope", "RawMessageDelivery", "RedrivePolicy"} & it.properties.keys()
    return it.call("sns:Subscribe", Attributes={name: it.properties[name] for name in names})


def create_table(it: Resource) -> Json:
    stream = it.properties.get("StreamSpecification")
    return it.call("dynamodb:CreateTable", StreamSpecification=stream and stream | {"StreamEnabled": True})


def create_secret(it: Resource) -> Json:
    value = it.properties.get("SecretString")
    if rules := it.properties.get("GenerateSecretString"):
        letters = [
            each for each in string.ascii_letters + string.digits if each not in rules.get("ExcludeCharacters", "")
        ]
        value = "".join(secrets.choice(letters) for _ in range(int(rules.get("PasswordLength", 32))))
        if "GenerateStringKey" in rules:
            value = json.dumps(json.loads(rules["SecretStringTemplate"]) | {rules["GenerateStringKey"]: value})
    return it.call("secretsmanager:UpdateSecret" if it.id else "secretsmanager:CreateSecret", SecretString=value)


def identity(noun: str, **more: Any) -> Maker:
    """An IAM role, user or group, with its policies."""

    def strip(it: Resource, keep_others: bool) -> None:
        inline = it.call(f"iam:List{noun}Policies")["PolicyNames"]
        for name in it.facts.get("Inline", []) if keep_others else inline:
            it.call(f"iam:Delete{noun}Policy", PolicyName=name)
        attached = search("AttachedPolicies[].PolicyArn", it.call(f"iam:ListAttached{noun}Policies"))
        for arn in it.facts.get("Attached", []) if keep_others else attached:
            it.call(f"iam:Detach{noun}Policy", PolicyArn=arn)

    def configure(it: Resource) -> None:
        strip(it, keep_others=True)
        it.facts["Inline"] = [policy["PolicyName"] for policy in it.properties.get("Policies", [])]
        it.facts["Attached"] = it.properties.get("ManagedPolicyArns", [])
        for policy in it.properties.get("Policies", []):
            it.call(f"iam:Put{noun}Policy", **policy)
        for_each("ManagedPolicyArns", f"iam:Attach{noun}Policy", "PolicyArn")(it)

    delete = in_turn(lambda it: strip(it, keep_others=False), f"iam:Delete{noun}")
    return Maker(f"iam:Create{noun}", delete, f"{noun}Name", name=f"{noun}Name", configure=configure, **more)


def for_identities(verb: str) -> Action:
    nouns = ("Role", "User", "Group")
    return in_turn(*(for_each(f"{noun}s", f"iam:{verb}{noun}Policy", f"{noun}Name") for noun in nouns))


def save_managed_policy(it: Resource) -> Json:
    if not it.id:
        return it.call("iam:CreatePolicy")
    before = it.call("iam:GetPolicy")["Policy"]["DefaultVersionId"]
    it.call("iam:CreatePolicyVersion", SetAsDefault=True)
    return it.call("iam:DeletePolicyVersion", VersionId=before)


def change_record(action: str) -> Action:
    def change(it: Resource) -> None:
        record = it.properties | {
            "ResourceRecords": [{"Value": each} for each in it.properties.get("ResourceRecords", [])]
        }
        zone = it.properties.get("HostedZoneId")
        zone = (
            zone or it.call("route53:ListHostedZonesByName", DNSName=record["HostedZoneName"])["HostedZones"][0]["Id"]
        )
        batch = {"Changes": [{"Action": action, "ResourceRecordSet": record}]}
        it.call("route53:ChangeResourceRecordSets", HostedZoneId=zone, ChangeBatch=batch)

    return change


def create_zone(it: Resource) -> Json:
    vpc = next(iter(it.properties.get("VPCs", [])), None)
    config = it.properties.get("HostedZoneConfig", {}) | {"PrivateZone": vpc is not None}
    reply = it.call("route53:CreateHostedZone", CallerReference=secrets.token_hex(), VPC=vpc, HostedZoneConfig=config)
    return reply | {"Id": reply["HostedZone"]["Id"].split("/")[-1]}


def put_rule(it: Resource) -> Json:
    reply = it.call("events:PutRule")
    only_with("Targets", lambda it: it.call("events:PutTargets", Rule=it.properties["Name"]))(it)
    return reply | {"Arn": reply["RuleArn"]}


def remove_targets(it: Resource) -> None:
    it.call("events:RemoveTargets", Rule=it.id, Ids=[target["Id"] for target in it.properties["Targets"]])


def set_policy(listed: str, action: str, key: str, arguments: Callable[[str], Json]) -> Maker:
    def put(it: Resource, policy: str) -> None:
        for item in it.properties[listed]:
            it.call(action, **{key: item}, **arguments(policy))

    return Maker(lambda it: put(it, text(it.properties["PolicyDocument"])), None, overwrites=True)


def arn(service: str, path: str) -> Callable[[Resource], Json]:
    return lambda it: {"Arn": it.arn(service, path.format(it.id, **it.facts))}


MAKERS: dict[str, Maker] = {
    "AWS::CloudWatch::Alarm": Maker(
        "cloudwatch:PutMetricAlarm",
        "cloudwatch:DeleteAlarms",
        "AlarmNames",
        name="AlarmName",
        overwrites=True,
        attributes=arn("cloudwatch", "alarm:{}"),
    ),
    "AWS::CloudWatch::Dashboard": Maker(
        "cloudwatch:PutDashboard",
        "cloudwatch:DeleteDashboards",
        "DashboardNames",
        name="DashboardName",
        overwrites=True,
    ),
    "AWS::DynamoDB::Table": Maker(
        create_table,
        "dynamodb:DeleteTable",
        "TableName",
        name="TableName",
        attributes=lambda it: {"Arn": it.facts["TableArn"], "StreamArn": it.facts.get("LatestStreamArn")},
    ),
    "AWS::EC2::DHCPOptions": Maker(
        lambda it: it.call("ec2:CreateDhcpOptions", DhcpConfigurations=[]), "ec2:DeleteDhcpOptions", "DhcpOptionsId"
    ),
    "AWS::EC2::EIP": Maker(
        "ec2:AllocateAddress",
        lambda it: it.call("ec2:ReleaseAddress", AllocationId=it.facts["AllocationId"], PublicIp=None),
        "PublicIp",
        configure=only_with("InstanceId", lambda it: it.call("ec2:AssociateAddress")),
    ),
    "AWS::EC2::EIPAssociation": Maker(
        "ec2:AssociateAddress",
        lambda it: it.call("ec2:DisassociateAddress", AssociationId=it.id, PublicIp=None),
        id="AssociationId",
        rename={"EIP": "PublicIp"},
    ),
    "AWS::EC2::Instance": Maker(
        run_instance, "ec2:TerminateInstances", "InstanceIds", id="InstanceId", attributes=instance_attributes
    ),
    "AWS::EC2::InternetGateway": ec2("InternetGateway"),
    "AWS::EC2::KeyPair": Maker(
        lambda it: it.call("ec2:ImportKeyPair" if "PublicKeyMaterial" in it.properties else "ec2:CreateKeyPair"),
        "ec2:DeleteKeyPair",
        "KeyName",
    ),
    "AWS::EC2::LaunchTemplate": Maker(
        save_launch_template,
        lambda it: it.call("ec2:DeleteLaunchTemplate", LaunchTemplateName=None),
        "LaunchTemplateId",
        id="LaunchTemplateId",
        name="LaunchTemplateName",
        overwrites=True,
    ),
    "AWS::EC2::NatGateway": ec2("NatGateway"),
    "AWS::EC2::NetworkAcl": ec2("NetworkAcl"),
    "AWS::EC2::NetworkAclEntry": Maker(
        lambda it: it.call("ec2:CreateNetworkAclEntry", Egress=it.properties.get("Egress", False)),
        lambda it: it.call("ec2:DeleteNetworkAclEntry", Egress=it.properties.get("Egress", False)),
    ),
    "AWS::EC2::NetworkInterface": ec2(
        "NetworkInterface",
        rename={"GroupSet": "Groups"},
        attributes=lambda it: {"PrimaryPrivateIpAddress": it.facts["PrivateIpAddress"]},
    ),
    "AWS::EC2::Route": Maker("ec2:CreateRoute", "ec2:DeleteRoute"),
    "AWS::EC2::RouteTable": ec2("RouteTable"),
    "AWS::EC2::SecurityGroup": Maker(
        "ec2:CreateSecurityGroup",
        lambda it: it.call("ec2:DeleteSecurityGroup", GroupName=None),
        "GroupId",
        id="GroupId",
        name="GroupName",
        rename={"GroupDescription": "Description"},
        configure=configure_group,
    ),
    "AWS::EC2::SecurityGroupEgress": rule("Egress"),
    "AWS::EC2::SecurityGroupIngress": rule("Ingress"),
    "AWS::EC2::Subnet": ec2("Subnet", configure=configure_subnet),
    "AWS::EC2::SubnetRouteTableAssociation": Maker(
        "ec2:AssociateRouteTable", "ec2:DisassociateRouteTable", "AssociationId"
    ),
    "AWS::EC2::Volume": ec2("Volume"),
    "AWS::EC2::VPC": ec2("Vpc", configure=configure_vpc),
    "AWS::EC2::VPCCidrBlock": Maker("ec2:AssociateVpcCidrBlock", "ec2:DisassociateVpcCidrBlock", "AssociationId"),
    "AWS::EC2::VPCDHCPOptionsAssociation": Maker(
        "ec2:AssociateDhcpOptions", lambda it: it.call("ec2:AssociateDhcpOptions", DhcpOptionsId="default")
    ),
    "AWS::EC2::VPCEndpoint": Maker(
        lambda it: it.call("ec2:CreateVpcEndpoint", VpcEndpointType=it.properties.get("VpcEndpointType", "Gateway")),
        "ec2:DeleteVpcEndpoints",
        "VpcEndpointIds",
        "VpcEndpointId",
    ),
    "AWS::EC2::VPCGatewayAttachment": Maker("ec2:AttachInternetGateway", "ec2:DetachInternetGateway"),
    "AWS::ECR::Repository": Maker(
        "ecr:CreateRepository",
        "ecr:DeleteRepository",
        "RepositoryName",
        name="RepositoryName",
        attributes=lambda it: {"Arn": it.facts["repositoryArn"], "RepositoryUri": it.facts["repositoryUri"]},
    ),
    "AWS::EFS::FileSystem": Maker(
        lambda it: it.call("efs:CreateFileSystem", CreationToken=secrets.token_hex()),
        "efs:DeleteFileSystem",
        "FileSystemId",
        attributes=lambda it: {"Arn": it.facts["FileSystemArn"]},
    ),
    "AWS::EFS::MountTarget": Maker("efs:CreateMountTarget", "efs:DeleteMountTarget", "MountTargetId"),
    "AWS::Events::EventBus": Maker(
        "events:CreateEventBus", "events:DeleteEventBus", "Name", attributes=arn("events", "event-bus/{}")
    ),
    "AWS::Events::Rule": Maker(
        put_rule,
        in_turn(only_with("Targets", remove_targets), "events:DeleteRule"),
        "Name",
        name="Name",
        overwrites=True,
    ),
    "AWS::IAM::Group": identity("Group"),
    "AWS::IAM::InstanceProfile": Maker(
        "iam:CreateInstanceProfile",
        in_turn(for_each("Roles", "iam:RemoveRoleFromInstanceProfile", "RoleName"), "iam:DeleteInstanceProfile"),
        "InstanceProfileName",
        name="InstanceProfileName",
        configure=for_each("Roles", "iam:AddRoleToInstanceProfile", "RoleName"),
    ),
    "AWS::IAM::ManagedPolicy": Maker(
        save_managed_policy,
        in_turn(for_identities("Detach"), "iam:DeletePolicy"),
        "PolicyArn",
        id="Arn",
        name="ManagedPolicyName",
        rename={"ManagedPolicyName": "PolicyName"},
        configure=for_identities("Attach"),
        overwrites=True,
    ),
    "AWS::IAM::Policy": Maker(for_identities("Put"), for_identities("Delete"), overwrites=True),
    "AWS::IAM::Role": identity("Role"),
    "AWS::IAM::RolePolicy": Maker("iam:PutRolePolicy", "iam:DeleteRolePolicy", overwrites=True),
    "AWS::IAM::User": identity("User"),
    "AWS::Kinesis::Stream": Maker(
        "kinesis:CreateStream",
        "kinesis:DeleteStream",
        "StreamName",
        name="Name",
        rename={"Name": "StreamName"},
        attributes=arn("kinesis", "stream/{}"),
    ),
    "AWS::KMS::Alias": Maker("kms:CreateAlias", "kms:DeleteAlias", "AliasName"),
    "AWS::KMS::Key": Maker(
        "kms:CreateKey",
        lambda it: it.call("kms:ScheduleKeyDeletion", PendingWindowInDays=7),
        "KeyId",
        rename={"KeyPolicy": "Policy"},
    ),
    "AWS::Logs::LogGroup": Maker(
        "logs:CreateLogGroup",
        "logs:DeleteLogGroup",
        "LogGroupName",
        name="LogGroupName",
        configure=only_with("RetentionInDays", lambda it: it.call("logs:PutRetentionPolicy")),
        attributes=arn("logs", "log-group:{}:*"),
    ),
    "AWS::Logs::LogStream": Maker(
        "logs:CreateLogStream", "logs:DeleteLogStream", "LogStreamName", name="LogStreamName"
    ),
    "AWS::Route53::HostedZone": Maker(create_zone, "route53:DeleteHostedZone"),
    "AWS::Route53::RecordSet": Maker(change_record("UPSERT"), change_record("DELETE"), id="Name", overwrites=True),
    "AWS::S3::Bucket": Maker(
        create_bucket,
        "s3:DeleteBucket",
        "Bucket",
        name="BucketName",
        rename={"BucketName": "Bucket"},
        configure=configure_bucket,
        attributes=bucket_attributes,
    ),
    "AWS::S3::BucketPolicy": Maker(
        "s3:PutBucketPolicy", "s3:DeleteBucketPolicy", "Bucket", rename={"PolicyDocument": "Policy"}, overwrites=True
    ),
    "AWS::SecretsManager::Secret": Maker(
        create_secret,
        lambda it: it.call("secretsmanager:DeleteSecret", ForceDeleteWithoutRecovery=True),
        "SecretId",
        id="ARN",
        name="Name",
        overwrites=True,
    ),
    "AWS::SNS::Subscription": Maker(subscribe, "sns:Unsubscribe", "SubscriptionArn"),
    "AWS::SNS::Topic": Maker(
        create_topic,
        "sns:DeleteTopic",
        "TopicArn",
        id="TopicArn",
        name="TopicName",
        rename={"TopicName": "Name"},
        configure=configure_topic,
    ),
    "AWS::SNS::TopicPolicy": set_policy(
        "Topics", "sns:SetTopicAttributes", "TopicArn", lambda it: {"AttributeName": "Policy", "AttributeValue": it}
    ),
    "AWS::SQS::Queue": Maker(
        create_queue,
        "sqs:DeleteQueue",
        "QueueUrl",
        id="QueueUrl",
        name="QueueName",
        configure=configure_queue,
        attributes=arn("sqs", "{QueueName}"),
    ),
    "AWS::SQS::QueuePolicy": set_policy(
        "Queues", "sqs:SetQueueAttributes", "QueueUrl", lambda it: {"Attributes": {"Policy": it}}
    ),
    "AWS::SSM::Parameter": Maker(
        lambda it: it.call("ssm:PutParameter", Overwrite=bool(it.id), **{"Tags": None} if it.id else {}),
        "ssm:DeleteParameter",
        "Name",
        name="Name",
        overwrites=True,
    ),
}
