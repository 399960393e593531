use shakedown_cloudformation::Template;

#[test]
fn a_template_tells_what_it_declares_and_where() {
    let text = "\
Parameters:
  Size: {Type: String, Default: 8.10}
  Key: {Type: String, NoEcho: 'true'}
Resources:
  Queue: {Type: AWS::SQS::Queue}
  Fn::ForEach::More: [x, [a], {}]
Outputs:
  Url: {Value: !Ref Queue, Condition: Maybe}
";
    let template = Template::parse(text, "t.yaml").unwrap();
    assert_eq!(template.parameters["Size"].default.as_deref(), Some("8.10"));
    assert!(template.parameters["Key"].no_echo && !template.parameters["Size"].no_echo);
    assert_eq!(template.resources.keys().collect::<Vec<_>>(), ["Queue"]);
    assert_eq!(template.resources["Queue"].location.to_string(), "t.yaml:5");
    assert!(template.outputs["Url"].conditional);
}

#[test]
fn json_with_tabs_and_surrogate_pairs_is_a_template() {
    let text = "{\n\t\"Resources\":{\n\t\t\"A\":{\"Type\":\"X\\/\\ud83d\\ude00\"}\n\t}\n}";
    assert_eq!(Template::parse(text, "t.json").unwrap().resources["A"].type_name, "X/😀");
}

#[test]
fn what_cloudformation_would_refuse_is_refused() {
    for (text, message) in [
        ("- a", "expected a CloudFormation template"),
        ("Outputs: {}", "no `Resources`"),
        ("Resources: {A: {}}", "no `Type`"),
        ("Resources: {A: {Type: X}, A: {Type: Y}}", "`A` is repeated"),
    ] {
        assert!(Template::parse(text, "t").unwrap_err().message.contains(message), "{text}");
    }
}
