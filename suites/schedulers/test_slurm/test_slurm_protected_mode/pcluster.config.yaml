Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_id }}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: broken
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      Iam:
        S3Access:
          - BucketName: {{ bucket.name }}
      CustomActions:
        OnNodeStart:
          Script: {{ files.pre_install.s3 }}
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 0
          MaxCount: 2
    - Name: working
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 1
          MaxCount: 1
