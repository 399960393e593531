description: Requires that Lustre's data goes over EFA where that is supported, and over TCP elsewhere.
steps:
  - name: LNet has bound the EFA devices
    if: lustre_over_efa
    node: compute
    run: sudo lnetctl net show --net efa
    expect: stdout | find_all("interfaces:") | length == devices_bound.get(instance, instance_facts.efa_devices or 1)
  - name: save the state of LNet
    use: run-job.yaml
    with:
      args: [lnet-state.sh]
  - name: write 4 GiB
    use: run-job.yaml
    with:
      args: [write.sh, "/fsx/{{ unique }}.zeros"]
    capture:
      before: result.output.split("=====")[1]
      after: result.output.split("=====")[3]
  - {use: sent.yaml, with: {net: efa, before: "{{ before }}", after: "{{ after }}"}, capture: {efa: result.messages}}
  - {use: sent.yaml, with: {net: tcp, before: "{{ before }}", after: "{{ after }}"}, capture: {tcp: result.messages}}
  # An RPC carries 1 MiB, so about 4096 are expected. Metadata and pings always use TCP, which is never silent.
  - name: the data went over EFA
    if: lustre_over_efa
    expect: [efa >= 2048, efa > tcp]
  - name: the data went over TCP
    if: not lustre_over_efa
    expect: [tcp >= 2048, efa == 0]
  - name: a marker reads back
    env: {FILE: "/fsx/{{ unique }}.marker", MARKER: "{{ unique }}"}
    steps:
      - name: the head node writes a marker
        run: echo "$MARKER" > "$FILE"
      - name: the compute nodes read it
        node: compute
        run: cat "$FILE"
        expect: stdout | trim == unique
