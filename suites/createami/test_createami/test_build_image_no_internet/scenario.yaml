description: An image builds in a subnet that reaches only AWS's endpoints and, through a proxy, a few repositories.
# The vendors publish from other accounts in other partitions.
requires: target_has.internet and partition == "aws" and instance is not none and os is not none
estimate: 90m
timeout: 4h
peak_instances: 1
vars:
  parents:
    alinux2: {owner: amazon, name: amzn2-ami-kernel-5.10-hvm-*-gp2}
    alinux2023: {owner: amazon, name: al2023-ami-2023.*-kernel-6.1-*}
    rhel8: {owner: "309956199498", name: RHEL-8.10*_HVM-*-Hourly2-*}
    rhel9: {owner: "309956199498", name: RHEL-9.*_HVM-*-Hourly2-*}
    rocky8: {owner: "792107900819", name: Rocky-8-EC2-Base-8.10-*}
    rocky9: {owner: "792107900819", name: Rocky-9-EC2-Base-9.*}
    ubuntu2004: {owner: "099720109477", name: ubuntu/images/hvm-ssd/ubuntu-focal-20.04-*-server-*}
    ubuntu2204: {owner: amazon, name: Deep Learning *Base OSS Nvidia Driver GPU AMI (Ubuntu 22.04) *}
    ubuntu2404: {owner: "099720109477", name: ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-*-server-*}
  # The Deep Learning AMI has NVIDIA's software already.
  nvidia: '{{ instance_facts.gpus > 0 and os != "ubuntu2204" }}'
  lustre: '{{ os not in ["rhel9", "rocky9", "ubuntu2404"] }}'
stacks:
  proxy:
    template: proxy.yaml
    parameters:
      AvailabilityZoneId: "{{ az_id }}"
      KeyName: "{{ key_name }}"
      SshAllowedCidr: "{{ ssh_allowed_cidr }}"
      EnableBuildImageProxy: true
    share: zone
steps:
  - name: stage the cookbook and the node package, since the build cannot reach GitHub
    env:
      FOLDER: s3://{{ bucket.name }}/{{ bucket.prefix | trim("/") }}
    run: |
      version=$(pcluster version | tr -d '{}" \n' | cut -d: -f2)
      for package in cookbook node; do
        curl --silent --show-error --fail --location --retry 3 \
          "https://github.com/aws/aws-parallelcluster-$package/archive/refs/tags/v$version.tar.gz" |
          aws s3 cp - "$FOLDER/$package.tgz"
        echo "$FOLDER/$package.tgz"
      done
    capture:
      cookbook: stdout | lines | first
      node_package: stdout | lines | last
  - name: find the vendor's newest AMI
    env:
      OWNER: "{{ parents[os].owner }}"
      NAME: "{{ parents[os].name }}"
      ARCHITECTURE: "{{ instance_facts.architecture }}"
    # By the version and the date in its name. Vendors go on publishing old minor releases, whose repositories cost extra.
    run: |
      aws ec2 describe-images --owners "$OWNER" \
        --filters "Name=name,Values=$NAME" "Name=architecture,Values=$ARCHITECTURE" \
        --query 'Images[].[Name, ImageId]' --output text | sort --version-sort | tail -n 1 | cut -f 2
    capture: {parent: stdout | trim}
    expect: parent.startswith("ami-")
  - render:
      template: image.config.yaml
      vars: {parent: "{{ parent }}", cookbook: "{{ cookbook }}", node_package: "{{ node_package }}"}
    capture: {config: result}
  - use: build-image.yaml
    with: {config: "{{ config }}", within: 3h}
