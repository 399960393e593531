description: Runs a GPU job from the head node and from the login node, and uses the shared storage on every node.
steps:
  - name: a GPU job from the {{ item }} node succeeds
    for_each: '["head", "login"]'
    use: run-job.yaml
    with:
      submit_on: "{{ item }}"
      args: [--partition=q1, --gpus=1, device-query.sh]
      within: 20m
    expect: '"Result = PASS" in result.output'
  # Lustre is mounted, and its modules are loaded, on first use.
  - name: the {{ item }} node has the shared storage
    for_each: '["head", "login", "compute"]'
    node: "{{ item }}"
    run: |
      ls /shared-fsxlustre
      findmnt --mountpoint /shared-fsxlustre --types lustre
      findmnt --mountpoint /shared-efs
      findmnt --mountpoint /shared-ebs
    eventually: {within: 5m, every: 10s}
