{% set action = {"Script": files.record_args.s3, "Args": ["R curl wget", "arg2", "arg3 arg3"]} | tojson %}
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
    OnNodeStart: {{ action }}
    OnNodeConfigured: {{ action }}
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: queue
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      Iam:
        S3Access:
          - BucketName: {{ bucket.name }}
      CustomActions:
        OnNodeStart: {{ action }}
        OnNodeConfigured: {{ action }}
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 1
          MaxCount: 1
