timeout: 2h
peak_instances: "{{ test_config.seats }}"
stacks:
  store:
    template: shared.yaml
    parameters: {Uses: "{{ network.private_subnet_id }}"}
    share: zone
  access:
    template: own.yaml
    parameters: {Uses: "{{ stacks.store.Id }}"}
cluster: {config: config.yaml}
steps:
  - use: checks.yaml
    with: {uses: "{{ stacks.store.Id }}"}
