//! Whole CloudFormation projects: nested templates, exports, upgrades and the CDK.

use super::run;
use crate::project::{Project, tools};

#[test]
fn init_writes_a_project_in_which_a_nested_template_passes() {
    let project = Project::new();
    let outer = "\
Parameters:
  Vpc: {Type: 'AWS::EC2::VPC::Id'}
  Subnets: {Type: 'List<AWS::EC2::Subnet::Id>'}
  Key: {Type: 'AWS::EC2::KeyPair::KeyName'}
  DbPassword: {Type: String, NoEcho: true, MaxLength: 12, AllowedPattern: '[a-zA-Z0-9]*'}
  Size: {Type: Number, MinValue: 20}
  Label: {Type: String, AllowedPattern: '[a-z]+'}
Resources:
  Middle: {Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: parts/middle.yaml}}
";
    project.write("cfn/My App.yaml", outer);
    project.write(
        "cfn/parts/middle.yaml",
        "Resources: {Inner: {Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: inner.json}}}",
    );
    project.write(
        "cfn/parts/inner.json",
        r#"{"Resources": {"Data": {"Type": "AWS::S3::Bucket", "DeletionPolicy": "Retain"}}}"#,
    );
    project.run("init --from 'cfn/My App.yaml'").exits(0).says("configs/My-App.yaml");
    let steps = r#"
steps:
  - capture: {data: 'stack_info.main.resources["Middle/Inner/Data"].id'}
  - {env: {B: "{{ data }}"}, run: 'echo x | aws s3 cp - "s3://$B/x"'}
  - delete_stack: main
  - {run: aws s3 ls, expect: data not in stdout}
"#;
    let scenario = "suites/My-App/deploys/scenario.yaml";
    project.write(scenario, project.read(scenario) + steps).run("run -c configs/My-App.yaml").exits(0).says("emulated");
}

#[test]
fn an_importer_follows_its_exporter_and_a_failed_stack_leaves_its_events_and_its_facts() {
    let project = Project::new();
    let exporter = "Resources: {T: {Type: 'AWS::SNS::Topic'}}\nOutputs: {O: {Value: !Ref T, Export: {Name: topic}}}";
    let importer =
        "Resources: {P: {Type: 'AWS::SSM::Parameter', Properties: {Type: String, Value: !ImportValue topic}}}";
    let broken = "Resources: {Lost: {Type: 'AWS::EC2::Subnet', Properties: {VpcId: vpc-0, CidrBlock: 10.0.0.0/24}}}";
    project.write("templates/a.yaml", importer).write("templates/b.yaml", exporter).write("templates/c.yaml", broken);
    let scenario = r#"
stacks: {a: {template: a.yaml}, b: {template: b.yaml}, c: {template: "{{ 'c' ~ '.yaml' }}", depends_on: a}}
on_failure:
  - {env: {ID: "{{ stack_info.c.id }}"}, run: 'echo "$ID" > "$PROJECT/id"'}
"#;
    let ran = run(project.one_cell(scenario)).exits(1).says("Lost");
    assert!(!ran.stdout.contains("LEAKED") && project.read("id").starts_with("arn:aws:cloudformation:"));
    assert!(project.files_with("CREATE_IN_PROGRESS", &["reports/latest/cells"]).contains("events"));
}

#[test]
fn the_upgrade_example_passes_until_the_next_template_replaces_the_table() {
    let project = Project::example("upgrade");
    run(&project).exits(0);
    project.write(
        "templates/next.yaml",
        project.read("templates/next.yaml").replace("BillingMode", "TableName: orders\n      BillingMode"),
    );
    run(&project).exits(1).says(r#"result.replaced = ["Orders"]"#);
}

#[test]
fn the_cdk_example_deploys_what_its_step_synthesizes() {
    let path = format!("{}:{}", tools().join("cdk/bin").display(), std::env::var("PATH").unwrap());
    run(&Project::example("cdk").env([("PATH", path)])).exits(0);
}

#[test]
fn content_that_blocks_deletion_is_emptied_and_a_policy_as_written_is_a_leak() {
    let project = Project::new();
    let template = "\
Resources:
  Images: {Type: 'AWS::ECR::Repository', DeletionPolicy: Retain}
  Zone: {Type: 'AWS::Route53::HostedZone', Properties: {Name: example.com}}
";
    let scenario = r#"
stacks: {main: {template: t.yaml}}
steps:
  - env: {IMAGES: "{{ stack_info.main.resources.Images.id }}", ZONE: "{{ stack_info.main.resources.Zone.id }}", AMI: "{{ ami }}"}
    run: |
      aws ecr put-image --repository-name "$IMAGES" --image-tag one \
        --image-manifest '{"mediaType": "application/vnd.oci.image.manifest.v1+json", "config": {"size": 1}, "layers": []}'
      aws route53 change-resource-record-sets --hosted-zone-id "$ZONE" --change-batch \
        'Changes=[{Action=CREATE,ResourceRecordSet={Name=a.example.com,Type=A,TTL=5,ResourceRecords=[{Value=192.0.2.1}]}}]'
      aws ec2 describe-images --image-ids "$AMI" --query 'Images[0].Name'
    expect: '"al2023-ami" in stdout'
"#;
    run(project.write("templates/t.yaml", template).one_cell(scenario)).exits(0);
    run(project.one_cell("deletion_policies: as_written\nstacks: {main: {template: t.yaml}}")).exits(4).says("Images");
}
