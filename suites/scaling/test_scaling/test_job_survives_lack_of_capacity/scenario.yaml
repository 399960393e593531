description: A job whose node cannot be launched moves to another compute resource, and the first comes back later.
requires: scheduler == "slurm" and target_has.node_daemons
estimate: 40m
timeout: 2h
peak_instances: 3
vars:
  other_instance: '{{ "t4g.large" if instance_facts.architecture == "arm64" else "t3.large" }}'
  in_time: '{{ "15m" if target_has.real_images else "2m" }}'
cluster:
  config: pcluster.config.yaml
steps:
  - {use: capacity.yaml, with: {available: false}}
  - use: submit.yaml
    with: {args: [--nodes=1, --wrap=srun hostname]}
    capture: {job: result.job}
  - name: the compute resource is disabled, and its nodes say why
    eventually: {within: "{{ in_time }}", every: 1s}
    steps:
      - use: slurm-node.yaml
        with: {name: queue-dy-scarce-1}
        expect: result.reason.startswith("(Code:InsufficientInstanceCapacity)Failure when resuming nodes")
      - use: slurm-node.yaml
        with: {name: queue-dy-scarce-2}
        expect: result.reason.startswith("(Code:InsufficientInstanceCapacity)Temporarily disabling node")
  - {use: capacity.yaml, with: {available: true}}
  - name: the job runs to its end on the other compute resource
    use: job.yaml
    with: {job: "{{ job }}"}
    expect: result.state == "COMPLETED" and result.nodes == "queue-dy-plenty-1"
    eventually: {within: "{{ in_time }}", every: 1s}
  - name: the disabled nodes come back
    use: await-nodes.yaml
    with: {which: "--nodes=queue-dy-scarce-[1-2]", states: [idle~], within: "{{ in_time }}"}
  - name: and a job runs on one
    use: run-job.yaml
    with: {args: [--constraint=scarce, --wrap=srun hostname], within: "{{ in_time }}"}
    expect: result.output.startswith("queue-dy-scarce-")
on_failure:
  - run: sinfo --all --Node --long; scontrol show job
  - collect: [/var/log/slurmctld.log, /var/log/parallelcluster/*]
finally:
  - run: scancel --me
