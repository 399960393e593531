description: A check that fails drains its node. Once it passes again, the node returns and runs the job.
parameters:
  name: # of a static GPU node
steps:
  - name: put a failing check in the real one's place
    run: bash set-check.sh 1
  - use: submit.yaml
    with:
      args: [--partition=queue-1, "--nodelist={{ name }}", --wrap=srun sleep 1]
    capture: {job: result.job}
  - name: the node is drained
    use: await-nodes.yaml
    with: {which: "--nodes={{ name }}", states: [drained]}
  - name: make the check pass
    run: bash set-check.sh 0
  - name: the node returns
    use: await-nodes.yaml
    with: {which: "--nodes={{ name }}", states: [idle], within: 15m}
  - use: await-empty-queue.yaml
  - name: the check passed for the job
    node: "{{ name }}"
    env: {LOG: "{{ log }}"}
    run: sudo cat "$LOG"
    expect: stdout is matching("JobID " ~ job ~ " .*HealthCheckManager finished with exit code '0'")
