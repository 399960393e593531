description: Creates the cell's cluster through the API, and waits for it.
parameters:
  config: # the text of its configuration
steps:
  - name: the cluster made through the API
    env: {CLUSTER: "{{ unique }}"}
    # A cluster is its stack. This needs neither the API nor a `pcluster` of its version, and passes if there is none.
    undo: |
      aws cloudformation delete-stack --stack-name "$CLUSTER"
      aws cloudformation wait stack-delete-complete --stack-name "$CLUSTER"
  - name: the API accepts it, and finds every script in time
    use: call.yaml
    with:
      method: POST
      query: {rollbackOnFailure: "false"}
      body: {clusterName: "{{ unique }}", clusterConfiguration: "{{ config }}"}
    expect: result.json.get("validationMessages", []) | selectattr("type", "matching", "UrlValidator") | list == []
  - use: settle.yaml
    with: {operation: CREATE}
