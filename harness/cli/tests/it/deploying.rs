//! What is sent to deploy a project, as moto receives it.

use serde_json::{Value, json};
use shakedown_testkit::Moto;

use crate::project::{Project, tools};

pub const REGION: &str = "us-east-1";
const RUN: &str = "run -c suite.yaml --target aws";

/// An empty project, and the moto that its commands call.
pub fn on_moto(project: Project) -> (Project, Moto) {
    let moto = Moto::start();
    (project.env(moto.env()), moto)
}

/// Of the stack whose name holds `name`.
pub fn described(moto: &Moto, name: &str) -> Value {
    let all = moto.call(REGION, "cloudformation", "describe_stacks", json!({}));
    all["Stacks"]
        .as_array()
        .unwrap()
        .iter()
        .find(|it| it["StackName"].as_str().unwrap().ends_with(name))
        .unwrap()
        .clone()
}

/// A list of keys and values, as a map.
pub fn as_map(list: &Value, key: &str, value: &str) -> Value {
    list.as_array().unwrap().iter().map(|it| (it[key].as_str().unwrap(), it[value].clone())).collect()
}

/// The keys in the run's bucket.
pub fn uploaded(moto: &Moto) -> Vec<String> {
    let bucket = moto.call(REGION, "s3", "list_buckets", json!({}))["Buckets"][0]["Name"].clone();
    let objects = moto.call(REGION, "s3", "list_objects_v2", json!({ "Bucket": bucket }));
    objects["Contents"].as_array().unwrap().iter().map(|it| it["Key"].as_str().unwrap().into()).collect()
}

#[test]
fn lists_tags_a_role_and_drawn_values_reach_the_stack_and_the_password_no_file() {
    let (project, moto) = on_moto(Project::new());
    let template = "\
Parameters:
  Written: {Type: String}
  Computed: {Type: String}
  Account: {Type: String}
  Id: {Type: String}
  Password: {Type: String}
Resources: {Q: {Type: 'AWS::SNS::Topic'}}
";
    let scenario = r#"
vars: {password: "{{ random_password() }}"}
stacks:
  main:
    template: t.yaml
    tags: {team: "{{ region }}"}
    parameters: {Written: [a, 1.10], Computed: "{{ zones[:2] }}", Account: "{{ account_id }}", Id: "{{ uuid() }}", Password: "{{ password }}"}
steps:
  - {env: {P: "{{ password }}"}, run: 'echo "$P"'}
"#;
    project.one_cell(scenario).write("templates/t.yaml", template);
    project.write("shakedown.toml", "tags = {team = 'a', cost = 'b', site = 'c'}\naws.stack_role = 'deployer'");
    project.run(&format!("{RUN} --no-delete --tag cost=x=y")).exits(0);
    let stack = described(&moto, "main");
    let (given, tags) =
        (as_map(&stack["Parameters"], "ParameterKey", "ParameterValue"), as_map(&stack["Tags"], "Key", "Value"));
    assert_eq!(
        [&given["Written"], &given["Computed"], &given["Account"]],
        ["a,1.10", "us-east-1b,us-east-1c", Moto::ACCOUNT]
    );
    assert_eq!([&tags["team"], &tags["cost"], &tags["site"]], [REGION, "x=y", "c"]);
    assert_eq!(stack["RoleARN"], "arn:aws:iam::123456789012:role/deployer");
    assert_eq!(given["Id"].as_str().unwrap().len(), 36);
    assert_eq!(project.files_with(given["Password"].as_str().unwrap(), &["reports"]), "");
}

#[test]
fn a_tag_that_aws_would_refuse_is_refused_before_anything_is_made() {
    let project = Project::new();
    project
        .one_cell("steps: [{run: 'true'}]")
        .run("run -c suite.yaml --tag shakedown:run=x")
        .exits(2)
        .says("begins as");
    project.write("shakedown.toml", "[tags]\n'aws:x' = 'y'").run("run -c suite.yaml").exits(2).says("shakedown.toml:2");
}

#[test]
fn code_goes_up_once_for_all_cells_and_comes_out_as_the_function_s() {
    let (project, moto) = on_moto(Project::new());
    let template = "\
Resources:
  Role:
    Type: AWS::IAM::Role
    Properties:
      AssumeRolePolicyDocument: {Statement: [{Effect: Allow, Action: 'sts:AssumeRole', Principal: {Service: lambda.amazonaws.com}}]}
  Function:
    Type: AWS::Lambda::Function
    Properties: {Code: ../code, Handler: a.handle, Runtime: python3.13, Role: !GetAtt Role.Arn}
";
    let scenario = r#"
variants: {turn: [1, 2, 3]}
stacks: {main: {template: t.yaml}}
steps:
  - env: {F: "{{ stack_info.main.resources.Function.id }}"}
    run: aws lambda get-function --function-name "$F" --query Configuration.CodeSize
    expect: stdout | int > 100
"#;
    project.one_cell(scenario).write("templates/t.yaml", template).write("code/a.py", "def handle(): pass");
    project.run(&format!("{RUN} --no-delete")).exits(0);
    assert!(matches!(&uploaded(&moto)[..], [only] if only.ends_with(".zip")));
    assert_eq!(moto.log().lines().filter(|line| line.contains("PUT") && line.contains(".zip")).count(), 1);
    project.run("clean").exits(0);
    assert_eq!(moto.stacks(REGION), [""; 0]);
}

#[test]
fn check_refuses_what_cannot_deploy_and_takes_what_can() {
    let project = Project::new();
    let check = |template: &str, rest: &str| {
        project.one_cell(&format!("stacks: {{main: {{template: t.yaml{rest}")).write("templates/t.yaml", template);
        project.run("check -c suite.yaml --target emulated")
    };
    let queue = "Resources: {Q: {Type: 'AWS::SQS::Queue', Properties: {QueueName: !Ref P}}}";
    check(&format!("Parameters: {{P: {{Type: Number, MinValue: 20}}}}\n{queue}"), ", parameters: {P: 1}}}")
        .exits(2)
        .says("at least 20");
    check(
        &format!("Parameters: {{P: {{Type: String, AllowedValues: [Yes, No]}}}}\n{queue}"),
        ", parameters: {P: true}}}",
    )
    .exits(0);
    let nested = "Resources: {S: {Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: gone.yaml}}}";
    check(nested, "}}").exits(2).says("gone.yaml, which is not there");
    check("Resources: {Q: {Type: 'AWS::SQS::Queue', Properties: {QueueNmae: x}}}", "}}")
        .says("QueueNmae")
        .says("E3002");
    let looped = "\
Transform: AWS::LanguageExtensions
Resources: {Q: {Type: 'AWS::SQS::Queue'}}
Outputs: {'Fn::ForEach::All': [N, [A], {'Url${N}': {Value: !Ref Q}}]}
";
    check(looped, "}}\nsteps: [{expect: stacks.main.UrlA != ''}]").exits(0);
}

#[test]
fn the_opentofu_example_passes_and_its_undo_leaves_nothing() {
    let mirror = format!(
        "provider_installation {{\n  filesystem_mirror {{ path = {:?} }}\n}}",
        tools().join("opentofu/plugins")
    );
    let (project, moto) = on_moto(Project::example("opentofu"));
    let settings = project.write("tofurc", mirror).root().join("tofurc").display().to_string();
    let project = project.env([("TF_CLI_CONFIG_FILE", settings)]);
    let topics = || moto.call(REGION, "sns", "list_topics", json!({}))["Topics"].as_array().unwrap().len();
    project.run(&format!("{RUN} --no-delete")).exits(0);
    assert_eq!(topics(), 1);
    project.run("clean").exits(0);
    assert_eq!(topics(), 0);
}
