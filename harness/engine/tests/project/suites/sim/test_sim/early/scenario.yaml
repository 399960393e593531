description: Deletes a stack that another still uses, which the cloud refuses.
stacks:
  early: {template: own.yaml}
  user: {template: own.yaml, parameters: {Uses: "{{ stacks.early.Id }}"}}
steps:
  - delete_stack: early
