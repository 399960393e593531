description: Calls the ParallelCluster API of the stack `api`, as its user role.
parameters:
  method: GET
  path: "" # below /v3/clusters
  query: {}
  body: {}
  statuses: [200, 202, 204]
steps:
  - name: "{{ method }} /v3/clusters{{ path }}"
    http:
      method: "{{ method }}"
      url: >-
        {{ stacks.api.ParallelClusterApiInvokeUrl }}/v3/clusters{{ path }}?{{ dict(query, region=region) | urlencode }}
      headers: {Content-Type: application/json}
      body: "{% if body != {} %}{{ body | tojson }}{% endif %}"
      sign: {service: execute-api, role: "{{ stacks.api.ParallelClusterApiUserRole }}"}
    timeout: 1m
    capture:
      answer: result
    expect: result.status in statuses
results:
  status: answer.status
  json: (answer.body or "{}") | from_json
