# The first run in an account: each of shakedown's own calls to AWS, the cheapest first. docs/aws-target.md has its cost.
#   shakedown run -c configs/first-run.yaml --target aws --sequential --max-failures 1 --reserve-in us-east-1
{% set region = REGION | default("us-east-1") %}
test-suites:
  first_run:
{% if TARGET == "aws" %}
    test_first_run.py::test_reservation:
      dimensions:
        - regions: [{{ c5_large_CAPACITY_RESERVATION_2_INSTANCES_1_HOURS_YESPG_alinux2023 }}]
          instances: [c5.large]
{% endif %}
{% for test in ["stacks", "file_system"] %}
    test_first_run.py::test_{{ test }}:
      dimensions:
        - regions: [{{ region }}]
{% endfor %}
    test_first_run.py::test_cluster:
      dimensions:
        - regions: [{{ region }}]
          instances: [c5.large]
          oss: [alinux2023]
          schedulers: [slurm]
