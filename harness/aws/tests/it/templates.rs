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
        has_resources && text.contains("AWS::") && !path.to_string_lossy().ends_with(".local.yaml")
    });
    assert!(files.iter().any(|(path, _)| path.ends_with("templates/vpc.yaml")));
    let mut lint = Command::new("cfn-lint");
    lint.args(["--regions", "us-east-1", "eu-west-1", "--"]).args(files.iter().map(|(path, _)| path));
    let output = lint.output().expect("this test needs cfn-lint, which scripts/test installs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&[output.stdout, output.stderr].concat()));
}

#[test]
fn the_page_of_permissions_lists_exactly_the_actions_that_the_code_uses() {
    let services = ["cloudformation", "cloudwatch", "ec2", "elasticfilesystem", "fsx", "s3", "sts"];
    let actions = |text: &str| -> BTreeSet<String> {
        let is_action = |word: &&str| {
            word.split_once(':')
                .is_some_and(|(service, name)| services.contains(&service) && name.starts_with(char::is_uppercase))
        };
        text.split('"').filter(is_action).map(Into::into).collect()
    };
    let code: String = texts(&repository().join("harness/aws/src")).into_iter().map(|(_, text)| text).collect();
    let mut used = actions(&code);
    // AWS checks these as part of another call.
    used.extend(["ec2:CreateTags", "s3:DeleteObjectVersion", "s3:ListBucket"].map(Into::into));
    assert_eq!(actions(&fs::read_to_string(repository().join("docs/iam.md")).unwrap()), used);
}
