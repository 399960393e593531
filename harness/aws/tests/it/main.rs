//! The AWS target, through the real SDK clients: against moto for the wire format, and against a fake in paused time
//! for what moto lacks.

mod calls;
mod clusters;
mod conformance;
mod credentials;
mod fake;
mod file_systems;
mod moto;
mod objects;
mod permissions;
mod polling;
mod removal;
mod reservations;
mod stacks;
mod templates;

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use shakedown_aws::AwsSettings;
use shakedown_target::{
    ClusterRef, ClusterSpec, Outputs, Resource, RunContext, StackFailure, StackSpec, Stacks, TemplateSource,
};

const REGION: &str = "us-east-1";
const RUN: &str = "20270102-080000-aaaaaa";
const EXPIRES: &str = "2127-01-03T09:00:00Z";

fn context(run: &str, folder: &Path) -> RunContext {
    RunContext {
        id: run.into(),
        folder: folder.into(),
        expires: EXPIRES.parse().unwrap(),
        secrets: Default::default(),
        user_tags: Default::default(),
    }
}

fn spec_of(name: &str, template: &str) -> StackSpec {
    let template = TemplateSource::Text { path: "template.yaml".into(), body: template.into() };
    StackSpec {
        region: REGION.into(),
        name: name.into(),
        template,
        parameters: [].into(),
        subject: shakedown_target::Subject::Stack,
        placeholders: vec![],
        tags: Default::default(),
        role: None,
    }
}

fn spec(name: &str) -> StackSpec {
    spec_of(name, "Resources: {Topic: {Type: 'AWS::SNS::Topic'}}")
}

fn stack(name: &str) -> Resource {
    Resource::Stack { region: REGION.into(), name: name.into() }
}

async fn create(aws: &impl Stacks, spec: &StackSpec) -> Result<Outputs, StackFailure> {
    aws.submit_stack(spec).await?;
    aws.await_stack(spec).await
}

/// Settings whose `pcluster` is this shell script.
fn with_pcluster(folder: &Path, script: &str) -> AwsSettings {
    let path = folder.join("pcluster");
    std::fs::write(&path, format!("#!/bin/sh\n{script}\n")).unwrap();
    std::fs::set_permissions(&path, PermissionsExt::from_mode(0o755)).unwrap();
    AwsSettings { pcluster: Some(path.display().to_string()), ..Default::default() }
}

fn cluster_spec(folder: &Path) -> ClusterSpec {
    let (region, name, logs) = (REGION.into(), "hpc".into(), folder.join("logs"));
    let cluster = ClusterRef { region, name, user: "user".into(), key: "key".into(), bastion: None, logs };
    let config = serde_json::json!({"Image": {"Os": "alinux2023"}, "Typo": true});
    ClusterSpec { cluster, config, suppress_validators: vec![], rollback: false, force: false }
}

#[track_caller]
fn assert_has(text: impl ToString, parts: &[&str]) {
    let text = text.to_string();
    parts.iter().for_each(|part| assert!(text.contains(part), "`{part}` is not in: {text}"));
}
