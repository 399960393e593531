Description: >-
  Holds nothing but a run's tags, by which `shakedown clean --expired` finds the stacks of an external command.
Resources:
  Nothing:
    Type: AWS::CloudFormation::WaitConditionHandle
