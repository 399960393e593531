description: Updates the cell's cluster through the API, and waits for it.
parameters:
  config: # the text of its configuration
  changes: # the names of the settings that must differ
steps:
  - name: the API sees just these changes
    use: call.yaml
    with:
      method: PUT
      path: /{{ unique }}
      body: {clusterConfiguration: "{{ config }}"}
    expect: result.json.changeSet | map(attribute="parameter") | map("split", ".") | map("last") | sort == changes | sort
  - use: settle.yaml
    with: {operation: UPDATE}
