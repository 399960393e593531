use crate::{Fixture, STEPS};

const TEMPLATE: &str = "\
Parameters:
  Size: {Type: String, AllowedValues: [8.10, large]}
  Note: {Type: String, Default: ''}
Resources:
  Queue: {Type: AWS::SQS::Queue}
";

fn fixture(parameters: &str, steps: &str) -> Fixture {
    let scenario =
        format!("stacks:\n  q:\n    template: q.yaml\n    if: os == 'rhel8'\n    parameters: {parameters}\n{steps}");
    Fixture::new(&["regions: [us-east-1], oss: [rocky8, rhel8]"], &scenario).file("templates/q.yaml", TEMPLATE)
}

#[test]
fn a_stack_must_give_what_its_template_declares() {
    fixture("{Size: 8.10}", STEPS).check().finds(&[]);
    let checked = fixture("{Sise: large}", STEPS).check().finds(&[
        "templates/q.yaml has no parameter `Sise`\n  scenario.yaml:5:24\n  help: did you mean `Size`?",
        "the stack `q` does not give the parameter `Size`",
    ]);
    assert_eq!(checked.report.rejected_cells().into_keys().collect::<Vec<_>>(), [1]);
}

#[test]
fn an_update_must_name_declared_parameters_too() {
    let steps = "steps: [{steps: [{update_stack: {name: q, parameters: {Nose: a}}}]}]";
    fixture("{Size: large}", steps).check().finds(&["did you mean `Note`?"]);
}

#[test]
fn a_value_must_be_allowed_and_fit() {
    let parameters = "{Size: '{{ os }}', Note: \"{{ 'x' * 4097 }}\"}";
    fixture(parameters, STEPS).check().finds(&["`Note` has 4097 bytes", "`Size` cannot be `rhel8`"]);
}

#[test]
fn a_template_must_fit_the_limits() {
    let outputs = |count| (0..count).map(|index| format!("  O{index}: {{Value: a}}\n")).collect::<String>();
    let with = |more: String| fixture("{Size: large}", STEPS).file("templates/q.yaml", &format!("{TEMPLATE}{more}"));
    with(format!("Outputs:\n{}", outputs(200))).check().finds(&[]);
    with(format!("Outputs:\n{}", outputs(201))).check().finds(&["201 Outputs"]);
    with(format!("# {}", "x".repeat(1_000_000))).check().finds(&["bytes, and CloudFormation takes 1000000"]);
}

#[test]
fn a_resource_whose_deletion_would_leave_a_snapshot_is_taken_since_it_is_deployed_without() {
    let template = "Resources:
  Asked: {Type: 'AWS::EC2::Volume', DeletionPolicy: Snapshot}
  Silent: {Type: 'AWS::RDS::DBInstance'}
  Volume: {Type: 'AWS::EC2::Volume'}
  Deleted: {Type: 'AWS::RDS::DBCluster', DeletionPolicy: Delete}
  Member: {Type: 'AWS::RDS::DBInstance', Properties: {DBClusterIdentifier: !Ref Deleted}}";
    let fixture = fixture("{}", STEPS).file("templates/q.yaml", template);
    fixture.check().finds(&[]);
}

#[test]
fn a_missing_template_and_a_cycle_are_found() {
    let cycle = "stacks:\n  a: {template: q.yaml, parameters: {Size: '{{ stacks.b.Out }}'}}\n  \
        b: {template: q.yaml, parameters: {Size: '{{ stacks.a.Out }}'}}\n";
    let template = format!("{TEMPLATE}Outputs: {{Out: {{Value: a}}}}");
    let fixture = Fixture::new(&["regions: [us-east-1]"], &format!("{cycle}{STEPS}"));
    fixture.check().finds(&["no template `q.yaml`"; 2]);
    fixture.beside("q.yaml", &template).check().finds(&["a cycle"]);
}
