Image:
  RootVolume:
    Size: 200
    Encrypted: true
Build:
  InstanceType: {{ instance }}
  ParentImage: {{ parent }}
  SubnetId: {{ stacks.proxy.PrivateSubnet }}
  SecurityGroupIds: [{{ stacks.proxy.DefaultSecurityGroupId }}]
  Iam:
    AdditionalIamPolicies:
      - Policy: arn:{{ partition }}:iam::aws:policy/AmazonS3ReadOnlyAccess
  Installation:
    NvidiaSoftware:
      Enabled: {{ nvidia | tojson }}
    LustreClient:
      Enabled: {{ lustre | tojson }}
  Tags:
{% for key, value in tags | items %}
    - {Key: "{{ key }}", Value: "{{ value }}"}
{% endfor %}
DevSettings:
  NodePackage: {{ node_package }}
  Cookbook:
    ChefCookbook: {{ cookbook }}
    ExtraChefAttributes: '{"cluster": {"install_http_proxy_address": "{{ stacks.proxy.ProxyAddress }}" } }'
