Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_id }}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: queue
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: scarce
          InstanceType: {{ instance }}
          MinCount: 0
          MaxCount: 2
          DynamicNodePriority: 1
        - Name: plenty
          InstanceType: {{ other_instance }}
          MinCount: 0
          MaxCount: 1
