use serde_json::{Value, json};
use shakedown_cloudformation::{DeletionPolicies, Overlay, PartContent, StackTemplate, Uploaded, made_deletable};
use shakedown_input::yaml;

fn read(text: &str, others: &[(&str, &str)]) -> StackTemplate {
    let folder = tempfile::tempdir().unwrap();
    for (name, text) in others.iter().chain(&[("t.yaml", text)]) {
        std::fs::write(folder.path().join(name), text).unwrap();
    }
    StackTemplate::new(&folder.path().join("t.yaml"), text, &Overlay::default()).unwrap()
}

fn deployed(text: &str, policies: DeletionPolicies) -> Value {
    let template = read(text, &[("part", "Resources: {Q: {Type: AWS::SQS::Queue}}")]);
    let place = Uploaded { bucket: "b".into(), key: "k".into(), url: "https://b/k".into() };
    yaml::parse(&template.packaged(&vec![place; template.parts.len()], policies), "t").unwrap().to_json()
}

/// The right side is what `aws cloudformation package` writes, in awscli/customizations/cloudformation/artifact_exporter.py.
#[test]
fn a_local_path_becomes_what_its_property_takes() {
    for (kind, property, expected) in [
        ("CloudFormation::Stack", "TemplateURL", json!("https://b/k")),
        ("Lambda::Function", "Code", json!({"S3Bucket": "b", "S3Key": "k"})),
        ("Lambda::LayerVersion", "Content", json!({"S3Bucket": "b", "S3Key": "k"})),
        ("Serverless::Function", "CodeUri", json!("s3://b/k")),
        ("Serverless::LayerVersion", "ContentUri", json!("s3://b/k")),
        ("Serverless::StateMachine", "DefinitionUri", json!({"Bucket": "b", "Key": "k"})),
        ("StepFunctions::StateMachine", "DefinitionS3Location", json!({"Bucket": "b", "Key": "k"})),
    ] {
        let with = |value: &str| {
            let text = format!("Resources: {{R: {{Type: 'AWS::{kind}', Properties: {{{property}: {value}}}}}}}");
            deployed(&text, DeletionPolicies::Delete)["Resources"]["R"]["Properties"][property].clone()
        };
        assert_eq!(with("./part"), expected, "{kind}");
        assert_eq!(with("'s3://theirs/part'"), "s3://theirs/part");
        assert_eq!(with("!Ref part"), json!({"Ref": "part"}));
    }
    let include = "Resources:\n  R:\n    Fn::Transform: {Name: 'AWS::Include', Parameters: {Location: part}}";
    assert_eq!(
        deployed(include, DeletionPolicies::Delete)["Resources"]["R"]["Fn::Transform"]["Parameters"]["Location"],
        "s3://b/k"
    );
}

#[test]
fn data_is_deleted_however_its_policy_is_written() {
    let text = "\
Resources:
  Kept: {Type: 'AWS::S3::Bucket', DeletionPolicy: Retain}
  Chosen: {Type: 'AWS::EC2::Volume', DeletionPolicy: !If [Production, Snapshot, Delete]}
  Unsaid: {Type: 'AWS::RDS::DBCluster', Properties: {DeletionProtection: true, EngineVersion: 15.10}}
  Fn::ForEach::Tables: [Name, [A], {'${Name}': {Type: 'AWS::DynamoDB::Table', DeletionPolicy: RetainExceptOnCreate}}]
  Custom: {Type: 'Custom::Thing', DeletionPolicy: Retain}
";
    let resources = &deployed(text, DeletionPolicies::Delete)["Resources"];
    for body in [
        &resources["Kept"],
        &resources["Chosen"],
        &resources["Unsaid"],
        &resources["Fn::ForEach::Tables"][2]["${Name}"],
    ] {
        assert_eq!(body["DeletionPolicy"], "Delete", "{body}");
    }
    assert_eq!(resources["Unsaid"]["Properties"]["DeletionProtection"], false);
    assert_eq!(resources["Custom"]["DeletionPolicy"], "Retain");
    assert!(made_deletable(text).unwrap().contains("15.10"));
    assert_eq!(&*read(text, &[]).packaged(&[], DeletionPolicies::AsWritten), text);
}

#[test]
fn a_template_that_needs_no_change_is_sent_byte_for_byte() {
    let text = "# a comment\nResources:\n    Q:   {Type: 'AWS::SQS::Queue'}\n";
    assert_eq!(&*read(text, &[]).packaged(&[], DeletionPolicies::Delete), text);
}

#[test]
fn a_missing_file_and_a_circle_are_faults_at_the_place_that_names_them() {
    for (name, expected) in [("absent.yaml", "which is not there"), ("t.yaml", "is nested in itself")] {
        let text =
            format!("Resources:\n  S:\n    Type: AWS::CloudFormation::Stack\n    Properties: {{TemplateURL: {name}}}");
        let PartContent::Unusable(fault) = &read(&text, &[]).parts[0].content else { panic!("{name} is taken") };
        assert!(fault.to_string().contains(expected) && fault.to_string().contains("t.yaml:4"), "{fault}");
    }
}

#[test]
fn imports_and_exports_are_followed_through_parameters_and_nested_stacks() {
    let outer = "\
Parameters: {Stage: {Type: String, Default: test}}
Resources:
  Inner: {Type: 'AWS::CloudFormation::Stack', Properties: {TemplateURL: inner.yaml, Parameters: {From: !Ref Stage}}}
Outputs:
  O: {Value: x, Export: {Name: !Join ['-', [!Ref Stage, out]]}}
";
    let inner =
        "Resources: {Q: {Type: 'AWS::SQS::Queue', Properties: {QueueName: {'Fn::ImportValue': !Sub '${From}-in'}}}}";
    let links = read(outer, &[("inner.yaml", inner)]).links(Default::default());
    assert_eq!(
        (Vec::from_iter(links.imports), Vec::from_iter(links.exports)),
        (vec!["test-in".into()], vec!["test-out".into()])
    );
}
