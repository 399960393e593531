use crate::{Checked, Fixture, STEPS};

const NETWORK: &str = "\
Resources:
  Vpc: {Type: AWS::EC2::VPC}
  Gateway: {Type: AWS::EC2::InternetGateway}
  Attachment: {Type: AWS::EC2::VPCGatewayAttachment, Properties: {VpcId: !Ref Vpc, InternetGatewayId: !Ref Gateway}}
  Public: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc}}
  Isolated: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc}}
  Table: {Type: AWS::EC2::RouteTable, Properties: {VpcId: !Ref Vpc}}
  Association: {Type: AWS::EC2::SubnetRouteTableAssociation, Properties: {SubnetId: !Ref Public, RouteTableId: !Ref Table}}
  Route:
    Type: AWS::EC2::Route
    Properties: {RouteTableId: !Ref Table, DestinationCidrBlock: 0.0.0.0/0, GatewayId: !Ref Gateway}
  Handle: {Type: AWS::CloudFormation::WaitConditionHandle}
  Ready: {Type: AWS::CloudFormation::WaitCondition, Properties: {Handle: !Ref Handle}}
";
const SIGNALS: &str = "UserData: {Fn::Base64: !Sub 'cfn-signal ${Handle}'}";

fn check(resources: &str) -> Checked {
    let fixture = Fixture::new(&["regions: [us-east-1]"], &format!("stacks: {{s: {{template: t.yaml}}}}\n{STEPS}"));
    fixture.beside("t.yaml", &format!("{NETWORK}{resources}")).check()
}

fn instance(more: &str, properties: &str) -> String {
    format!("  Box: {{Type: AWS::EC2::Instance, {more} Properties: {{{properties}}}}}\n")
}

#[test]
fn the_warning_names_each_missing_dependency() {
    let with = |depends_on| check(&instance(depends_on, &format!("SubnetId: !Ref Public, {SIGNALS}")));
    with("")
        .finds(&["WARNING WaitConditionValidator: `Box` can boot before its route to the internet exists, and then \
        `Ready` times out: it lacks `DependsOn: [Association, Attachment, Route]`\n  t.yaml:14:3"]);
    with("DependsOn: [Attachment, Association],").finds(&["`DependsOn: [Route]`"]);
    with("DependsOn: Route,").finds(&["`DependsOn: [Association]`"]);
    with("DependsOn: [Route, Association],").finds(&[]);
}

#[test]
fn an_order_through_another_resource_counts() {
    let card = "  Card: {Type: AWS::EC2::NetworkInterface, DependsOn: [Route], Properties: {SubnetId: !Ref Public}}\n";
    let instance = instance("", &format!("NetworkInterfaces: [{{NetworkInterfaceId: !Ref Card}}], {SIGNALS}"));
    check(&format!("{card}{instance}")).finds(&["`DependsOn: [Association]`"]);
}

#[test]
fn a_launch_template_and_a_creation_policy_are_followed() {
    let data = format!("LaunchTemplateData: {{NetworkInterfaces: [{{SubnetId: !Ref Public}}], {SIGNALS}}}");
    let template = format!("  Launch: {{Type: AWS::EC2::LaunchTemplate, Properties: {{{data}}}}}\n");
    check(&(template + &instance("", "LaunchTemplate: {LaunchTemplateId: !Ref Launch}"))).finds(&["`Ready` times out"]);
    check(&instance("CreationPolicy: {ResourceSignal: {}},", "SubnetId: !Ref Public")).finds(&["its `CreationPolicy`"]);
}

#[test]
fn an_instance_that_nothing_awaits_or_that_has_no_route_passes() {
    check(&instance("", "SubnetId: !Ref Public")).finds(&[]);
    check(&instance("", "SubnetId: !Ref Isolated, UserData: !Sub '${Handle} ${Public}'")).finds(&[]);
}
