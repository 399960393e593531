description: Waits until Slurm nodes are all in one of some states.
parameters:
  which: # an option of sinfo, such as --partition=NAME or --nodes=NAME
  states: # as sinfo prints them, such as idle~
  within: 8m
steps:
  - name: the nodes are {{ states | join(" or ") }}
    env: {WHICH: "{{ which }}"}
    run: sinfo --noheader --Node --format %T "$WHICH"
    expect:
      - stdout | lines != []
      - stdout | lines | difference(states) == []
    eventually: {within: "{{ within }}", every: 1s}
