//! Steps' scripts, run by bash: with the real CLIs against moto, or with programs that stand in for them.

use std::collections::BTreeMap;
use std::os::unix::fs::PermissionsExt;

use itertools::Itertools;
use serde_json::json;
use shakedown_input::yaml;
use shakedown_testkit::Moto;

use super::play::play;
use super::script::Script;
use crate::project::{Project, Ran, repository};

/// A script that a healthy cell gave to the runner.
struct Recorded {
    script: String,
    env: BTreeMap<String, String>,
}

impl Recorded {
    fn of(name: &str, holding: &str) -> Self {
        let script = Script::read(name);
        let mut scripts = play(&script, &script.cases[0]).1.runner_scripts.into_iter();
        let (script, env) = scripts.find(|(script, _)| script.contains(holding)).unwrap();
        Self { script, env }
    }

    /// The `run` or the `undo` of the step that starts the copy of an AMI.
    fn of_the_copy(key: &str, source: &str) -> Self {
        let path = repository().join("suites/update/test_update/test_queue_parameters_update/copy-ami.yaml");
        let file = yaml::parse(&std::fs::read_to_string(&path).unwrap(), &path).unwrap().to_json();
        let step = file["steps"].as_array().unwrap().iter().find(|step| step["undo"].is_string()).unwrap();
        let env = [("NAME", "copy"), ("SOURCE", source), ("REGION", "us-east-1"), ("TAGS", "[{Key=Name,Value=copy}]")];
        Self {
            script: step[key].as_str().unwrap().into(),
            env: env.map(|(name, value)| (name.into(), value.into())).into(),
        }
    }

    fn run(&self, project: &Project) -> Ran {
        let mut bash = project.program("bash");
        bash.args(["-euo", "pipefail", "-c", &self.script]).envs(&self.env).env("HOME", project.root());
        bash.output().unwrap().into()
    }
}

#[test]
fn the_copy_of_an_ami_goes_with_its_snapshots_and_others_stay() {
    let moto = Moto::start();
    let project = Project::new().env(moto.env());
    let ec2 = |method, arguments| moto.call("us-east-1", "ec2", method, arguments);
    let images = || ec2("describe_images", json!({ "Owners": ["self"] }))["Images"].take();
    let source = ec2("describe_images", json!({ "Owners": ["amazon"] }))["Images"][0]["ImageId"].take();
    ec2("copy_image", json!({ "Name": "other", "SourceImageId": source, "SourceRegion": "us-east-1" }));
    let others = images();

    let copy = Recorded::of_the_copy("run", source.as_str().unwrap());
    let ami = copy.run(&project).exits(0).stdout;
    let made = ec2("describe_images", json!({ "ImageIds": [ami.trim()] }))["Images"][0].take();
    let snapshot = &made["BlockDeviceMappings"][0]["Ebs"]["SnapshotId"];
    // moto ignores the tags that copy-image asks for on snapshots.
    ec2("create_tags", json!({ "Resources": [snapshot], "Tags": [{ "Key": "Name", "Value": copy.env["NAME"] }] }));

    let undo = Recorded::of_the_copy("undo", "");
    undo.run(&project).exits(0);
    assert_eq!(images(), others);
    let snapshots = json!({ "Filters": [{ "Name": "snapshot-id", "Values": [snapshot] }] });
    assert_eq!(ec2("describe_snapshots", snapshots)["Snapshots"], json!([]));
    undo.run(&project).exits(0);
}

#[test]
fn a_cluster_made_through_the_api_goes_and_may_be_gone_already() {
    let moto = Moto::start();
    let (project, undo) = (Project::new().env(moto.env()), Recorded::of("api_slurm", "delete-stack"));
    for name in [&undo.env["CLUSTER"], "other"] {
        let template = json!({ "Resources": { "Topic": { "Type": "AWS::SNS::Topic" } } }).to_string();
        moto.call(
            "us-east-1",
            "cloudformation",
            "create_stack",
            json!({ "StackName": name, "TemplateBody": template }),
        );
    }
    undo.run(&project).exits(0);
    assert_eq!(moto.stacks("us-east-1"), ["other"]);
    undo.run(&project).exits(0);
}

#[test]
fn an_image_that_was_never_built_counts_as_removed() {
    let moto = Moto::start();
    Recorded::of("no_internet", "delete-image").run(&Project::new().env(moto.env())).exits(0);
}

/// moto has no Image Builder. These programs log their verb, and `describe-image` gives each synthetic status in turn.
fn remove_image(statuses: &[&str]) -> (Ran, Vec<String>) {
    let pcluster = "[[ $1 == describe-image ]] || exec echo $1 >> log\nhead -n 1 replies\nsed -i 1d replies";
    let project = with_programs(&[("pcluster", pcluster), ("aws", "echo $2 >> log"), ("sleep", "")]);
    let replies = statuses.iter().map(|status| format!("{{\"imageBuildStatus\": \"{status}\"}}\n"));
    project.write("replies", replies.collect::<String>() + "No image or stack associated with it\n");
    let ran = Recorded::of("no_internet", "delete-image").run(&project);
    (ran, project.read("log").lines().map(str::to_owned).collect_vec())
}

#[test]
fn a_build_in_progress_is_cancelled_and_then_deleted() {
    let (ran, log) = remove_image(&["BUILD_IN_PROGRESS", "BUILD_FAILED", "DELETE_IN_PROGRESS"]);
    ran.exits(0);
    assert_eq!(log, ["describe-stack-resource", "cancel-image-creation", "delete-image", "delete-image"]);
}

#[test]
fn an_image_that_stays_is_a_leak() {
    remove_image(&["DELETE_FAILED"; 200]).0.exits(1).says("is still there");
}

/// A project in which these shell scripts are programs.
fn with_programs(programs: &[(&str, &str)]) -> Project {
    let project = Project::new();
    for (name, script) in programs {
        project.write(name, format!("#!/bin/bash\n{script}\n"));
        std::fs::set_permissions(project.root().join(name), PermissionsExt::from_mode(0o755)).unwrap();
    }
    let path = format!("{}:{}", project.root().display(), std::env::var("PATH").unwrap());
    project.env([("PATH", path)])
}

/// The names have the form that Red Hat documents for its images.
#[test]
fn the_parent_image_is_the_newest_of_the_highest_release() {
    let images = [
        "9.4.0_HVM-20261220 ami-old",
        "9.10.0_HVM-20261201 ami-best",
        "9.10.0_HVM-20261101 ami-a",
        "9.8.0_HVM-20261215 ami-b",
    ];
    let project =
        with_programs(&[("aws", &format!("printf 'RHEL-%s-x86_64-0-Hourly2-GP3\\t%s\\n' {}", images.join(" ")))]);
    assert_eq!(Recorded::of("no_internet", "describe-images").run(&project).exits(0).stdout, "ami-best\n");
}

#[test]
fn a_module_that_the_new_kernel_lacks_is_not_lost_and_one_that_does_not_load_is() {
    let path = repository().join("suites/patching/test_patching/test_patching_cluster/lost-modules.yaml");
    let file = yaml::parse(&std::fs::read_to_string(&path).unwrap(), &path).unwrap().to_json();
    let env = [("MODULES".into(), "gone lazy broken".into())].into();
    let step = Recorded { script: file["steps"][1]["run"].as_str().unwrap().into(), env };
    let project =
        with_programs(&[("sudo", "\"$@\""), ("modinfo", "[[ $1 != gone ]]"), ("modprobe", "[[ $1 == lazy ]]")]);
    assert_eq!(step.run(&project).exits(0).stdout, "broken\n");
}
