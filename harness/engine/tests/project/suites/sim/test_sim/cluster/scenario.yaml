timeout: 4h
peak_instances: "{{ test_config.seats }}"
cluster: {config: config.yaml}
steps:
  - use: checks.yaml
on_failure:
  - run: diagnose
finally:
  - run: tidy up
