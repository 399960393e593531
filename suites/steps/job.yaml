description: Gives the state of a Slurm job, the number of its restarts, and its nodes.
parameters:
  job:
steps:
  - name: read job {{ job }}
    env: {JOB: "{{ job }}"}
    run: scontrol show job --oneliner "$JOB"
    capture:
      record: stdout | fields
results:
  state: record.JobState
  restarts: record.Restarts | int
  nodes: record.get("NodeList", "")
