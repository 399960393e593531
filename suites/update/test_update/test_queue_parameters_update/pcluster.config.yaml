Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_id }}
Scheduling:
  Scheduler: slurm
  SlurmSettings:
    # An idle node that is scaled down would look like one that was replaced.
    ScaledownIdletime: 60
{% if update_strategy %}
    QueueUpdateStrategy: {{ update_strategy }}
{% endif %}
  SlurmQueues:
{% for queue in ["queue1", "queue2"] %}
    - Name: {{ queue }}
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
{% if queue == "queue1" and queue1_gib %}
      ComputeSettings:
        LocalStorage:
          RootVolume:
            Size: {{ queue1_gib }}
{% elif queue == "queue2" and queue2_ami %}
      Image:
        CustomAmi: {{ queue2_ami }}
{% endif %}
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: {{ min_count }}
          MaxCount: 2
{% endfor %}
