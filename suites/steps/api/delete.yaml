description: Deletes the cell's cluster through the API, and waits for it.
steps:
  - use: call.yaml
    with: {method: DELETE, path: "/{{ unique }}"}
  - name: the deletion ends
    use: call.yaml
    with: {path: "/{{ unique }}", statuses: [200, 404]}
    capture:
      last: result
    expect: result.status == 404 or result.json.clusterStatus == "DELETE_FAILED"
    eventually: {within: 90m, every: 30s}
  - name: the cluster is not found
    expect: last.status == 404
