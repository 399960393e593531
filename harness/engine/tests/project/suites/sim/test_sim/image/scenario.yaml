stacks:
  api: {template: shared.yaml, share: region}
steps:
  - env:
      IMAGE: "{{ unique }}-image"
      USES: "{{ stacks.api.Id }}"
    run: make image
    undo: remove image
  - use: checks.yaml
    with: {uses: "{{ stacks.api.Id }}"}
