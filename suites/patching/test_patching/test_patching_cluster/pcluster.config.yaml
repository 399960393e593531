Image:
  Os: {{ os }}
HeadNode:
  InstanceType: c5.4xlarge
  Networking:
    SubnetId: {{ public_subnet_id }}
  SharedStorageType: {{ shared_headnode_storage_type }}
  LocalStorage:
    RootVolume:
      # Room for a second kernel and every update.
      Size: 60
LoginNodes:
  Pools:
    - Name: login
      InstanceType: c5.xlarge
      Count: {{ login_count }}
      GracetimePeriod: 3
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      Ssh:
        AllowedIps: {{ vpc_cidr }}
{% if ami %}
      Image:
        CustomAmi: {{ ami }}
{% endif %}
Scheduling:
  Scheduler: slurm
  SlurmSettings:
    QueueUpdateStrategy: DRAIN
  SlurmQueues:
    - Name: q1
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
{% if not capacity_reservation_framework_placement_group %}
        # With EFA, pcluster wants to be told.
        PlacementGroup:
          Enabled: false
{% endif %}
{% if ami %}
      Image:
        CustomAmi: {{ ami }}
{% endif %}
      HealthChecks:
        Gpu:
          Enabled: true
      ComputeResources:
        - Name: gpu
          InstanceType: {{ instance }}
          MinCount: 1
          MaxCount: 1
          Efa:
            Enabled: {{ (instance_facts.efa_devices > 0) | tojson }}
SharedStorage:
  - {Name: ebs, MountDir: /shared-ebs, StorageType: Ebs}
  - {Name: efs, MountDir: /shared-efs, StorageType: Efs}
  - Name: lustre
    MountDir: /shared-fsxlustre
    StorageType: FsxLustre
    FsxLustreSettings:
      StorageCapacity: 1200
