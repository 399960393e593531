description: A cluster works when its only way out is a proxy.
requires: scheduler == "slurm"
estimate: 30m
timeout: 90m
peak_instances: 2
stacks:
  proxy:
    template: proxy.yaml
    parameters:
      AvailabilityZoneId: "{{ az_id }}"
      KeyName: "{{ key_name }}"
      SshAllowedCidr: "{{ ssh_allowed_cidr }}"
      HasInternet: "{{ target_has.internet | tojson }}"
    share: zone
cluster:
  config: pcluster.config.yaml
  bastion: "{{ stacks.proxy.Bastion }}"
steps:
  - name: the head node has no address of its own on the internet
    if: target_has.aws_api
    expect: cluster.headNode.publicIpAddress is not defined
  - name: the nodes get out through the proxy
    for_each: '["head", "compute"]'
    node: "{{ item }}"
    env: {URL: "{{ stacks.proxy.OutsideUrl }}"}
    run: curl --silent --show-error --fail --connect-timeout 10 --head --write-out 'port %{remote_port}\n' "$URL"
    expect: stdout | lines | last == "port " ~ stacks.proxy.ProxyAddress.split(":") | last
  - name: a job succeeds
    use: run-job.yaml
    with:
      args: [--nodes=1, --wrap=srun sleep 1]
on_failure:
  - collect: [/etc/profile.d/proxy.sh, /var/log/slurmctld.log]
