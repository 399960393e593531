description: Jobs get the instances that they need and no more, by RunInstances and by CreateFleet, and idle ones go.
requires: scheduler == "slurm" and target_has.node_daemons
estimate: 30m
timeout: 90m
peak_instances: 6
cluster:
  config: pcluster.config.yaml
steps:
  - name: only the static node has an instance
    list_nodes: compute
    capture: {static: result | map(attribute="id") | list}
    expect: result | map(attribute="name") | list == ["single-st-compute-1"]
  # clustermgtd must leave a node alone while it boots.
  - name: a boot outlasts a round of clustermgtd
    if: target_has.fault_injection
    boot_delay: 12s
  - use: submit.yaml
    with: {args: [--partition=fleet, --nodes=2, --wrap=srun hostname]}
    capture: {job: result.job}
  - name: a job runs on the static node and two dynamic ones
    use: run-job.yaml
    with: {args: [--partition=single, --nodes=3, --wrap=srun hostname], within: '{{ "12m" if target_has.real_images else "2m" }}'}
    expect: result.output | lines | sort == ["single-dy-compute-1", "single-dy-compute-2", "single-st-compute-1"]
  - name: the other job ends too, at its first try
    use: job.yaml
    with: {job: "{{ job }}"}
    expect: result.state == "COMPLETED" and result.restarts == 0
    eventually: {within: '{{ "5m" if target_has.real_images else "1m" }}', every: 1s}
  - name: no instance was launched in vain
    node: runner
    env: {CLUSTER: "{{ cluster.clusterName }}"}
    run: |
      aws ec2 describe-instances --query 'Reservations[].Instances[].InstanceType' --output json --filters \
        "Name=tag:parallelcluster:cluster-name,Values=$CLUSTER" Name=tag:parallelcluster:node-type,Values=Compute
    expect: stdout | from_json == [instance] * 5
  - name: the dynamic nodes stay while they are not yet idle for a minute
    run: sinfo --noheader --Node --partition=single --format %T
    expect: stdout | lines | select("==", "idle") | list | length == 3
    eventually: {within: 20s, every: 1s}

  - name: then they are powered down
    use: await-nodes.yaml
    with: {which: "--nodes=single-dy-compute-[1-3],fleet-dy-compute-[1-3]", states: [idle~], within: '{{ "8m" if target_has.real_images else "2m" }}'}
  - name: their instances are gone, and the static node's is not
    list_nodes: compute
    expect: result | map(attribute="id") | list == static
  - name: a node that is powered down forgets its address
    use: slurm-node.yaml
    with: {name: single-dy-compute-1}
    expect: result.address == "single-dy-compute-1"
  - use: no-daemon-errors.yaml
on_failure:
  - run: sinfo --all --Node --long; scontrol show job
  - collect: [/var/log/slurmctld.log, /var/log/parallelcluster/*]
finally:
  - run: scancel --me
