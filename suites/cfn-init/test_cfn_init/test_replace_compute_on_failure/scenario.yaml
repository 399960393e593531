description: A compute node whose bootstrap fails is removed.
requires: scheduler == "slurm"
estimate: 25m
timeout: 90m
peak_instances: 2
files:
  post_install: post_install.sh
cluster:
  config: pcluster.config.yaml
steps:
  - use: submit.yaml
    with:
      args: [--wrap=sleep 1]
  # The script waits for us, so that the node cannot come and go between two looks.
  - name: a node reaches its OnNodeConfigured script
    run: ls /shared
    expect: '"waiting" in stdout | lines'
    eventually: {within: 15m, every: 1s}
  - name: it is the one compute instance
    list_nodes: compute
    capture:
      ids: result | map(attribute="id") | list
    expect: ids | length == 1
  - name: let the script fail
    run: touch /shared/go
  - name: the instance is removed
    list_nodes: compute
    expect: ids[0] not in result | map(attribute="id") | list
    eventually: {within: 5m, every: 3s}
  - name: it is terminated, and not just stopped
    if: target_has.aws_api
    node: runner
    env: {INSTANCE: "{{ ids[0] }}"}
    run: aws ec2 describe-instances --instance-ids "$INSTANCE" --query 'Reservations[].Instances[].State.Name' --output text
    expect: stdout | trim in ["shutting-down", "terminated"]
on_failure:
  - collect: [/var/log/slurmctld.log, /var/log/parallelcluster/*]
finally:
  # Otherwise Slurm goes on launching nodes for the job.
  - run: scancel --me
