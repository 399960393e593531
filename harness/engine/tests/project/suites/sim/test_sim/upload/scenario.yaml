files: {script: scenario.yaml}
stacks:
  reader: {template: own.yaml, parameters: {Uses: "{{ files.script.s3 }}"}}
steps:
  - use: checks.yaml
    with: {uses: "{{ files.script.s3 }}"}
