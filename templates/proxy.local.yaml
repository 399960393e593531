description: A private network whose only way out is tinyproxy, and a web server that stands for the internet.
parameters: [AvailabilityZoneId, KeyName, SshAllowedCidr]
defaults:
  EnableBuildImageProxy: "false"
  AllowedDomains: ""
  HasInternet: "false"
  ImageId: ""
networks: [private, outside]
containers:
  web:
    networks: [outside]
    run: |
      mkdir -p /srv/www
      echo outside > /srv/www/index.html
      busybox httpd -h /srv/www
  proxy:
    networks: [private, outside]
    ssh: {user: ubuntu, key_name: "{{ KeyName }}"}
    run: |
      printf '%s\n' 'Port 8888' 'Timeout 600' 'LogFile "/var/log/tinyproxy.log"' > /etc/tinyproxy.conf
      tinyproxy -c /etc/tinyproxy.conf
      curl --fail --silent --show-error --retry 6 --retry-all-errors --proxy http://127.0.0.1:8888 http://web/
outputs:
  VpcId: vpc-{{ id }}
  PublicSubnet: "{{ networks.outside }}"
  PrivateSubnet: "{{ networks.private }}"
  DefaultSecurityGroupId: sg-{{ id }}
  ProxyAddress: http://{{ containers.proxy.addresses.private }}:8888
  Bastion: ubuntu@{{ containers.proxy.host }}
  OutsideUrl: http://{{ containers.web.addresses.outside }}/
