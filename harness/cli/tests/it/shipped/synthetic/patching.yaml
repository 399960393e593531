# SYNTHETIC: invented, and never recorded from AWS.
# Their source: the manuals of modprobe and rpm, CUDA's deviceQuery, and pcluster's describe-cluster.
test: patching/test_patching.py::test_patching_cluster
cell:
  regions: g4dn_8xlarge_CAPACITY_RESERVATION_1_INSTANCES_4_HOURS_NOPG_rhel8
  instances: g4dn.8xlarge
  oss: rhel8
  schedulers: slurm
facts:
  created: '"CREATE_COMPLETE"'
  login_nodes: 1 if updates != 1 or since("update-cluster") < 240 else 0
  patched: count("sudo bash patch.sh")
  kernel: '"4.18.0-553.2.1.el8_10.x86_64"'
  ami: '"ami-0000000000000000b" if since("update-cluster") > 300 else "ami-0000000000000000a"'
  modules: '["ena", "lnet", "lustre", "nfs", "tls", "crc32_generic", "tcp_diag", "overlay"] + (["efa", "nvidia", "gdrdrv"] if "q1" in node else [])'
  # After the patch: those that are not loaded, and those that cannot be.
  absent: "[]"
  broken: "[]"
replies:
  - to: describe-cluster
    json: |
      clusterName: {{ name }}
      cloudformationStackArn: arn
      clusterStatus: {{ "UPDATE_COMPLETE" if updates else created if since("create-cluster") > 4000 else "CREATE_IN_PROGRESS" }}
      loginNodes: [{poolName: login, healthyNodes: {{ login_nodes }}, unhealthyNodes: 0}]
  - to: aws cloudformation get-template
    json: '"Resources: {HeadNodeLaunchTemplate: {Properties: {LaunchTemplateData: {ImageId: ami-0000000000000000a} } } }"'
  - {to: aws s3 cp, text: "{{ env.URL }}\n"}
  - {to: aws ec2 describe-security-groups, text: "sg-00000001\n"}
  - {to: aws ec2 describe-instances, json: "[{ImageId: {{ ami }} }]"}
  - {to: slurm-$JOB.out, text: "Detected 1 CUDA Capable device(s)\nResult = PASS\n"}
  - {to: ls /shared-fsxlustre}
  - {to: /proc/modules, text: "{% for module in modules if not (patched and module in absent) %}{{ module }}\n{% endfor %}"}
  - {to: sudo modprobe, text: "{% for module in env.MODULES.split() if module in broken %}{{ module }}\n{% endfor %}"}
  - {to: sudo bash patch.sh, text: "Complete!\n4.18.0-553.2.1.el8_10.x86_64\n"}
  - {to: patched-packages, text: "openssl.x86_64 1.1.1k-14.el8_10\n"}
  - {to: uname, text: "{{ kernel }}\n"}
cases:
  - name: healthy
    calls: ["ParentImage: ami-0000000000000000a", '"FLAVOUR":"minimal"', "[login] mapfile"]
  - name: healthy where the CLI parses the template
    replies:
      - to: aws cloudformation get-template
        json: "Resources: {HeadNodeLaunchTemplate: {Properties: {LaunchTemplateData: {ImageId: ami-0000000000000000a} } } }"
  - name: modules that are loaded on demand are tolerated
    facts: &lazy {absent: '["tls", "tcp_diag", "overlay"]'}
  - name: comparing the lists takes them for lost
    facts: *lazy
    edits: [{file: lost-modules.yaml, from: 'missing | select("in", mandatory_modules) | list', to: missing}]
    fails: {step: no node has lost a kernel module, saying: overlay}
  - name: nothing was there to patch
    replies: [{to: patched-packages, if: node == "login", text: ""}]
    fails: {step: something was patched on the login node, saying: stdout}
  - name: a module can no longer be loaded
    facts: {absent: '["tls", "gdrdrv"]', broken: '["gdrdrv"]'}
    fails: {step: no node has lost a kernel module, saying: gdrdrv}
  - name: a mandatory module no longer loads by itself
    facts: {absent: '["efa"]'}
    fails: {step: no node has lost a kernel module, saying: efa}
  - name: losses on several nodes are reported together
    facts: {absent: '["nfs"] if node == "head" else ["gdrdrv"]', broken: '["nfs", "gdrdrv"]'}
    fails: {step: no node has lost a kernel module, saying: "[\"nfs\"]\n  login_lost = []\n  compute_lost = [\"gdrdrv\"]"}
  - name: the patched image does not build
    facts: {image_status: '"BUILD_FAILED"'}
    fails: {step: the build succeeded, saying: BUILD_FAILED}
  - name: the cluster does not come up
    facts: {created: '"CREATE_FAILED"'}
    fails: {step: the cluster is up, saying: CREATE_FAILED}
  - name: the login node does not stop
    facts: {login_nodes: "1"}
    fails: {step: the login node stops, saying: healthyNodes}
  - name: the compute node keeps the old AMI
    facts: {ami: '"ami-0000000000000000" ~ ("a" if "Compute" in env.FILTERS | default("") else "b")'}
    fails: {step: the Compute instance has the patched AMI, saying: ami-0000000000000000a}
  - name: the head node cannot be patched
    replies: [{to: sudo bash patch.sh, code: 1, text: "No match for argument: kmod-lustre-client\n"}]
    fails: {step: patch the head node in place, saying: kmod-lustre-client}
  - name: the head node does not come back
    replies: [{to: test ! -e /run/shakedown-before-reboot, code: 1}]
    fails: {step: reboot, saying: was not back}
  - name: it boots the old kernel
    facts: {kernel: '"4.18.0-553.el8_10.x86_64"'}
    fails: {step: it runs the newest kernel, saying: 4.18.0-553.el8_10}
  - name: the GPU no longer works
    facts: {job_state: '"FAILED" if count("sudo bash patch.sh") else "COMPLETED"'}
    fails: {step: a GPU job from the head node succeeds, saying: FAILED}
  - name: Lustre no longer mounts
    replies: [{to: ls /shared-fsxlustre, if: patched and node == "login", code: 2}]
    fails: {step: the login node has the shared storage, saying: exited 2}
