# SYNTHETIC: invented from documentation, and never recorded from AWS.
test: smoke/test_smoke.py::test_cluster
cell: {regions: us-west-2, instances: c5.xlarge, oss: alinux2023, schedulers: slurm}
replies:
  - {to: echo head}
  - {to: cat /shared/head, text: "head\n"}
  - {to: cat /shared/compute-, text: "one\ntwo\n"}
cases:
  - name: healthy
  - name: both ranks run on one node
    facts: {ring: '"node-1 node-1"'}
    fails: {step: the message went through two hosts, saying: node-1 node-1}
  - name: the job fails
    facts: {job_state: '"FAILED"'}
    fails: {step: the job succeeded, saying: FAILED}
  - name: one node lacks the shared folder
    replies: [{to: cat /shared/head, if: node.endswith("2"), code: 1}]
    fails: {step: "each compute node reads it, and writes its own", saying: queue-st-compute-2}
