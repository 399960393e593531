# SYNTHETIC: invented, and never recorded from AWS.
# Their source: lnetctl's and lspci's manuals, EC2's API reference, fabtests' JUnit and NCCL's log.
test: efa/test_efa.py::test_efa
cell: {regions: usw2-az4, instances: trn1.32xlarge, oss: ubuntu2404, schedulers: slurm}
facts:
  # Whether the cluster was told to set Lustre up for EFA.
  set_up: config and config.Scheduling.SlurmQueues[0].CustomActions is defined
  # With LNet still loaded, AWS's script binds at most two devices.
  unloaded: '"unconfigure || true\\nlustre_rmmod" in latest("put-object").split("bash setup.sh") | first'
  devices: '{"trn1.32xlarge": 8 if unloaded else 2, "p5.48xlarge": 8}.get(instance, 1) if set_up else 0'
  # The messages that the write adds.
  over_efa: 4096 if devices else 0
  over_tcp: 12 if devices else 4108
  interfaces: '["efa", "efa-only"]'
  fabtests: "'<testcase name=\"a\"/><testcase name=\"b\"><skipped/></testcase>'"
  nccl_provider: '"efa"'
replies:
  - to: create-stack fsx-lustre.yaml
    if: env.Efa == "true"
    json: "{FileSystemId: fs-00000000000000009, ClientSecurityGroupId: sg-00000009}"
  - {to: lspci, text: "00:05.0 0200: 1d0f:ec20\n{% if node != 'head' %}00:06.0 0200: 1d0f:efa1\n{% endif %}"}
  - to: aws ec2 describe-instances
    json: |
      {% for id in ["i-1", "i-2"] %}
      - {InstanceId: {{ id }}, ImageId: ami-1, NetworkInterfaces: [{% for kind in interfaces %}{InterfaceType: {{ kind }} }, {% endfor %}]}
      {% endfor %}
  - {to: ptrace_scope, text: "0\n"}
  - {to: install-fabtests.sh}
  - {to: report.xml, text: '<testsuite errors="0" failures="0">{{ fabtests }}</testsuite>'}
  - {to: sudo cat "$LOG", text: "10:00:00 - [slurm_plugin] - ERROR - Error in CreateFleet request: InsufficientInstanceCapacity\n"}
  - {to: lnetctl net show --net efa, if: not devices, code: 1}
  - to: lnetctl net show --net efa
    text: |
      net:
          - net type: efa
            local NI(s):
      {% for device in range(devices) %}
              - nid: 1.61.{{ device }}.0@efa
                interfaces:
                    0: efa_{{ device }}
      {% endfor %}
  - to: slurm-$JOB.out
    if: '"nccl.sh" in latest("sbatch")'
    text: "NCCL INFO NET/OFI Selected provider is {{ nccl_provider }}\n# Out of bounds values : 0 OK\n"
  # The counters start high, so that only their gain can pass.
  - to: slurm-$JOB.out
    if: '"write.sh" in latest("sbatch")'
    text: |
      {% for after in [0, 1] %}
      =====
      net:
          - net type: lo
            local NI(s):
              - nid: 0@lo
                statistics:
                    send_count: 0
          - net type: tcp
            local NI(s):
              - nid: 10.0.1.5@tcp
                statistics:
                    send_count: {{ 9000 + after * over_tcp }}
      {% if devices %}
          - net type: efa
            local NI(s):
      {% for device in range(devices) %}
              - nid: 1.61.{{ device }}.0@efa
                statistics:
                    send_count: {{ 9000 + after * over_efa // devices }}
      {% endfor %}{% endif %}
      =====
      {% if not after %}4294967296 bytes (4.3 GB, 4.0 GiB) copied, 9.1 s, 472 MB/s{% endif %}
      {% endfor %}
  - {to: echo "$MARKER"}
  - {to: cat "$FILE", text: "{{ name }}\n"}
cases:
  - name: healthy with eight devices, and some TCP
    calls: [lustre_over_efa, lnet-state.sh, FI_PROVIDER=efa, fs-00000000000000009]
  - name: healthy with one device, in a reserved placement group
    cell: {regions: c6gn_16xlarge_CAPACITY_RESERVATION_2_INSTANCES_1_HOURS_YESPG_alinux2023, instances: c6gn.16xlarge, oss: alinux2023}
    calls: ['"Enabled":true,"Name":"sd-']
  - name: healthy on an OS without Lustre over EFA
    cell: {instances: c6gn.16xlarge, oss: rhel8}
    never_calls: [OnNodeStart, --net efa]
  - name: healthy on a family without it
    cell: &c5n {instances: c5n.18xlarge}
    never_calls: [OnNodeStart, --net efa, nccl.sh]
  - name: healthy with NCCL and the runting protocol
    cell: &p4d {instances: p4d.24xlarge}
    calls: [nccl.sh, or runt]
  - name: healthy on a capacity block, with a quarter of the devices bound
    cell: {regions: p5_48xlarge_CAPACITY_BLOCK_2_INSTANCES_1_HOURS_ubuntu2404, instances: p5.48xlarge}
    calls: [CAPACITY_BLOCK]
    never_calls: [PlacementGroup]
  - name: a p5 has no capacity block
    cell: {instances: p5.48xlarge}
    skips: true

  - name: checking every family fails a healthy c5n
    cell: *c5n
    facts: {devices: "0"}
    edits: [{file: scenario.yaml, from: '"c5n", ', to: ""}]
    fails: {step: LNet has bound the EFA devices, saying: exited 1}
  - name: setting up with LNet loaded binds too few devices
    edits: [{file: lustre-over-efa.sh, from: "lustre_rmmod || true\n", to: ""}]
    fails: {step: LNet has bound the EFA devices, saying: efa_1}
  - name: expecting the two documented devices fails a healthy trn1
    edits: [{file: scenario.yaml, from: "  devices_bound:\n", to: "  devices_bound:\n    trn1.32xlarge: 2\n"}]
    fails: {step: LNet has bound the EFA devices, saying: efa_7}
  - name: demanding silence on TCP fails a healthy trn1
    edits: [{file: lustre.yaml, from: efa > tcp, to: tcp == 0}]
    fails: {step: the data went over EFA, saying: tcp == 0}

  - name: only two devices are bound
    facts: {devices: "2"}
    fails: {step: LNet has bound the EFA devices, saying: efa_1}
  - name: the data goes over TCP
    facts: {over_efa: "8", over_tcp: "4100"}
    calls: [lnet-state.sh]
    fails: {step: the data went over EFA, saying: efa >= 2048}
  - name: more of it goes over TCP than over EFA
    facts: {over_efa: "2048", over_tcp: "2060"}
    fails: {step: the data went over EFA, saying: efa > tcp}
  - name: the data stays in a cache
    cell: *c5n
    facts: {over_tcp: "12"}
    fails: {step: the data went over TCP, saying: tcp >= 2048}
  - name: EFA is used where it is not supported
    cell: *c5n
    facts: {devices: "1", over_efa: "5", over_tcp: "4100"}
    fails: {step: the data went over TCP, saying: efa == 0}
  - name: a compute node has no device
    replies: [{to: lspci, if: node.endswith("2"), text: "00:05.0 0200: 1d0f:ec20\n"}]
    fails: {step: the compute nodes have an EFA device, saying: efa-enabled-st-compute-2}
  - name: the head node has one
    replies: [{to: lspci, text: "00:06.0 0200: 1d0f:efa1\n"}]
    fails: {step: the head node has none, saying: "1d0f:efa1"}
  - name: every interface takes an address
    facts: {interfaces: '["efa", "efa"]'}
    fails: {step: "i-1 has one ordinary interface, and the rest are EFA only", saying: InterfaceType}
  - name: MPI fails
    facts: {job_state: '"FAILED"'}
    fails: {step: "an MPI job runs over EFA, with no falling back to TCP", saying: FAILED}
  - name: NCCL falls back to TCP
    cell: *p4d
    facts: {nccl_provider: '"tcp"'}
    fails: {step: NCCL runs over EFA, saying: provider is tcp}
  - name: ptrace protection is on
    replies: [{to: ptrace_scope, text: "1\n"}]
    fails: {step: shared memory transfers are enabled, saying: 'stdout = "1'}
  - name: a fabtest fails
    facts: {fabtests: "'<testcase name=\"a\"><failure message=\"timeout\"/></testcase>'"}
    fails: {step: "some ran, and none failed", saying: timeout}
  - name: every fabtest is skipped
    facts: {fabtests: "'<testcase name=\"b\"><skipped/></testcase>'"}
    fails: {step: "some ran, and none failed", saying: skipped}
  - name: a daemon logged an error
    replies: [{to: sudo cat "$LOG", if: '"resume" in env.LOG', text: "10:00:00 - [resume] - CRITICAL - No heartbeat\n"}]
    fails: {step: the daemons logged no error (slurm_resume.log), saying: No heartbeat}
  - name: the marker does not read back
    replies: [{to: cat "$FILE"}]
    fails: {step: the compute nodes read it, saying: unique}
