description: Runs a Slurm job to its end, and requires that it succeeded.
parameters:
  args: # of sbatch, as a list
  submit_on: head # or login
  within: 12m
steps:
  - use: submit.yaml
    node: "{{ submit_on }}"
    with: {args: "{{ args }}"}
    capture:
      id: result.job
  - name: the job ends
    env: {JOB: "{{ id }}"}
    run: scontrol show job --oneliner "$JOB"
    capture:
      state: (stdout | fields).JobState
    expect: state not in ["PENDING", "CONFIGURING", "RUNNING", "COMPLETING", "REQUEUED"]
    eventually: {within: "{{ within }}", every: 500ms}
  - name: the job succeeded
    env: {JOB: "{{ id }}"}
    # A job that never started has no output, and its state says why.
    run: cat "$HOME/slurm-$JOB.out"
    capture:
      output: stdout
    expect:
      - state == "COMPLETED"
      - exit_code == 0
results:
  job: id
  output: output
