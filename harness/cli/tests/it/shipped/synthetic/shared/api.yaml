# SYNTHETIC: invented, and never recorded from AWS.
# Their source: aws-parallelcluster's api/spec/openapi.
# The ParallelCluster API, with one cluster. Each operation takes ten minutes.
facts:
  deleted: count("DELETE https") and "/instances" not in latest("DELETE https")
  operation: '"DELETE" if deleted else "UPDATE" if count("PUT https") else "CREATE"'
  busy: 'since({"CREATE": "POST", "UPDATE": "PUT", "DELETE": "DELETE"}[operation] ~ " https") < 600'
  ending: '"COMPLETE"'
  status: operation ~ "_" ~ ("IN_PROGRESS" if busy else ending)
  listed: "true"
  validation_messages: "[]"
  changes: "[]"
  fleet: '"RUNNING"'
  head_ids: '["i-head"]'
  compute_ids: "[]"
undoes:
  rollbackOnFailure: aws cloudformation delete-stack
replies:
  - {to: create-stack bucket-reader.yaml, json: '{PolicyArn: "arn:aws:iam::123456789012:policy/reader"}'}
  - to: /api/parallelcluster-api.yaml
    json: |
      ParallelClusterApiInvokeUrl: https://abc123.execute-api.eu-west-1.amazonaws.com/prod
      ParallelClusterApiUserRole: arn:aws:iam::123456789012:role/user
      ParallelClusterLambdaArn: arn:aws:lambda:eu-west-1:123456789012:function:api-function
  - {to: aws cloudformation delete-stack}
  - {to: /prod/v3/, if: not env.signer.endswith("role/user"), code: 403, json: "{message: Forbidden}"}
  - {to: POST https, code: 202, json: "{validationMessages: {{ validation_messages | tojson }} }"}
  - to: PUT https
    code: 202
    json: "{changeSet: [{% for change in changes %}{parameter: 'Scheduling.Queues[q].ComputeResources[c].{{ change }}'}, {% endfor %}]}"
  - {to: PATCH https, code: 204}
  - {to: DELETE https, code: 202}
  - {to: /stackevents, json: "{events: []}"}
  - {to: /computefleet, json: "{status: {{ fleet }} }"}
  - to: /instances
    json: |
      {% set ids = head_ids if "HeadNode" in env.url else compute_ids %}
      instances: [{% for id in ids if "queueName" not in env.url or id.split("-")[1] in env.url %}{instanceId: {{ id }} }, {% endfor %}]
  - to: /v3/clusters?
    json: "{clusters: [{% if listed and status in env.url %}{clusterName: {{ name }} }{% endif %}]}"
  - {to: /v3/clusters/, if: status == "DELETE_COMPLETE", code: 404, json: "{message: It does not exist.}"}
  - {to: /v3/clusters/, json: "{clusterStatus: {{ status }} }"}
