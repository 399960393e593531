# SYNTHETIC: invented, and never recorded from AWS.
# Their source: efs-utils' mount helper, the cookbook's efs resource, and awsbatch-cli.
test: storage/test_efs.py::test_multiple_efs
cell:
  regions: c5_xlarge_CAPACITY_RESERVATION_4_INSTANCES_3_HOURS_NOPG_alinux2023
  instances: c5.xlarge
  oss: alinux2023
  schedulers: slurm
facts:
  tls: env.DIR is defined and env.DIR[-1] in "12"
  iam_option: '",iam"'
  batch_status: '"SUCCEEDED"'
replies:
  - {to: create-stack efs.yaml, json: "{PlainFileSystemId: fs-00000000, TlsFileSystemId: fs-00000001, IamFileSystemId: fs-00000002}"}
  - {to: aws ec2 describe-subnets, text: "zone-1\nzone-0\n"}
  - {to: findmnt --mountpoint}
  - {to: pgrep, text: "7 /usr/bin/efs-proxy /var/run/efs/stunnel-config.fs-0.{{ env.DIR[1:] }}.20049{{ ' --tls' if tls else '' }}\n"}
  - to: mount.log
    text: |
      {% for storage in config.SharedStorage %}
      2027-01-01 10:00:00 UTC - INFO - Successfully mounted fs-0.efs.us-west-2.amazonaws.com at {{ storage.MountDir }}
      {% endfor %}
  - to: cat /etc/fstab
    text: |
      fs-00000000:/ /existing_efs_mount_dir_0 efs _netdev,noresvport 0 0
      fs-00000001:/ /existing_efs_mount_dir_1 efs _netdev,noresvport,tls 0 0
      fs-00000002:/ /existing_efs_mount_dir_2 efs _netdev,noresvport,tls{{ iam_option }} 0 0
      fs-00000003:/ /shared efs _netdev,noresvport 0 0
  - {to: cat "$FILE", text: "{{ name }}\n"}
  - {to: bash files.sh}
  - {to: scontrol reboot, text: "NodeName={{ env.NODE }} State=IDLE+CLOUD SlurmdStartTime=2027-01-01T10:00:00\n"}
  - to: scontrol show node
    text: "State=IDLE+CLOUD SlurmdStartTime=2027-01-01T10:{{ 30 if since('scontrol reboot') > 90 else '00' }}:00\n"
  - {to: awsbsub, text: "Job 6efe6c7c-4943-4c1a-baf5-edbfeccab5d2 (files_sh) has been submitted.\n"}
  - to: awsbstat
    text: "status                   : {{ batch_status if since('awsbsub') > 60 else 'RUNNABLE' }}\nstatusReason             : -\n"
  - {to: awsbout}
cases:
  - name: healthy
    calls: ['"NODE":"queue-0-st-compute-1"', '"NODE":"queue-1-st-compute-1"']
  - name: healthy with AWS Batch
    cell: {regions: us-west-2, oss: alinux2, schedulers: awsbatch}
    calls: [awsbsub]
    never_calls: [reboot, existing_efs_mount_dir_1, queue-1]
  - name: a TLS mount is plain
    facts: {tls: "false"}
    fails: {step: /existing_efs_mount_dir_1 goes through the TLS tunnel, saying: efs-proxy}
  - name: the mount helper logged only a folder with a similar name
    replies: [{to: mount.log, if: env.DIR == "/shared", text: "Successfully mounted fs-0 at /opt/parallelcluster/shared\n"}]
    fails: {step: the mount helper logged /shared, saying: /opt/parallelcluster/shared}
  - name: fstab lacks IAM
    facts: {iam_option: '""'}
    fails: {step: fstab has the options of /existing_efs_mount_dir_2, saying: "tls,iam"}
  - name: a Batch job cannot write
    cell: {regions: us-west-2, oss: alinux2, schedulers: awsbatch}
    facts: {batch_status: '"FAILED"'}
    fails: {step: an AWS Batch job can write, saying: FAILED}
