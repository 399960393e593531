AWSTemplateFormatVersion: "2010-09-09"
Description: A private bucket for one run's scripts and large templates. It is emptied before the stack is deleted.

Resources:
  Bucket:
    Type: AWS::S3::Bucket
    Properties:
      PublicAccessBlockConfiguration:
        BlockPublicAcls: true
        BlockPublicPolicy: true
        IgnorePublicAcls: true
        RestrictPublicBuckets: true

Outputs:
  BucketName:
    Value: !Ref Bucket
