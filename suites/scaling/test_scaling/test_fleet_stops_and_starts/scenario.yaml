description: A stopped fleet has no instance and takes no job. Started again, it works. Without clustermgtd, a node that is down ends itself.
requires: scheduler == "slurm" and target_has.node_daemons
estimate: 45m
timeout: 2h
peak_instances: 3
cluster:
  config: pcluster.config.yaml
steps:
  - name: a job keeps a static and a dynamic node busy
    use: submit.yaml
    with: {args: [--nodes=2, --no-requeue, --wrap=srun sleep 3000]}
    capture: {job: result.job}
  - {use: await-running.yaml, with: {job: "{{ job }}"}}
  - {use: fleet.yaml, with: {action: stop, within: '{{ "10m" if target_has.real_images else "90s" }}'}}
  - name: a stopped fleet takes no job
    run: sbatch --wrap=true
    expect:
      - exit_code != 0
      - '"Required partition not available" in stderr'
  - {use: fleet.yaml, with: {action: start, within: '{{ "10m" if target_has.real_images else "2m" }}'}}
  - name: a job runs again
    use: run-job.yaml
    with: {args: [--nodes=1, --wrap=srun hostname]}
    expect: result.output | trim == "queue-st-compute-1"
  - use: no-daemon-errors.yaml

  - name: clustermgtd hangs, and the static node is set down
    run: |
      sudo pkill -STOP --full 'bin/[c]lustermgtd'
      sudo -i scontrol update nodename=queue-st-compute-1 state=down reason=test
  - name: computemgtd terminates its instance
    list_nodes: compute
    expect: result == []
    eventually: {within: '{{ "15m" if target_has.real_images else "3m" }}', every: 10s}
on_failure:
  - run: sinfo --all --Node --long; scontrol show job
  - collect: [/var/log/slurmctld.log, /var/log/parallelcluster/*]
finally:
  - run: scancel --me
