AWSTemplateFormatVersion: "2010-09-09"
Description: A managed policy that lets its holder read one bucket.

Parameters:
  BucketName:
    Type: String

Resources:
  Policy:
    Type: AWS::IAM::ManagedPolicy
    Properties:
      PolicyDocument:
        Version: "2012-10-17"
        Statement:
          - Effect: Allow
            Action: [s3:GetObject, s3:GetBucketLocation, s3:ListBucket]
            Resource:
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}
              - !Sub arn:${AWS::Partition}:s3:::${BucketName}/*

Outputs:
  PolicyArn:
    Value: !Ref Policy
