# SYNTHETIC: invented, and never recorded from AWS.
# Their source: aws-parallelcluster's api/spec/openapi and validators/s3_validators.py.
test: pcluster_api/test_api.py::test_cluster_slurm
cell: {regions: eu-west-1, instances: c5.xlarge, oss: alinux2023, schedulers: slurm}
facts:
  changes: '["MaxCount"]'
  fleet: '"RUNNING" if since("PATCH https") < 0 else "STOPPING" if since("PATCH https") < 60 else "STOPPED"'
  compute_ids: >-
    [] if since("PATCH https") > 90 else ["i-ondemand1-a", "i-ondemand2-a"] if since("DELETE https") < 30
    else ["i-ondemand1-b"] if since("DELETE https") < 120 else ["i-ondemand1-b", "i-ondemand2-b"]
  fetched: '"https://127.0.0.1:1/OnNodeConfigured/missing"'
replies:
  - {to: create-stack slow-site.yaml, json: '{Url: "https://127.0.0.1:1"}'}
  - to: dryrun=true
    code: 412
    json: "{validationMessages: [{type: AsyncTimedUrlValidator, message: 'The url {{ fetched }} causes HTTPError'}]}"
cases:
  - name: healthy
    calls: [parallelcluster/3.16.1/api, policy/reader, '"status":"STOP_REQUESTED"']
  - name: healthy on an OS that needs an older API
    cell: {oss: alinux2}
    calls: [parallelcluster/3.15.0/api]
  - name: a warning of another kind is no failure
    facts: {validation_messages: '[{"type": "KeyPairValidator"}]'}
  - name: the scripts are checked one after another
    replies: [{to: dryrun=true, code: 504, json: "{message: Endpoint request timed out}"}]
    fails: {step: the API checks slow scripts side by side, saying: "504"}
  - name: the scripts are not checked at all
    replies: [{to: dryrun=true, code: 412, json: "{validationMessages: []}"}]
    fails: {step: the API checks slow scripts side by side, saying: about_urls}
  - name: a script's check times out
    facts: {validation_messages: '[{"type": "AsyncTimedUrlValidator"}]'}
    fails: {step: "the API accepts it, and finds every script in time", saying: AsyncTimedUrlValidator}
  - name: the cluster is not listed
    facts: {listed: "false"}
    fails: {step: it is listed as CREATE_IN_PROGRESS, saying: clusters}
  - name: the creation fails
    facts: {ending: '"FAILED"'}
    calls: [/stackevents]
    fails: {step: it is described as CREATE_COMPLETE, saying: CREATE_FAILED}
  - name: the creation never ends
    facts: {busy: "true"}
    fails: {step: it settles, saying: CREATE_IN_PROGRESS}
  - name: the update changes nothing
    facts: {changes: "[]"}
    fails: {step: the API sees just these changes, saying: MaxCount}
  - name: the update fails
    facts: {ending: '"FAILED" if operation == "UPDATE" else "COMPLETE"'}
    fails: {step: it is described as UPDATE_COMPLETE, saying: UPDATE_FAILED}
  - name: a queue has no instance
    facts: {compute_ids: '["i-ondemand1-a"]'}
    fails: {step: ondemand2 has its static node, saying: result.ids}
  - name: one instance survives its deletion
    facts: {compute_ids: '["i-ondemand1-a", "i-ondemand2-" ~ ("b" if count("DELETE https") else "a")]'}
    fails: {step: two new ones take their place, saying: i-ondemand1-a}
  - name: the head node is deleted too
    facts: {head_ids: '[] if count("DELETE https") else ["i-head"]'}
    fails: {step: the head node is the same, saying: i-head}
  - name: the fleet does not stop
    facts: {fleet: '"RUNNING"'}
    fails: {step: the fleet becomes STOPPED, saying: RUNNING}
  - name: instances outlive the stop
    facts: {compute_ids: '["i-ondemand1-" ~ count("DELETE https"), "i-ondemand2-" ~ count("DELETE https")]'}
    fails: {step: the compute instances are gone, saying: i-ondemand1-1}
  - name: the deletion fails
    facts: {ending: '"FAILED" if deleted else "COMPLETE"'}
    fails: {step: the cluster is not found, saying: "200"}
