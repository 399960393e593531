AWSTemplateFormatVersion: "2010-09-09"
Description: A VPC whose private subnet has no way out but a proxy. The stack is complete once a client has used it.

Parameters:
  AvailabilityZoneId:
    Type: String
  KeyName:
    Description: Opens the proxy, which is also the SSH bastion.
    Type: String
  SshAllowedCidr:
    Type: String
  EnableBuildImageProxy:
    Description: Lets through only the domains that an image build needs, and adds endpoints for AWS's services.
    Type: String
    Default: "false"
    AllowedValues: ["true", "false"]
  AllowedDomains:
    Description: With EnableBuildImageProxy, these, their subdomains, and EPEL's and Rocky's mirrors. Separated by spaces.
    Type: String
    Default: >-
      amazonaws.com amazonaws.com.cn amazon-efs-utils.aws.com cloudfront.net amazonlinux.com ubuntu.com canonical.com
      redhat.com rockylinux.org fedoraproject.org crates.io snapcraft.io snapcraftcontent.com
    AllowedPattern: "[a-z0-9. -]+"
  HasInternet:
    Description: Without it, the image must have tinyproxy and busybox, and a site on the proxy stands for the internet.
    Type: String
    Default: "true"
    AllowedValues: ["true", "false"]
  ImageId:
    Type: AWS::SSM::Parameter::Value<AWS::EC2::Image::Id>
    Default: /aws/service/canonical/ubuntu/server/22.04/stable/current/amd64/hvm/ebs-gp2/ami-id

Conditions:
  Online: !Equals [!Ref HasInternet, "true"]
  ForImageBuild: !Equals [!Ref EnableBuildImageProxy, "true"]

Resources:
  Vpc:
    Type: AWS::EC2::VPC
    Properties:
      CidrBlock: 10.0.0.0/16
      EnableDnsHostnames: true
  Gateway:
    Type: AWS::EC2::InternetGateway
  GatewayAttachment:
    Type: AWS::EC2::VPCGatewayAttachment
    Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}

  PublicSubnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      AvailabilityZoneId: !Ref AvailabilityZoneId
      CidrBlock: 10.0.0.0/24
      MapPublicIpOnLaunch: true
  PublicRouteTable:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  PublicAssociation:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref PublicSubnet, RouteTableId: !Ref PublicRouteTable}
  PublicRoute:
    Type: AWS::EC2::Route
    DependsOn: GatewayAttachment
    Properties: {RouteTableId: !Ref PublicRouteTable, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}

  PrivateSubnet:
    Type: AWS::EC2::Subnet
    Properties:
      VpcId: !Ref Vpc
      AvailabilityZoneId: !Ref AvailabilityZoneId
      CidrBlock: 10.0.1.0/24
  PrivateRouteTable:
    Type: AWS::EC2::RouteTable
    Properties: {VpcId: !Ref Vpc}
  PrivateAssociation:
    Type: AWS::EC2::SubnetRouteTableAssociation
    Properties: {SubnetId: !Ref PrivateSubnet, RouteTableId: !Ref PrivateRouteTable}
  PrivateRoute:
    Type: AWS::EC2::Route
    Properties: {RouteTableId: !Ref PrivateRouteTable, DestinationCidrBlock: 0.0.0.0/0, InstanceId: !Ref Proxy}

  InsideGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: Anything from the VPC
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - {IpProtocol: "-1", CidrIp: !GetAtt Vpc.CidrBlock}
  BastionGroup:
    Type: AWS::EC2::SecurityGroup
    Properties:
      GroupDescription: SSH from the runner
      VpcId: !Ref Vpc
      SecurityGroupIngress:
        - {IpProtocol: tcp, FromPort: 22, ToPort: 22, CidrIp: !Ref SshAllowedCidr}

  Proxy:
    Type: AWS::EC2::Instance
    # Nothing that it refers to implies these. Without them it can boot with no way out, fail to install, and never
    # signal. The route itself waits for the gateway's attachment.
    DependsOn: [PublicRoute, PublicAssociation]
    Properties:
      ImageId: !Ref ImageId
      InstanceType: t3.medium
      KeyName: !Ref KeyName
      SubnetId: !Ref PublicSubnet
      SecurityGroupIds: [!Ref InsideGroup, !Ref BastionGroup]
      SourceDestCheck: false
      UserData:
        Fn::Base64: !Sub |
          #!/bin/bash
          set -Eeux
          signal() {
            curl --fail --retry 10 --retry-all-errors -X PUT -H Content-Type: '${ProxyReadyHandle}' \
              --data-binary "{\"Status\": \"$1\", \"Reason\": \"$2\", \"UniqueId\": \"proxy\", \"Data\": \"$1\"}"
          }
          trap 'signal FAILURE "line $LINENO of the user data failed"' ERR
          if ! ${HasInternet}; then
            echo outside > /srv/index.html
            busybox httpd -p 127.0.0.2:80 -h /srv
            echo 'Port 8888' > /etc/tinyproxy.conf
            tinyproxy -c /etc/tinyproxy.conf
            signal SUCCESS "the proxy is up"
            exit
          fi
          # Ubuntu's own updates hold apt's locks for the first minutes.
          apt_get() { for _ in {1..40}; do apt-get -y "$@" && return; sleep 10; done; false; }
          redirect() {
            iptables -t nat -A PREROUTING -s 10.0.1.0/24 ! -d 10.0.0.0/16 -p tcp --dport "$1" -j REDIRECT --to-ports "$2"
          }
          export DEBIAN_FRONTEND=noninteractive
          apt_get update --error-on=any
          apt_get install tinyproxy redsocks sniproxy

          cat > /etc/tinyproxy/tinyproxy.conf <<'EOF'
          User tinyproxy
          Group tinyproxy
          Port 8888
          Timeout 600
          MaxClients 500
          Syslog On
          PidFile "/run/tinyproxy/tinyproxy.pid"
          Allow 127.0.0.1
          Allow 10.0.0.0/16
          EOF
          systemctl disable --now redsocks sniproxy

          if ${EnableBuildImageProxy}; then
            sysctl -w net.ipv4.ip_forward=1
            # dnf is sent to any of them.
            for release in 8 9; do
              for list in "fedoraproject.org/mirrorlist?repo=epel" "rockylinux.org/mirrorlist?repo=BaseOS"; do
                curl --fail --retry 5 --retry-all-errors "https://mirrors.$list-$release&arch=x86_64&country=global"
              done
            done > /tmp/mirrors
            for domain in ${AllowedDomains} $(grep -Po '^https?://\K[a-z0-9.-]+' /tmp/mirrors | sort -u); do
              printf '^%s$\n[.]%s$\n' "$domain" "$domain"
            done > /etc/tinyproxy/filter
            printf 'Filter "/etc/tinyproxy/filter"\nFilterDefaultDeny Yes\n' >> /etc/tinyproxy/tinyproxy.conf
            # redsocks sees only addresses, which no list of domains admits. sniproxy reads the name from TLS.
            cat > /etc/sniproxy.conf <<EOF
          user daemon
          resolver {
            mode ipv4_only
          }
          listener 0.0.0.0:8889 {
            protocol tls
          }
          table {
          $(sed 's/$/ */' /etc/tinyproxy/filter)
          }
          EOF
            systemd-run /usr/sbin/sniproxy -f -c /etc/sniproxy.conf
          else
            cat > /etc/redsocks.conf <<'EOF'
          base { log = "syslog:daemon"; daemon = on; user = redsocks; group = redsocks; redirector = iptables; }
          redsocks { local_ip = 0.0.0.0; local_port = 8889; ip = 127.0.0.1; port = 8888; type = http-connect; }
          EOF
            systemctl start redsocks
          fi
          systemctl restart tinyproxy
          redirect 80 8888
          redirect 443 8889
          signal SUCCESS "the proxy is up"
  ProxyReadyHandle:
    Type: AWS::CloudFormation::WaitConditionHandle
  ProxyReadyWaitCondition:
    Type: AWS::CloudFormation::WaitCondition
    DependsOn: Proxy
    Properties: {Handle: !Ref ProxyReadyHandle, Timeout: "600"}

  ProxyClient:
    Type: AWS::EC2::Instance
    DependsOn: [ProxyReadyWaitCondition, PrivateRoute, PrivateAssociation]
    Properties:
      ImageId: !Ref ImageId
      InstanceType: t3.medium
      SubnetId: !Ref PrivateSubnet
      SecurityGroupIds: [!Ref InsideGroup]
      UserData:
        Fn::Base64: !Sub |
          #!/bin/bash
          set -Eeux
          proxy=http://${Proxy.PrivateIp}:8888
          signal() {
            curl --fail --retry 10 --retry-all-errors --proxy "$proxy" -X PUT -H Content-Type: '${ProxyVerificationHandle}' \
              --data-binary "{\"Status\": \"$1\", \"Reason\": \"$2\", \"UniqueId\": \"client\", \"Data\": \"$1\"}"
          }
          trap 'signal FAILURE "line $LINENO of the user data failed"' ERR
          fetch() { curl --fail --max-time 20 --retry 3 --retry-all-errors --output /dev/null "$@"; }
          if ${HasInternet}; then
            fetch --proxy "$proxy" https://index.crates.io/config.json
            fetch https://index.crates.io/config.json
            fetch http://archive.ubuntu.com/ubuntu/
          else
            fetch --proxy "$proxy" http://127.0.0.2/
          fi
          if ${EnableBuildImageProxy} && { fetch --proxy "$proxy" https://github.com || fetch https://github.com; }; then
            signal FAILURE "GitHub is not blocked"
          else
            signal SUCCESS "the client got through"
          fi
          # It has done its work, and a stopped instance costs nothing.
          poweroff
  ProxyVerificationHandle:
    Type: AWS::CloudFormation::WaitConditionHandle
  ProxyVerificationWaitCondition:
    Type: AWS::CloudFormation::WaitCondition
    DependsOn: ProxyClient
    Properties: {Handle: !Ref ProxyVerificationHandle, Timeout: "600"}

  S3Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: ForImageBuild
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.s3
      VpcId: !Ref Vpc
      RouteTableIds: [!Ref PrivateRouteTable]
  LogsEndpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: ForImageBuild
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.logs
      VpcEndpointType: Interface
      VpcId: !Ref Vpc
      SubnetIds: [!Ref PrivateSubnet]
      SecurityGroupIds: [!Ref InsideGroup]
      PrivateDnsEnabled: true
  Ec2Endpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: ForImageBuild
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.ec2
      VpcEndpointType: Interface
      VpcId: !Ref Vpc
      SubnetIds: [!Ref PrivateSubnet]
      SecurityGroupIds: [!Ref InsideGroup]
      PrivateDnsEnabled: true
  SsmEndpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: ForImageBuild
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.ssm
      VpcEndpointType: Interface
      VpcId: !Ref Vpc
      SubnetIds: [!Ref PrivateSubnet]
      SecurityGroupIds: [!Ref InsideGroup]
      PrivateDnsEnabled: true
  SsmMessagesEndpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: ForImageBuild
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.ssmmessages
      VpcEndpointType: Interface
      VpcId: !Ref Vpc
      SubnetIds: [!Ref PrivateSubnet]
      SecurityGroupIds: [!Ref InsideGroup]
      PrivateDnsEnabled: true
  Ec2MessagesEndpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: ForImageBuild
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.ec2messages
      VpcEndpointType: Interface
      VpcId: !Ref Vpc
      SubnetIds: [!Ref PrivateSubnet]
      SecurityGroupIds: [!Ref InsideGroup]
      PrivateDnsEnabled: true
  ImageBuilderEndpoint:
    Type: AWS::EC2::VPCEndpoint
    Condition: ForImageBuild
    Properties:
      ServiceName: !Sub com.amazonaws.${AWS::Region}.imagebuilder
      VpcEndpointType: Interface
      VpcId: !Ref Vpc
      SubnetIds: [!Ref PrivateSubnet]
      SecurityGroupIds: [!Ref InsideGroup]
      PrivateDnsEnabled: true

Outputs:
  VpcId:
    Value: !Ref Vpc
  PublicSubnet:
    Value: !Ref PublicSubnet
  PrivateSubnet:
    Value: !Ref PrivateSubnet
  DefaultSecurityGroupId:
    Value: !GetAtt Vpc.DefaultSecurityGroup
  ProxyAddress:
    Value: !Sub http://${Proxy.PrivateIp}:8888
  Bastion:
    Value: !Sub ubuntu@${Proxy.PublicIp}
  OutsideUrl:
    Description: A site beyond the proxy.
    Value: !If [Online, https://google.com, http://127.0.0.2/]
