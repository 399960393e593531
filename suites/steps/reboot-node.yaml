description: Has Slurm reboot a compute node, and waits until it is back and idle.
parameters:
  name:
steps:
  - name: "{{ name }} reboots"
    env: {NODE: "{{ name }}"}
    steps:
      - name: reboot {{ name }}
        run: |
          scontrol show node --oneliner "$NODE"
          sudo -i scontrol reboot "$NODE"
        capture:
          started: (stdout | fields).SlurmdStartTime
      # Its state alone would not do: it is idle before it goes down, too.
      - name: "{{ name }} is back"
        run: scontrol show node --oneliner "$NODE"
        expect: (stdout | fields).SlurmdStartTime not in [started, "None"]
        eventually: {within: 8m, every: 1s}
  - use: await-nodes.yaml
    with: {which: "--nodes={{ name }}", states: [idle]}
