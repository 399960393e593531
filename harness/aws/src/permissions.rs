//! The IAM permissions that runs need, by what they are for. The check and the manual's policy both come from here.

use serde_json::{Value, json};
use shakedown_target::AccountUse;

use self::NeededFor::{Other, Types, Use};

pub struct Permission {
    name: &'static str,
    needed_for: NeededFor,
    pub purpose: &'static str,
    /// Whether the run cannot do without them, and they are asked for on just such a resource as `resource`.
    pub is_essential: bool,
    /// An ARN after its partition, in which `NAME` stands for a name of the run's. Or `*`.
    pub resource: &'static str,
    pub actions: &'static [&'static str],
}

enum NeededFor {
    Use(AccountUse),
    /// Any of these types in a template. CloudFormation makes a resource with the caller's permissions.
    Types(&'static [&'static str]),
    /// Nothing that is checked before a run.
    Other,
}

impl Permission {
    pub fn serves(&self, what: &AccountUse) -> bool {
        match (&self.needed_for, what) {
            (Types(types), AccountUse::Resource(name)) => types.contains(&name.as_str()),
            (Use(own), _) => own == what,
            _ => false,
        }
    }

    const fn new(
        name: &'static str,
        needed_for: NeededFor,
        purpose: &'static str,
        actions: &'static [&'static str],
    ) -> Self {
        Self { name, needed_for, purpose, is_essential: false, resource: "*", actions }
    }

    const fn on(mut self, resource: &'static str) -> Self {
        self.resource = resource;
        self
    }

    const fn essential(mut self) -> Self {
        self.is_essential = true;
        self
    }
}

/// A policy that allows them all.
pub fn iam_policy() -> Value {
    let statement =
        |it: &Permission| json!({ "Sid": it.name, "Effect": "Allow", "Action": it.actions, "Resource": "*" });
    json!({ "Version": "2012-10-17", "Statement": PERMISSIONS.iter().map(statement).collect::<Value>() })
}

const STACK: &str = "cloudformation:REGION:ACCOUNT:stack/NAME/id";

#[rustfmt::skip]
pub static PERMISSIONS: &[Permission] = &[
    Permission::new("Stacks", Use(AccountUse::Stacks), "to create and delete stacks", &[
        "cloudformation:CreateStack", "cloudformation:DeleteStack", "cloudformation:DescribeStackEvents",
        "cloudformation:DescribeStacks",
    ]).on(STACK).essential(),
    Permission::new("StackDetails", Use(AccountUse::Stacks),
        "to poll stacks cheaply, explain their failures and clear the way for their deletion", &[
        "cloudformation:DescribeEvents", "cloudformation:GetTemplate", "cloudformation:GetTemplateSummary",
        "cloudformation:ListStackResources", "cloudformation:ListStacks", "cloudformation:CancelUpdateStack",
    ]).on(STACK),
    Permission::new("StackUpdates", Use(AccountUse::StackUpdates), "to update a stack", &[
        "cloudformation:UpdateStack",
    ]).on(STACK).essential(),
    Permission::new("StackRoles", Use(AccountUse::StackRoles), "to give a stack its role", &[
        "iam:PassRole",
    ]).on("iam::ACCOUNT:role/NAME"),
    Permission::new("Transforms", Use(AccountUse::Transforms), "to expand a template that has a transform", &[
        "cloudformation:CreateChangeSet",
    ]).on("cloudformation:REGION:aws:transform/Serverless-2016-10-31"),
    Permission::new("ParameterStore", Use(AccountUse::SsmParameters),
        "to look up the images and other parameters that a template names", &[
        "ssm:GetParameters",
    ]).on("ssm:REGION::parameter/aws/service/NAME"),
    Permission::new("Zones", Use(AccountUse::Zones), "to choose a zone", &[
        "ec2:DescribeAvailabilityZones", "ec2:DescribeInstanceTypeOfferings", "ec2:DescribeInstanceTypes",
    ]).essential(),
    Permission::new("Images", Use(AccountUse::Images), "to find the current image", &[
        "ec2:DescribeImages",
    ]),
    Permission::new("KeyPairs", Use(AccountUse::KeyPairs), "to import the run's key", &[
        "ec2:CreateTags", "ec2:DeleteKeyPair", "ec2:DescribeKeyPairs", "ec2:ImportKeyPair",
    ]).on("ec2:REGION:ACCOUNT:key-pair/NAME-key").essential(),
    Permission::new("Objects", Use(AccountUse::Objects), "to put files in the bucket and remove them", &[
        "s3:DeleteObject", "s3:DeleteObjectVersion", "s3:GetObject", "s3:PutObject",
    ]).on("s3:::NAME-bucket/NAME/file"),
    Permission::new("Listings", Use(AccountUse::Objects), "to empty the bucket", &[
        "s3:ListBucket", "s3:ListBucketVersions",
    ]).on("s3:::NAME-bucket"),
    Permission::new("Reservations", Use(AccountUse::Reservations), "to reserve capacity", &[
        "ec2:CancelCapacityReservation", "ec2:CreateCapacityReservation", "ec2:CreateTags",
        "ec2:DescribeCapacityReservations", "ec2:ModifyCapacityReservation",
    ]).on("ec2:REGION:ACCOUNT:capacity-reservation/cr-1").essential(),
    Permission::new("PlacementGroups", Use(AccountUse::PlacementGroups), "to reserve capacity in a placement group", &[
        "ec2:CreatePlacementGroup", "ec2:CreateTags", "ec2:DeletePlacementGroup", "ec2:DescribePlacementGroups",
    ]).on("ec2:REGION:ACCOUNT:placement-group/NAME").essential(),
    Permission::new("Metrics", Use(AccountUse::Metrics), "to send metrics", &[
        "cloudwatch:PutMetricData",
    ]),
    Permission::new("Vpcs", Types(&["AWS::EC2::VPC"]), "to make and tag a VPC", &[
        "ec2:CreateTags", "ec2:CreateVpc", "ec2:DeleteVpc", "ec2:DescribeNetworkAcls", "ec2:DescribeSecurityGroups",
        "ec2:DescribeVpcAttribute", "ec2:DescribeVpcs", "ec2:ModifyVpcAttribute",
    ]),
    Permission::new("Subnets", Types(&["AWS::EC2::Subnet"]), "to make subnets", &[
        "ec2:CreateSubnet", "ec2:DeleteSubnet", "ec2:DescribeSubnets", "ec2:ModifySubnetAttribute",
    ]),
    Permission::new("InternetGateways", Types(&["AWS::EC2::InternetGateway"]), "to make an internet gateway", &[
        "ec2:AttachInternetGateway", "ec2:CreateInternetGateway", "ec2:DeleteInternetGateway",
        "ec2:DescribeInternetGateways", "ec2:DetachInternetGateway",
    ]),
    Permission::new("Routes", Types(&["AWS::EC2::RouteTable"]), "to make routes", &[
        "ec2:AssociateRouteTable", "ec2:CreateRoute", "ec2:CreateRouteTable", "ec2:DeleteRoute", "ec2:DeleteRouteTable",
        "ec2:DescribeRouteTables", "ec2:DisassociateRouteTable",
    ]),
    Permission::new("NatGateways", Types(&["AWS::EC2::NatGateway"]), "to make a NAT gateway", &[
        "ec2:AllocateAddress", "ec2:CreateNatGateway", "ec2:DeleteNatGateway", "ec2:DescribeAddresses",
        "ec2:DescribeNatGateways", "ec2:DisassociateAddress", "ec2:ReleaseAddress",
    ]),
    Permission::new("Endpoints", Types(&["AWS::EC2::VPCEndpoint"]), "to make VPC endpoints", &[
        "ec2:CreateVpcEndpoint", "ec2:DeleteVpcEndpoints", "ec2:DescribeVpcEndpoints",
        "route53:AssociateVPCWithHostedZone",
    ]),
    Permission::new("SecurityGroups", Types(&["AWS::EC2::SecurityGroup"]), "to make security groups", &[
        "ec2:AuthorizeSecurityGroupEgress", "ec2:AuthorizeSecurityGroupIngress", "ec2:CreateSecurityGroup",
        "ec2:DeleteSecurityGroup", "ec2:DescribeSecurityGroupRules", "ec2:DescribeSecurityGroups",
        "ec2:RevokeSecurityGroupEgress", "ec2:RevokeSecurityGroupIngress",
    ]),
    Permission::new("Instances", Types(&["AWS::EC2::Instance"]), "to launch instances", &[
        "ec2:CreateTags", "ec2:DescribeImages", "ec2:DescribeInstances", "ec2:RunInstances", "ec2:TerminateInstances",
    ]),
    Permission::new("Buckets", Types(&["AWS::S3::Bucket"]), "to make and tag a bucket", &[
        "s3:CreateBucket", "s3:DeleteBucket", "s3:PutBucketPublicAccessBlock", "s3:PutBucketTagging", "s3:TagResource",
    ]).on("s3:::NAME-bucket"),
    Permission::new("Repositories", Types(&["AWS::ECR::Repository"]), "to empty a repository", &[
        "ecr:BatchDeleteImage", "ecr:ListImages",
    ]),
    Permission::new("HostedZones", Types(&["AWS::Route53::HostedZone"]), "to empty a hosted zone", &[
        "route53:ChangeResourceRecordSets", "route53:ListResourceRecordSets",
    ]),
    Permission::new("Efs", Types(&["AWS::EFS::FileSystem"]), "to make and tag an EFS file system", &[
        "elasticfilesystem:CreateFileSystem", "elasticfilesystem:DeleteFileSystem",
        "elasticfilesystem:DescribeFileSystems", "elasticfilesystem:PutFileSystemPolicy",
        "elasticfilesystem:TagResource",
    ]),
    Permission::new("MountTargets", Types(&["AWS::EFS::MountTarget"]), "to make mount targets, and to wait for them", &[
        "ec2:CreateNetworkInterface", "ec2:DeleteNetworkInterface", "ec2:DescribeNetworkInterfaces",
        "elasticfilesystem:CreateMountTarget", "elasticfilesystem:DeleteMountTarget",
        "elasticfilesystem:DescribeMountTargets",
    ]),
    Permission::new("Fsx", Types(&["AWS::FSx::FileSystem"]), "to make and tag an FSx file system", &[
        "elasticfilesystem:DescribeFileSystems", "fsx:CreateFileSystem", "fsx:DeleteFileSystem",
        "fsx:DescribeFileSystems", "fsx:TagResource",
    ]),
    Permission::new("ServiceLinkedRoles", Types(&["AWS::EFS::FileSystem", "AWS::FSx::FileSystem"]),
        "to make the service's own role, on its first use in the account", &[
        "iam:CreateServiceLinkedRole",
    ]).on("iam::ACCOUNT:role/aws-service-role/NAME"),
    Permission::new("Roles", Types(&["AWS::IAM::Role"]), "to make and tag roles, and to pass them on", &[
        "iam:AttachRolePolicy", "iam:CreateRole", "iam:DeleteRole", "iam:DeleteRolePolicy", "iam:DetachRolePolicy",
        "iam:GetRole", "iam:PassRole", "iam:PutRolePolicy", "iam:TagRole",
    ]).on("iam::ACCOUNT:role/NAME"),
    Permission::new("InstanceProfiles", Types(&["AWS::IAM::InstanceProfile"]), "to give an instance a role", &[
        "iam:AddRoleToInstanceProfile", "iam:CreateInstanceProfile", "iam:DeleteInstanceProfile",
        "iam:GetInstanceProfile", "iam:RemoveRoleFromInstanceProfile",
    ]).on("iam::ACCOUNT:instance-profile/NAME"),
    Permission::new("ManagedPolicies", Types(&["AWS::IAM::ManagedPolicy"]), "to make a managed policy", &[
        "iam:CreatePolicy", "iam:DeletePolicy", "iam:GetPolicy", "iam:ListPolicyVersions",
    ]).on("iam::ACCOUNT:policy/NAME"),
    Permission::new("ClusterInstances", Use(AccountUse::Clusters), "to launch a cluster's nodes and save their logs", &[
        "ec2:CreateLaunchTemplate", "ec2:RunInstances", "logs:CreateExportTask", "logs:CreateLogGroup",
        "logs:DescribeLogStreams", "logs:GetLogEvents", "route53:CreateHostedZone",
    ]),
    Permission::new("ClusterRoles", Use(AccountUse::Clusters), "to give a cluster's nodes their roles", &[
        "iam:CreateRole", "iam:PassRole", "iam:TagRole",
    ]).on("iam::ACCOUNT:role/parallelcluster/NAME"),
    Permission::new("ClusterBucket", Use(AccountUse::Clusters), "to make `pcluster`'s own bucket", &[
        "s3:CreateBucket",
    ]).on("s3:::parallelcluster-NAME"),
    Permission::new("Simulation", Other, "to check these permissions before a run", &[
        "iam:GetRole", "iam:SimulatePrincipalPolicy", "sts:GetCallerIdentity",
    ]),
    Permission::new("Sweeping", Other, "to find what has expired in every region", &[
        "ec2:DescribeRegions",
    ]),
    Permission::new("OtherRoles", Other, "to act under the roles of `--credential` and of `http` steps", &[
        "sts:AssumeRole",
    ]),
];
