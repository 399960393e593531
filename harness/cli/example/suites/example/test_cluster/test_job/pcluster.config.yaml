# The run fills in the subnets, the key pair and who may open SSH.
Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: queue
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 1
          MaxCount: 1
SharedStorage:
  - Name: shared
    MountDir: /shared
    StorageType: Ebs
