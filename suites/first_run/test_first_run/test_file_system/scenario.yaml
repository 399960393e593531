description: The network comes up, and EFS file systems in it are waited for.
requires: target_has.aws_api
estimate: 10m
stacks:
  storage:
    template: efs.yaml
    parameters:
      VpcId: "{{ network.vpc_id }}"
      SubnetId: "{{ network.private_subnet_id }}"
steps:
  - name: a file system has its name
    expect: stacks.storage.PlainFileSystemDnsName.startswith(stacks.storage.PlainFileSystemId ~ ".efs.")
