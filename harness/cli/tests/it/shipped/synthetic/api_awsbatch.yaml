# SYNTHETIC: invented, and never recorded from AWS.
# Their source: aws-parallelcluster's api/spec/openapi, and the AWS Batch API's reference.
test: pcluster_api/test_api.py::test_cluster_awsbatch
cell: {regions: eu-west-1, instances: c5.xlarge, oss: alinux2, schedulers: awsbatch}
facts:
  changes: '["MaxvCpus"]'
  fleet: '"DISABLED" if count("PATCH https") else "ENABLED"'
  compute_ids: '["i-spot-1", "i-spot-2"] if since("POST https") > 800 else []'
cases:
  - name: healthy, with instances that outlive the fleet
    calls: [parallelcluster/3.15.0/api, '"DesiredvCpus":12,"MaxvCpus":16']
    never_calls: [OnNodeUpdated]
  - name: the creation fails
    facts: {ending: '"FAILED"'}
    fails: {step: it is described as CREATE_COMPLETE, saying: CREATE_FAILED}
  - name: only one instance starts
    facts: {compute_ids: '["i-spot-1"]'}
    fails: {step: two compute instances start, saying: i-spot-1}
  - name: the update is refused
    replies: [{to: PUT https, code: 400, json: "{message: Update failure}"}]
    fails: {step: let the queue grow, saying: "400"}
  - name: the head node is not listed
    facts: {head_ids: "[]"}
    fails: {step: there is one head node, saying: result.ids}
  - name: the fleet is not disabled
    facts: {fleet: '"ENABLED"'}
    fails: {step: the fleet becomes DISABLED, saying: ENABLED}
  - name: the deletion fails
    facts: {ending: '"FAILED" if deleted else "COMPLETE"'}
    fails: {step: the cluster is not found, saying: "200"}
