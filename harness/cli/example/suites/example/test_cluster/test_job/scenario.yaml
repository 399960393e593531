description: A job on a compute node reads a file that the head node wrote.
requires: scheduler == "slurm"
peak_instances: 2
cluster:
  config: pcluster.config.yaml
steps:
  - name: submit a job
    env:
      WORD: "{{ unique }}"
    run: |
      echo "$WORD" > /shared/word
      sbatch --parsable --output /shared/seen --wrap 'cat /shared/word'
    capture:
      job: stdout | trim
  - name: it completes
    env:
      JOB: "{{ job }}"
    run: scontrol show job -o "$JOB"
    expect: (stdout | fields).JobState == "COMPLETED"
    eventually: {within: 5m, every: 1s}
  - name: it read the file
    run: cat /shared/seen
    expect: stdout | trim == unique
on_failure:
  - collect: [/var/log/slurmctld.log]
