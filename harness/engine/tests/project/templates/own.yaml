Description: A stack that is one cell's own.
Parameters:
  Uses: {Type: String, Default: ""}
Resources:
  Handle: {Type: AWS::CloudFormation::WaitConditionHandle}
Outputs:
  Id: {Value: !Ref Handle}
