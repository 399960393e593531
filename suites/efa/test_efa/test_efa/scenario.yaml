description: MPI runs over EFA, and so does Lustre where the OS and the instance type support that.
requires: target_has.real_hardware and scheduler == "slurm" and (capacity_block or instance is not matching("^p[56]"))
estimate: 75m
timeout: 6h
peak_instances:
  "{{ instance }}": 2
vars:
  family: '{{ instance.split(".") | first }}'
  lustre_over_efa: >-
    {{ os in ["alinux2023", "rhel9", "ubuntu2204", "ubuntu2404"] and family not in [
      "c5n", "dl1", "dl2q", "g4dn", "g5", "i3en", "inf1", "m5dn", "m5n", "m5zn", "p3dn", "p4d", "p4de", "r5dn", "r5n",
      "trn2", "trn2u", "vt1", "x2iezn"
    ] }}
  # AWS's set-up binds every EFA device, all 8 of a trn1.32xlarge too, except on these types.
  devices_bound:
    p5.48xlarge: 8
    p5e.48xlarge: 8
    p5en.48xlarge: 8
    p6-b200.48xlarge: 8
    p6-b300.48xlarge: 16
    p6e-gb200.36xlarge: 8
files:
  lustre_over_efa: lustre-over-efa.sh
stacks:
  storage:
    template: fsx-lustre.yaml
    parameters:
      VpcId: "{{ network.vpc_id }}"
      SubnetId: "{{ network.private_subnet_id }}"
      Efa: true
    share: zone
cluster:
  config: pcluster.config.yaml
steps:
  - name: the compute nodes have an EFA device
    node: compute
    run: lspci -n
    expect: '"1d0f:efa" in stdout'
  - name: the head node has none
    run: lspci -n
    expect: '"1d0f:efa" not in stdout'
  - use: instances.yaml
    with:
      tagged: {node-type: Compute}
    capture: {instances: result.instances}
    expect: instances | length == 2
  - name: "{{ item.InstanceId }} has one ordinary interface, and the rest are EFA only"
    for_each: instances
    expect: item.NetworkInterfaces | rejectattr("InterfaceType", "==", "efa-only") | list | length == 1

  - name: an MPI job runs over EFA, with no falling back to TCP
    use: mpi-ring.yaml
    with: {options: --mca pml cm --mca mtl ofi -x FI_PROVIDER=efa}
  - name: NCCL runs over EFA
    if: family.startswith("p")
    use: run-job.yaml
    with:
      args: [--nodes=2, --exclusive, nccl.sh, "{{ instance_facts.gpus }}"]
      within: 1h
    expect:
      - result.output is matching("(?i)selected provider is efa")
      - '"Out of bounds values : 0 OK" in result.output'
  # Ranks on one node read each other's memory. Ubuntu forbids that by default, and the cookbook allows it.
  - name: shared memory transfers are enabled
    if: os.startswith("ubuntu")
    node: compute
    run: cat /proc/sys/kernel/yama/ptrace_scope
    expect: stdout | trim == "0"
  - name: fabtests pass
    if: not region.startswith("us-iso")
    use: fabtests.yaml
  - name: the daemons logged no error
    for_each: '["clustermgtd", "clusterstatusmgtd", "slurm_resume.log", "slurm_suspend.log"]'
    env: {LOG: "/var/log/parallelcluster/{{ item }}"}
    run: sudo cat "$LOG"
    expect: stdout | find_all(".* - (?:ERROR|CRITICAL) - .*") | reject("matching", "Insufficient.*Capacity") | list == []

  - name: Lustre uses the network that it should
    use: lustre.yaml
on_failure:
  - collect: [/var/log/slurmctld.log]
  - node: compute
    collect: [/var/log/cloud-init-output.log]
