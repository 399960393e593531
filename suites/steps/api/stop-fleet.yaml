description: Stops the compute fleet of the cell's cluster through the API.
parameters:
  before: # its status
  request:
  after:
steps:
  - name: the fleet is {{ before }}
    use: call.yaml
    with: {path: "/{{ unique }}/computefleet"}
    expect: result.json.status == before
  - use: call.yaml
    with:
      method: PATCH
      path: /{{ unique }}/computefleet
      body: {status: "{{ request }}"}
  - name: the fleet becomes {{ after }}
    use: call.yaml
    with: {path: "/{{ unique }}/computefleet"}
    expect: result.json.status == after
    eventually: {within: 10m, every: 10s}
