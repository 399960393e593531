description: The head node and a job in each queue write a file to every file system. Then each reads them all.
parameters:
  round: # keeps these files apart from earlier ones
steps:
  - capture:
      dirs: file_systems | map(attribute="dir") | join(",")
      prefix: unique ~ "-" ~ round
      everyone: (["head"] + queues) | join(",")
  - name: every node can {{ action }}
    for_each: '["write", "read"]'
    as: action
    steps:
      - name: the head node can {{ action }}
        env:
          ACTION: "{{ action }}"
          DIRS: "{{ dirs }}"
          PREFIX: "{{ prefix }}"
          AUTHORS: '{{ "head" if action == "write" else everyone }}'
        run: bash files.sh "$ACTION" "$DIRS" "$PREFIX" "$AUTHORS"
      - name: a job in {{ queue }} can {{ action }}
        if: slurm
        for_each: queues
        as: queue
        use: run-job.yaml
        with:
          args:
            - --partition={{ queue }}
            - --nodelist={{ queue }}-st-compute-1
            - files.sh
            - "{{ action }}"
            - "{{ dirs }}"
            - "{{ prefix }}"
            - '{{ queue if action == "write" else everyone }}'
      - name: an AWS Batch job can {{ action }}
        if: not slurm
        use: run-batch-job.yaml
        with:
          command: '{{ ["files.sh", action, dirs, prefix, queues[0] if action == "write" else everyone] }}'
