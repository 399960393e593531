# SYNTHETIC: invented, and never recorded from AWS.
# Their source: the cookbook's custom_action_executor.py, and pcluster's cluster_resources.py.
test: create/test_create.py::test_cluster_creation_with_problematic_preinstall_script
cell: {regions: eu-west-1, instances: m6g.xlarge, oss: alinux2023, schedulers: slurm}
facts:
  url: config.HeadNode.CustomActions.OnNodeStart.Script if config else ""
  reason: '"Failed to execute OnNodeStart script 1, return code: 1."'
replies:
  - to: describe-cluster
    code: 1
    json: |
      cloudformationStackArn: arn
      clusterStatus: CREATE_FAILED
      headNode: {state: running}
      failures: [{failureCode: OnNodeStartExecutionFailure, failureReason: Failed to execute OnNodeStart script.}]
  - {to: hostname, text: "ip-10-0-0-5\n"}
  - {to: cfn-init.log, text: "[ERROR] Failed to execute OnNodeStart script 1 {{ url }}, return code: 1.\n"}
  - to: describe-stack-events
    json: |
      - {ResourceType: AWS::CloudFormation::Stack, ResourceStatus: CREATE_FAILED, ResourceStatusReason: A resource failed.}
      - ResourceType: AWS::CloudFormation::WaitCondition
        ResourceStatus: CREATE_FAILED
        ResourceStatusReason: "WaitCondition received failed message: '{{ reason }}' for uniqueId: i-head"
      - {ResourceType: AWS::CloudFormation::WaitCondition, ResourceStatus: CREATE_IN_PROGRESS}
cases:
  - name: healthy
  - name: healthy on an OS that the newest release has dropped
    cell: {oss: alinux2}
  - name: the log lacks the URL
    facts: {url: '""'}
    fails: {step: cfn-init's log names the script, saying: Failed to execute OnNodeStart script 1}
  - name: the event has no return code
    facts: {reason: '"Failed to bootstrap."'}
    fails: {step: "the wait condition's event gives the return code, and not the URL", saying: Failed to bootstrap}
  - name: the event gives the URL away
    facts: {reason: '"Failed to execute OnNodeStart script 1, return code: 1. " ~ url'}
    fails: {step: "the wait condition's event gives the return code, and not the URL", saying: not in reason}
