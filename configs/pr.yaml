# The scenarios that run on one machine, on one OS and with no reservation. The last ones need the real daemons.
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
{% if TARGET != "local" %}
  schedulers:
    test_slurm.py::test_slurm_protected_mode:
{{ once() }}
  scaling:
{% for test in ["static_node_is_replaced", "job_scales_up_and_down", "job_survives_lack_of_capacity", "fleet_stops_and_starts"] %}
    test_scaling.py::test_{{ test }}:
{{ once() }}
{% endfor %}
{% endif %}
