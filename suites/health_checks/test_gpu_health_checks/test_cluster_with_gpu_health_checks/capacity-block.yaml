description: On two nodes of a capacity block, the real check runs and passes.
steps:
  - use: run-job.yaml
    with:
      args: [--nodes=2, --wrap=srun sleep 1]
      within: 30m
    capture: {job: result.job}
  - use: placed.yaml
    with: {count: 2}
  - name: the check passed on each node
    node: compute
    env: {LOG: "{{ log }}"}
    run: sudo cat "$LOG"
    capture:
      entries: stdout | find_all(".*JobID " ~ job ~ " .*") | join("\n")
    expect:
      - '"Running GPU Health Check with DCGMI" in entries'
      - '"The GPU Health Check succeeded" in entries'
      - entries is matching("HealthCheckManager finished with exit code '0'")
      - '"ERROR" not in entries'
