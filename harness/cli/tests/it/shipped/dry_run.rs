//! The real `pcluster` judges the configurations that the engine renders, with its schema and its validators.

use std::path::Path;

use itertools::Itertools;
use serde_json::{Value, json};
use shakedown_pcluster::ParallelCluster;
use shakedown_target::{BlockSeats, ClusterFormat, Fill};
use shakedown_testkit::Moto;

use super::play::play;
use super::script::Script;
use super::scripted::SCRIPTS;
use crate::project::{Project, Ran};

const ACCEPTED: &str = "Request would have succeeded, but DryRun flag is set.";

/// The distinct ones of the healthy cases.
fn configurations() -> Vec<Value> {
    let of_script = |script: Script| {
        let healthy = script.cases.iter().filter(|case| case.fails.is_none() && case.edits.is_empty());
        healthy.flat_map(|case| play(&script, case).1.configurations).collect_vec()
    };
    let untagged = |configuration: &Value| {
        let mut untagged = configuration.clone();
        untagged["Tags"] = Value::Null;
        untagged.to_string()
    };
    SCRIPTS.iter().flat_map(|name| of_script(Script::read(name))).unique_by(untagged).collect()
}

/// The reply of the CLI `program` to each.
fn dry_run(program: &str, configurations: &[Value]) -> Vec<String> {
    let moto = Moto::start();
    let project = Project::new().env(moto.env());
    let files = configurations.iter().enumerate().map(|(number, configuration)| {
        let kind = if configuration.get("Build").is_some() { "image" } else { "cluster" };
        let file = format!("{kind}-{number}.yaml");
        project.write(&file, configuration.to_string());
        file
    });
    let files = files.collect_vec();

    let paths = std::env::var_os("PATH").unwrap();
    let found = std::env::split_paths(&paths).find_map(|folder| folder.join(program).canonicalize().ok());
    let python = found.unwrap_or_else(|| panic!("this test needs {program} on PATH")).with_file_name("python3");
    let mut command = project.program(python);
    command.arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("harness/cli/tests/it/shipped/dry_run.py")).args(files);
    let ran = Ran::from(command.env("HOME", project.root()).output().unwrap()).exits(0);
    let replies = ran.stdout.lines().map(str::to_owned).collect_vec();
    assert_eq!(replies.len(), configurations.len(), "{ran:?}");
    replies
}

#[test]
fn pcluster_accepts_every_rendered_configuration() {
    let (old, new): (Vec<_>, Vec<_>) =
        configurations().into_iter().partition(|config| config["Image"]["Os"] == "alinux2");
    for (program, mut configurations) in [("pcluster", new), ("pcluster-old", old)] {
        let mut misspelt = configurations[0].clone();
        misspelt["HeadNode"]["InstanceTipe"] = json!("c5.xlarge");
        configurations.push(misspelt);
        let mut replies = dry_run(program, &configurations);
        let refusal = replies.pop().unwrap();
        assert!(refusal.contains("InstanceTipe"), "{program} did not refuse a misspelt key: {refusal}");
        for (reply, configuration) in replies.iter().zip(&configurations) {
            assert!(reply.contains(ACCEPTED), "{program} answered {reply}\nto {configuration}");
        }
    }
}

#[test]
fn pcluster_accepts_a_flexible_and_dynamic_resource_once_it_is_put_on_a_capacity_block() {
    let resource = json!({ "Name": "gpu", "Instances": [{ "InstanceType": "p5.48xlarge" }], "MaxCount": 8 });
    let queue = json!({ "Name": "queue", "AllocationStrategy": "lowest-price", "ComputeResources": [resource] });
    let mut config = json!({
        "Image": { "Os": "alinux2023" },
        "HeadNode": { "InstanceType": "c5.xlarge" },
        "Scheduling": { "Scheduler": "slurm", "SlurmQueues": [queue] },
    });
    let (subnet, block) = (Some("subnet-0".to_owned()), BlockSeats { id: "cr-0000000000000000b".into(), count: 2 });
    let blocks = [("p5.48xlarge".into(), block)].into();
    ParallelCluster.complete(
        &mut config,
        &Fill { public_subnet: subnet.clone(), private_subnet: subnet, blocks, ..Fill::default() },
    );
    let replies = dry_run("pcluster", &[config]);
    assert!(replies[0].contains(ACCEPTED), "{replies:?}");
}
