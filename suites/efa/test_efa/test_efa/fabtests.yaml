description: Runs libfabric's own tests between the two compute nodes.
steps:
  - name: install fabtests
    run: bash install-fabtests.sh
    timeout: 10m
  - name: run fabtests
    use: run-job.yaml
    with:
      args:
        - --nodes=2
        - --exclusive
        - fabtests.sh
        - rdm_tagged_bw or rdm_tagged_pingpong{{ " or runt" if instance in ["p4d.24xlarge", "p6-b200.48xlarge"] else "" }}
      within: 3h
  - name: some ran, and none failed
    run: cat /shared/fabtests/report.xml
    expect:
      - stdout | find_all("<testcase ") | length > stdout | find_all("<skipped") | length
      - stdout | find_all("<(?:failure|error)[ >/]") == []
