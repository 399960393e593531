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
{% for action in ["OnNodeStart", "OnNodeConfigured", "OnNodeUpdated"] %}
    {{ action }}:
      Sequence:
{% for number in range(10) %}
        - Script: "{{ loop.cycle(files.first.https, files.first.s3, files.second.https, files.second.s3) }}"
          Args: ["{{ number }}"]
{% endfor %}
{% endfor %}
Scheduling:
  Scheduler: {{ scheduler }}
  SlurmQueues:
{% for queue in ["ondemand1", "ondemand2"] %}
    - Name: {{ queue }}
      Networking:
        SubnetIds: [{{ private_subnet_id }}]
      ComputeResources:
        - Name: compute
          InstanceType: {{ instance }}
          MinCount: 1
          MaxCount: {{ max_count if loop.first else 1 }}
{% endfor %}
