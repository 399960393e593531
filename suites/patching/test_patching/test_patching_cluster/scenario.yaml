description: A cluster survives the patching of its OS, with its GPU jobs, its Lustre mount and its kernel modules.
requires: target_has.real_hardware and scheduler == "slurm" and instance is matching("^g[0-9][a-z]*[.]") and instance is not matching("^g5g")
estimate: 150m
timeout: 6h
peak_instances:
  "{{ instance }}": 1
  c5.4xlarge: 2 # the head node, and the image's builder
  c5.xlarge: 1
vars:
  # minimal applies security updates, and full all. With -capped, the kernel stays one that Lustre supports.
  flavour: '{{ (test_config or {}).get("patching", "minimal") }}'
  # If a node had one of these, it must load it again by itself.
  mandatory_modules: [efa, ena, lnet, lustre, nvidia]
cluster:
  config: pcluster.config.yaml
  vars: {login_count: 1, ami: ""}
  wait: false
steps:
  - name: the flavour is known
    expect: flavour in ["minimal", "full", "minimal-capped", "full-capped"]
  - name: bake a patched AMI while the cluster comes up
    use: bake.yaml
    capture: {patched: result.ami}
  - name: the creation ends
    describe_cluster: {}
    expect: cluster.clusterStatus != "CREATE_IN_PROGRESS"
    eventually: {within: 1h, every: 30s}
  - name: the cluster is up
    expect: cluster.clusterStatus == "CREATE_COMPLETE"

  - name: the cluster works
    use: workload.yaml
  - name: record the kernel modules
    steps:
      - {use: modules.yaml, node: head, capture: {head_had: result.loaded}}
      - {use: modules.yaml, node: login, capture: {login_had: result.loaded}}
      - {use: modules.yaml, node: compute, capture: {compute_had: result.loaded}}

  - name: move the login and compute nodes to the patched AMI
    steps:
      - update_cluster:
          vars: {login_count: 0}
      - name: the login node stops
        describe_cluster: {}
        expect: cluster.loginNodes[0].get("healthyNodes", 0) + cluster.loginNodes[0].get("unhealthyNodes", 0) == 0
        eventually: {within: 20m, every: 30s}
      - update_cluster:
          vars: {login_count: 1, ami: "{{ patched }}"}
      - name: the {{ item }} instance has the patched AMI
        for_each: '["LoginNode", "Compute"]'
        use: instances.yaml
        with:
          tagged: {node-type: "{{ item }}"}
        expect: result.images == [patched]
        eventually: {within: 15m, every: 30s}
      - use: await-nodes.yaml
        with: {which: --partition=q1, states: [idle], within: 15m}
      - name: the login node is ready
        describe_cluster: {}
        expect: cluster.loginNodes[0].get("healthyNodes", 0) == 1
        eventually: {within: 15m, every: 30s}

  - name: patch the head node in place
    env: {FLAVOUR: "{{ flavour }}"}
    run: sudo bash patch.sh "$FLAVOUR"
    capture:
      kernel: stdout | lines | last
    timeout: 1h
  - reboot: {within: 15m}
  - name: it runs the newest kernel
    run: uname -r
    expect: stdout | trim == kernel
  - use: await-nodes.yaml
    with: {which: --partition=q1, states: [idle]}
  # An AMI so new that nothing is to be patched shows nothing. Give `--custom-ami` an older one.
  - name: something was patched on the {{ role }} node
    for_each: '["head", "login", "compute"]'
    as: role
    node: "{{ role }}"
    run: cat /var/lib/patched-packages
    expect: stdout | lines != []

  - name: it still works
    use: workload.yaml
  - {use: lost-modules.yaml, node: head, with: {had: "{{ head_had }}"}, capture: {head_lost: result.lost}}
  - {use: lost-modules.yaml, node: login, with: {had: "{{ login_had }}"}, capture: {login_lost: result.lost}}
  - {use: lost-modules.yaml, node: compute, with: {had: "{{ compute_had }}"}, capture: {compute_lost: result.lost}}
  - name: no node has lost a kernel module
    expect: head_lost + login_lost + compute_lost == []
on_failure:
  - run: uname -a; lsmod; sudo dmesg | tail -n 200
  - collect: [/var/log/slurmctld.log, /var/log/parallelcluster/*]
