description: A static node whose instance is terminated, or that is set down, is replaced in time. Its neighbour is not.
requires: scheduler == "slurm" and target_has.node_daemons
estimate: 40m
timeout: 2h
peak_instances: 4
vars:
  # A daemon that misses the loss still replaces the node once Slurm gives up on it, minutes later.
  in_time: '{{ "9m" if target_has.real_images else "90s" }}'
cluster:
  config: pcluster.config.yaml
steps:
  - name: "{{ mishap }}"
    for_each: '["its instance is terminated", "it is set down"]'
    as: mishap
    steps:
      # Until then, a loss would count as a failure to boot.
      - name: clustermgtd has seen both nodes come up
        run: sudo cat /var/log/parallelcluster/clustermgtd
        expect: stdout | find_all("[Ff]ollowing nodes are currently in replacement. [(]x(.)") | last == "0"
        eventually: {within: 3m, every: 1s}
      - list_nodes: compute
        capture: {before: result | map(attribute="id") | list}
        expect: result | map(attribute="name") | list == ["queue-st-compute-1", "queue-st-compute-2"]
      - name: terminate the first node's instance
        if: mishap == "its instance is terminated"
        node: runner
        env: {INSTANCE: "{{ before[0] }}"}
        run: aws ec2 terminate-instances --instance-ids "$INSTANCE"
      - name: set the first node down
        if: mishap == "it is set down"
        run: sudo -i scontrol update nodename=queue-st-compute-1 state=down reason=test
      - name: the node is replaced in time
        eventually: {within: "{{ in_time }}", every: 3s}
        steps:
          - list_nodes: compute
            expect:
              - result | map(attribute="name") | list == ["queue-st-compute-1", "queue-st-compute-2"]
              - result[0].id != before[0]
              - result[1].id == before[1]
          - run: sinfo --noheader --Node --format %T
            expect: stdout | lines == ["idle", "idle"]
      - name: a job runs on both
        use: run-job.yaml
        with: {args: [--nodes=2, --wrap=srun hostname]}
        expect: result.output | lines | sort == ["queue-st-compute-1", "queue-st-compute-2"]
  - use: no-daemon-errors.yaml
on_failure:
  - run: sinfo --all --Node --long; scontrol show job
  - collect: [/var/log/slurmctld.log, /var/log/parallelcluster/*]
finally:
  - run: scancel --me
