//! What can be known of the shipped files without running them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use serde_json::Value;
use shakedown_input::yaml;

use super::edit;
use super::script::Script;
use super::scripted::SCRIPTS;
use crate::project::{Project, Ran, repository};

fn files_in(folder: &Path) -> Vec<PathBuf> {
    let paths = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.flat_map(|path| if path.is_dir() { files_in(&path) } else { vec![path] }).collect()
}

/// The texts under these keys, at any depth.
fn texts<'a>(value: &'a Value, keys: &[&str]) -> Vec<&'a str> {
    match value {
        Value::Array(items) => items.iter().flat_map(|item| texts(item, keys)).collect(),
        Value::Object(map) => {
            let own = keys.iter().filter_map(|key| map.get(*key)?.as_str());
            own.chain(map.values().flat_map(|value| texts(value, keys))).collect()
        }
        _ => vec![],
    }
}

fn tests_of(project: &Project, suite: &str) -> BTreeSet<String> {
    let cells: Vec<Value> =
        serde_json::from_str(&project.run(&format!("list -c {suite} --format json")).exits(0).stdout).unwrap();
    cells.iter().map(|cell| cell["test"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn every_script_in_a_step_passes_shellcheck() {
    let (project, mut names) = (Project::new(), vec![]);
    let is_steps =
        |path: &PathBuf| path.to_str().is_some_and(|name| name.ends_with(".yaml") && !name.ends_with(".config.yaml"));
    for path in files_in(&repository().join("suites")).into_iter().filter(is_steps) {
        let file = yaml::parse(&std::fs::read_to_string(&path).unwrap(), &path).unwrap().to_json();
        for script in texts(&file, &["run", "undo"]) {
            let name = format!("{}-{}.sh", names.len(), path.file_name().unwrap().display());
            project.write(&name, format!("#!/bin/bash\nset -euo pipefail\n{script}\n"));
            names.push(name);
        }
    }
    assert!(names.len() > 50, "only {} scripts were found", names.len());
    Ran::from(project.program("shellcheck").args(names).output().expect("this test needs shellcheck")).exits(0);
}

#[test]
fn every_scenario_is_in_a_suite_file_and_runs_on_one_machine_or_has_scripted_replies() {
    let project = Project::shipped();
    let scripted: BTreeSet<_> = SCRIPTS.iter().map(|name| Script::read(name).test).collect();
    let on_one_machine =
        &tests_of(&project, "configs/pr.yaml --target emulated") | &tests_of(&project, "configs/smoke.yaml");
    let listed = &tests_of(&project, "configs/nightly.yaml") | &on_one_machine;
    assert_eq!(&scripted | &on_one_machine, listed);
    let scenarios = files_in(&repository().join("suites")).into_iter().filter(|path| path.ends_with("scenario.yaml"));
    assert_eq!(scenarios.count(), listed.len() + tests_of(&project, "configs/first-run.yaml --target aws").len());
}

#[test]
fn the_suite_files_are_clean_on_every_day_of_the_rotation() {
    let project = Project::shipped();
    for suite in ["smoke.yaml", "pr.yaml", "pr.yaml --target emulated"] {
        project.run(&format!("check -c configs/{suite} --validation-failure-level INFO")).exits(0);
    }
    for day in 1..=5 {
        let check =
            format!("check -c configs/nightly.yaml --validation-failure-level INFO --global-build-number {day}");
        project.run(&check).exits(0);
    }
}

#[test]
fn a_proxy_that_can_boot_before_its_route_is_flagged() {
    let project = Project::shipped();
    edit(
        &project,
        "templates/proxy.yaml",
        "DependsOn: [PublicRoute, PublicAssociation]",
        "DependsOn: [PublicAssociation]",
    );
    for feature in ["proxy", "createami"] {
        let check = format!("check -c configs/nightly.yaml -f {feature} --validation-failure-level WARNING");
        project.run(&check).exits(2).says("DependsOn").says("PublicRoute");
    }
}
