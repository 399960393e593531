AWSTemplateFormatVersion: "2010-09-09"
Description: One zone's public and private subnet, in the VPC of vpc.yaml.

Parameters:
  AvailabilityZoneId:
    Type: String
  Index:
    Description: The zone's position in its region, which keeps its addresses apart from the other zones'.
    Type: String
    AllowedValues: ["0", "1", "2", "3", "4", "5", "6", "7"]
  VpcId:
    Type: String
  PublicRouteTableId:
    Type: String
  PrivateRouteTableId:
    Type: String

Mappings:
  Blocks:
    "0": {Public: 10.0.0.0/24, Private: 10.0.128.0/20}
    "1": {Public: 10.0.1.0/24, Private: 10.0.144.0/20}
    "2": {Public: 10.0.2.0/24, Private: 10.0.160.0/20}
    "3": {Public: 10.0.3.0/24, Private: 10.0.176.0/20}
    "4": {Public: 10.0.4.0/24, Private: 10.0.192.0/20}
    "5": {Public: 10.0.5.0/24, Private: 10.0.208.0/20}
    "6": {Public: 10.0.6.0/24, Private: 10.0.224.0/20}
    "7": {Public: 10.0.7.0/24, Private: 10.0.240.0/20}

Resources:
  PublicSubnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref VpcId
      AvailabilityZoneId: !Ref AvailabilityZoneId
      CidrBlock: !FindInMap [Blocks, !Ref Index, Public]
      MapPublicIpOnLaunch: true
      Tags: [{Key: Name, Value: !Sub "${AWS::StackName}-public"}]
  PublicRouting:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties:
      SubnetId: !Ref PublicSubnet
      RouteTableId: !Ref PublicRouteTableId

  PrivateSubnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref VpcId
      AvailabilityZoneId: !Ref AvailabilityZoneId
      CidrBlock: !FindInMap [Blocks, !Ref Index, Private]
      Tags: [{Key: Name, Value: !Sub "${AWS::StackName}-private"}]
  PrivateRouting:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties:
      SubnetId: !Ref PrivateSubnet
      RouteTableId: !Ref PrivateRouteTableId

Outputs:
  PublicSubnetId:
    Value: !Ref PublicSubnet
  PrivateSubnetId:
    Value: !Ref PrivateSubnet
