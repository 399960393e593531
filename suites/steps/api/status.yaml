description: Requires that the API both describes and lists the cell's cluster with a status.
parameters:
  status:
steps:
  - name: it is described as {{ status }}
    use: call.yaml
    with: {path: "/{{ unique }}"}
    expect: result.json.clusterStatus == status
  # The list starts with the newest stack, so its first page is enough.
  - name: it is listed as {{ status }}
    use: call.yaml
    with:
      query: {clusterStatus: "{{ status }}"}
    expect: unique in result.json.clusters | map(attribute="clusterName") | list
