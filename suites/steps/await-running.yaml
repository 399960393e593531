description: Waits until a Slurm job runs, and gives its nodes.
parameters:
  job:
steps:
  - name: job {{ job }} runs
    use: job.yaml
    with: {job: "{{ job }}"}
    capture: {running_on: result.nodes}
    expect: result.state == "RUNNING"
    eventually: {within: 13m, every: 1s}
results:
  nodes: running_on
