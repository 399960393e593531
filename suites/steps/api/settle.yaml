description: Follows a creation or an update through the API, from its start to its success.
parameters:
  operation: # CREATE or UPDATE
steps:
  - use: status.yaml
    with: {status: "{{ operation }}_IN_PROGRESS"}
  - name: it settles
    use: call.yaml
    with: {path: "/{{ unique }}"}
    expect: not result.json.clusterStatus.endswith("_IN_PROGRESS")
    eventually: {within: 90m, every: 30s}
  - use: status.yaml
    with: {status: "{{ operation }}_COMPLETE"}
