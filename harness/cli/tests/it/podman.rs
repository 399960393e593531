//! The life of a run on the local target.

mod emulated;

use rustix::process::Signal;
use shakedown_containers::{Owner, Podman};
use shakedown_target::RunContext;

use crate::project::{Project, Ran};

const EXAMPLE: &str = "suites/example/test_cluster/test_job/scenario.yaml";

/// What podman has with the label of the project's latest run.
fn leftovers(project: &Project) -> String {
    let label = format!("label=shakedown:run={}", project.journal().info.id);
    let list = |kind: &[&str]| {
        let output = project.program("podman").args(kind).args(["--quiet", "--filter", &label]).output();
        Ran::from(output.expect("these tests need podman")).exits(0).stdout
    };
    [&["ps", "--all"][..], &["network", "ls"], &["volume", "ls"]].map(list).concat()
}

fn example() -> Project {
    let project = Project::new();
    project.run("init").exits(0);
    project
}

#[test]
fn init_writes_a_project_that_passes_and_refuses_a_folder_in_use() {
    let project = example();
    project.run("run -c configs/example.yaml").exits(0).says("2 passed");
    assert_eq!(leftovers(&project), "");
    project.write(EXAMPLE, "mine").run("init").exits(2).says("not empty");
    assert_eq!(project.read(EXAMPLE), "mine");
}

#[test]
fn a_failed_cell_is_kept_entered_run_again_and_cleaned_by_the_commands_that_it_prints() {
    let project = example();
    let scenario = |expect: &str| {
        format!(
            "cluster: {{config: pcluster.config.yaml}}\nsteps:\n  - run: echo x >> /shared/runs; wc -l < /shared/runs\n    expect: {expect}"
        )
    };
    let ran = project
        .write(EXAMPLE, scenario("stdout | int == 0"))
        .run("run -c configs/example.yaml -o alinux2023 --keep-failed")
        .exits(1);
    let printed = |start: &str, part: &str| {
        let mut commands = ran.stdout.lines().filter_map(|line| Some(line.split_once("shakedown ")?.1));
        commands
            .find(|line| line.starts_with(start) && line.contains(part))
            .unwrap_or_else(|| panic!("no {start}:\n{}", ran.stdout))
    };
    let kept = project.root().join("reports/latest").read_link().unwrap();
    assert_ne!(leftovers(&project), "");

    project.run(&format!("{} -- 'echo x >> /shared/runs; whoami'", printed("shell", ""))).exits(0).says("ec2-user");
    project.run(&format!("{} --node compute -- hostname", printed("shell", ""))).exits(0).says("queue-st-compute-1");
    project.write(EXAMPLE, scenario("stdout | int == 3")).run(printed("rerun", "--cluster")).exits(0);
    assert!(project.journal().resources.is_empty());

    project.run(printed("clean", "")).exits(0);
    project.run(printed("rerun", "--cluster")).exits(2).says("was removed");
    std::fs::remove_file(project.root().join("reports/latest")).unwrap();
    std::os::unix::fs::symlink(kept, project.root().join("reports/latest")).unwrap();
    assert_eq!(leftovers(&project), "");
    assert!(!project.root().join("reports/latest/private").exists());
}

#[test]
fn the_container_of_a_kept_twin_can_be_entered() {
    let project = Project::new();
    let scenario = r#"stacks:
  proxy: {template: proxy.yaml, parameters: {AvailabilityZoneId: x, KeyName: "{{ key_name }}", SshAllowedCidr: x}}
nodes: {gate: "{{ stacks.proxy.Bastion }}"}
steps: [{node: gate, run: 'false'}]"#;
    project.one_cell(scenario).run("run -c suite.yaml --keep-failed").exits(1);
    let entered = project.run("shell '*test_it*' -- hostname");
    project.run("clean").exits(0);
    entered.exits(0).says("proxy");
}

#[test]
fn steps_reach_every_node_and_a_role_with_no_node_is_no_pass() {
    let project = example();
    project.write("suites/example/test_cluster/test_job/word", "uploaded").write(
        EXAMPLE,
        r#"cluster: {config: pcluster.config.yaml}
steps:
  - {node: queue, run: hostname, capture: {hosts: stdout | trim}, expect: stdout | trim == node.name}
  - {node: "{{ hosts[0] }}", upload: {word: /tmp/word}}
  - {node: compute, collect: /tmp/word}
  - {run: exit 255, expect: exit_code == 255}
  - {run: 'sleep 601 & sleep 602', timeout: 1s, name: hang}
on_failure:
  - {name: none is left, run: 'pgrep -f "sleep 60[12]"', expect: exit_code == 1, eventually: {within: 30s, every: 200ms}}
  - {node: login, run: 'true', consistently: {for: 1s}}
"#,
    );
    project.run("run -c configs/example.yaml -o alinux2023").exits(1).says("the time limit of 1s was reached at: hang");
    let record = &project.journal().cells[0];
    assert!(matches!(&record.notes[..], [note] if note.ends_with("`login` has no running node")), "{:?}", record.notes);
    let collected = record.attempt_folder(1).join("collected/queue-st-compute-1/tmp/word");
    assert_eq!(project.read(format!("reports/latest/{}", collected.display())), "uploaded");
}

#[test]
fn sigkill_at_any_stage_leaves_nothing_after_clean() {
    for stage in
        [r#""resource":{"stack""#, r#""resource":{"cluster""#, r#"{"created":{"id":3}}"#, "step_ended", "removing"]
    {
        let project = example();
        let running = project.start("run -c configs/example.yaml -o alinux2023");
        project.await_file("reports/latest/journal.jsonl", stage);
        // Long enough for podman to have been started, and too short for it to finish.
        std::thread::sleep(std::time::Duration::from_millis(if stage.contains("cluster") { 400 } else { 0 }));
        running.signal(Signal::KILL);
        running.finish();
        project.run("clean").exits(0);
        assert_eq!(leftovers(&project), "", "{stage}");
    }
}

#[tokio::test]
async fn clean_expired_lists_by_their_labels_a_stack_of_any_region_and_an_emulator() {
    let project = Project::new();
    let id = format!("20200101-000000-{}", std::process::id());
    let (folder, expires) = (project.root().into(), jiff::Timestamp::UNIX_EPOCH);
    let context =
        RunContext { id: id.clone(), folder, expires, secrets: Default::default(), user_tags: Default::default() };
    let podman = Podman::new(context.clone());
    for (target, owner, kind) in
        [("local", Owner::stack("eu-west-1", &id), "stack"), ("emulated", Owner::emulator(&id), "emulator")]
    {
        owner.create(&podman, &context, &[]).await.unwrap();
        let listed = project.run(&format!("clean --expired --target {target}"));
        owner.remove(&podman, &id).await.unwrap();
        assert!(listed.stdout.lines().any(|line| line.starts_with(kind) && line.contains(&id)), "{listed:?}");
    }
}
