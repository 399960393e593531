# The scenarios that also run on the local target, on one OS and with no reservation.
# With `--changed-since`, only those that a pull request affects.
{% import "common.jinja2" as common %}
{% macro once() %}
      dimensions:
        - regions: [us-east-1]
          instances: {{ common.INSTANCES_DEFAULT_X86 }}
          oss: [alinux2023]
          schedulers: [slurm]
{% endmacro %}
test-suites:
  storage:
    test_efs.py::test_multiple_efs:
{{ once() }}
  update:
    test_update.py::test_queue_parameters_update:
{{ once() }}
  proxy:
    test_proxy.py::test_proxy:
{{ once() }}
  create:
    test_create.py::test_cluster_creation_with_problematic_preinstall_script:
{{ once() }}
  cfn-init:
    test_cfn_init.py::test_replace_compute_on_failure:
{{ once() }}
    test_cfn_init.py::test_install_args_quotes:
{{ once() }}
