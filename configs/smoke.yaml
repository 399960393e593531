# Four small clusters: two architectures by two OSes. On the local target, both are only labels.
{% import "common.jinja2" as common %}
test-suites:
  smoke:
    test_smoke.py::test_cluster:
      dimensions:
        - regions: [us-east-1]
          instances: {{ common.INSTANCES_DEFAULT_X86 + common.INSTANCES_DEFAULT_ARM }}
          oss: {{ common.OSS_SMOKE }}
          schedulers: [slurm]
