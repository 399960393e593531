//! The files that describe AWS's side: templates, and the list of permissions.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

pub fn repository() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("../..")
}

/// The text files at any depth.
fn texts(folder: &Path) -> Vec<(PathBuf, String)> {
    let below = |path: PathBuf| match path.is_dir() {
        true => texts(&path),
        false => fs::read_to_string(&path).map(|text| (path, text)).into_iter().collect(),
    };
    fs::read_dir(folder).unwrap().flat_map(|entry| below(entry.unwrap().path())).collect()
}

#[test]
fn cfn_lint_passes_every_template() {
    let mut files = [texts(&repository().join("templates")), texts(&repository().join("suites"))].concat();
    files.retain(|(path, text)| {
        let has_resources = text.lines().any(|line| line.starts_with("Resources:") || line.contains("\"Resources\":"));
        has_resources
            && text.contains("AWS::")
            && ![".local.yaml", ".jinja2"].iter().any(|it| path.to_string_lossy().ends_with(it))
    });
    assert!(files.iter().any(|(path, _)| path.ends_with("templates/vpc.yaml")));
    let mut lint = Command::new("cfn-lint");
    lint.args(["--regions", "us-east-1", "eu-west-1", "--"]).args(files.iter().map(|(path, _)| path));
    let output = lint.output().expect("this test needs cfn-lint, which scripts/test installs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

fn allowed_actions() -> BTreeSet<String> {
    let statements = shakedown_aws::iam_policy()["Statement"].take();
    let actions = statements.as_array().unwrap().iter().flat_map(|statement| statement["Action"].as_array().unwrap());
    actions.map(|action| action.as_str().unwrap().into()).collect()
}

#[test]
fn the_page_of_permissions_has_the_policy_which_allows_every_call_in_the_code() {
    let page = fs::read_to_string(repository().join("docs/iam.md")).unwrap();
    let shown = page.split("```").nth(1).unwrap().trim_start_matches("json");
    assert_eq!(serde_json::from_str::<serde_json::Value>(shown).unwrap(), shakedown_aws::iam_policy());

    let code: String = texts(&repository().join("harness/aws/src")).into_iter().map(|(_, text)| text).collect();
    let is_action = |word: &&str| {
        let is_word = |word: &str| word.chars().all(|c| c.is_ascii_alphanumeric());
        word.split_once(':').is_some_and(|(service, name)| {
            service != "aws"
                && service.starts_with(char::is_lowercase)
                && name.starts_with(char::is_uppercase)
                && is_word(service)
                && is_word(name)
        })
    };
    assert_eq!(code.split('"').filter(is_action).map(String::from).collect::<BTreeSet<_>>(), allowed_actions());
}

/// cfn-lint has AWS's list of actions.
#[test]
fn every_action_of_the_policy_exists() {
    let folder = tempfile::TempDir::new().unwrap();
    let policy = serde_json::json!({ "Type": "AWS::IAM::ManagedPolicy", "Properties": { "PolicyDocument": shakedown_aws::iam_policy() } });
    fs::write(folder.path().join("policy.json"), serde_json::json!({ "Resources": { "Policy": policy } }).to_string())
        .unwrap();
    let output = Command::new("cfn-lint").arg("policy.json").current_dir(folder.path()).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stdout));
}
