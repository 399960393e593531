Image:
  Os: {{ os }}
HeadNode:
  # An ordinary type, which takes no seat and has no EFA.
  InstanceType: {{ "m6g.xlarge" if instance_facts.architecture == "arm64" else "c5.xlarge" }}
  Networking:
    SubnetId: {{ public_subnet_id }}
    AdditionalSecurityGroups: [{{ stacks.storage.ClientSecurityGroupId }}]
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: efa-enabled
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
        AdditionalSecurityGroups: [{{ stacks.storage.ClientSecurityGroupId }}]
{% if not capacity_block %}
        PlacementGroup:
          Enabled: true
{% if capacity_reservation_framework_placement_group %}
          Name: {{ capacity_reservation_framework_placement_group }}
{% endif %}
{% endif %}
{% if lustre_over_efa %}
      Iam:
        S3Access:
          - BucketName: {{ bucket.name }}
      CustomActions:
        OnNodeStart:
          Script: {{ files.lustre_over_efa.s3 }}
{% endif %}
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 2
          MaxCount: 2
          DisableSimultaneousMultithreading: true
          Efa:
            Enabled: true
SharedStorage:
  - {Name: shared, MountDir: /shared, StorageType: Ebs}
  - Name: fsx
    MountDir: /fsx
    StorageType: FsxLustre
    FsxLustreSettings:
      FileSystemId: {{ stacks.storage.FileSystemId }}
