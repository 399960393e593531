description: Gives the ids of those instances of the cell's cluster that the API lists.
parameters:
  query: {nodeType: ComputeNode}
steps:
  - use: call.yaml
    with: {path: "/{{ unique }}/instances", query: "{{ query }}"}
    capture:
      found: result.json.instances
results:
  ids: found | map(attribute="instanceId") | sort
