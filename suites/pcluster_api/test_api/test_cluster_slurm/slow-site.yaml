AWSTemplateFormatVersion: "2010-09-09"
Description: A site that takes two seconds to answer, and has every page but those that are called missing.

Resources:
  # It may write no logs, so no log group is left behind.
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument:
        Version: "2012-10-17"
        Statement: [{Effect: Allow, Action: "sts:AssumeRole", Principal: {Service: lambda.amazonaws.com}}]
  Function:
    Type: AWS::Lambda::Function
    Properties:
      Role: !GetAtt Role.Arn
      Runtime: python3.13
      Handler: index.answer
      Timeout: 10
      Code:
        ZipFile: |
          import time

          def answer(request, context):
              time.sleep(2)
              return {"statusCode": 404 if request["rawPath"].endswith("/missing") else 200, "body": "true"}
  Site:
    Type: AWS::ApiGatewayV2::Api
    Properties:
      Name: !Ref AWS::StackName
      ProtocolType: HTTP
      Target: !GetAtt Function.Arn
  Invocation:
    Type: AWS::Lambda::Permission
    Properties:
      FunctionName: !Ref Function
      Action: lambda:InvokeFunction
      Principal: apigateway.amazonaws.com
      SourceArn: !Sub arn:${AWS::Partition}:execute-api:${AWS::Region}:${AWS::AccountId}:${Site}/*

Outputs:
  Url:
    Value: !GetAtt Site.ApiEndpoint
