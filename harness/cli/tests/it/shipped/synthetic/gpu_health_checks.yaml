# SYNTHETIC: invented, and never recorded from AWS.
# Their source: the cookbook's health_check_manager.py and gpu_health_check.sh, and Slurm's manuals.
test: health_checks/test_gpu_health_checks.py::test_cluster_with_gpu_health_checks
cell:
  regions: g4dn_xlarge_CAPACITY_RESERVATION_4_INSTANCES_1_HOURS_NOPG_alinux2023
  instances: g4dn.xlarge
  oss: alinux2023
  schedulers: slurm
undoes:
  set-check.sh 1: set-check.sh restore
facts:
  needs_gpu: "true"
  own_setting_counts: "true"
  drains: "true"
  returns: "true"
  platform: '"Red Hat Enterprise Linux" if os.startswith("rhel") else "Linux/UNIX"'
  verdict: '"INFO - JobID 1 - The GPU Health Check succeeded"'
  manager_exit: "0"
replies:
  - to: list-nodes Compute
    json: |
      {% for queue in config.Scheduling.SlurmQueues %}{% for resource in queue.ComputeResources %}
      {% for number in range(1, resource.MaxCount + 1) %}
      {{ queue.Name }}-{{ "st" if resource.MinCount else "dy" }}-{{ resource.Name }}-{{ number }}: i-{{ queue.Name }}-{{ resource.Name }}-{{ number }}
      {% endfor %}{% endfor %}{% endfor %}
  # EC2 picks the last of a queue's subnets. An instance takes a seat if its zone and platform fit.
  - to: aws ec2 describe-instances
    json: |
      {% for queue in config.Scheduling.SlurmQueues %}{% for resource in queue.ComputeResources %}
      {% set zone = "usw2-az4" if queue.Networking.SubnetIds[-1].endswith("0") else "usw2-az5" %}
      {% for _ in range(resource.MaxCount) %}
      - InstanceType: {{ resource.InstanceType }}
        ImageId: ami-1
        Placement: {AvailabilityZone: name-of-{{ zone }} }
        PlatformDetails: {{ platform }}
      {% if reservation and resource.InstanceType == instance and [zone, platform] == [reservation.zone, reservation.platform] %}
        CapacityReservationId: cr-00000000000000001
      {% endif %}{% endfor %}{% endfor %}{% endfor %}
  # ParallelCluster's rule, applied to the configuration that it was given.
  - to: sudo cat "$LOG"
    text: |
      {% for queue in config.Scheduling.SlurmQueues if node.startswith(queue.Name) %}
      {% set job = queue.Name[-1] %}
      {% for resource in queue.ComputeResources if "-" ~ resource.Name ~ "-" in node %}
      {% set setting = resource.HealthChecks if own_setting_counts and resource.HealthChecks else queue.HealthChecks %}
      {% if setting and setting.Gpu.Enabled and (resource.InstanceType == instance or not needs_gpu) %}
      INFO - JobID {{ job }} - Running GPU Health Check with DCGMI level 2
      {{ verdict }}
      {% endif %}
      INFO - JobID {{ job }} - HealthCheckManager finished with exit code '0'.
      {% endfor %}{% endfor %}
      {% if count("set-check.sh 0") %}INFO - JobID 3 - HealthCheckManager finished with exit code '{{ manager_exit }}'.{% endif %}
  - {to: bash set-check.sh}
  - {to: --format %T, if: drains and not (returns and count("set-check.sh 0")), text: "drained\n"}
cases:
  - name: healthy
  - name: healthy on RHEL, whose platform is reserved although the variable names another
    cell: {oss: rhel9}
  - name: healthy on Arm, with no reservation
    cell: {regions: us-west-2, instances: g5g.xlarge}
    calls: [m6g.xlarge]
  - name: a second zone in the network does no harm
    edits: [&second_zone {file: scenario.yaml, from: "\nvars:", to: "\nsecond_zone: true\nvars:"}]
  - name: listing every subnet misses the reservation
    edits: [*second_zone, {file: pcluster.config.yaml, from: "[{{ private_subnet_id }}]", to: "{{ private_subnet_ids }}"}]
    fails: {step: every GPU node is where capacity was reserved, saying: name-of-usw2-az5}
  - name: the nodes run on another platform
    facts: {platform: '"Red Hat Enterprise Linux"'}
    fails: {step: every GPU node is where capacity was reserved, saying: PlatformDetails}
  - name: the nodes take no seats
    replies:
      - to: aws ec2 describe-instances
        json: "{{ ([{'InstanceType': instance, 'ImageId': 'ami-1', 'Placement': {'AvailabilityZone': 'name-of-usw2-az4'}, 'PlatformDetails': platform}] * 4) | list | tojson }}"
    fails: {step: every GPU node is where capacity was reserved, saying: CapacityReservationId}
  - name: a resource's own setting is ignored
    facts: {own_setting_counts: "false"}
    fails: {step: the check did not run on resource 1 of queue-1, saying: Running GPU Health Check}
  - name: the check runs without a GPU
    facts: {needs_gpu: "false"}
    fails: {step: the check did not run on resource 5 of queue-1, saying: Running GPU Health Check}
  - name: the check ran only for another job
    replies: [{to: sudo cat "$LOG", text: "INFO - JobID 11 - Running GPU Health Check with DCGMI level 2\n"}]
    fails: {step: the check ran on resource 2 of queue-1, saying: JobID 11}
  - name: a failing check does not drain the node
    facts: {drains: "false"}
    fails: {step: the node is drained, saying: idle}
  - name: the node never returns
    facts: {returns: "false"}
    fails: {step: the node returns, saying: drained}
  - name: the job ran although the check failed
    facts: {manager_exit: "1"}
    fails: {step: the check passed for the job, saying: exit code '1'}
  - name: healthy on a capacity block
    cell: &block {regions: p5_48xlarge_CAPACITY_BLOCK_2_INSTANCES_1_HOURS_alinux2023, instances: p5.48xlarge}
    calls: [CAPACITY_BLOCK]
    never_calls: [set-check.sh 1]
  - name: the check on a capacity block does not succeed
    cell: *block
    facts: {verdict: '""'}
    fails: {step: the check passed on each node, saying: The GPU Health Check succeeded}
  - name: the check on a capacity block logs an error
    cell: *block
    facts: {verdict: '"INFO - JobID 1 - The GPU Health Check succeeded\nERROR - JobID 1 - Xid 79"'}
    fails: {step: the check passed on each node, saying: Xid 79}
  - name: a p5 has no capacity block
    cell: {regions: us-west-2, instances: p5.48xlarge}
    skips: true
