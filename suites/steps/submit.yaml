description: Submits a Slurm job that starts, and writes its output, in the home folder.
parameters:
  args: # of sbatch, as a list
steps:
  - name: sbatch {{ args | join(" ") }}
    env:
      ARGS: "{{ args | join('\n') }}"
    run: |
      mapfile -t args <<< "$ARGS"
      sbatch --parsable --chdir "$HOME" "${args[@]}"
    capture:
      id: stdout | trim
results:
  job: id
