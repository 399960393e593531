Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_id }}
Scheduling:
  Scheduler: slurm
  SlurmSettings:
    ScaledownIdletime: 1
  SlurmQueues:
    - Name: single
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 1
          MaxCount: 4
    - Name: fleet
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: compute
          Instances: [{InstanceType: {{ instance }}}]
          MinCount: 0
          MaxCount: 3
