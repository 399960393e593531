description: When the head node's OnNodeStart script fails, so does the creation, and every report says why.
requires: scheduler == "slurm"
estimate: 15m
timeout: 1h
peak_instances: 1
files:
  pre_install: pre_install.sh
cluster:
  config: pcluster.config.yaml
  expect_failure: true
steps:
  - name: the creation failed, and was not just refused
    expect: cluster is not none and cluster.clusterStatus == "CREATE_FAILED"
  - name: the head node is running
    run: hostname
    expect: cluster.headNode.state == "running"
  - name: cfn-init's log names the script
    if: target_has.real_images
    run: sudo cat /var/log/cfn-init.log
    expect: ("Failed to execute OnNodeStart script 1 " ~ files.pre_install.s3) in stdout
  - name: the wait condition's event gives the return code, and not the URL
    if: target_has.real_images
    node: runner
    env: {STACK: "{{ cluster.cloudformationStackArn }}"}
    run: aws cloudformation describe-stack-events --stack-name "$STACK" --query StackEvents --output json
    capture:
      reason: >-
        stdout | from_json
        | selectattr("ResourceType", "==", "AWS::CloudFormation::WaitCondition")
        | selectattr("ResourceStatus", "==", "CREATE_FAILED")
        | map(attribute="ResourceStatusReason") | join
    expect:
      - '"Failed to execute OnNodeStart script 1, return code: 1." in reason'
      - files.pre_install.key not in reason
  - name: the description has that one failure
    expect: >-
      cluster.failures == [
        {"failureCode": "OnNodeStartExecutionFailure", "failureReason": "Failed to execute OnNodeStart script."}
      ]
