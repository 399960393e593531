# The nightly run, for `--target aws`. The OSes rotate by day. Rocky is left out, since it needs a private AMI.
{% import "common.jinja2" as common %}
test-suites:
  storage:
    test_efs.py::test_multiple_efs:
      dimensions:
        - regions: [{{ c5_xlarge_CAPACITY_RESERVATION_4_INSTANCES_2_HOURS_NOPG_NO_ROCKY_OS_X86_0 }}]
          instances: [c5.xlarge]
          oss: [{{ NO_ROCKY_OS_X86_0 }}]
          schedulers: [slurm]
        - regions: [{{ m6g_xlarge_CAPACITY_RESERVATION_4_INSTANCES_2_HOURS_NOPG_NO_ROCKY_OS_ARM_2 }}]
          instances: [m6g.xlarge]
          oss: [{{ NO_ROCKY_OS_ARM_2 }}]
          schedulers: [slurm]
  update:
    test_update.py::test_queue_parameters_update:
      dimensions:
        - regions: [{{ c5_xlarge_CAPACITY_RESERVATION_10_INSTANCES_2_HOURS_NOPG_NO_ROCKY_OS_X86_1 }}]
          instances: [c5.xlarge]
          oss: [{{ NO_ROCKY_OS_X86_1 }}]
          schedulers: [slurm]
  proxy:
    test_proxy.py::test_proxy:
      dimensions:
        - regions: [us-east-1]
          instances: {{ common.INSTANCES_DEFAULT_X86 }}
          oss: [{{ NO_ROCKY_OS_X86_2 }}]
          schedulers: [slurm]
  createami:
    test_createami.py::test_build_image_no_internet:
      dimensions:
        - regions: [{{ g4dn_2xlarge_CAPACITY_RESERVATION_1_INSTANCES_3_HOURS_NOPG_NO_ROCKY_OS_X86_3 }}]
          instances: [g4dn.2xlarge]
          oss: [{{ NO_ROCKY_OS_X86_3 }}]
  health_checks:
    test_gpu_health_checks.py::test_cluster_with_gpu_health_checks:
      dimensions:
        - regions: [{{ g4dn_xlarge_CAPACITY_RESERVATION_4_INSTANCES_2_HOURS_NOPG_NO_ROCKY_OS_X86_4 }}]
          instances: [g4dn.xlarge]
          oss: [{{ NO_ROCKY_OS_X86_4 }}]
          schedulers: [slurm]
  patching:
    test_patching.py::test_patching_cluster:
      test-config: {patching: minimal-capped}
      dimensions:
        - regions: [{{ g4dn_8xlarge_CAPACITY_RESERVATION_1_INSTANCES_4_HOURS_NOPG_NO_ROCKY_OS_X86_0 }}]
          instances: [g4dn.8xlarge]
          oss: [{{ NO_ROCKY_OS_X86_0 }}]
          schedulers: [slurm]
  efa:
    test_efa.py::test_efa:
      dimensions:
        # One device. Lustre goes over EFA on the OSes that support it.
        - regions: [{{ c6gn_16xlarge_CAPACITY_RESERVATION_2_INSTANCES_2_HOURS_YESPG_NO_ROCKY_OS_ARM_0 }}]
          instances: [c6gn.16xlarge]
          oss: [{{ NO_ROCKY_OS_ARM_0 }}]
          schedulers: [slurm]
        # Lustre always goes over TCP.
        - regions: [{{ c5n_18xlarge_CAPACITY_RESERVATION_2_INSTANCES_2_HOURS_YESPG_NO_ROCKY_OS_X86_1 }}]
          instances: [c5n.18xlarge]
          oss: [{{ NO_ROCKY_OS_X86_1 }}]
          schedulers: [slurm]
        # Eight devices.
        - regions: [{{ trn1_32xlarge_CAPACITY_RESERVATION_2_INSTANCES_2_HOURS_YESPG_ubuntu2404 }}]
          instances: [trn1.32xlarge]
          oss: [ubuntu2404]
          schedulers: [slurm]
  create:
    test_create.py::test_cluster_creation_with_problematic_preinstall_script:
      dimensions:
        - regions: [eu-west-1]
          instances: {{ common.INSTANCES_DEFAULT_ARM }}
          oss: [{{ NO_ROCKY_OS_ARM_1 }}]
          schedulers: [slurm]
  cfn-init:
    test_cfn_init.py::test_replace_compute_on_failure:
      dimensions:
        - regions: [eu-west-1]
          instances: {{ common.INSTANCES_DEFAULT_X86 }}
          oss: [{{ NO_ROCKY_OS_X86_2 }}]
          schedulers: [slurm]
    test_cfn_init.py::test_install_args_quotes:
      dimensions:
        - regions: [eu-west-1]
          instances: {{ common.INSTANCES_DEFAULT_X86 }}
          oss: [{{ NO_ROCKY_OS_X86_3 }}]
          schedulers: [slurm]
  pcluster_api:
    test_api_infrastructure.py::test_api_infrastructure_with_default_parameters:
      dimensions:
        - regions: [eu-west-1]
    test_api.py::test_cluster_slurm:
      dimensions:
        - regions: [eu-west-1]
          instances: {{ common.INSTANCES_DEFAULT_X86 }}
          oss: [{{ NO_ROCKY_OS_X86_4 }}]
          schedulers: [slurm]
    test_api.py::test_cluster_awsbatch:
      dimensions:
        - regions: [eu-west-1]
          instances: {{ common.INSTANCES_DEFAULT_X86 }}
          oss: [alinux2]
          schedulers: [awsbatch]
