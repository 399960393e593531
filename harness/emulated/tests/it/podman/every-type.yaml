Description: One of each type that the emulator makes. A new Number changes some in place, and replaces the instance.
Parameters:
  Number: {Type: Number, Default: 60}
  Image:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64
Resources:
  Alarm:
    Type: AWS::CloudWatch::Alarm
    Properties: {ComparisonOperator: LessThanThreshold, EvaluationPeriods: 1, MetricName: M, Namespace: N, Period: 60,
      Statistic: Sum, Threshold: !Ref Number}
  Dashboard:
    Type: AWS::CloudWatch::Dashboard
    Properties: {DashboardBody: '{"widgets": []}'}
  Table:
    Type: AWS::DynamoDB::Table
    Properties: {BillingMode: PAY_PER_REQUEST, KeySchema: [{AttributeName: Id, KeyType: HASH}],
      AttributeDefinitions: [{AttributeName: Id, AttributeType: S}]}
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 10.0.0.0/16}
  SecondBlock:
    Type: AWS::EC2::VPCCidrBlock
    Properties: {VpcId: !Ref Vpc, CidrBlock: 10.1.0.0/16}
  Dhcp:
    Type: AWS::EC2::DHCPOptions
    Properties: {DomainName: example.internal}
  DhcpLink:
    Type: AWS::EC2::VPCDHCPOptionsAssociation
    Properties: {VpcId: !Ref Vpc, DhcpOptionsId: !Ref Dhcp}
  Subnet:
    Type: AWS::EC2::Subnet
    Properties: {VpcId: !Ref Vpc, CidrBlock: !Select [1, !Cidr [!GetAtt Vpc.CidrBlock, 2, 8]]}
  Gateway:
    Type: AWS::EC2::InternetGateway
  GatewayLink:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}
  Routes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  RoutesLink:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref Subnet, RouteTableId: !Ref Routes}
  NatAddress:
    Type: AWS::EC2::EIP
    Properties: {Domain: vpc}
  Nat:
    Type: AWS::EC2::NatGateway
    Properties: {SubnetId: !Ref Subnet, AllocationId: !GetAtt NatAddress.AllocationId}
  Route:
    Type: AWS::EC2::Route
    Properties: {RouteTableId: !Ref Routes, DestinationCidrBlock: 0.0.0.0/0, NatGatewayId: !Ref Nat}
  Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Properties: {VpcId: !Ref Vpc, ServiceName: !Sub "com.amazonaws.${AWS::Region}.s3"}
  Acl:
    Type: AWS::EC2::NetworkAcl
    Properties: {VpcId: !Ref Vpc}
  AclEntry:
    Type: AWS::EC2::NetworkAclEntry
    Properties: {NetworkAclId: !Ref Acl, RuleNumber: 1, Protocol: -1, RuleAction: allow, CidrBlock: 0.0.0.0/0}
  Firewall:
    Type: AWS::EC2::SecurityGroup
    Properties: {GroupDescription: Test, VpcId: !Ref Vpc,
      SecurityGroupIngress: [{IpProtocol: tcp, FromPort: !Ref Number, ToPort: 99, CidrIp: 10.0.0.0/8}]}
  In:
    Type: AWS::EC2::SecurityGroupIngress
    Properties: {GroupId: !Ref Firewall, IpProtocol: -1, SourceSecurityGroupId: !Ref Firewall}
  Out:
    Type: AWS::EC2::SecurityGroupEgress
    Properties: {GroupId: !Ref Firewall, IpProtocol: -1, DestinationSecurityGroupId: !Ref Firewall}
  Interface:
    Type: AWS::EC2::NetworkInterface
    Properties: {SubnetId: !Ref Subnet, GroupSet: [!Ref Firewall]}
  KeyPair:
    Type: AWS::EC2::KeyPair
    Properties: {KeyName: pair}
  Launch:
    Type: AWS::EC2::LaunchTemplate
    Properties: {LaunchTemplateData: {ImageId: !Ref Image, InstanceType: t3.micro, UserData: !Base64 {Ref: Number}}}
  Instance:
    Type: AWS::EC2::Instance
    Properties: {SubnetId: !Ref Subnet, KeyName: !Ref KeyPair, IamInstanceProfile: !Ref Profile,
      LaunchTemplate: {LaunchTemplateId: !Ref Launch, Version: !GetAtt Launch.LatestVersionNumber}}
  Address:
    Type: AWS::EC2::EIP
    Properties: {Domain: vpc}
  AddressLink:
    Type: AWS::EC2::EIPAssociation
    Properties: {AllocationId: !GetAtt Address.AllocationId, NetworkInterfaceId: !Ref Interface}
  Volume:
    Type: AWS::EC2::Volume
    Properties: {AvailabilityZone: !GetAtt Subnet.AvailabilityZone, Size: 1}
  Repository:
    Type: AWS::ECR::Repository
  Files:
    Type: AWS::EFS::FileSystem
  MountTarget:
    Type: AWS::EFS::MountTarget
    Properties: {FileSystemId: !Ref Files, SubnetId: !Ref Subnet, SecurityGroups: [!Ref Firewall]}
  Bus:
    Type: AWS::Events::EventBus
    Properties: {Name: bus}
  Rule:
    Type: AWS::Events::Rule
    Properties: {ScheduleExpression: !Sub "rate(${Number} minutes)", Targets: [{Id: queue, Arn: !GetAtt Queue.Arn}]}
  Group:
    Type: AWS::IAM::Group
  User:
    Type: AWS::IAM::User
  Role:
    Type: AWS::IAM::Role
    Properties: {ManagedPolicyArns: [arn:aws:iam::aws:policy/ReadOnlyAccess], AssumeRolePolicyDocument: {Version: "2012-10-17",
      Statement: [{Effect: Allow, Action: sts:AssumeRole, Principal: {Service: ec2.amazonaws.com}}]}}
  Profile:
    Type: AWS::IAM::InstanceProfile
    Properties: {Roles: [!Ref Role]}
  Managed:
    Type: AWS::IAM::ManagedPolicy
    Properties: {Users: [!Ref User], PolicyDocument:
      {Version: "2012-10-17", Statement: [{Effect: Allow, Action: s3:GetObject, Resource: !Sub "arn:aws:s3:::b/${Number}"}]}}
  Inline:
    Type: AWS::IAM::Policy
    Properties: {PolicyName: inline, Groups: [!Ref Group], PolicyDocument:
      {Version: "2012-10-17", Statement: [{Effect: Allow, Action: s3:GetObject, Resource: !Sub "arn:aws:s3:::b/${Number}"}]}}
  OfRole:
    Type: AWS::IAM::RolePolicy
    Properties: {PolicyName: own, RoleName: !Ref Role, PolicyDocument:
      {Version: "2012-10-17", Statement: [{Effect: Allow, Action: s3:GetObject, Resource: !Sub "arn:aws:s3:::b/${Number}"}]}}
  Stream:
    Type: AWS::Kinesis::Stream
    Properties: {ShardCount: 1}
  Key:
    Type: AWS::KMS::Key
  Alias:
    Type: AWS::KMS::Alias
    Properties: {AliasName: alias/key, TargetKeyId: !Ref Key}
  LogGroup:
    Type: AWS::Logs::LogGroup
    Properties: {RetentionInDays: !Ref Number}
  LogStream:
    Type: AWS::Logs::LogStream
    Properties: {LogGroupName: !Ref LogGroup}
  Zone:
    Type: AWS::Route53::HostedZone
    Properties: {Name: example.internal}
  Record:
    Type: AWS::Route53::RecordSet
    Properties: {HostedZoneId: !Ref Zone, Name: a.example.internal, Type: A, TTL: !Ref Number,
      ResourceRecords: [!GetAtt Instance.PrivateIp]}
  Bucket:
    Type: AWS::S3::Bucket
    Properties: {VersioningConfiguration: {Status: Enabled}}
  BucketPolicy:
    Type: AWS::S3::BucketPolicy
    Properties: {Bucket: !Ref Bucket, PolicyDocument: {Statement: [{Effect: Allow, Action: "s3:*", Resource: "*", Principal: "*"}]}}
  Secret:
    Type: AWS::SecretsManager::Secret
    Properties: {GenerateSecretString: {PasswordLength: !Ref Number}}
  Topic:
    Type: AWS::SNS::Topic
    Properties: {DisplayName: !Ref Number}
  Subscription:
    Type: AWS::SNS::Subscription
    Properties: {TopicArn: !Ref Topic, Protocol: sqs, Endpoint: !GetAtt Queue.Arn}
  TopicPolicy:
    Type: AWS::SNS::TopicPolicy
    Properties: {Topics: [!Ref Topic], PolicyDocument: {Statement: [{Effect: Allow, Action: "sns:*", Resource: "*", Principal: "*"}]}}
  Queue:
    Type: AWS::SQS::Queue
    Properties: {VisibilityTimeout: !Ref Number}
  QueuePolicy:
    Type: AWS::SQS::QueuePolicy
    Properties: {Queues: [!Ref Queue], PolicyDocument: {Statement: [{Effect: Allow, Action: "sqs:*", Resource: "*", Principal: "*"}]}}
  Parameter:
    Type: AWS::SSM::Parameter
    Properties: {Name: /own/number, Type: String, Value: !Ref Number}
Outputs:
  Kept: {Value: !Sub "${Queue} ${Topic} ${Secret} ${Launch} ${Firewall} ${Key.Arn} ${Table.Arn} ${Role.Arn} ${Stream.Arn}"}
  Replaced: {Value: !Ref Instance}
