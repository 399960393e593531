description: An AWS Batch cluster is created, updated, disabled and deleted through the API.
requires: target_has.internet and scheduler == "awsbatch"
estimate: 1h
peak_instances: 4
vars:
  # The newest release has no AWS Batch.
  version: '{{ (test_config or {}).get("version", "3.15.0") }}'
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
  - render_cluster: {config: pcluster.config.yaml, vars: {desired: 2}}
    capture: {config: result}
  - name: create the cluster
    use: api/create.yaml
    with: {config: "{{ config }}"}
  - name: two compute instances start
    use: api/instances.yaml
    expect: result.ids | length == 2
    eventually: {within: 15m, every: 20s}

  - render_cluster: {config: pcluster.config.yaml, vars: {desired: 3}}
    capture: {config: result}
  - name: let the queue grow
    use: api/update.yaml
    # ParallelCluster applies DesiredvCpus without listing it as a change.
    with: {config: "{{ config }}", changes: [MaxvCpus]}

  - name: there is one head node
    use: api/instances.yaml
    with:
      query: {nodeType: HeadNode}
    expect: result.ids | length == 1
  - name: the queue has instances
    use: api/instances.yaml
    expect: result.ids != []

  # Batch may keep the instances of a disabled environment.
  - name: disable the fleet
    use: api/stop-fleet.yaml
    with: {before: ENABLED, request: DISABLED, after: DISABLED}

  - name: delete the cluster
    use: api/delete.yaml
on_failure:
  - use: api/events.yaml
