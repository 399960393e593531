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
          MaxCount: {{ max_count }}
