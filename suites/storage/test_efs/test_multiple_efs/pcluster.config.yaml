Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_ids | last }}
  Imds:
    Secured: {{ imds_secured | tojson }}
Scheduling:
  Scheduler: {{ scheduler }}
  {{ scheduler_prefix }}Queues:
{% for queue in queues %}
    - Name: {{ queue }}
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: compute
{% if slurm %}
          InstanceType: {{ instance }}
          MinCount: 1
          MaxCount: {{ 30 if loop.first else 1 }}
{% else %}
          InstanceTypes: [{{ instance }}]
          MinvCpus: {{ instance_facts.vcpus }}
          DesiredvCpus: {{ instance_facts.vcpus }}
          MaxvCpus: {{ instance_facts.vcpus * 2 }}
{% endif %}
{% endfor %}
SharedStorage:
{% for fs in existing %}
  - Name: existing-{{ loop.index0 }}
    MountDir: {{ fs.dir }}
    StorageType: Efs
    EfsSettings:
      FileSystemId: {{ stacks.storage[fs.output] }}
{% if slurm %}
      EncryptionInTransit: {{ ("tls" in fs.options) | tojson }}
      IamAuthorization: {{ ("iam" in fs.options) | tojson }}
{% endif %}
{% endfor %}
  - Name: new
    MountDir: /shared
    StorageType: Efs
    EfsSettings:
      Encrypted: true
      PerformanceMode: maxIO
      ThroughputMode: provisioned
      ProvisionedThroughput: 200
