description: Waits until Slurm has no job.
steps:
  - name: the queue empties
    run: squeue --noheader
    expect: stdout | trim == ""
    eventually: {within: 12m, every: 2s}
