Description: A stack that is shared.
Parameters:
  Uses: {Type: String, Default: ""}
Resources:
  Handle: {Type: AWS::CloudFormation::WaitConditionHandle}
Outputs:
  Id: {Value: !Ref Handle}
