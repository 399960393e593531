stacks:
  only: {template: own.yaml}
steps:
  - use: checks.yaml
    with: {uses: "{{ stacks.only.Id }}"}
