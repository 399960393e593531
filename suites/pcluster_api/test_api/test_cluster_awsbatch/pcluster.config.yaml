Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ public_subnet_id }}
  Imds:
    Secured: {{ imds_secured | tojson }}
  Iam:
    S3Access:
      - BucketName: {{ bucket.name }}
  CustomActions:
{% for action in ["OnNodeStart", "OnNodeConfigured"] %}
    {{ action }}:
      Sequence:
{% for number in range(10) %}
        - Script: "{{ loop.cycle(files.first.https, files.first.s3, files.second.https, files.second.s3) }}"
          Args: ["{{ number }}"]
{% endfor %}
{% endfor %}
Scheduling:
  Scheduler: {{ scheduler }}
  AwsBatchQueues:
    - Name: spot
      CapacityType: SPOT
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: compute
          InstanceTypes: [{{ instance }}]
          MinvCpus: {{ instance_facts.vcpus * 2 }}
          DesiredvCpus: {{ instance_facts.vcpus * desired }}
          MaxvCpus: {{ instance_facts.vcpus * (desired + 1) }}
