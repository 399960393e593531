Image: {Os: "{{ os }}"}
HeadNode: {InstanceType: t3.micro}
Scheduling:
  SlurmQueues:
    - Name: queue
      ComputeResources:
        - {Name: nodes, InstanceType: "{{ instance }}", MaxCount: {{ test_config.seats }}}
Tags:
  - {Key: cell, Value: "{{ test_config.cell }}"}
  - {Key: uses, Value: "{{ stacks.access.Id }}"}
