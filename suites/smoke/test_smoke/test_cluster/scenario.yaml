description: A three-node Slurm cluster runs an MPI job on two nodes, and every node shares /shared.
requires: scheduler == "slurm"
estimate: 15m
timeout: 1h
peak_instances: 3
cluster:
  config: pcluster.config.yaml
steps:
  - name: an MPI job runs on both compute nodes
    use: mpi-ring.yaml
  - name: the head node writes a file
    run: echo head > /shared/head
  - name: each compute node reads it, and writes its own
    node: compute
    run: |
      cat /shared/head
      hostname > "/shared/compute-$(hostname)"
    expect: stdout | trim == "head"
  - name: the head node reads both
    run: cat /shared/compute-*
    expect: stdout | lines | length == 2
on_failure:
  - collect: [/var/log/slurmctld.log]
