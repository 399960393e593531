# SYNTHETIC: invented, and never recorded from AWS.
# Their source: pcluster's API models, and the manuals of sinfo, squeue and scontrol.
# A healthy account, cluster and Slurm. A scenario's own file comes first.
facts:
  job_state: '"COMPLETED"'
  ring: '"node-1 node-2"'
replies:
  - to: describe-instance-type
    json: >-
      {{ {
        "c5.xlarge": {"vcpus": 4},
        "m6g.xlarge": {"vcpus": 4, "architecture": "arm64"},
        "g4dn.xlarge": {"gpus": 1},
        "g4dn.2xlarge": {"gpus": 1},
        "g4dn.8xlarge": {"gpus": 1, "efa_devices": 1},
        "c5.4xlarge": {},
        "g5g.xlarge": {"gpus": 1, "architecture": "arm64"},
        "c5n.18xlarge": {"efa_devices": 1},
        "c6gn.16xlarge": {"efa_devices": 1, "architecture": "arm64"},
        "trn1.32xlarge": {"efa_devices": 8},
        "p4d.24xlarge": {"gpus": 8, "efa_devices": 4},
        "p5.48xlarge": {"gpus": 8, "efa_devices": 32},
      }[env.type] | tojson }}
  - to: create-stack vpc.yaml
    json: "{VpcId: vpc-00000001, VpcCidr: 10.0.0.0/16, PublicRouteTableId: rtb-1, PrivateRouteTableId: rtb-2}"
  - to: create-stack subnets.yaml
    json: "{PublicSubnetId: subnet-a000000{{ env.Index }}, PrivateSubnetId: subnet-b000000{{ env.Index }} }"
  - {to: create-stack bucket.yaml, json: "{BucketName: synthetic-bucket}"}
  - to: create-stack proxy.yaml
    json: |
      VpcId: vpc-00000002
      PublicSubnet: subnet-c0000001
      PrivateSubnet: subnet-c0000002
      DefaultSecurityGroupId: sg-00000002
      ProxyAddress: http://10.0.0.9:8888
      Bastion: ubuntu@192.0.2.9
      OutsideUrl: https://google.com
  - {to: put-object, json: "{}"}
  - {to: "remove ", if: node == "target", json: "{}"}
  - {to: create-cluster, json: "{cluster: {clusterStatus: CREATE_IN_PROGRESS} }"}
  - {to: update-cluster, json: "{cluster: {clusterStatus: UPDATE_IN_PROGRESS} }"}
  - to: describe-cluster
    json: |
      clusterName: {{ name }}
      cloudformationStackArn: arn:aws:cloudformation:us-west-2:123456789012:stack/{{ name }}/1
      clusterStatus: {{ "UPDATE" if updates else "CREATE" }}_COMPLETE
      computeFleetStatus: RUNNING
      headNode: {instanceId: i-head, state: running}
  - {to: list-nodes Head, json: "{head: i-head}"}
  - {to: list-nodes Login, json: "{login: i-login}"}
  # The static nodes of the configuration.
  - to: list-nodes Compute
    json: |
      { {% for queue in config.Scheduling.SlurmQueues | default([]) %}{% for resource in queue.ComputeResources %}
        {% for number in range(1, resource.MinCount + 1) %}
        {{ queue.Name }}-st-{{ resource.Name }}-{{ number }}: i-{{ queue.Name }}-{{ number }},
      {% endfor %}{% endfor %}{% endfor %} }

  - {to: sbatch --parsable, text: "{{ count('sbatch --parsable') + 1 }}\n"}
  - {to: scontrol show job --oneliner, text: "JobId={{ env.JOB }} JobState={{ job_state }} Reason=None Restarts=0\n"}
  - {to: slurm-$JOB.out, if: '"./ring" in latest("sbatch")', text: "ring: {{ ring }}\n"}
  - {to: slurm-$JOB.out}
  - {to: mpicc, text: "/opt/amazon/openmpi/bin/mpirun\n"}
  - {to: --format %T, text: "idle\n"}
  - {to: squeue --noheader}
  - {to: scancel --me}
  - {to: /run/shakedown-before-reboot}
