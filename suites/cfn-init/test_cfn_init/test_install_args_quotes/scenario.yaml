description: Arguments with spaces reach the custom actions of head and compute nodes whole.
requires: scheduler == "slurm"
estimate: 20m
timeout: 1h
peak_instances: 2
files:
  record_args: record_args.sh
cluster:
  config: pcluster.config.yaml
steps:
  - name: the cluster is up
    describe_cluster: {}
    expect:
      - cluster.clusterStatus == "CREATE_COMPLETE"
      - cluster.headNode.state == "running"
      - cluster.computeFleetStatus == "RUNNING"
  - name: both actions got the three arguments
    for_each: '["head", "compute"]'
    node: "{{ item }}"
    run: cat /var/log/custom-action-args
    expect: stdout | lines == ["[R curl wget][arg2][arg3 arg3]", "[R curl wget][arg2][arg3 arg3]"]
