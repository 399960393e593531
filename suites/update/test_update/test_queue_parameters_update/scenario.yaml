description: A change to a queue replaces that queue's nodes and no others, as its update strategy says.
requires: scheduler == "slurm"
variants:
  strategy: [DRAIN, TERMINATE]
estimate: 75m
timeout: 3h
peak_instances: 5
vars:
  # Only labels on the local target. Elsewhere, the first steps replace them.
  new_ami: ami-00000000000000000
  old_gib: 40
cluster:
  config: pcluster.config.yaml
  vars: {update_strategy: "", queue1_gib: 0, queue2_ami: "", min_count: 1}
steps:
  - name: copy the cluster's AMI
    if: target_has.aws_api
    use: copy-ami.yaml
    capture: {old_ami: result.source, new_ami: result.copy}
  # A volume cannot be smaller than the AMI, which grows from release to release.
  - name: measure the root volume
    if: target_has.aws_api
    use: root-volume.yaml
    with: {queue: queue1}
    capture: {old_gib: result.gib}

  - name: a larger root volume replaces the nodes of queue1
    steps:
      - {use: ids.yaml, capture: {before: result}}
      - update_cluster:
          vars: {update_strategy: "{{ strategy }}", queue1_gib: "{{ old_gib + 5 }}"}
      - name: Chef logged the strategy and queue1 alone
        if: target_has.real_images
        run: sudo cat /var/log/chef-client.log
        expect:
          - stdout is matching("Queue update strategy is [(]?" ~ strategy)
          - '"Adding queue (queue1) to list of queue to be updated" in stdout'
          - '"Adding queue (queue2) to list of queue to be updated" not in stdout'
      - name: the static node of queue1 is new
        use: ids.yaml
        expect: result.queue1 | length == 1 and result.queue1 != before.queue1
        eventually: {within: 10m, every: 2s}
      - use: await-nodes.yaml
        with: {which: "--partition=queue1,queue2", states: [idle, idle~], within: 10m}
      - name: that of queue2 is not
        use: ids.yaml
        expect: result.queue2 == before.queue2
      - name: the new node's volume is 5 GiB larger
        if: target_has.aws_api
        use: root-volume.yaml
        with: {queue: queue1}
        expect: result.gib == old_gib + 5

  - name: a new AMI is refused without a strategy
    update_cluster:
      vars: {update_strategy: "", queue2_ami: "{{ new_ami }}"}
      expect_failure: QueueUpdateStrategy must be set
    expect:
      - reply.message == "Update failure"
      - '"All compute nodes must be stopped or QueueUpdateStrategy must be set" in reply.updateValidationErrors[0].message'

  - name: a new AMI replaces the busy nodes of queue2
    steps:
      - use: submit.yaml
        with: {args: [--partition=queue1, --nodes=2, --wrap=srun sleep 3000]}
        capture: {job1: result.job}
      - use: submit.yaml
        with: {args: [--partition=queue2, --nodes=2, --wrap=srun sleep 3000]}
        capture: {job2: result.job}
      - {use: await-running.yaml, with: {job: "{{ job1 }}"}}
      - {use: await-running.yaml, with: {job: "{{ job2 }}"}}
      - {use: ids.yaml, capture: {before: result}}
      - update_cluster:
          vars: {queue2_ami: "{{ new_ami }}"}
      - name: Chef logged queue2
        if: target_has.real_images
        run: sudo cat /var/log/chef-client.log
        expect: '"Adding queue (queue2) to list of queue to be updated" in stdout'
      - name: DRAIN lets the job go on
        if: strategy == "DRAIN"
        steps:
          - use: await-nodes.yaml
            with: {which: --partition=queue2, states: [draining, draining!], within: 2m}
          - name: the job of queue2 still runs
            use: job.yaml
            with: {job: "{{ job2 }}"}
            expect: result.state == "RUNNING" and result.restarts == 0
          - name: its nodes are still the old ones
            use: ids.yaml
            expect: result.queue2 == before.queue2
          - name: requeue it
            env: {JOB: "{{ job2 }}"}
            run: scontrol requeue "$JOB"
      # Only facts that last: a state such as CONFIGURING can be over before the first look.
      - name: the job of queue2 is requeued
        use: job.yaml
        with: {job: "{{ job2 }}"}
        expect: result.restarts >= 1
        eventually: {within: 13m, every: 1s}
      - name: it runs again
        use: await-running.yaml
        with: {job: "{{ job2 }}"}
      # clustermgtd and the job may both launch a static node. The spare instance then runs on for some minutes.
      - name: both its nodes are new, and those of queue1 are not
        use: ids.yaml
        expect:
          - result.queue2 | difference(before.queue2) | length >= 2
          - result.queue1 == before.queue1
      - name: queue2 has the new AMI
        if: target_has.aws_api
        use: instances.yaml
        with: {tagged: {queue-name: queue2}}
        expect: result.images | unique | list == [new_ami]
      - name: queue1 has the old one
        if: target_has.aws_api
        use: instances.yaml
        with: {tagged: {queue-name: queue1}}
        expect: result.images == [old_ami, old_ami]
      - name: the job of queue1 was never disturbed
        use: job.yaml
        with: {job: "{{ job1 }}"}
        expect: result.state == "RUNNING" and result.restarts == 0
      - use: await-nodes.yaml
        with: {which: --partition=queue1, states: [mixed, allocated], within: 1m}
      - name: cancel the jobs
        run: scancel --me
      - use: await-nodes.yaml
        with: {which: --partition=queue1, states: [idle]}
      - name: queue1 keeps its nodes when they fall idle
        use: ids.yaml
        expect: result.queue1 == before.queue1

  - name: only TERMINATE may remove static nodes
    steps:
      - use: submit.yaml
        with: {args: [--partition=queue1, --nodes=1, --wrap=srun sleep 3000]}
        capture: {job3: result.job}
      - name: the job runs on the static node of queue1
        use: await-running.yaml
        with: {job: "{{ job3 }}"}
        expect: result.nodes == "queue1-st-compute-1"
      - name: under DRAIN
        if: strategy == "DRAIN"
        steps:
          - name: DRAIN is refused
            update_cluster:
              vars: {min_count: 0}
              expect_failure: QueueUpdateStrategy must be set to TERMINATE
            expect:
              - reply.message == "Update failure"
              - '"QueueUpdateStrategy must be set to TERMINATE" in reply.updateValidationErrors[0].message'
          - name: the job goes on
            use: job.yaml
            with: {job: "{{ job3 }}"}
            expect: result.state == "RUNNING" and result.restarts == 0
      - name: under TERMINATE
        if: strategy == "TERMINATE"
        steps:
          - update_cluster:
              vars: {min_count: 0}
          - name: no static node remains, and four dynamic ones do
            run: sinfo --noheader --Node --format %N
            expect: stdout | find_all("-(st|dy)-") == ["dy", "dy", "dy", "dy"]
          - name: the job runs again, on a dynamic node
            use: job.yaml
            with: {job: "{{ job3 }}"}
            expect: result.state == "RUNNING" and result.nodes.startswith("queue1-dy-")
            eventually: {within: 13m, every: 1s}

  - name: no node failed to boot
    if: target_has.node_daemons
    run: sudo cat /var/log/parallelcluster/clustermgtd
    expect: '"Node bootstrap error" not in stdout'
on_failure:
  - run: sinfo --Node --long; scontrol show job
  - collect: [/var/log/slurmctld.log, /var/log/chef-client.log, /var/log/parallelcluster/*]
finally:
  - run: scancel --me
