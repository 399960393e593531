description: Gives what Slurm knows of a node.
parameters:
  name:
steps:
  - name: read the node {{ name }}
    node: head
    env: {NODE: "{{ name }}"}
    run: scontrol show node "$NODE"
    capture:
      shown: stdout
      record: stdout | fields
results:
  states: record.State.split("+")
  address: record.NodeAddr
  reason: shown | find_all("Reason=(.*)") | join
