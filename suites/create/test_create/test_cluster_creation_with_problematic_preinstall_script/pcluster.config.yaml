Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_id }}
  Iam:
    S3Access:
      - BucketName: {{ bucket.name }}
  CustomActions:
    OnNodeStart:
      Script: {{ files.pre_install.s3 }}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: queue
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 0
          MaxCount: 1
