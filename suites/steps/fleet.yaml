description: Stops or starts the compute fleet with `pcluster`, and waits until Slurm and EC2 agree.
parameters:
  action: # stop or start
  within: 10m
steps:
  - name: the action is `stop` or `start`
    expect: action in ["stop", "start"]
    capture:
      stopping: action == "stop"
  - name: pcluster can {{ action }} the fleet
    node: runner
    env: {CLUSTER: "{{ cluster.clusterName }}"}
    steps:
      - name: ask to {{ action }} the fleet
        env: {REQUEST: "{{ action | upper }}_REQUESTED"}
        run: pcluster update-compute-fleet --cluster-name "$CLUSTER" --status "$REQUEST"
      - name: the fleet is {{ "stopped" if stopping else "running" }}
        run: pcluster describe-compute-fleet --cluster-name "$CLUSTER"
        expect: (stdout | from_json).status == ("STOPPED" if stopping else "RUNNING")
        eventually: {within: "{{ within }}", every: 3s}
  - name: every queue is {{ "inactive" if stopping else "up" }}
    node: head
    run: sinfo --all --noheader --format %a
    expect: stdout | lines | unique | list == ["inactive" if stopping else "up"]
  - name: no compute instance is left
    if: stopping
    list_nodes: compute
    expect: result == []
    eventually: {within: "{{ within }}", every: 3s}
  - name: the static nodes are back
    if: not stopping
    node: head
    run: sinfo --all --noheader --Node --format '%N %t'
    expect: stdout | find_all("-st-.* (.*)") | difference(["idle", "mix", "alloc"]) == []
    eventually: {within: "{{ within }}", every: 1s}
