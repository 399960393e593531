Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ no_gpu }}
  Networking:
    SubnetId: {{ public_subnet_id }}
Scheduling:
  Scheduler: slurm
  SlurmSettings:
    # The logs are on the nodes, so these must stay.
    ScaledownIdletime: 60
  SlurmQueues:
{% for queue in (["queue-1"] if capacity_block else ["queue-1", "queue-2"]) %}
    - Name: {{ queue }}
      Networking:
        # The reserved zone's subnet alone. Given a choice, EC2 launches in any zone and misses the reservation.
        SubnetIds: [{{ private_subnet_id }}]
{% if queue == "queue-1" %}
      HealthChecks:
        Gpu:
          Enabled: true
{% endif %}
      ComputeResources:
{% if capacity_block %}
        - Name: compute-resource-1
          InstanceType: {{ instance }}
          MinCount: 2
          MaxCount: 2
{% endif %}
{% for row in matrix if row.queue == queue and not capacity_block %}
        - Name: compute-resource-{{ row.number }}
          InstanceType: {{ instance if row.gpu else no_gpu }}
          MinCount: {{ 1 if row.kind == "st" else 0 }}
          MaxCount: 1
{% if row.own != "unset" %}
          HealthChecks:
            Gpu:
              Enabled: {{ (row.own == "enabled") | tojson }}
{% endif %}
{% endfor %}
{% endfor %}
