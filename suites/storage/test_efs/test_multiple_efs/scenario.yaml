description: Four EFS file systems mount, are shared by all nodes, and come back after reboots.
requires: scheduler == "slurm" or (scheduler == "awsbatch" and target_has.real_images)
estimate: 45m
timeout: 2h
# The head node is in the second zone, where it takes no seat.
peak_instances: 2
second_zone: true
vars:
  slurm: '{{ scheduler == "slurm" }}'
  queues: '{{ ["queue-0", "queue-1"] if slurm else ["queue-0"] }}'
  # An existing storage stack has a marker of its own.
  marker: '{{ (test_config or {}).get("marker", unique) }}'
  in_stack:
    - {dir: /existing_efs_mount_dir_0, output: PlainFileSystemId, options: []}
    - {dir: /existing_efs_mount_dir_1, output: TlsFileSystemId, options: [tls]}
    - {dir: /existing_efs_mount_dir_2, output: IamFileSystemId, options: [tls, iam]}
  # AWS Batch mounts with neither TLS nor IAM.
  existing: "{{ in_stack if slurm else in_stack[:1] }}"
  file_systems: '{{ existing + [{"dir": "/shared", "options": []}] }}'
stacks:
  storage:
    template: efs.yaml
    parameters:
      VpcId: "{{ network.vpc_id }}"
      SubnetId: "{{ network.private_subnet_id }}"
      SecondSubnetId: "{{ network.private_subnet_ids | last }}"
      Marker: "{{ marker }}"
    # The emulated target's instances have EFS's mount helper and cfn-signal already.
    placeholders: [dnf]
cluster:
  config: pcluster.config.yaml
steps:
  - name: the head node and the compute nodes are in different zones
    if: target_has.aws_api
    node: runner
    env:
      HEAD: "{{ cluster.headNode.instanceId }}"
      SUBNET: "{{ network.private_subnet_id }}"
    run: |
      aws ec2 describe-instances --instance-ids "$HEAD" \
        --query 'Reservations[].Instances[].Placement.AvailabilityZone' --output text
      aws ec2 describe-subnets --subnet-ids "$SUBNET" --query 'Subnets[].AvailabilityZone' --output text
    expect: stdout.split() | unique | list | length == 2
  - name: every file system is mounted
    use: mounted.yaml
  - name: the file that the stack left on {{ item.dir }} is readable
    for_each: existing
    env: {FILE: "{{ item.dir }}/{{ marker }}"}
    run: cat "$FILE"
    expect: stdout | trim == marker
  - name: every file system is shared
    use: shared.yaml
    with: {round: first}

  - name: after reboots
    if: slurm
    steps:
      - name: reboot the head node
        reboot: {within: 10m}
      - name: Slurm is back
        use: await-nodes.yaml
        with: {which: "--partition={{ queues | join(',') }}", states: [idle, idle~]}
      - name: after a reboot in {{ queue }}
        for_each: queues
        as: queue
        steps:
          - use: reboot-node.yaml
            with: {name: "{{ queue }}-st-compute-1"}
          - use: mounted.yaml
          - use: shared.yaml
            with: {round: "after-{{ queue }}"}
on_failure:
  - collect: [/etc/fstab, /var/log/amazon/efs/*, /var/log/slurmctld.log]
  - node: compute
    collect: [/etc/fstab, /var/log/amazon/efs/*]
