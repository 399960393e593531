Build:
  InstanceType: c5.4xlarge
  ParentImage: {{ parent }}
  SubnetId: {{ network.private_subnet_id }}
  SecurityGroupIds: [{{ security_group }}]
  Iam:
    AdditionalIamPolicies:
      - Policy: arn:{{ partition }}:iam::aws:policy/AmazonS3ReadOnlyAccess
  Components:
    - {Type: script, Value: "{{ script }}"}
  Tags:
{% for key, value in tags | items %}
    - {Key: "{{ key }}", Value: "{{ value }}"}
{% endfor %}
DevSettings:
  # The parent has ParallelCluster already, and the cluster is the test.
  DisablePclusterComponent: true
  DisableValidateAndTest: true
