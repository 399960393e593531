Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_id }}
Scheduling:
  Scheduler: slurm
  SlurmSettings:
    # A healthy node that is scaled down must not pass for a failed one that is removed.
    ScaledownIdletime: 60
  SlurmQueues:
    - Name: queue
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      Iam:
        S3Access:
          - BucketName: {{ bucket.name }}
      CustomActions:
        OnNodeConfigured:
          Script: {{ files.post_install.s3 }}
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 0
          MaxCount: 1
SharedStorage:
  - Name: shared
    MountDir: /shared
    StorageType: Ebs
