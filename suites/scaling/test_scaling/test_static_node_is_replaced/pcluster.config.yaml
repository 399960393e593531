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
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 2
          MaxCount: 2
