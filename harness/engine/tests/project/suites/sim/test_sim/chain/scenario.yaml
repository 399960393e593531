timeout: 2h
stacks:
  base: {template: own.yaml}
  middle: {template: own.yaml, parameters: {Uses: "{{ stacks.base.Id }}"}}
  top: {template: own.yaml, parameters: {Uses: "{{ stacks.middle.Id }}"}}
  beside: {template: own.yaml}
steps:
  - delete_stack: beside
  - use: checks.yaml
    with: {uses: "{{ stacks.top.Id }}"}
