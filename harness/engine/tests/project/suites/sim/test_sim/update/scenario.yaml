timeout: 4h
peak_instances: "{{ test_config.seats }}"
stacks:
  changing: {template: own.yaml}
cluster: {config: ../cluster/config.yaml}
steps:
  - update_stack: {name: changing, parameters: {Uses: more}}
    timeout: 30m
  - update_cluster: {}
    timeout: 30m
  - use: checks.yaml
    with: {uses: "{{ stacks.changing.Id }}"}
