description: Runs a job on one node of every compute resource, and reads in each node's log whether the check ran.
steps:
  - capture: {jobs: "{}"}
  - name: a job spans {{ queue }}
    for_each: '["queue-1", "queue-2"]'
    as: queue
    use: submit.yaml
    with:
      args:
        - --partition={{ queue }}
        - >-
          --nodelist={% for row in matrix if row.queue == queue %}{{ "" if loop.first else "," -}}
          {{ queue }}-{{ row.kind }}-compute-resource-{{ row.number }}-1{% endfor %}
        - --wrap=srun sleep 1
    capture:
      jobs: 'dict(jobs, **{queue: result.job})'
  - use: await-empty-queue.yaml
  - use: placed.yaml
    with: {count: 4}
  - name: the check {{ "ran" if row.runs else "did not run" }} on resource {{ row.number }} of {{ row.queue }}
    for_each: matrix
    as: row
    node: "{{ row.queue }}-{{ row.kind }}-compute-resource-{{ row.number }}-1"
    env: {LOG: "{{ log }}"}
    run: sudo cat "$LOG"
    expect: (stdout is matching("JobID " ~ jobs[row.queue] ~ " .*Running GPU Health Check with DCGMI")) == row.runs
