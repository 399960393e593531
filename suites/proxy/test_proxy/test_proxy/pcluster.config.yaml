Image:
  Os: {{ os }}
HeadNode:
  InstanceType: {{ instance }}
  Networking:
    SubnetId: {{ stacks.proxy.PrivateSubnet }}
    Proxy:
      HttpProxyAddress: {{ stacks.proxy.ProxyAddress }}
  Ssh:
    # SSH arrives from the bastion, in the proxy's VPC.
    AllowedIps: 10.0.0.0/16
Scheduling:
  Scheduler: slurm
  SlurmQueues:
    - Name: queue
      Networking:
        SubnetIds: [{{ stacks.proxy.PrivateSubnet }}]
        Proxy:
          HttpProxyAddress: {{ stacks.proxy.ProxyAddress }}
      ComputeResources:
        - Name: compute
          InstanceType: {{ "t4g.medium" if instance_facts.architecture == "arm64" else "t3.medium" }}
          MinCount: 1
          MaxCount: 5
