AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  The VPC of one run in one region. Its one NAT gateway serves every zone, since a region has only five elastic IPs
  by default. subnets.yaml adds a zone.

Parameters:
  NatZoneId:
    Description: The zone of the NAT gateway. By default, the region's first.
    Type: String
    Default: ""

Conditions:
  HasNatZone: !Not [!Equals [!Ref NatZoneId, ""]]

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 10.0.0.0/16
      EnableDnsHostnames: true
      EnableDnsSupport: true
      Tags: [{Key: Name, Value: !Ref AWS::StackName}]

  Gateway:
    Type: AWS::EC2::InternetGateway
  GatewayAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties:
      VpcId: !Ref Vpc
      InternetGatewayId: !Ref Gateway
  PublicRouteTable:
    Type: AWS::EC2::RouteTable
    Properties:
      VpcId: !Ref Vpc
  PublicRoute:
    Type: AWS::EC2::Route
    DependsOn: GatewayAttachment
    Properties:
      RouteTableId: !Ref PublicRouteTable
      DestinationCidrBlock: 0.0.0.0/0
      GatewayId: !Ref Gateway

  NatSubnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      CidrBlock: 10.0.127.0/28
      AvailabilityZoneId: !If [HasNatZone, !Ref NatZoneId, !Ref AWS::NoValue]
      AvailabilityZone: !If [HasNatZone, !Ref AWS::NoValue, !Select [0, !GetAZs ""]]
  NatSubnetRouting:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties:
      SubnetId: !Ref NatSubnet
      RouteTableId: !Ref PublicRouteTable
  NatAddress:
    Type: AWS::EC2::EIP
    # The gateway cannot be detached while an address is mapped.
    DependsOn: GatewayAttachment
    Properties:
      Domain: vpc
  Nat:
    Type: AWS::EC2::NatGateway
    Properties:
      SubnetId: !Ref NatSubnet
      AllocationId: !GetAtt NatAddress.AllocationId
  PrivateRouteTable:
    Type: AWS::EC2::RouteTable
    Properties:
      VpcId: !Ref Vpc
  PrivateRoute:
    Type: AWS::EC2::Route
    Properties:
      RouteTableId: !Ref PrivateRouteTable
      DestinationCidrBlock: 0.0.0.0/0
      NatGatewayId: !Ref Nat

  # Free, and keeps packages and scripts off the NAT gateway, which charges by the gigabyte.
  S3Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Properties:
      VpcId: !Ref Vpc
      VpcEndpointType: Gateway
      ServiceName: !Sub com.amazonaws.${AWS::Region}.s3
      RouteTableIds: [!Ref PrivateRouteTable]

Outputs:
  VpcId:
    Value: !Ref Vpc
  VpcCidr:
    Value: 10.0.0.0/16
  PublicRouteTableId:
    Value: !Ref PublicRouteTable
  PrivateRouteTableId:
    Value: !Ref PrivateRouteTable
