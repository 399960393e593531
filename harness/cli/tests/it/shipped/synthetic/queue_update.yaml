# SYNTHETIC: invented from documentation, and never recorded from AWS.
test: update/test_update.py::test_queue_parameters_update
cell:
  regions: c5_xlarge_CAPACITY_RESERVATION_5_INSTANCES_3_HOURS_NOPG_rhel9
  instances: c5.xlarge
  oss: rhel9
  schedulers: slurm
undoes:
  aws ec2 copy-image: aws ec2 delete-snapshot
facts:
  drain: variant.strategy == "DRAIN"
  jobs: count("sbatch")
  cancelled: count("scancel")
  # Seconds since the job of queue2 lost its nodes, or -1.
  evicted: since("scontrol requeue") if drain else since("CustomAmi") if updates >= 2 else -1
  boot: "30"
  queue1_generation: 1 if updates >= 1 else 0
  queue2_generation: 1 if evicted >= 0 else 0
  queue2_ami: '"ami-0000000000000000c" if evicted >= 0 else "ami-0000000000000000a"'
  restarts: 1 if env.JOB is defined and env.JOB == "2" and evicted >= 0 else 0
  needs_strategy: "true"
  needs_terminate: "true"
  static_gone: updates >= 3
  volume: config.Scheduling.SlurmQueues[0].ComputeSettings.LocalStorage.RootVolume.Size if updates else 45
  logged: '["queue1", "queue2"][:updates]'
  copy_state: '"available" if since("copy-image") > 300 else "pending"'
replies:
  - {to: aws ec2 copy-image, text: "ami-0000000000000000c\n"}
  - {to: aws ec2 deregister-image}
  - {to: aws ec2 describe-images, text: "{{ copy_state }}\n"}
  - to: aws ec2 describe-instances
    json: |
      {% for _ in range(2 if jobs else 1) %}
      - ImageId: {{ queue2_ami if "queue2" in env.FILTERS else "ami-0000000000000000a" }}
        RootDeviceName: /dev/sda1
        BlockDeviceMappings: [{DeviceName: /dev/sdb, Ebs: {VolumeId: vol-2} }, {DeviceName: /dev/sda1, Ebs: {VolumeId: vol-1} }]
      {% endfor %}
  - {to: aws ec2 describe-volumes, if: env.VOLUME == "vol-1", text: "{{ volume }}\n"}
  - to: update-cluster
    if: needs_strategy and env.Scheduling.SlurmSettings.QueueUpdateStrategy is not defined
    code: 1
    json: "{message: Update failure, updateValidationErrors: [{message: All compute nodes must be stopped or QueueUpdateStrategy must be set. Stop the fleet.}]}"
  - to: update-cluster
    if: needs_terminate and drain and env.Scheduling.SlurmQueues[0].ComputeResources[0].MinCount == 0
    code: 1
    json: "{message: Update failure, updateValidationErrors: [{message: All compute nodes must be stopped or QueueUpdateStrategy must be set to TERMINATE.}]}"
  - to: list-nodes Compute
    json: |
      queue1-st-compute-1: i-1s{{ queue1_generation }}
      queue2-st-compute-1: i-2s{{ queue2_generation }}
      {% if jobs %}
      queue1-dy-compute-1: i-1d{{ queue1_generation }}
      queue2-dy-compute-1: i-2d{{ queue2_generation }}
      {% endif %}
  - to: chef-client.log
    text: |
      INFO: Queue update strategy is ({{ variant.strategy }})
      {% for queue in logged %}INFO: Adding queue ({{ queue }}) to list of queue to be updated
      {% endfor %}
  - {to: clustermgtd, text: "INFO - Managing cluster...\n"}
  - {to: --format %T, if: not jobs, text: "idle\nidle~\nidle\nidle~\n"}
  - {to: --format %T, if: '"queue2" in env.WHICH', text: "draining!\ndraining!\n"}
  - {to: --format %T, if: not cancelled, text: "mixed\nmixed\n"}
  - {to: --format %N, text: "{% for queue in [1, 2] %}queue{{ queue }}-dy-compute-1\nqueue{{ queue }}-{{ 'dy' if static_gone else 'st' }}-compute-2\n{% endfor %}"}
  - to: scontrol show job --oneliner
    text: >
      JobState={{ "CONFIGURING" if env.JOB == "2" and evicted >= 0 and evicted < boot else "RUNNING" }}
      Restarts={{ restarts }} ReqNodeList=(null) NodeList=queue1-{{ "dy" if static_gone else "st" }}-compute-1
  - {to: scontrol requeue}
  - {to: sinfo --Node --long}
cases:
  - {name: healthy under DRAIN, variant: DRAIN, calls: [scontrol requeue]}
  - {name: healthy under TERMINATE with a boot of 30 s, variant: TERMINATE, never_calls: [scontrol requeue]}
  - {name: healthy under TERMINATE with a boot of 1 s, variant: TERMINATE, facts: {boot: "1"}}
  - name: one look for CONFIGURING after 10 s sees a boot of 30 s
    variant: TERMINATE
    edits: &one_look
      - file: scenario.yaml
        from: "      - name: it runs again\n"
        to: |2
                - {run: squeue --noheader, consistently: {for: 10s}}
                - {name: one look, use: job.yaml, with: {job: "{{ job2 }}"}, expect: result.state == "CONFIGURING"}
                - name: it runs again
  - name: and misses a boot of 1 s
    variant: TERMINATE
    facts: {boot: "1"}
    edits: *one_look
    fails: {step: one look, saying: RUNNING}
  - name: the copy of the AMI fails, and is still removed
    variant: DRAIN
    facts: {copy_state: '"failed"'}
    fails: {step: the copy becomes available, saying: failed}
  - name: Chef updates both queues
    variant: DRAIN
    facts: {logged: '["queue1", "queue2"]'}
    fails: {step: Chef logged the strategy and queue1 alone, saying: not in stdout}
  - name: Chef overlooks the new AMI
    variant: DRAIN
    facts: {logged: '["queue1"]'}
    fails: {step: Chef logged queue2, saying: queue2}
  - name: the changed queue keeps its node
    variant: DRAIN
    facts: {queue1_generation: "0"}
    fails: {step: the static node of queue1 is new, saying: i-1s0}
  - name: the other queue is replaced too
    variant: DRAIN
    facts: {queue2_generation: updates}
    fails: {step: that of queue2 is not, saying: i-2s1}
  - name: the new node has the old volume
    variant: DRAIN
    facts: {volume: "45"}
    fails: {step: the new node's volume is 5 GiB larger, saying: "45"}
  - name: an update needs no strategy
    variant: DRAIN
    facts: {needs_strategy: "false"}
    fails: {step: a new AMI is refused without a strategy, saying: was expected to fail}
  - name: the nodes are not drained
    variant: DRAIN
    replies: [{to: --format %T, if: env.WHICH == "--partition=queue2", text: "mixed\nmixed\n"}]
    fails: {step: the nodes are draining or draining!, saying: mixed}
  - name: DRAIN ends the job
    variant: DRAIN
    facts: {restarts: 1 if updates >= 2 else 0}
    fails: {step: the job of queue2 still runs, saying: restarts}
  - name: TERMINATE leaves the job alone
    variant: TERMINATE
    facts: {evicted: "-1"}
    fails: {step: the job of queue2 is requeued, saying: restarts}
  - name: the replacement never boots
    variant: TERMINATE
    facts: {boot: "99999"}
    fails: {step: it runs again, saying: CONFIGURING}
  - name: the job runs again on the old nodes
    variant: TERMINATE
    facts: {queue2_generation: "0"}
    fails: {step: "both its nodes are new, and those of queue1 are not", saying: i-2s0}
  - name: the new nodes have the old AMI
    variant: TERMINATE
    facts: {queue2_ami: '"ami-0000000000000000a"'}
    fails: {step: queue2 has the new AMI, saying: ami-0000000000000000c}
  - name: the other queue's job is requeued too
    variant: TERMINATE
    facts: {restarts: 1 if updates >= 2 else 0}
    fails: {step: the job of queue1 was never disturbed, saying: restarts}
  - name: the other queue is replaced once idle
    variant: DRAIN
    facts: {queue1_generation: 2 if cancelled else 1 if updates else 0}
    fails: {step: queue1 keeps its nodes when they fall idle, saying: i-1s2}
  - name: DRAIN removes static nodes
    variant: DRAIN
    facts: {needs_terminate: "false"}
    fails: {step: DRAIN is refused, saying: was expected to fail}
  - name: TERMINATE does not
    variant: TERMINATE
    facts: {static_gone: "false"}
    fails: {step: "no static node remains, and four dynamic ones do", saying: queue1-st}
  - name: a node failed to boot on the way
    variant: TERMINATE
    replies: [{to: clustermgtd, text: "WARNING - Node bootstrap error: Resume timeout expires\n"}]
    fails: {step: no node failed to boot, saying: Resume timeout}
