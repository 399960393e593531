description: The prolog's GPU check runs only where it is enabled and there is a GPU, and its failure drains the node.
requires: >-
  target_has.real_hardware and scheduler == "slurm" and instance is matching("^[gp][0-9]")
  and (capacity_block or instance is not matching("^p[56]"))
estimate: 45m
timeout: 2h
peak_instances:
  "{{ instance }}": "{{ 2 if capacity_block else 4 }}"
  '{{ "m6g.xlarge" if instance is matching("^(g5g|p6e-gb)") else "c5.xlarge" }}': "{{ 1 if capacity_block else 5 }}"
vars:
  no_gpu: '{{ "m6g.xlarge" if instance_facts.architecture == "arm64" else "c5.xlarge" }}'
  # queue-1 enables the check, and queue-2 does not. `own` is the compute resource's setting.
  matrix:
    - {queue: queue-1, number: 1, kind: dy, gpu: true, own: disabled, runs: false}
    - {queue: queue-1, number: 2, kind: dy, gpu: true, own: enabled, runs: true}
    - {queue: queue-1, number: 3, kind: st, gpu: true, own: unset, runs: true}
    - {queue: queue-1, number: 4, kind: dy, gpu: false, own: disabled, runs: false}
    - {queue: queue-1, number: 5, kind: dy, gpu: false, own: enabled, runs: false}
    - {queue: queue-1, number: 6, kind: dy, gpu: false, own: unset, runs: false}
    - {queue: queue-2, number: 1, kind: dy, gpu: true, own: enabled, runs: true}
    - {queue: queue-2, number: 2, kind: dy, gpu: false, own: enabled, runs: false}
  log: /var/log/parallelcluster/slurm_health_check.log
cluster:
  config: pcluster.config.yaml
steps:
  - name: the check runs where the matrix says
    if: not capacity_block
    use: matrix.yaml
  - name: a failing check drains its node, until it passes again
    if: not capacity_block
    use: failing-check.yaml
    with: {name: queue-1-st-compute-resource-3-1}
  - name: the check passes on a capacity block
    if: capacity_block
    use: capacity-block.yaml
on_failure:
  - collect: [/var/log/slurmctld.log, /var/log/parallelcluster/*]
  - node: compute
    collect: [/var/log/parallelcluster/slurm_health_check.log]
finally:
  - name: restore the real check
    run: bash set-check.sh restore
