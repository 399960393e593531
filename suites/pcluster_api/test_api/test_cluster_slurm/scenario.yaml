description: A Slurm cluster is created, updated, stopped and deleted through the API.
# The last release for ubuntu2004 makes Lambda functions with Python 3.9, which AWS is closing.
requires: target_has.internet and scheduler == "slurm" and (os != "ubuntu2004" or "version" in (test_config or {}))
estimate: 1h
peak_instances: 3
vars:
  # The newest release has dropped alinux2.
  default_version: '{{ "3.15.0" if os == "alinux2" else "3.16.1" }}'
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
  slow:
    template: slow-site.yaml
    share: region
  api:
    template: >-
      https://{{ region }}-aws-parallelcluster.s3.{{ region }}.{{ domain }}/parallelcluster/{{ version }}/api/parallelcluster-api.yaml
    parameters:
      EnableIamAdminAccess: true
      ParallelClusterFunctionAdditionalPolicies: "{{ stacks.reader.PolicyArn }}"
    share: region
steps:
  - render_cluster: {config: slow-scripts.config.yaml}
    capture: {config: result}
  # Twenty URLs take 2 s each, and the gateway waits for 29 s. The one that is missing shows that they were fetched.
  - name: the API checks slow scripts side by side
    use: api/call.yaml
    with:
      method: POST
      query: {dryrun: "true"}
      body: {clusterName: "{{ unique }}", clusterConfiguration: "{{ config }}"}
      statuses: [412]
    capture:
      about_urls: result.json.validationMessages | selectattr("type", "matching", "UrlValidator") | map(attribute="message") | list
    expect: about_urls | select("matching", "/missing") | list | length == 1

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
