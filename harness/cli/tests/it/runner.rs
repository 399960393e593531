//! A run goes on whatever the machine and the terminal that it runs on are like.

use std::io::Read;

use crate::project::{Project, Ran, until};

#[test]
fn a_run_whose_output_nobody_reads_keeps_its_limits_and_ends() {
    let project = Project::new();
    let scenario = "steps: [{run: seq 100000, undo: touch \"$PROJECT/undone\"}, {run: sleep 600, timeout: 1s}]";
    let mut running = project.one_cell(scenario).start("run -c suite.yaml --show-output");
    let mut stdout = running.0.stdout.take().unwrap();
    until("the run has ended", || running.0.try_wait().unwrap().is_some());
    assert!(project.root().join("undone").exists());
    let mut late = String::new();
    stdout.read_to_string(&mut late).unwrap();
    assert!(late.contains(" 99999\n") && late.contains("the time limit of 1s was reached"));
    running.finish().exits(1);
}

#[test]
fn a_step_outlasts_the_shells_idle_limit() {
    let project = Project::new().env([("TMOUT", "1")]);
    let scenario = "steps: [run: 'sleep 60 & echo $! > pid', run: sleep 2.5; kill \"$(cat pid)\"]";
    project.one_cell(scenario).run("run -c suite.yaml").exits(0);
}

#[test]
fn many_cells_at_once_need_no_higher_soft_limit_on_files() {
    let project = Project::new();
    project.one_cell("steps: [run: sleep 2]");
    let line = "ulimit -Sn 64 && exec \"$0\" run -c suite.yaml --repeat 30 -n 30";
    Ran::from(project.program("bash").args(["-c", line, env!("CARGO_BIN_EXE_shakedown")]).output().unwrap()).exits(0);
}
