description: A Slurm cluster is created, updated, stopped and deleted through the API.
requires: target_has.internet and scheduler == "slurm"
estimate: 1h
peak_instances: 3
vars:
  # The newest release has dropped the older OSes.
  default_version: '{{ "3.13.2" if os in ["alinux2", "ubuntu2004"] else "3.16.1" }}'
  version: '{{ (test_config or {}).get("version", default_version) }}'
  domain: '{{ "amazonaws.com.cn" if partition == "aws-cn" else "amazonaws.com" }}'
files:
  first: action.sh
  second: action.sh
stacks:
  reader:
    template: bucket-reader.yaml
    parameters:
      BucketName: "{{ bucket.name }}"
    share: region
  api:
    template: >-
      https://{{ region }}-aws-parallelcluster.s3.{{ region }}.{{ domain }}/parallelcluster/{{ version }}/api/parallelcluster-api.yaml
    parameters:
      EnableIamAdminAccess: true
      ParallelClusterFunctionAdditionalPolicies: "{{ stacks.reader.PolicyArn }}"
    share: region
steps:
  - render_cluster: {config: pcluster.config.yaml, vars: {max_count: 1}}
    capture: {config: result}
  - name: create the cluster
    use: api/create.yaml
    with: {config: "{{ config }}"}

  - render_cluster: {config: pcluster.config.yaml, vars: {max_count: 2}}
    capture: {config: result}
  - name: let a queue grow
    use: api/update.yaml
    with: {config: "{{ config }}", changes: [MaxCount]}

  - name: there is one head node
    use: api/instances.yaml
    with:
      query: {nodeType: HeadNode}
    capture: {head: result.ids}
    expect: head | length == 1
  - name: "{{ item }} has its static node"
    for_each: '["ondemand1", "ondemand2"]'
    use: api/instances.yaml
    with:
      query: {nodeType: ComputeNode, queueName: "{{ item }}"}
    expect: result.ids | length == 1

  - name: delete the compute instances
    steps:
      - {use: api/instances.yaml, capture: {old: result.ids}}
      - use: api/call.yaml
        with: {method: DELETE, path: "/{{ unique }}/instances"}
      - name: two new ones take their place
        use: api/instances.yaml
        expect:
          - result.ids | length == 2
          - result.ids | difference(old) == result.ids
        eventually: {within: 15m, every: 20s}
      - name: the head node is the same
        use: api/instances.yaml
        with:
          query: {nodeType: HeadNode}
        expect: result.ids == head

  - name: stop the fleet
    use: api/stop-fleet.yaml
    with: {before: RUNNING, request: STOP_REQUESTED, after: STOPPED}
  - name: the compute instances are gone
    use: api/instances.yaml
    expect: result.ids == []
    eventually: {within: 5m, every: 20s}

  - name: delete the cluster
    use: api/delete.yaml
on_failure:
  - use: api/events.yaml
