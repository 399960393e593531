{# A suite is a Jinja template of YAML. Each entry's cells are the product of its lists. #}
{% set OSS = ["alinux2023", "ubuntu2404"] %}
test-suites:
  example:
    test_cluster.py::test_job:
      dimensions:
        - regions: [us-east-1]
          instances: [c5.xlarge]
          oss: {{ OSS }}
          schedulers: [slurm]
