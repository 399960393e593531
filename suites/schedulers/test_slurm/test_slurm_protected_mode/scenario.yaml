description: Nodes that keep failing to boot stop their queue and no other, and a restart of the fleet mends it.
requires: scheduler == "slurm" and target_has.node_daemons
estimate: 50m
timeout: 2h
peak_instances: 4
files:
  pre_install: pre_install.sh
cluster:
  config: pcluster.config.yaml
steps:
  - name: three failures are to stop a queue
    run: echo 'protected_failure_count = 3' | sudo tee -a /etc/parallelcluster/slurm_plugin/parallelcluster_clustermgtd.conf
  - name: a job asks for two nodes that cannot boot
    use: submit.yaml
    with: {args: [--partition=broken, --nodes=2, --wrap=srun hostname]}
    capture: {job: result.job}
  - name: their queue stops, and the other does not
    run: sinfo --all --noheader --format '%R %a'
    expect: stdout | lines | sort == ["broken inactive", "working up"]
    eventually: {within: '{{ "25m" if target_has.real_images else "3m" }}', every: 1s}
  - name: it took two rounds of launches
    run: sudo cat /var/log/parallelcluster/clustermgtd
    expect:
      - stdout | find_all("Node bootstrap error") | length >= 3
      - '"Setting cluster into protected mode" in stdout'
    eventually: {within: 1m, every: 1s}
  - name: the fleet is protected
    node: runner
    env: {CLUSTER: "{{ cluster.clusterName }}"}
    run: pcluster describe-compute-fleet --cluster-name "$CLUSTER"
    expect: (stdout | from_json).status == "PROTECTED"
    eventually: {within: 2m, every: 3s}
  - name: a job runs in the other queue
    use: run-job.yaml
    with: {args: [--partition=working, --wrap=srun hostname]}
    expect: result.output | trim == "working-st-compute-1"

  - name: mend the script
    node: runner
    env: {SCRIPT: "{{ files.pre_install.s3 }}"}
    run: printf '#!/bin/bash\n' | aws s3 cp - "$SCRIPT"
  - {use: fleet.yaml, with: {action: stop}}
  - {use: fleet.yaml, with: {action: start}}
  - name: the job that waited runs to its end
    use: job.yaml
    with: {job: "{{ job }}"}
    expect: result.state == "COMPLETED"
    eventually: {within: '{{ "15m" if target_has.real_images else "2m" }}', every: 1s}
on_failure:
  - run: sinfo --all --Node --long; scontrol show job
  - collect: [/var/log/slurmctld.log, /var/log/parallelcluster/*]
finally:
  - run: scancel --me
