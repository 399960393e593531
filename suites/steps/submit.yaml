description: Submits a Slurm job that starts, and writes its output, in the home folder.
parameters:
  args: # of sbatch, as a list
steps:
  - name: sbatch {{ args | join(" ") }}
    env:
      ARGS: "{{ args | join('\n') }}"
    run: |
      mapfile -t words <<< "$ARGS"
      sbatch --parsable --chdir "$HOME" "${words[@]}"
    capture:
      id: stdout | trim
results:
  # On `login`, a capture is a list.
  job: "[id] | flatten | first"
