description: Starts a job that outlasts an update, and waits until it runs.
parameters:
  queue:
  nodes:
steps:
  - use: submit.yaml
    with:
      args: ["--partition={{ queue }}", "--nodes={{ nodes }}", --wrap=srun sleep 3000]
    capture: {id: result.job}
  - name: the job runs
    use: job.yaml
    with: {job: "{{ id }}"}
    capture: {running_on: result.nodes}
    expect: result.state == "RUNNING"
    eventually: {within: 13m, every: 1s}
results:
  job: id
  nodes: running_on
