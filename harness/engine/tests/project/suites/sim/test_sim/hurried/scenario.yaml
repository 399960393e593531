description: Every kind of time limit, each long enough only while the cloud answers.
timeout: 40m
peak_instances: "{{ test_config.seats }}"
cluster: {config: ../cluster/config.yaml}
steps:
  - run: look once
    timeout: 1m
  - run: look again
    eventually: {within: 2m}
  - steps:
      - run: look at length
        consistently: {for: 3m, every: 20s}
    timeout: 5m
  - use: checks.yaml
    timeout: 12m
