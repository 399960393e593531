AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  A VPC with the outputs that aws-parallelcluster's test runner reads from its --vpc-stack: two subnets in every zone,
  an isolated one and a bastion. One NAT gateway serves all zones. Its tests carve their own from 192.168.160.0 up.

# An output's name cannot be computed, so each region is spelled out. To add one, give it a line under Regions, a
# condition, a place in HasAzN for each zone after the second, and two outputs for each zone.

Parameters:
  BastionKeyName:
    Description: Without one, there is no bastion.
    Type: String
    Default: ""
  BastionAllowedCidr:
    Type: String
    Default: 127.0.0.1/32

Mappings:
  Regions:
    us-east-1: {Zones: use1}
    us-east-2: {Zones: use2}
    us-west-2: {Zones: usw2}
    eu-west-1: {Zones: euw1}
    eu-west-2: {Zones: euw2}
    eu-north-1: {Zones: eun1}
    ap-northeast-1: {Zones: apne1}
    ap-northeast-2: {Zones: apne2}
    ap-southeast-2: {Zones: apse2}

Conditions:
  HasBastion: !Not [!Equals [!Ref BastionKeyName, ""]]
  Use1: !Equals [!Ref AWS::Region, us-east-1]
  Use2: !Equals [!Ref AWS::Region, us-east-2]
  Usw2: !Equals [!Ref AWS::Region, us-west-2]
  Euw1: !Equals [!Ref AWS::Region, eu-west-1]
  Euw2: !Equals [!Ref AWS::Region, eu-west-2]
  Eun1: !Equals [!Ref AWS::Region, eu-north-1]
  Apne1: !Equals [!Ref AWS::Region, ap-northeast-1]
  Apne2: !Equals [!Ref AWS::Region, ap-northeast-2]
  Apse2: !Equals [!Ref AWS::Region, ap-southeast-2]
  HasAz3: !Not [!Equals [!Ref AWS::Region, ap-northeast-1]]
  HasAz4: !Or
    - !Equals [!Ref AWS::Region, us-east-1]
    - !Equals [!Ref AWS::Region, us-west-2]
    - !Equals [!Ref AWS::Region, ap-northeast-1]
    - !Equals [!Ref AWS::Region, ap-northeast-2]
  HasAz5: !Equals [!Ref AWS::Region, us-east-1]
  HasAz6: !Equals [!Ref AWS::Region, us-east-1]

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties: {CidrBlock: 192.168.0.0/16, EnableDnsHostnames: true, EnableDnsSupport: true}
  Gateway:
    Type: AWS::EC2::InternetGateway
  GatewayAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}
  PublicRoutes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  PublicRoute:
    Type: AWS::EC2::Route
    DependsOn: GatewayAttachment
    Properties: {RouteTableId: !Ref PublicRoutes, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}
  NatAddress:
    Type: AWS::EC2::EIP
    DependsOn: GatewayAttachment
    Properties: {Domain: vpc}
  Nat:
    Type: AWS::EC2::NatGateway
    Properties: {SubnetId: !Ref Public1, AllocationId: !GetAtt NatAddress.AllocationId}
  PrivateRoutes:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  PrivateRoute:
    Type: AWS::EC2::Route
    Properties: {RouteTableId: !Ref PrivateRoutes, DestinationCidrBlock: 0.0.0.0/0, NatGatewayId: !Ref Nat}
  Isolated:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.152.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az1]]

  BastionGroup:
    Type: AWS::EC2::SecurityGroup
    Condition: HasBastion
    Properties:
      GroupDescription: SSH from the runner
      VpcId: !Ref Vpc
      SecurityGroupIngress: [{IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: !Ref BastionAllowedCidr}]
  Bastion:
    Type: AWS::EC2::Instance
    Condition: HasBastion
    DependsOn: [PublicRoute, PublicRouting1]
    Properties:
      ImageId: "{{resolve:ssm:/aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64}}"
      InstanceType: t3.micro
      KeyName: !Ref BastionKeyName
      SubnetId: !Ref Public1
      SecurityGroupIds: [!Ref BastionGroup]

  Public1:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.0.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az1]]
      MapPublicIpOnLaunch: true
  PublicRouting1:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref Public1, RouteTableId: !Ref PublicRoutes}
  Private1:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.80.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az1]]
  PrivateRouting1:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref Private1, RouteTableId: !Ref PrivateRoutes}

  Public2:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.8.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az2]]
      MapPublicIpOnLaunch: true
  PublicRouting2:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref Public2, RouteTableId: !Ref PublicRoutes}
  Private2:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.88.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az2]]
  PrivateRouting2:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref Private2, RouteTableId: !Ref PrivateRoutes}

  Public3:
    Type: AWS::EC2::Subnet
    Condition: HasAz3
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.16.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az3]]
      MapPublicIpOnLaunch: true
  PublicRouting3:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasAz3
    Properties: {SubnetId: !Ref Public3, RouteTableId: !Ref PublicRoutes}
  Private3:
    Type: AWS::EC2::Subnet
    Condition: HasAz3
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.96.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az3]]
  PrivateRouting3:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasAz3
    Properties: {SubnetId: !Ref Private3, RouteTableId: !Ref PrivateRoutes}

  Public4:
    Type: AWS::EC2::Subnet
    Condition: HasAz4
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.24.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az4]]
      MapPublicIpOnLaunch: true
  PublicRouting4:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasAz4
    Properties: {SubnetId: !Ref Public4, RouteTableId: !Ref PublicRoutes}
  Private4:
    Type: AWS::EC2::Subnet
    Condition: HasAz4
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.104.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az4]]
  PrivateRouting4:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasAz4
    Properties: {SubnetId: !Ref Private4, RouteTableId: !Ref PrivateRoutes}

  Public5:
    Type: AWS::EC2::Subnet
    Condition: HasAz5
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.32.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az5]]
      MapPublicIpOnLaunch: true
  PublicRouting5:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasAz5
    Properties: {SubnetId: !Ref Public5, RouteTableId: !Ref PublicRoutes}
  Private5:
    Type: AWS::EC2::Subnet
    Condition: HasAz5
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.112.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az5]]
  PrivateRouting5:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasAz5
    Properties: {SubnetId: !Ref Private5, RouteTableId: !Ref PrivateRoutes}

  Public6:
    Type: AWS::EC2::Subnet
    Condition: HasAz6
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.40.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az6]]
      MapPublicIpOnLaunch: true
  PublicRouting6:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasAz6
    Properties: {SubnetId: !Ref Public6, RouteTableId: !Ref PublicRoutes}
  Private6:
    Type: AWS::EC2::Subnet
    Condition: HasAz6
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 192.168.120.0/21
      AvailabilityZoneId: !Join ["-", [!FindInMap [Regions, !Ref AWS::Region, Zones], az6]]
  PrivateRouting6:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Condition: HasAz6
    Properties: {SubnetId: !Ref Private6, RouteTableId: !Ref PrivateRoutes}

Outputs:
  VpcId: {Value: !Ref Vpc}
  DefaultVpcSecurityGroupId: {Value: !GetAtt Vpc.DefaultSecurityGroup}
  PrivateIsolatedSubnetId: {Value: !Ref Isolated}
  BastionIP: {Condition: HasBastion, Value: !GetAtt Bastion.PublicIp}
  BastionUser: {Condition: HasBastion, Value: ec2-user}

  Use1Az1PublicSubnetId: {Condition: Use1, Value: !Ref Public1}
  Use1Az1PrivateSubnetId: {Condition: Use1, Value: !Ref Private1}
  Use1Az2PublicSubnetId: {Condition: Use1, Value: !Ref Public2}
  Use1Az2PrivateSubnetId: {Condition: Use1, Value: !Ref Private2}
  Use1Az3PublicSubnetId: {Condition: Use1, Value: !Ref Public3}
  Use1Az3PrivateSubnetId: {Condition: Use1, Value: !Ref Private3}
  Use1Az4PublicSubnetId: {Condition: Use1, Value: !Ref Public4}
  Use1Az4PrivateSubnetId: {Condition: Use1, Value: !Ref Private4}
  Use1Az5PublicSubnetId: {Condition: Use1, Value: !Ref Public5}
  Use1Az5PrivateSubnetId: {Condition: Use1, Value: !Ref Private5}
  Use1Az6PublicSubnetId: {Condition: Use1, Value: !Ref Public6}
  Use1Az6PrivateSubnetId: {Condition: Use1, Value: !Ref Private6}

  Use2Az1PublicSubnetId: {Condition: Use2, Value: !Ref Public1}
  Use2Az1PrivateSubnetId: {Condition: Use2, Value: !Ref Private1}
  Use2Az2PublicSubnetId: {Condition: Use2, Value: !Ref Public2}
  Use2Az2PrivateSubnetId: {Condition: Use2, Value: !Ref Private2}
  Use2Az3PublicSubnetId: {Condition: Use2, Value: !Ref Public3}
  Use2Az3PrivateSubnetId: {Condition: Use2, Value: !Ref Private3}

  Usw2Az1PublicSubnetId: {Condition: Usw2, Value: !Ref Public1}
  Usw2Az1PrivateSubnetId: {Condition: Usw2, Value: !Ref Private1}
  Usw2Az2PublicSubnetId: {Condition: Usw2, Value: !Ref Public2}
  Usw2Az2PrivateSubnetId: {Condition: Usw2, Value: !Ref Private2}
  Usw2Az3PublicSubnetId: {Condition: Usw2, Value: !Ref Public3}
  Usw2Az3PrivateSubnetId: {Condition: Usw2, Value: !Ref Private3}
  Usw2Az4PublicSubnetId: {Condition: Usw2, Value: !Ref Public4}
  Usw2Az4PrivateSubnetId: {Condition: Usw2, Value: !Ref Private4}

  Euw1Az1PublicSubnetId: {Condition: Euw1, Value: !Ref Public1}
  Euw1Az1PrivateSubnetId: {Condition: Euw1, Value: !Ref Private1}
  Euw1Az2PublicSubnetId: {Condition: Euw1, Value: !Ref Public2}
  Euw1Az2PrivateSubnetId: {Condition: Euw1, Value: !Ref Private2}
  Euw1Az3PublicSubnetId: {Condition: Euw1, Value: !Ref Public3}
  Euw1Az3PrivateSubnetId: {Condition: Euw1, Value: !Ref Private3}

  Euw2Az1PublicSubnetId: {Condition: Euw2, Value: !Ref Public1}
  Euw2Az1PrivateSubnetId: {Condition: Euw2, Value: !Ref Private1}
  Euw2Az2PublicSubnetId: {Condition: Euw2, Value: !Ref Public2}
  Euw2Az2PrivateSubnetId: {Condition: Euw2, Value: !Ref Private2}
  Euw2Az3PublicSubnetId: {Condition: Euw2, Value: !Ref Public3}
  Euw2Az3PrivateSubnetId: {Condition: Euw2, Value: !Ref Private3}

  Eun1Az1PublicSubnetId: {Condition: Eun1, Value: !Ref Public1}
  Eun1Az1PrivateSubnetId: {Condition: Eun1, Value: !Ref Private1}
  Eun1Az2PublicSubnetId: {Condition: Eun1, Value: !Ref Public2}
  Eun1Az2PrivateSubnetId: {Condition: Eun1, Value: !Ref Private2}
  Eun1Az3PublicSubnetId: {Condition: Eun1, Value: !Ref Public3}
  Eun1Az3PrivateSubnetId: {Condition: Eun1, Value: !Ref Private3}

  Apne1Az1PublicSubnetId: {Condition: Apne1, Value: !Ref Public1}
  Apne1Az1PrivateSubnetId: {Condition: Apne1, Value: !Ref Private1}
  Apne1Az2PublicSubnetId: {Condition: Apne1, Value: !Ref Public2}
  Apne1Az2PrivateSubnetId: {Condition: Apne1, Value: !Ref Private2}
  Apne1Az4PublicSubnetId: {Condition: Apne1, Value: !Ref Public4}
  Apne1Az4PrivateSubnetId: {Condition: Apne1, Value: !Ref Private4}

  Apne2Az1PublicSubnetId: {Condition: Apne2, Value: !Ref Public1}
  Apne2Az1PrivateSubnetId: {Condition: Apne2, Value: !Ref Private1}
  Apne2Az2PublicSubnetId: {Condition: Apne2, Value: !Ref Public2}
  Apne2Az2PrivateSubnetId: {Condition: Apne2, Value: !Ref Private2}
  Apne2Az3PublicSubnetId: {Condition: Apne2, Value: !Ref Public3}
  Apne2Az3PrivateSubnetId: {Condition: Apne2, Value: !Ref Private3}
  Apne2Az4PublicSubnetId: {Condition: Apne2, Value: !Ref Public4}
  Apne2Az4PrivateSubnetId: {Condition: Apne2, Value: !Ref Private4}

  Apse2Az1PublicSubnetId: {Condition: Apse2, Value: !Ref Public1}
  Apse2Az1PrivateSubnetId: {Condition: Apse2, Value: !Ref Private1}
  Apse2Az2PublicSubnetId: {Condition: Apse2, Value: !Ref Public2}
  Apse2Az2PrivateSubnetId: {Condition: Apse2, Value: !Ref Private2}
  Apse2Az3PublicSubnetId: {Condition: Apse2, Value: !Ref Public3}
  Apse2Az3PrivateSubnetId: {Condition: Apse2, Value: !Ref Private3}
