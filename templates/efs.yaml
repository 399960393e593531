AWSTemplateFormatVersion: "2010-09-09"
Description: >-
  Three EFS file systems with mount targets in one or two zones. One takes any client, one only TLS, and one only TLS
  with this account's IAM credentials.

Parameters:
  VpcId:
    Type: String
  VpcCidr:
    Description: The addresses that may mount.
    Type: String
    Default: 10.0.0.0/16
  SubnetId:
    Description: With a Marker, it needs a way to the package repositories.
    Type: String
  SecondSubnetId:
    Description: A subnet in another zone, or empty.
    Type: String
    Default: ""
  Marker:
    Description: If given, an instance leaves a file with this name and content at the root of each file system.
    Type: String
    Default: ""
    AllowedPattern: "[A-Za-z0-9._-]*"
  WriterInstanceType:
    Type: String
    Default: t3.micro
  WriterImageId:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/ami-amazon-linux-latest/al2023-ami-kernel-default-x86_64

Conditions:
  HasSecondZone: !Not [!Equals [!Ref SecondSubnetId, ""]]
  HasMarker: !Not [!Equals [!Ref Marker, ""]]

Resources:
  MountTargetGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: NFS from the VPC
      VpcId: !Ref VpcId
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 2049, ToPort: 2049, CidrIp: !Ref VpcCidr}

  PlainFileSystem:
    Type: AWS::EFS::FileSystem
    Properties:
      Encrypted: true
  PlainMountTarget:
    Type: AWS::EFS::MountTarget
    Properties:
      FileSystemId: !Ref PlainFileSystem
      SubnetId: !Ref SubnetId
      SecurityGroups: [!Ref MountTargetGroup]
  PlainSecondMountTarget:
    Type: AWS::EFS::MountTarget
    Condition: HasSecondZone
    Properties:
      FileSystemId: !Ref PlainFileSystem
      SubnetId: !Ref SecondSubnetId
      SecurityGroups: [!Ref MountTargetGroup]

  # Once a file system has a policy, whatever the policy does not allow is denied.
  TlsFileSystem:
    Type: AWS::EFS::FileSystem
    Properties:
      Encrypted: true
      FileSystemPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: "*"}
            Action: [elasticfilesystem:ClientMount, elasticfilesystem:ClientWrite, elasticfilesystem:ClientRootAccess]
            Condition:
              Bool: {aws:SecureTransport: "true", elasticfilesystem:AccessedViaMountTarget: "true"}
  TlsMountTarget:
    Type: AWS::EFS::MountTarget
    Properties:
      FileSystemId: !Ref TlsFileSystem
      SubnetId: !Ref SubnetId
      SecurityGroups: [!Ref MountTargetGroup]
  TlsSecondMountTarget:
    Type: AWS::EFS::MountTarget
    Condition: HasSecondZone
    Properties:
      FileSystemId: !Ref TlsFileSystem
      SubnetId: !Ref SecondSubnetId
      SecurityGroups: [!Ref MountTargetGroup]

  IamFileSystem:
    Type: AWS::EFS::FileSystem
    Properties:
      Encrypted: true
      FileSystemPolicy:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {AWS: !Sub "arn:${AWS::Partition}:iam::${AWS::AccountId}:root"}
            Action: [elasticfilesystem:ClientMount, elasticfilesystem:ClientWrite, elasticfilesystem:ClientRootAccess]
            Condition:
              Bool: {aws:SecureTransport: "true"}
  IamMountTarget:
    Type: AWS::EFS::MountTarget
    Properties:
      FileSystemId: !Ref IamFileSystem
      SubnetId: !Ref SubnetId
      SecurityGroups: [!Ref MountTargetGroup]
  IamSecondMountTarget:
    Type: AWS::EFS::MountTarget
    Condition: HasSecondZone
    Properties:
      FileSystemId: !Ref IamFileSystem
      SubnetId: !Ref SecondSubnetId
      SecurityGroups: [!Ref MountTargetGroup]

  WriterRole:
    Type: AWS::IAM::Role
    Condition: HasMarker
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Principal: {Service: !Sub "ec2.${AWS::URLSuffix}"}
            Action: sts:AssumeRole
      Policies:
        - PolicyName: write
          PolicyDocument:
            Version: "2012-10-17"
            Statement:
              - Effect: Allow
                Action: [elasticfilesystem:ClientMount, elasticfilesystem:ClientWrite, elasticfilesystem:ClientRootAccess]
                Resource: !GetAtt IamFileSystem.Arn
  WriterProfile:
    Type: AWS::IAM::InstanceProfile
    Condition: HasMarker
    Properties:
      Roles: [!Ref WriterRole]
  Writer:
    Type: AWS::EC2::Instance
    Condition: HasMarker
    CreationPolicy:
      ResourceSignal: {Timeout: PT10M}
    Properties:
      ImageId: !Ref WriterImageId
      InstanceType: !Ref WriterInstanceType
      SubnetId: !Ref SubnetId
      IamInstanceProfile: !Ref WriterProfile
      UserData:
        Fn::Base64: !Sub |
          #!/bin/bash
          set -eux
          trap '/opt/aws/bin/cfn-signal -e $? --stack ${AWS::StackName} --resource Writer --region ${AWS::Region}' EXIT
          retry() { for _ in $(seq 20); do "$@" && return; sleep 5; done; false; }
          retry dnf -y install aws-cfn-bootstrap amazon-efs-utils
          # By address, since a new mount target's name can take 90 s to resolve.
          mark() {
            retry mount -t efs -o "$2" "$1:/" /mnt
            echo '${Marker}' > '/mnt/${Marker}'
            umount /mnt
          }
          mark ${PlainFileSystem} mounttargetip=${PlainMountTarget.IpAddress}
          mark ${TlsFileSystem} tls,mounttargetip=${TlsMountTarget.IpAddress}
          mark ${IamFileSystem} tls,iam,mounttargetip=${IamMountTarget.IpAddress}

Outputs:
  PlainFileSystemId:
    Value: !Ref PlainFileSystem
  TlsFileSystemId:
    Value: !Ref TlsFileSystem
  IamFileSystemId:
    Value: !Ref IamFileSystem
