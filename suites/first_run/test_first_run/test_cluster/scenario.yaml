description: A cluster of two small nodes is created, reached, updated and deleted.
requires: scheduler == "slurm"
estimate: 25m
timeout: 1h
peak_instances: 2
cluster:
  config: pcluster.config.yaml
  vars: {max_count: 1}
steps:
  - name: a job runs
    run: srun hostname
    timeout: 5m
    capture: {ran_on: stdout | trim}
  - name: its node is reached through the head node
    node: compute
    run: "true"
    expect: node.name == ran_on
  - update_cluster: {vars: {max_count: 2}}
  - name: Slurm has the new node
    run: sinfo --noheader --Node --format %N
    expect: stdout | lines | length == 2
    eventually: {within: 2m}
