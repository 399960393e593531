# SYNTHETIC: invented from documentation, and never recorded from AWS.
test: cfn-init/test_cfn_init.py::test_replace_compute_on_failure
cell: {regions: eu-west-1, instances: c5.xlarge, oss: alinux2023, schedulers: slurm}
facts:
  launched: since("sbatch") > 200
  removed: since("touch /shared/go") > 40
  state: '"shutting-down"'
replies:
  - {to: ls /shared, text: "lost+found\n{{ 'waiting' if launched else '' }}\n"}
  - {to: touch /shared/go}
  # Slurm launches another at once, under the same name.
  - {to: list-nodes Compute, json: "{queue-dy-compute-1: i-{{ 2 if removed else 1 }} }"}
  - {to: aws ec2 describe-instances, text: "{{ state }}\n"}
cases:
  - name: healthy
  - name: healthy on an OS that the newest release has dropped
    cell: {oss: alinux2}
  - name: no node runs the script
    facts: {launched: "false"}
    fails: {step: a node reaches its OnNodeConfigured script, saying: waiting}
  - name: the node stays
    facts: {removed: "false"}
    fails: {step: the instance is removed, saying: i-1}
  - name: the node is only stopped
    facts: {state: '"stopped"'}
    fails: {step: "it is terminated, and not just stopped", saying: stopped}
