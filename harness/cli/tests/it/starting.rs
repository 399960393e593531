//! `init --from`.

use serde_json::json;

use crate::deploying::{REGION, as_map, described, on_moto, uploaded};
use crate::project::Project;

const TEMPLATE: &str = "\
Parameters:
  Bucket: {Type: String}
  Zones: {Type: String}
  Second: {Type: String}
  Secret: {Type: String}
  Again: {Type: String}
  Name: {Type: String, Default: '$[taskcat_test_name]-$[taskcat_random-string]'}
  Braces: {Type: String}
  Version: {Type: String}
  Stored: {Type: String}
Resources: {Topic: {Type: 'AWS::SNS::Topic'}}
";
const TASKCAT: &str = "\
project:
  name: shop
  regions: [us-west-2]
  az_blacklist: [use1-az1]
  tags: {team: web}
  parameters:
    Bucket: $[taskcat_autobucket]
    Undeclared: x
    Version: 1.10
tests:
  full:
    template: templates/main.yaml
    regions: [us-east-1]
    stack_name: mine
    parameters:
      Zones: $[taskcat_genaz_2]
      Second: $[taskcat_getsingleaz_2]
      Secret: $[taskcat_genpass_12A]
      Again: $[taskcat_getval_Secret]
      Braces: '{{resolve}} in $[taskcat_current_region]'
      Stored: $[taskcat_ssm_/shop/size]
";

#[test]
fn a_taskcat_project_sends_what_taskcat_would() {
    let (project, moto) = on_moto(Project::new());
    project
        .write(".taskcat.yml", TASKCAT)
        .write("templates/main.yaml", TEMPLATE)
        .write("README.md", "")
        .write("scripts/a.sh", "");
    project
        .write("lambda_functions/source/Plain/a.py", "")
        .write("lambda_functions/packages/Plain/lambda.zip", "stale");
    project.write("lambda_functions/source/Built/b.py", "").write("lambda_functions/source/Built/requirements.txt", "");
    moto.call(REGION, "ssm", "put_parameter", json!({"Name": "/shop/size", "Value": "large", "Type": "String"}));

    project.run("init --from .taskcat.yml").exits(0).says("`stack_name` (.taskcat.yml:14");
    project.run("run -c configs/shop.yaml --target aws --no-delete").exits(0).says("shop/full[us-east-1]");

    let stack = described(&moto, "main");
    let given = as_map(&stack["Parameters"], "ParameterKey", "ParameterValue");
    let text = |name: &str| given[name].as_str().unwrap();
    // In moto, use1-az1 to use1-az3 are us-east-1b, c and e.
    assert_eq!(
        ["Zones", "Second", "Version", "Stored"].map(text),
        ["us-east-1c,us-east-1e", "us-east-1e", "1.10", "large"]
    );
    assert_eq!((text("Secret").len(), text("Again"), text("Braces")), (12, text("Secret"), "{{resolve}} in us-east-1"));
    assert!(text("Name").strip_prefix("full-").is_some_and(|it| it.len() == 20 && it.chars().all(char::is_lowercase)));
    assert_eq!(as_map(&stack["Tags"], "Key", "Value")["team"], "web");
    let keys = uploaded(&moto);
    for key in [
        "templates/main.yaml",
        "scripts/a.sh",
        "lambda_functions/packages/Plain/lambda.zip",
        "lambda_functions/packages/Built/lambda.zip",
    ] {
        assert!(keys.contains(&format!("shop/{key}")), "{key} in {keys:?}");
    }
    assert!(
        !keys.iter().any(|key| ["README", "/source/", "/.", "reports/"].iter().any(|it| key.contains(it))),
        "{keys:?}"
    );
    let package = json!({"Bucket": text("Bucket"), "Key": "shop/lambda_functions/packages/Plain/lambda.zip"});
    assert_ne!(moto.call(REGION, "s3", "head_object", package)["ContentLength"], "stale".len());
}

#[test]
fn a_value_that_is_not_converted_is_named_and_never_deployed() {
    let project = Project::new();
    project
        .write("templates/main.yaml", TEMPLATE)
        .write(".taskcat.yml", TASKCAT.replace("ssm_/shop/size", "git_branch"));
    project
        .run("init --from .taskcat.yml")
        .exits(0)
        .says("`$[taskcat_git_branch]` in the parameter `Stored` of the test `full`");
    project.run("check -c configs/shop.yaml").exits(2).says("replace_git");
}

#[test]
fn nothing_is_written_over_and_bad_input_writes_nothing() {
    let project = Project::new();
    project.write(".taskcat.yml", TASKCAT).run("init --from .taskcat.yml").exits(2).says("templates/main.yaml");
    project.write("t.yaml", "Parameters: {}").run("init --from t.yaml").exits(2).says("t.yaml:1");
    assert!(!project.root().join("configs").exists());
    project.write("t.yaml", TEMPLATE).write("shakedown.toml", "# mine").run("init --from t.yaml").exits(0);
    project.write("configs/t.yaml", "mine").run("init --from t.yaml").exits(2).says("there already");
    assert_eq!([project.read("shakedown.toml"), project.read("configs/t.yaml")], ["# mine", "mine"]);
}
