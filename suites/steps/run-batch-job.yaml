description: Runs a script as an AWS Batch job to its end, and requires that it succeeded.
parameters:
  command: # the script's file and its arguments, as a list
steps:
  - name: awsbsub {{ command | join(" ") }}
    env:
      COMMAND: "{{ command | join('\n') }}"
    run: |
      mapfile -t words <<< "$COMMAND"
      awsbsub --command-file "${words[@]}"
    capture:
      id: stdout | find_all("Job ([0-9a-f-]+) ") | first
  - name: the job ends
    env: {JOB: "{{ id }}"}
    run: awsbstat --details "$JOB"
    capture:
      status: stdout | find_all("(?m)^status +. ([A-Z]+)") | first
    expect: status in ["SUCCEEDED", "FAILED"]
    eventually: {within: 20m, every: 10s}
  - name: the job succeeded
    env: {JOB: "{{ id }}"}
    run: awsbout "$JOB" || true
    expect: status == "SUCCEEDED"
