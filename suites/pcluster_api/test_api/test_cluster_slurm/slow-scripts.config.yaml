Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_id }}
  CustomActions:
{% for action, last in [("OnNodeStart", "last"), ("OnNodeConfigured", "missing")] %}
    {{ action }}:
      Sequence:
{% for name in range(9) | list + [last] %}
        - Script: "{{ stacks.slow.Url }}/{{ action }}/{{ name }}"
{% endfor %}
{% endfor %}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: queue
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
