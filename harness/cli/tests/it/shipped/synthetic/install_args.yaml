# SYNTHETIC: invented from documentation, and never recorded from AWS.
test: cfn-init/test_cfn_init.py::test_install_args_quotes
cell: {regions: eu-west-1, instances: c5.xlarge, oss: alinux2023, schedulers: slurm}
replies:
  - to: cat /var/log/custom-action-args
    text: >-
      {% set actions = (config.HeadNode if node == "head" else config.Scheduling.SlurmQueues[0]).CustomActions -%}
      {% for action in actions.values() %}[{{ action.Args | join("][") }}]{{ "\n" }}{% endfor %}
cases:
  - name: healthy
  - name: healthy on an OS that the newest release has dropped
    cell: {oss: alinux2}
  - name: the arguments are split, so the script fails
    replies: [{to: describe-cluster, code: 1, json: "{clusterStatus: CREATE_FAILED}"}]
    fails: {saying: CREATE_FAILED}
  - name: a compute node gets three arguments, with their quotes
    replies: [{to: custom-action-args, if: node != "head", text: "['R curl wget'][arg2]['arg3 arg3']\n"}]
    fails: {step: both actions got the three arguments (compute), saying: "'R curl wget'"}
  - name: the fleet does not run
    replies: [{to: describe-cluster, json: "{clusterStatus: CREATE_COMPLETE, headNode: {state: running}, computeFleetStatus: PROTECTED}"}]
    fails: {step: the cluster is up, saying: PROTECTED}
