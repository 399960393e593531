AWSTemplateFormatVersion: "2010-09-09"
Description: An FSx for Lustre file system, with or without EFA. Every node that mounts it joins the client group.

Parameters:
  VpcId:
    Type: String
  SubnetId:
    Description: With EFA, the clients must be in this subnet's zone.
    Type: String
  Efa:
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]

Conditions:
  HasEfa: !Equals [!Ref Efa, "true"]

Resources:
  ServerGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Lustre servers
      VpcId: !Ref VpcId
  ClientGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Lustre clients
      VpcId: !Ref VpcId

  # EFA's traffic is not IP, so only a rule for all protocols that names a group lets it pass, in either direction.
  ServerFromServer:
    Type: AWS::EC2::SecurityGroupIngress
    Properties: {IpProtocol: "-1", GroupId: !Ref ServerGroup, SourceSecurityGroupId: !Ref ServerGroup}
  ServerToServer:
    Type: AWS::EC2::SecurityGroupEgress
    Properties: {IpProtocol: "-1", GroupId: !Ref ServerGroup, DestinationSecurityGroupId: !Ref ServerGroup}
  ServerFromClient:
    Type: AWS::EC2::SecurityGroupIngress
    Properties: {IpProtocol: "-1", GroupId: !Ref ServerGroup, SourceSecurityGroupId: !Ref ClientGroup}
  ServerToClient:
    Type: AWS::EC2::SecurityGroupEgress
    Properties: {IpProtocol: "-1", GroupId: !Ref ServerGroup, DestinationSecurityGroupId: !Ref ClientGroup}
  ClientFromServer:
    Type: AWS::EC2::SecurityGroupIngress
    Properties: {IpProtocol: "-1", GroupId: !Ref ClientGroup, SourceSecurityGroupId: !Ref ServerGroup}
  ClientToServer:
    Type: AWS::EC2::SecurityGroupEgress
    Properties: {IpProtocol: "-1", GroupId: !Ref ClientGroup, DestinationSecurityGroupId: !Ref ServerGroup}
  ClientFromClient:
    Type: AWS::EC2::SecurityGroupIngress
    Properties: {IpProtocol: "-1", GroupId: !Ref ClientGroup, SourceSecurityGroupId: !Ref ClientGroup}
  ClientToClient:
    Type: AWS::EC2::SecurityGroupEgress
    Properties: {IpProtocol: "-1", GroupId: !Ref ClientGroup, DestinationSecurityGroupId: !Ref ClientGroup}

  FileSystem:
    Type: AWS::FSx::FileSystem
    # FSx refuses a group in which its servers cannot reach each other.
    DependsOn: [ServerFromServer, ServerToServer]
    Properties:
      FileSystemType: LUSTRE
      FileSystemTypeVersion: "2.15"
      SubnetIds: [!Ref SubnetId]
      SecurityGroupIds: [!Ref ServerGroup]
      # The smallest of each kind.
      StorageCapacity: !If [HasEfa, 4800, 1200]
      LustreConfiguration: !If
        - HasEfa
        - DeploymentType: PERSISTENT_2
          PerUnitStorageThroughput: 1000
          EfaEnabled: true
          MetadataConfiguration: {Mode: AUTOMATIC}
          AutomaticBackupRetentionDays: 0
        - DeploymentType: SCRATCH_2

Outputs:
  FileSystemId:
    Value: !Ref FileSystem
  ClientSecurityGroupId:
    Value: !Ref ClientGroup
  ServerSecurityGroupId:
    Value: !Ref ServerGroup
